//! Skills: folders with a `SKILL.md`. They are read afresh when used, since an agent learns new ones.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::findings::Findings;
use super::manifest::Reference;
use super::root::{MAX_TEXT_BYTES, PartFolder, dedup_by_name};
use crate::files::yaml::{Loose, frontmatter::Markdown, is_near_key};
use crate::files::{self, text};
use crate::protocol::{Prompt, Result};
use crate::source::path::{file_name, stem};

/// The Agent Skills format's limits.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1_024;
/// Where skills are looked for. The first skill with a name wins.
pub(super) const FOLDERS: [&str; 4] =
    ["skills", ".agents/skills", ".claude/skills", ".github/skills"];

/// Markdown files that belong beside skills.
const NOT_SKILLS: [&str; 6] =
    ["README", "AGENTS", "CLAUDE", "CHANGELOG", "CONTRIBUTING", "LICENSE"];

/// Serialises as the SDK's `SkillMetadata`.
#[derive(Debug, Clone, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub directory: PathBuf,
    #[serde(rename = "filePath")]
    pub file_path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_count: Option<u64>,
    #[serde(skip)]
    pub negative_examples: Vec<String>,
    /// Its `SKILL.md`, as the model is told to read it.
    #[serde(skip)]
    pub shown: String,
    #[serde(skip)]
    pub origin: String,
    /// `disable-model-invocation`: the model is not told of it.
    #[serde(skip)]
    pub is_user_only: bool,
    #[serde(skip)]
    is_learned: bool,
}

#[derive(Debug, Clone)]
pub(super) struct SkillFolder {
    pub part_folder: PartFolder,
    /// The folders that load; empty for all.
    pub only: Vec<String>,
}

impl SkillFolder {
    pub fn unfiltered(part_folder: PartFolder) -> Self {
        Self { part_folder, only: Vec::new() }
    }
}

/// All the places where an agent's skills are, in the order in which they shadow each other.
#[derive(Debug, Default, Clone)]
pub struct Library(pub(super) Vec<SkillFolder>);

impl Library {
    /// Sorted by name.
    pub fn discover(&self, findings: &mut Findings) -> Vec<Skill> {
        let (mut skills, mut reported) = (Vec::new(), HashSet::new());
        for SkillFolder { part_folder, only } in &self.0 {
            let only: HashSet<_> = only.iter().map(|name| name.to_ascii_lowercase()).collect();
            for folder in folders(part_folder, findings) {
                let mut own_findings = Findings::default();
                let skill = read(part_folder, &folder, &mut own_findings);
                let is_named = || {
                    only.contains(&file_name(&folder).to_ascii_lowercase())
                        || skill.iter().flat_map(Skill::names).any(|name| only.contains(&name))
                };
                let is_wanted = only.is_empty()
                    || is_named()
                    || skill.as_ref().is_some_and(|skill| skill.is_learned);
                if !is_wanted {
                    continue;
                }
                // Skills folders often link to one another, and a fault is reported only once.
                let real =
                    || files::real_path(&part_folder.root.dir.join(&folder).join("SKILL.md"));
                if !own_findings.0.is_empty() && reported.insert(real()) {
                    findings.0.append(&mut own_findings.0);
                }
                skills.extend(skill);
            }
        }
        dedup_by_name(&mut skills, |skill| &skill.name);
        skills
    }

    /// Notes the Markdown in the agent's own skills folders that looks meant as a skill and does
    /// not load. It lists more folders than loading does, so only `validate` calls it.
    pub fn report_misplaced(&self, findings: &mut Findings) {
        let all = self.0.iter().map(|it| &it.part_folder);
        for skills in all.filter(|it| it.root.is_own() && !it.folder.is_empty()) {
            for path in misplaced(skills) {
                let cause = "does not load, since a skill is a folder with a SKILL.md";
                let fix =
                    format!("Move it to {}.", skills.root.show(&skills.join("<name>/SKILL.md")));
                findings.advise(skills.root.problem(&path, "", cause), fix);
            }
        }
    }

    pub fn all(&self) -> Vec<Skill> {
        self.discover(&mut Findings::default())
    }

    /// A prompt with any `/skill:<name>` at its start replaced by that skill.
    pub fn expand(
        &self,
        prompt: String,
        check_read: impl Fn(&Path) -> Result<()>,
    ) -> Result<String> {
        let Some(rest) = prompt.trim_start().strip_prefix("/skill:") else { return Ok(prompt) };
        let (name, request) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let skill = self.find(name).ok_or_else(|| format!("Unknown skill: {name}"))?;
        check_read(&skill.file_path)?;
        skill.invoke(request.trim())
    }

    pub fn find(&self, name: &str) -> Option<Skill> {
        let called = self.all().into_iter().filter(|skill| skill.is_called(name));
        called.min_by_key(|skill| skill.name != name)
    }
}

impl Skill {
    /// Matches its own name or its folder's.
    pub fn is_called(&self, name: &str) -> bool {
        self.names().contains(&name.to_ascii_lowercase())
    }

    /// Its name and its folder's name, in lower case.
    pub fn names(&self) -> [String; 2] {
        let folder = self.directory.file_name().unwrap_or_default().to_string_lossy();
        [self.name.to_ascii_lowercase(), folder.to_ascii_lowercase()]
    }

    /// Its confidence and its usage counts, as one line.
    pub fn stats(&self) -> String {
        let [usage, successes, failures] =
            [self.usage_count, self.success_count, self.failure_count]
                .map(Option::unwrap_or_default);
        let (confidence, total) =
            (self.confidence.unwrap_or(1.0), successes.saturating_add(failures));
        format!("confidence={confidence}, usage={usage}, success_ratio={successes}/{total}")
    }

