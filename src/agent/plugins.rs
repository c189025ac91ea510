//! Reads plugins' files. Entry modules are run by the session.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::findings::Findings;
use super::hook_files::{self, HookEntry};
use super::inheritance::{ManifestFile, Resolver};
use super::manifest::{Entry, Manifest, PluginEntry};
use super::root::{PartFolder, Root};
use super::skills::is_kebab;
use super::tool_files::{self, ToolFile};
use crate::env::Env;
use crate::files;
use crate::files::yaml::Loose;
use crate::protocol::{Object, Result, bail};
use crate::source::{self, Pinned};

#[derive(Debug, Clone)]
pub struct Plugin {
    /// Its key in `agent.yaml`.
    pub key: String,
    pub id: String,
    /// `local`, `global` or `installed`.
    pub scope: &'static str,
    /// False for one of the user's global plugins, unless the agent configures it: a setting could
    /// be a URL, and `${VAR}` in one could expand to an API key.
    pub needs_trust: bool,
    pub root: Arc<Root>,
    /// All of `plugin.yaml`.
    pub manifest: Value,
    pub config: Object,
    pub tools: Vec<ToolFile>,
    pub hooks: Vec<HookEntry>,
    pub(super) skills: Option<PartFolder>,
    pub prompt: String,
    /// `{name, path, max_lines}` each.
    pub memory_layers: Vec<Value>,
    pub entry: Option<PathBuf>,
}

/// The enabled plugins of the merged manifest, in its order.
pub(super) fn discover(
    resolver: &mut Resolver,
    chain: &[ManifestFile],
    manifest: &Manifest,
) -> Vec<Plugin> {
    let mut plugins: Vec<Plugin> = Vec::new();
    for Entry { name, value, .. } in &manifest.plugins {
        let key = name.clone().unwrap_or_default();
        let names_it = |member: &&ManifestFile| {
            member.manifest().plugins.iter().any(|entry| entry.name == *name)
        };
        let owner = chain.iter().find(names_it).unwrap_or(&chain[0]);
        let found = value.clone().and_then(|entry| locate(resolver, chain, owner, &key, entry));
        let left_out =
            |cause| owner.problem(&key, format!("the plugin \"{key}\" is left out: {cause}"));
        let fix = "Install it with `gitagent plugin install`, or correct the entry.";
        let found = found.map_err(|error| resolver.findings.error(left_out(error.message), fix));
        let Ok(Some((dir, scope, entry))) = found else { continue };
        let Resolver { context, findings, .. } = resolver;
        let root = Root::other(dir, context.workspace, format!("plugin {key}"));
        let config = entry.config.unwrap_or_default();
        let Some(plugin) = read(root, &key, scope, config, context.env, findings) else { continue };
        let mut earlier =
            plugins.iter().flat_map(|it| it.tools.iter().map(|tool| (&it.key, &tool.name)));
        match earlier.find(|(_, name)| plugin.tools.iter().any(|tool| tool.name == **name)) {
            None => plugins.push(plugin),
            Some((other, name)) => {
                let problem = left_out(format!("\"{other}\" already has a tool \"{name}\""));
                findings.error(problem, "Disable one of the two, or rename the tool.");
            }
        }
    }
    plugins
}

/// `None` if it is disabled, or not fetched yet.
fn locate(
    resolver: &mut Resolver,
    chain: &[ManifestFile],
    owner: &ManifestFile,
    key: &str,
    entry: PluginEntry,
) -> Result<Option<(PathBuf, &'static str, PluginEntry)>> {
    if entry.enabled == Some(false) {
        return Ok(None);
    }
    if files::contained(key).is_none_or(|plain| plain != key) || key.contains('/') {
        bail!("its name is not a plain folder name");
    }
    let installed = resolver.context.home.sources().join("plugins");
    let local = chain.iter().map(|member| (member.root.dir.join("plugins").join(key), "local"));
    let global = (resolver.context.env.home().join(".gitagent/plugins").join(key), "global");
    if let Some((dir, scope)) = local.chain([global]).find(|(dir, _)| dir.is_dir()) {
        return Ok(Some((dir, scope, entry)));
    }
    let Some(source) = entry.source.clone() else {
        let dir = Some(installed.join(key)).filter(|dir| dir.is_dir());
        let dir = dir.ok_or("it is not in plugins/, ~/.gitagent/plugins/ or .gitagent/plugins/")?;
        return Ok(Some((dir, "installed", entry)));
    };
    // 2.0 named the folder after the repository.
    let holds_it = |name: &String| {
        let (source, version) = (source.clone(), entry.version.clone());
        Pinned { folder: installed.join(name), source, version }.cached().is_some()
    };
    let folder = source::repository_name(&source)
        .filter(|name| !installed.join(key).exists() && holds_it(name));
    let folder = format!("plugins/{}", folder.as_deref().unwrap_or(key));
    let dir = resolver.pin(owner, format!("plugin {key}"), &folder, source, entry.version.clone());
    Ok(dir.map(|dir| (dir, "installed", entry)))
}

