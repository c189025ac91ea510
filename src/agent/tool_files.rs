//! Declarative tools: `tools/*.yaml`, in 2.0's spelling and OpenGAP's.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::findings::Findings;
use super::root::PartFolder;
use super::script::{self, Launch};
use crate::files::yaml::Loose;
use crate::protocol::{Result, bail};
use crate::source::path::{YAML, has_extension};

const CONFIRMATION_KEYS: [&str; 3] =
    ["requires_confirmation", "require_confirmation", "requires_approval"];
/// A property that has none of these is a string.
const TYPING_KEYS: [&str; 9] =
    ["type", "$ref", "enum", "const", "anyOf", "oneOf", "allOf", "properties", "items"];

#[derive(Debug, Clone)]
pub struct ToolFile {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub runner: Runner,
    pub timeout: Option<Duration>,
    pub is_read_only: bool,
    pub requires_confirmation: bool,
    pub file: String,
    pub origin: String,
}

#[derive(Debug, Clone)]
pub enum Runner {
    /// `cwd` is a plugin's folder; an agent's tools run in the workspace.
    Script {
        launch: Launch,
        cwd: Option<PathBuf>,
    },
    Http {
        url: String,
        method: String,
        headers: Vec<(String, String)>,
    },
    Mcp {
        url: String,
        headers: Vec<(String, String)>,
    },
}

/// The tools in a folder, in the order of their files.
pub(super) fn discover(part_folder: &PartFolder, findings: &mut Findings) -> Vec<ToolFile> {
    let PartFolder { root, folder } = part_folder;
    let names = part_folder.names(findings).into_iter().filter(|name| has_extension(name, YAML));
    // At the top of a repository, a YAML file may not be a tool.
    let is_other = |path: &String| {
        folder.is_empty() && root.yaml(path).is_ok_and(|it| it.field(&["implementation"]).is_null())
    };
    let paths = names.map(|name| part_folder.join(&name)).filter(|path| !is_other(path));
    paths.filter_map(|path| read(part_folder, &path, findings)).collect()
}

pub(super) fn read(
    part_folder: &PartFolder,
    path: &str,
    findings: &mut Findings,
) -> Option<ToolFile> {
    let root = &part_folder.root;
    let file = findings.or_skip(root.yaml(path))?;
    let mut skip = |needle: &str, cause: String, fix: &str| {
        findings
            .error(root.problem(path, needle, format!("{cause}, so the tool is not offered")), fix);
        None
    };
    let Some(name) = file.field(&["name"]).text() else {
        let fix = "Add `name:`, `description:`, `input_schema:` and `implementation:`.";
        return skip("", "there is no `name`".into(), fix);
    };
    let implementation = file.field(&["implementation"]);
    let runner = match runner(part_folder, implementation) {
        Ok(runner) => runner,
        Err(cause) => {
            let fix = "Under `implementation:`, give `script:` (a file in tools/), or `type: http` and `url:`.";
            return skip("implementation", cause.message, fix);
        }
    };
    let Some(schema) = object_schema(file.field(&["input_schema", "parameters"])) else {
        let fix = "Give it `properties:` and `required:`.";
        return skip("schema", "`input_schema` is not a JSON Schema".into(), fix);
    };
    let annotation = |key| {
        let places = [file.field(&["annotations"]).field(&[key]), file.field(&[key])];
        places.into_iter().find(|value| !value.is_null())
    };
    let timed = [implementation, implementation.field(&["script"]), &file];
    let mut confirmations = CONFIRMATION_KEYS.into_iter().filter_map(annotation);
    Some(ToolFile {
        name,
        description: file.field(&["description"]).text().unwrap_or_default(),
        schema,
        runner,
        timeout: timed.into_iter().find_map(script::timeout),
        is_read_only: annotation("read_only").and_then(Loose::flag).unwrap_or(false),
        // Fails closed: a value that is not clearly false requires confirmation.
        requires_confirmation: confirmations.any(|value| value.flag() != Some(false)),
        file: root.show(path),
        origin: root.origin.clone(),
    })
}