    /// The prompt that runs it on `request`, with its body as it is on disk now.
    pub fn invoke(&self, request: &str) -> Result<String> {
        let bytes = files::read(&self.file_path, MAX_TEXT_BYTES)
            .map_err(|error| files::describe(&error, &self.shown))?;
        let text = text::decode(&bytes.unwrap_or_default()).text;
        let body = Markdown::split(&text).body.trim();
        Ok(Prompt::wording_of_skill(&self.name, &self.directory, body, request))
    }
}

pub fn is_kebab(name: &str) -> bool {
    name.split('-').all(|word| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    })
}

/// The folder name that an item of `skills:` selects.
pub(super) fn selected(item: &Reference) -> Option<String> {
    let written = item.path.as_ref().or(item.name.as_ref())?.replace('\\', "/");
    let mut parts = written.rsplit('/').filter(|part| !part.is_empty());
    parts.find(|part| !part.eq_ignore_ascii_case("SKILL.md")).map(str::to_owned)
}

/// A repository that is one skill has its `SKILL.md` at the top.
fn folders(part_folder: &PartFolder, findings: &mut Findings) -> Vec<String> {
    let names = part_folder.names(findings);
    if part_folder.folder.is_empty()
        && names.iter().any(|name| name.eq_ignore_ascii_case("SKILL.md"))
    {
        return vec![".".into()];
    }
    names.iter().map(|name| part_folder.join(name)).collect()
}

/// Loose files, files with a name other than `SKILL.md`, and skills that are one folder too deep.
fn misplaced(skills: &PartFolder) -> Vec<String> {
    let root = &skills.root;
    let find = |path: String| root.find(&path).ok().flatten();
    let mut paths = Vec::new();
    for name in skills.names(&mut Findings::default()) {
        let path = skills.join(&name);
        if !root.source.is_folder(&path) {
            let is_skill = |stem: &str| !NOT_SKILLS.iter().any(|it| it.eq_ignore_ascii_case(stem));
            paths.extend(stem(&name, &["md"]).is_some_and(is_skill).then_some(path));
        } else if find(format!("{path}/SKILL.md")).is_none() {
            paths
                .extend([&*name, "SKILLS"].iter().filter_map(|it| find(format!("{path}/{it}.md"))));
            let inner = root.source.list(&path).unwrap_or_default();
            paths.extend(inner.iter().filter_map(|it| find(format!("{path}/{it}/SKILL.md"))));
        }
    }
    paths
}

fn read(part_folder: &PartFolder, folder: &str, findings: &mut Findings) -> Option<Skill> {
    let root = &part_folder.root;
    let (path, text) =
        root.text(format!("{folder}/SKILL.md").trim_start_matches("./"), findings)?;
    let shown = root.show(&path);
    let markdown = Markdown::split(&text);
    let fields = findings.or_skip(root.fields(&path, &markdown))?;
    let file_path = root.dir.join(&path);
    let directory = file_path.parent()?.to_owned();
    let folder_name = directory.file_name()?.to_string_lossy().into_owned();

    let written_name = fields.field(&["name"]).text();
    let written_description =
        fields.field(&["description"]).text().map(|text| text::one_line(&text));
    let at = |needle: &str, cause: &str| root.problem(&path, needle, cause);
    if markdown.is_displaced {
        let cause = "a heading stands above the frontmatter";
        findings.warn(at("---", cause), "Make `---` the first line.");
    }
    if written_name.is_none() || written_description.is_none() {
        let cause =
            "lacks a `name` or `description` in frontmatter, so its folder and first line stand in";
        findings.warn(at("", cause), "Start it with `---`, `name: …`, `description: …` and `---`.");
    }
    if let Some(name) = &written_name {
        if !is_kebab(name) || (*name != folder_name && folder != ".") {
            let cause =
                format!("the name \"{name}\" should be kebab-case and equal to the folder's");
            findings.warn(at(name, &cause), "Give both the same name, of a-z, 0-9 and `-`.");
        } else if name.len() > MAX_NAME_CHARS {
            let cause = format!("the name is longer than {MAX_NAME_CHARS} characters");
            findings.advise(at(name, &cause), "Shorten it.");
        }
    }
    let description = written_description.or_else(|| markdown.first_prose());
    let description = description.or_else(|| markdown.first_heading()).unwrap_or_default();
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        let cause = format!("the description is longer than {MAX_DESCRIPTION_CHARS} characters");
        findings.advise(at("description", &cause), "Move the detail into the body.");
    }
    let switch = fields.field(&["disable_model_invocation"]);
    let keys = fields.as_object().into_iter().flat_map(|map| map.keys());
    for key in keys.filter(|key| switch.is_null() && is_near_key(key, "disable_model_invocation")) {
        let cause = format!("`{key}` has no effect, so the model is told of this skill");
        findings.warn(at(key, &cause), "Write `disable-model-invocation: true`.");
    }
    let count = |key| fields.field(&[key]).number().map(|count| count as u64);
    Some(Skill {
        // `/skill:` takes one word.
        name: written_name.filter(|it| !it.contains(char::is_whitespace)).unwrap_or(folder_name),
        description,
        directory,
        file_path,
        confidence: fields.field(&["confidence"]).number(),
        usage_count: count("usage_count"),
        success_count: count("success_count"),
        failure_count: count("failure_count"),
        negative_examples: fields.field(&["negative_examples"]).texts(),
        shown,
        origin: root.origin.clone(),
        // Fails closed: a value that is not clearly false hides the skill.
        is_user_only: !switch.is_null() && switch.flag() != Some(false),
        is_learned: !fields.field(&["learned_from"]).is_null(),
    })
}