fn read(
    root: Arc<Root>,
    key: &str,
    scope: &'static str,
    given: Object,
    env: &Env,
    findings: &mut Findings,
) -> Option<Plugin> {
    let (file, manifest) = read_manifest(&root, findings)?;
    let provides = manifest.field(&["provides"]);
    let part_folder =
        |name| root.part_folder(name).filter(|_| provides.field(&[name]).flag() == Some(true));
    let mut named_file = |written: &Value| {
        let written = written.text()?;
        let missing = |why| root.problem(&file, &written, format!("\"{written}\" {why}"));
        let found = root.locate(&[""], &written);
        found
            .map_err(|why| findings.error(missing(why), "Name a file in the plugin's folder."))
            .ok()
    };
    let (prompt, entry) =
        (named_file(provides.field(&["prompt"])), named_file(manifest.field(&["entry"])));
    let config = resolve_config(manifest.field(&["config"]).field(&["properties"]), &given, env);
    for required in manifest.field(&["config"]).field(&["required"]).texts() {
        if config.get(&required).is_none_or(|value| value == "") {
            let cause = format!("the required setting \"{required}\" has no value");
            let problem = root.problem(&file, "required", cause);
            findings.warn(problem, format!("Set plugins.{key}.config.{required} in agent.yaml."));
        }
    }
    let tools = part_folder("tools").map(|folder| tool_files::discover(&folder, findings));
    let hooks = hook_files::of_plugin(&root, &file, provides.field(&["hooks"]), findings);
    let (_, prompt) = prompt.and_then(|path| root.text(&path, findings)).unwrap_or_default();
    Some(Plugin {
        key: key.to_owned(),
        id: manifest.field(&["id"]).text()?.to_ascii_lowercase(),
        scope,
        needs_trust: scope != "global" || !given.is_empty(),
        config,
        tools: tools.unwrap_or_default(),
        hooks,
        skills: part_folder("skills"),
        prompt: prompt.trim().to_owned(),
        memory_layers: manifest.field(&["memory"]).items().to_vec(),
        entry: entry.map(|path| root.dir.join(path)),
        manifest,
        root,
    })
}

/// The path and tree of a `plugin.yaml` that is valid and fits this version of Gitagent.
pub fn read_manifest(root: &Root, findings: &mut Findings) -> Option<(String, Value)> {
    let found = findings.or_skip(root.yaml_at("plugin"))?;
    let mut skip = |file: &str, needle: &str, cause: String, fix: &str| {
        findings
            .error(root.problem(file, needle, format!("{cause}, so the plugin is left out")), fix);
        None
    };
    let Some((file, manifest)) = found else {
        return skip("plugin.yaml", "", "is missing".into(), "`gitagent plugin init` makes one.");
    };
    let required = ["id", "name", "version", "description"];
    if let Some(key) = required.iter().find(|key| manifest.field(&[key]).text().is_none()) {
        let fix = "Give it `id`, `name`, `version` and `description`.";
        return skip(&file, "", format!("there is no `{key}`"), fix);
    }
    if manifest.field(&["id"]).text().is_some_and(|id| !is_kebab(&id.to_ascii_lowercase())) {
        return skip(&file, "id", "the id is not kebab-case".into(), "Use a-z, 0-9 and `-`.");
    }
    let version = env!("CARGO_PKG_VERSION");
    if let Some(engine) =
        manifest.field(&["engine"]).text().filter(|engine| engine.starts_with(">="))
        && let (Ok(wanted), Ok(ours)) =
            (semver::VersionReq::parse(&engine), semver::Version::parse(version))
        && !wanted.matches(&ours)
    {
        let fix = "Upgrade Gitagent, or install an older version of the plugin.";
        let cause = format!("it needs Gitagent {engine} and this is {version}");
        return skip(&file, "engine", cause, fix);
    }
    Some((file, manifest))
}

/// For each declared key: the agent's value, else the variable that the key names, else its default.
fn resolve_config(properties: &Value, given: &Object, env: &Env) -> Object {
    let resolve = |(key, property): (Option<String>, &Value)| {
        let key = key?;
        let kind = property.field(&["type"]).text().map(|kind| kind.to_ascii_lowercase());
        let typed = |text: String| match kind.as_deref() {
            Some("number") if let Ok(number) = text.trim().parse::<serde_json::Number>() => {
                number.into()
            }
            Some("boolean") => {
                (text.trim().eq_ignore_ascii_case("true") || text.trim() == "1").into()
            }
            _ => Value::String(text),
        };
        let value = match given.get(&key).unwrap_or(&Value::Null) {
            Value::Null => match property.field(&["env"]).text().and_then(|name| env.get(&name)) {
                Some(text) => typed(text.to_owned()),
                None => match property.get("default").filter(|value| !value.is_null())? {
                    Value::String(text) => typed(text.clone()),
                    other => other.clone(),
                },
            },
            Value::String(text) => {
                Some(env.expand(text)).filter(|text| !text.is_empty()).map_or("".into(), typed)
            }
            other => other.clone(),
        };
        Some((key, value))
    };
    properties.named().into_iter().filter_map(resolve).collect()
}