fn runner(part_folder: &PartFolder, implementation: &Value) -> Result<Runner> {
    let text = |key| implementation.field(&[key]).text();
    let url = || text("url").ok_or("the implementation has no `url`");
    let headers = implementation.field(&["headers"]).named();
    let headers =
        headers.into_iter().filter_map(|(name, value)| Some((name?, value.text()?))).collect();
    let kind = text("type").unwrap_or_else(|| if url().is_ok() { "http" } else { "script" }.into());
    match kind.to_ascii_lowercase().as_str() {
        _ if implementation.is_null() => Err("there is no `implementation`".into()),
        "http" => Ok(Runner::Http {
            url: url()?,
            method: text("method").map_or("POST".into(), |method| method.to_ascii_uppercase()),
            headers,
        }),
        "mcp_server" | "mcp" => Ok(Runner::Mcp { url: url()?, headers }),
        "script" => {
            let root = &part_folder.root;
            let script = implementation.field(&["script", "path"]);
            let is_plugin = root.origin.starts_with("plugin");
            if let Some(program) = script.field(&["command"]).text() {
                let mut argv: Vec<_> =
                    std::iter::once(program).chain(script.field(&["args"]).texts()).collect();
                // The tool runs in the workspace, where that path means another file or none.
                if root.is_own()
                    && root.is_elsewhere()
                    && let Some(file) = argv.iter_mut().enumerate().find_map(|(at, word)| {
                        let is_path = at > 0 || word.contains('/');
                        (is_path && !word.starts_with('/') && root.dir.join(&*word).is_file())
                            .then_some(word)
                    })
                {
                    *file = root.dir.join(&*file).to_string_lossy().into_owned();
                }
                // Paths in its arguments are relative to the folder that defines the tool.
                return Ok(Runner::Script {
                    launch: Launch::program(argv),
                    cwd: (!root.is_own()).then(|| root.dir.clone()),
                });
            }
            let written = script.text().or(implementation.text());
            let written = written.ok_or("the implementation names no script")?;
            let launch =
                Launch::script(root, &[&part_folder.folder, ""], &written, text("runtime"))?;
            Ok(Runner::Script { launch, cwd: is_plugin.then(|| root.dir.clone()) })
        }
        other => {
            bail!("the implementation type \"{other}\" is not script, http or mcp_server")
        }
    }
}

/// People also write the properties alone, as a map or as a list with `required: true` on each.
fn object_schema(written: &Value) -> Option<Value> {
    let is_schema = |map: &serde_json::Map<_, _>| {
        map.contains_key("properties")
            || map.get("type").is_some_and(Value::is_string)
            || map.keys().any(|key: &String| key.starts_with('$') || key.ends_with("Of"))
    };
    let mut schema = match written {
        Value::Null => json!({}),
        Value::Object(map) if is_schema(map) => written.clone(),
        Value::Object(_) | Value::Array(_) => {
            let properties = written.named().into_iter().map(|(name, property)| {
                let mut property = property.clone();
                if let Some(keys) = property.as_object_mut().filter(|_| written.is_array()) {
                    keys.shift_remove("name");
                }
                Some((name?, property))
            });
            json!({ "properties": Value::Object(properties.collect::<Option<_>>()?) })
        }
        _ => return None,
    };
    schema.as_object_mut()?.retain(|_, value| !value.is_null());

    let mut required = schema["required"].texts();
    for (name, property) in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        match property {
            Value::Null => *property = json!({ "type": "string" }),
            Value::String(kind) => *property = json!({ "type": kind }),
            Value::Object(keys) => {
                if let Some(&Value::Bool(is_required)) = keys.get("required") {
                    keys.shift_remove("required");
                    required.extend(
                        Some(name.clone()).filter(|name| is_required && !required.contains(name)),
                    );
                }
                if !TYPING_KEYS.iter().any(|key| keys.contains_key(*key)) {
                    keys.insert("type".into(), "string".into());
                }
            }
            _ => {}
        }
    }
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    Some(schema)
}
