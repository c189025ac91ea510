//! Loads, saves and deletes SkillFlows, the simple workflows whose steps each send a prompt to a
//! skill. They run through `Definition` like any other workflow.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::is_kebab;
use crate::env::Env;
use crate::files;
use crate::files::text::Style;
use crate::files::yaml::{self, Loose, is_same_key};
use crate::protocol::Result;
use crate::source::Source;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a map with `name:` and `steps:`")]
pub struct Flow {
    name: String,
    description: String,
    steps: Option<Vec<Step>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a step with `skill:` and `prompt:`")]
struct Step {
    skill: String,
    prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    file_path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Save {
    agent_dir: PathBuf,
    flow: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delete {
    agent_dir: PathBuf,
    name: String,
}

pub fn load(Load { file_path }: &Load, env: &Env) -> Result<Flow> {
    let path = env.resolve(env.cwd(), file_path).display().to_string();
    let source = Source::Folder(PathBuf::new());
    let flow = source.yaml::<Flow>(&path).map_err(|problem| problem.to_string())?.known;
    if flow.name.trim().is_empty() || flow.steps.is_none() {
        return Err(format!("{path}: a flow needs a `name` and a list of `steps`").into());
    }
    Ok(flow)
}

/// Returns the file's path.
pub fn save(Save { agent_dir, flow }: &Save, env: &Env) -> Result<PathBuf> {
    let flow: &Flow = &yaml::from_tree(flow).map_err(|error| error.cause)?;
    let Flow { name, steps, .. } = flow;
    if !is_kebab(name) {
        return Err(
            format!("The flow name \"{name}\" must be kebab-case, such as daily-report").into()
        );
    }
    if steps.as_ref().is_none_or(Vec::is_empty) {
        return Err(format!("The flow \"{name}\" must have at least one step").into());
    }
    let folder = env.folder(Some(agent_dir)).join("workflows");
    let path = existing(&folder, name).unwrap_or_else(|| folder.join(format!("{name}.yaml")));
    check_replaceable(&path)?;
    let text = serde_yaml::to_string(flow).map_err(|error| error.to_string())?;
    let write = || {
        // A larger file could not be loaded again.
        files::check_size(text.len() as u64, yaml::MAX_BYTES)?;
        fs::create_dir_all(&folder)?;
        let style = Style::of(&files::read(&path, yaml::MAX_BYTES)?.unwrap_or_default());
        files::replace(&path, style.apply(&text).as_bytes())
    };
    write().map_err(|error| format!("{} cannot be written: {error}", path.display()))?;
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
    lost.map_or(Ok(()), |key| Err(format!("{path} has `{key}`, which saving it as a flow would lose. Edit the file, or delete it first.").into()))
}

pub fn delete(Delete { agent_dir, name }: &Delete, env: &Env) -> Result<()> {
    if name.contains(['/', '\\']) {
        return Err(format!("The flow name \"{name}\" must be a name, not a path").into());
    }
    let folder = env.folder(Some(agent_dir)).join("workflows");
    let path = existing(&folder, name)
        .ok_or_else(|| format!("There is no flow \"{name}\" in {}", folder.display()))?;
    fs::remove_file(&path)
        .map_err(|error| format!("{} cannot be deleted: {error}", path.display()).into())
}

fn existing(folder: &Path, name: &str) -> Option<PathBuf> {
    let spellings = ["yaml", "yml"].map(|extension| folder.join(format!("{name}.{extension}")));
    spellings.into_iter().find(|path| path.symlink_metadata().is_ok())
}
