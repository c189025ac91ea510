//! Loads, saves and deletes SkillFlows, the simple workflows whose steps each send a prompt to a
//! skill. They run through `Definition` like any other workflow.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::{FlowStep, is_kebab};
use crate::env::Env;
use crate::files;
use crate::files::text::Style;
use crate::files::yaml::{self, Loose, YamlError, is_same_key};
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};
use crate::source::Source;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a map with `name:` and `steps:`")]
pub struct Flow {
    name: String,
    description: String,
    steps: Option<Vec<FlowStep>>,
}

pub fn load(file_path: &str, env: &Env) -> Result<Flow> {
    let path = env.resolve(env.cwd(), file_path).display().to_string();
    let flow = Source::Folder(PathBuf::new()).yaml::<Flow>(&path)?.known;
    if flow.name.trim().is_empty() || flow.steps.is_none() {
        bail!("{path}: a flow needs a `name` and a list of `steps`");
    }
    Ok(flow)
}

/// Returns the file's path.
pub fn save(agent_dir: &Path, flow: &Value) -> Result<PathBuf> {
    let flow @ Flow { name, steps, .. } = &yaml::from_tree(flow)?;
    if !is_kebab(name) {
        bail!(Usage, "The flow name \"{name}\" must be kebab-case, such as daily-report");
    }
    if steps.as_ref().is_none_or(Vec::is_empty) {
        bail!(Usage, "The flow \"{name}\" must have at least one step");
    }
    let folder = agent_dir.join("workflows");
    let path = existing(&folder, name).unwrap_or_else(|| folder.join(format!("{name}.yaml")));
    check_replaceable(&path)?;
    let text = serde_yaml::to_string(flow).map_err(YamlError::from)?;
    yaml::write(&path, &text, |_| {
        fs::create_dir_all(&folder)?;
        let style = Style::of(&files::read(&path, yaml::MAX_BYTES)?.unwrap_or_default());
        files::replace(&path, style.apply(&text).as_bytes())
    })?;
    Ok(path)
}

/// Refuses to overwrite a workflow that has keys which a flow cannot represent.
fn check_replaceable(path: &Path) -> Result<()> {
    let path = path.display().to_string();
    let Ok(old) = Source::Folder(PathBuf::new()).yaml::<IgnoredAny>(&path) else { return Ok(()) };
    let other = |map: &Value, known: &[&str]| {
        map.as_object()?.keys().find(|key| !known.iter().any(|it| is_same_key(key, it))).cloned()
    };
    let steps = old.whole.field(&["steps"]).items();
    let lost = other(&old.whole, &["name", "description", "steps"])
        .or_else(|| steps.iter().find_map(|step| other(step, &["skill", "prompt", "channel"])));
    let Some(key) = lost else { return Ok(()) };
    Err(ErrorKind::Conflict.error(format!(
        "{path} has `{key}`, which saving it as a flow would lose. Edit the file, or delete it first."
    )))
}

pub fn delete(agent_dir: &Path, name: &str) -> Result<()> {
    if name.contains(['/', '\\']) {
        bail!("The flow name \"{name}\" must be a name, not a path");
    }
    let folder = agent_dir.join("workflows");
    let absent = || format!("There is no flow \"{name}\" in {}", folder.display());
    let path = existing(&folder, name).ok_or_else(absent).kind(ErrorKind::NotFound)?;
    fs::remove_file(&path).context(format!("{} cannot be deleted", path.display()))
}

fn existing(folder: &Path, name: &str) -> Option<PathBuf> {
    let spellings = ["yaml", "yml"].map(|extension| folder.join(format!("{name}.{extension}")));
    spellings.into_iter().find(|path| path.symlink_metadata().is_ok())
}
