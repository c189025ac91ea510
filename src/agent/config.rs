//! `config/default.yaml`, merged with the file of the chosen environment.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::files::{self, yaml};
use crate::source::{Problem, Source};

#[derive(Debug, Default)]
pub struct Config {
    pub model_override: Option<String>,
    pub values: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map of settings")]
struct Known {
    model_override: Option<String>,
}

impl Config {
    pub(super) fn load(source: &Source, environment: Option<&str>) -> Result<Self, Problem> {
        let named = environment.map(|name| find_environment(source, name)).transpose()?;
        let mut config = Self { model_override: None, values: json!({}) };
        for path in source.find_yaml("config/default")?.into_iter().chain(named) {
            let document = source.yaml::<Known>(&path)?;
            config.model_override = document.known.model_override.or(config.model_override);
            yaml::deep_merge(&mut config.values, document.whole);
        }
        Ok(config)
    }
}

fn find_environment(source: &Source, name: &str) -> Result<String, Problem> {
    let file = format!("config/{name}.yaml");
    let Some(stem) = files::contained(name) else {
        return Err(Problem::new(&file, "an environment's name may not leave config/"));
    };
    if let Some(path) = source.find_yaml(&format!("config/{stem}"))? {
        return Ok(path);
    }
    let files = source.list("config")?;
    let names = files.iter().filter_map(|it| it.strip_suffix(".yaml").or(it.strip_suffix(".yml")));
    let names: Vec<_> = names.collect();
    let choices = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let cause =
        format!("not found, so there is no environment \"{name}\" (the agent has: {choices})");
    Err(Problem::new(&file, cause))
}
