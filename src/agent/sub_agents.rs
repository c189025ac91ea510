//! The agents that this one can hand work to: `agents/`, and what `agent.yaml` says of them.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::findings::Findings;
use super::inheritance::ManifestFile;
use super::limits::Limits;
use super::manifest::{Delegation, Entry, Manifest, SubAgentSettings};
use super::root::{PartFolder, Root};
use crate::files::text;
use crate::files::yaml::{self, Loose, frontmatter::Markdown};
use crate::source::Problem;
use crate::source::path::{YAML, join, stem};

/// Serialises as the SDK's `SubAgentMetadata`.
#[derive(Debug, Clone, Serialize)]
pub struct SubAgent {
    pub name: String,
    pub description: String,
    /// `directory` or `file`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub path: String,
    #[serde(skip)]
    pub definition: Definition,
    /// Its file's or folder's name, by which it can also be called.
    #[serde(skip)]
    pub alias: String,
    #[serde(skip)]
    pub settings: SubAgentSettings,
    #[serde(skip)]
    pub limits: Limits,
    #[serde(skip)]
    pub origin: String,
}

#[derive(Debug, Clone)]
pub enum Definition {
    Folder(PathBuf),
    Instructions(String),
}

/// The manifest's `delegation`. One that is not valid gives the strictest mode, with a warning.
pub(super) fn delegation(
    own: &ManifestFile,
    manifest: &Manifest,
    findings: &mut Findings,
) -> Delegation {
    let is_known = |read: &Delegation| ["auto", "explicit", "router"].iter().any(|it| read.is(it));
    let cause = match &manifest.delegation.0 {
        Ok(read) if is_known(read) => return read.clone(),
        Ok(Delegation { mode, .. }) => {
            format!("there is no delegation mode \"{}\"", mode.as_deref().unwrap_or_default())
        }
        Err(cause) => format!("delegation: {cause}"),
    };
    let problem = own.problem("delegation", format!("{cause}, so `explicit` is used"));
    findings.warn(problem, "Set `mode:` to auto, explicit or router.");
    Delegation { mode: Some("explicit".into()), ..Delegation::default() }
}

impl SubAgent {
    pub fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name) || self.alias.eq_ignore_ascii_case(name)
    }

    fn apply(&mut self, over: SubAgentSettings) {
        let own = &mut self.settings;
        if let Some(description) = over.description {
            self.description = text::one_line(&description);
        }
        if over.model.preferred.is_some() {
            own.model = over.model;
        }
        own.delegation.mode = over.delegation.mode.or(own.delegation.mode.take());
        own.delegation.triggers.extend(over.delegation.triggers);
    }
}

pub(super) fn discover(part_folder: &PartFolder, findings: &mut Findings) -> Vec<SubAgent> {
    let paths = part_folder.names(findings).into_iter().map(|name| part_folder.join(&name));
    paths.filter_map(|path| read(&part_folder.root, &path, findings)).collect()
}

/// A folder with an `agent.yaml` or a `SOUL.md`, or one Markdown or YAML file.
/// An empty path is the root.
pub(super) fn read(root: &Root, path: &str, findings: &mut Findings) -> Option<SubAgent> {
    let location = root.dir.join(path);
    let entry = location.file_name()?.to_str()?;
    let (alias, file, fields, prose, definition) = if root.source.is_folder(path) {
        let manifest = findings.or_skip(root.yaml_at(&join(path, "agent")))?;
        let soul = root.text(&join(path, "SOUL.md"), &mut Findings::default());
        let (file, fields) = manifest.or_else(|| Some((soul.as_ref()?.0.clone(), Value::Null)))?;
        let prose = soul.and_then(|(_, text)| Markdown::split(&text).first_prose());
        (entry, file, fields, prose, Definition::Folder(location.clone()))
    } else if let Some(stem) = stem(entry, YAML) {
        let fields = findings.or_skip(root.yaml(path))?;
        let instructions =
            fields.field(&["instructions", "system_prompt", "prompt", "description"]).text();
        let definition = Definition::Instructions(instructions.unwrap_or_default());
        (stem, path.to_owned(), fields, None, definition)
    } else {
        let stem = stem(entry, &["md"]).filter(|stem| !stem.eq_ignore_ascii_case("readme"))?;
        let (_, text) = root.text(path, findings)?;
        let markdown = Markdown::split(&text);
        let fields = findings.or_skip(root.fields(path, &markdown))?;
        let definition = Definition::Instructions(markdown.body.trim().to_owned());
        (stem, path.to_owned(), fields, markdown.first_prose(), definition)
    };
    // A folder's model is read, and its other keys are checked, when it loads.
    let is_folder = matches!(definition, Definition::Folder(_));
    let mut own = serde_json::json!({ "delegation": fields.field(&["delegation"]) });
    if !is_folder {
        own["model"] = fields.field(&["model"]).clone();
        Limits::check_keys(root, &file, &fields, findings);
    }
    let description = fields.field(&["description"]).text().or(prose).unwrap_or_default();
    let settings = yaml::from_tree(&own).map_err(|error| left_out(root, &file, "", &error.cause));
    Some(SubAgent {
        name: fields.field(&["name"]).text().unwrap_or_else(|| alias.to_owned()),
        description: text::one_line(&description),
        kind: if is_folder { "directory" } else { "file" },
        path: root.show(path),
        definition,
        alias: alias.to_owned(),
        settings: findings.or_skip(settings)?,
        limits: Limits::read(root, &file, &fields, findings),
        origin: root.origin.clone(),
    })
}

fn left_out(root: &Root, file: &str, needle: &str, cause: &str) -> Problem {
    root.problem(file, needle, format!("{cause}, so the sub-agent is left out"))
}

/// Applies the manifest's `agents:`, which may also name sub-agents outside `agents/`.
pub(super) fn configure(
    agents: &mut Vec<SubAgent>,
    member: &ManifestFile,
    findings: &mut Findings,
) {
    let ManifestFile { root, file, .. } = member;
    for Entry { name, value, written } in &member.manifest().agents {
        let Some(name) = name.clone() else { continue };
        let settings = value.clone().map_err(|cause| left_out(root, file, &name, &cause.message));
        let Some(settings) = findings.or_skip(settings) else {
            agents.retain(|agent| !agent.is_called(&name));
            continue;
        };
        let path = root.locate(&[""], settings.path.as_deref().unwrap_or(&name)).ok();
        let path = path.filter(|_| settings.path.is_some() || name.contains('/'));
        let is_it = |agent: &SubAgent| {
            agent.is_called(&name)
                || path.as_ref().is_some_and(|path| agent.path == root.show(path))
        };
        if !agents.iter().any(is_it) {
            let found = path.as_ref().and_then(|path| read(root, path, findings));
            agents.extend(found.map(|agent| SubAgent { alias: name.clone(), ..agent }));
        }
        let Some(agent) = agents.iter_mut().find(|agent| is_it(agent)) else {
            let problem = root.problem(file, &name, format!("there is no sub-agent \"{name}\""));
            findings
                .error(problem, format!("Create agents/{name}.md or agents/{name}/agent.yaml."));
            continue;
        };
        agent.apply(settings);
        agent.limits.apply(Limits::read(root, file, written, findings));
        Limits::check_keys(root, file, written, findings);
    }
}
