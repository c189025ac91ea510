//! Which files of a repository are the agent. A repository may hold a whole project beside it, and
//! a change to that is no change to the agent. Everything here blocks.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::env::is_dotenv;
use crate::files::{self, StateDir, os};
use crate::git::config::repository_top;
use crate::git::{FileKind, FileSource, FileTree, Listed, TreeFile};
use crate::protocol::{Result, bail};
use crate::source::path::{YAML, file_name, has_extension, join, parent};
use crate::workspace::is_package_folder;

pub(super) const CASES_FOLDER: &str = "evals";
/// What the loader looks for, and the file that tells Node how to load an agent's scripts.
const PARTS: [&str; 21] = [
    "agent.yaml",
    "agent.yml",
    "SOUL.md",
    "RULES.md",
    "DUTIES.md",
    "AGENTS.md",
    ".agents/skills",
    ".claude/skills",
    ".github/skills",
    "agents",
    "compliance",
    "config",
    "examples",
    "hooks",
    "knowledge",
    "memory",
    "package.json",
    "plugins",
    "skills",
    "tools",
    "workflows",
];
const LEFT_OUT: [&str; 5] =
    [".git", StateDir::NAME, ".DS_Store", "__pycache__", ".latest-frame.jpg"];
/// What Node adds to the name in an import.
const IMPORT_ENDINGS: [&str; 5] = [".js", ".cjs", ".mjs", ".ts", ".json"];
const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;
const MAX_DEPTH: usize = 100;
/// A larger folder that the agent merely mentions is the project's, such as `src/`.
const MAX_MENTIONED_FILES: usize = 1_000;
const MAX_SCANNED_BYTES: u64 = 1 << 20;

/// Where an agent is in its repository. Without a repository, its folder is the top.
#[derive(Clone)]
pub(super) struct Place {
    pub top: PathBuf,
    /// The agent's folder from `top`. Empty if they are the same.
    pub prefix: String,
}

impl Place {
    pub fn of(dir: &Path) -> Self {
        let dir = files::real_path(dir);
        let top = repository_top(&dir).unwrap_or(&dir);
        Self {
            top: top.into(),
            prefix: os::slashed(dir.strip_prefix(top).unwrap_or(Path::new(""))),
        }
    }

    /// A path in the agent's folder, from the top.
    pub fn path(&self, inside: &str) -> String {
        join(&self.prefix, inside)
    }

    /// The reverse of [`Self::path`].
    pub fn inside<'p>(&self, path: &'p str) -> Option<&'p str> {
        if self.prefix.is_empty() {
            Some(path)
        } else {
            path.strip_prefix(&self.prefix)?.strip_prefix('/')
        }
    }
}

/// The words of each file that could name another, by the file's id. Most files are the same in
/// most commits.
#[derive(Default)]
pub(super) struct Mentions(HashMap<String, Arc<BTreeSet<String>>>);

/// The agent in the folder `dir` of `source`: its parts, and what those name in or above that folder.
pub(super) fn agent_files(
    source: &FileSource,
    dir: &str,
    mentions: &mut Mentions,
) -> Result<FileTree> {
    let (mut tree, mut agents) = (FileTree::default(), vec![dir.to_owned()]);
    let mut done = BTreeSet::new();
    while let Some(dir) = agents.pop() {
        if !done.insert(dir.clone()) {
            continue;
        }
        let beside = source.list(&dir)?;
        let mut pending = Vec::new();
        for part in PARTS {
            let (first, rest) = part.split_once('/').unwrap_or((part, ""));
            for found in beside.iter().filter(|it| it.name.eq_ignore_ascii_case(first)) {
                let path = join(&join(&dir, &found.name), rest);
                pending.extend(add(
                    &mut tree,
                    files_at(source, &path, MAX_FILES)?.ok_or_else(|| too_many(&path))?,
                )?);
            }
        }
        let mut tried = BTreeSet::new();
        while let Some((path, file)) = pending.pop() {
            // What an agent remembers of a project is no part of it.
            if path.starts_with(&join(&dir, "memory/")) && !is_yaml(&path) {
                continue;
            }
            for named in named_paths(&path, &file, &dir, &beside, &*mentions.of(&file)?) {
                if !tried.insert(named.clone()) || source.ignores(&named) {
                    continue;
                }
                let found = files_at(source, &named, MAX_MENTIONED_FILES)?.unwrap_or_default();
                let added = add(&mut tree, found)?;
                let manifests = added.iter().filter(|(path, _)| is_manifest(file_name(path)));
                agents.extend(manifests.map(|(path, _)| parent(path).to_owned()));
                // A script beside the agent may import another.
                pending.extend(
                    added.into_iter().filter(|(path, _)| *path == named && !is_prose(path)),
                );
            }
        }
    }
    Ok(tree)
}

/// The paths that the file at `path` may mean. `beside` lists the agent's folder `dir`.
fn named_paths(
    path: &str,
    file: &TreeFile,
    dir: &str,
    beside: &[Listed],
    words: &BTreeSet<String>,
) -> Vec<String> {
    let mut named = Vec::new();
    let (is_script, is_python) = (!is_prose(path) && !is_yaml(path), has_extension(path, &["py"]));
    for word in words {
        if word.starts_with("../") || file.kind == FileKind::Link {
            let targets = [dir, parent(path)].map(|base| files::contained(&join(base, word)));
            for target in targets.into_iter().flatten().filter(|it| !Path::new(dir).starts_with(it))
            {
                let endings = if is_script { &IMPORT_ENDINGS[..] } else { &[] };
                named.extend(endings.iter().map(|ending| format!("{target}{ending}")));
                named.push(target);
            }
        }
        // In prose, a word such as "docs" names no folder.
        let may_be_folder = word.contains('/') || is_yaml(path);
        let is_named = |it: &&Listed| {
            let module = it.name.strip_suffix(".py").or(it.is_folder.then_some(&it.name));
            ((may_be_folder || !it.is_folder) && word.split('/').any(|part| part == it.name))
                || (is_python && module == word.split('.').next())
        };
        let found = beside.iter().filter(is_named).filter(|it| it.name != "workspace");
        named.extend(found.map(|it| join(dir, &it.name)));
    }
    named
}

impl Mentions {
    fn of(&mut self, file: &TreeFile) -> Result<Arc<BTreeSet<String>>> {
        if let Some(known) = self.0.get(&file.id.to_string()) {
            return Ok(known.clone());
        }
        let text = if file.size > MAX_SCANNED_BYTES { String::new() } else { file.text()? };
        let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/@".contains(c));
        let words = words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty());
        let words = Arc::new(words.map(str::to_owned).collect::<BTreeSet<_>>());
        self.0.insert(file.id.to_string(), words.clone());
        Ok(words)
    }
}

/// Gives the files that were not there yet.
fn add(tree: &mut FileTree, found: FileTree) -> Result<Vec<(String, TreeFile)>> {
    let new: Vec<_> = found.0.into_iter().filter(|(path, _)| !tree.0.contains_key(path)).collect();
    tree.0.extend(new.iter().cloned());
    if !new.is_empty() && tree.0.values().map(|file| file.size).sum::<u64>() > MAX_BYTES {
        bail!("The agent's files are over the limit of {} MB", MAX_BYTES >> 20);
    }
    Ok(new)
}

/// All the files at or under `path`, for a case's workspace.
pub(super) fn starting_files(source: &FileSource, path: &str) -> Result<FileTree> {
    files_at(source, path, MAX_FILES)?.ok_or_else(|| too_many(path).into())
}

fn too_many(path: &str) -> String {
    let path = if path.is_empty() { "The commit" } else { path };
    format!("{path} is over the limit of {MAX_FILES} files or {} MB", MAX_BYTES >> 20)
}

/// The files at or under `path`, without cases, keys, git's files and installed packages. `None` if
/// there are too many.
fn files_at(source: &FileSource, path: &str, limit: usize) -> Result<Option<FileTree>> {
    let (mut found, mut bytes) = (FileTree::default(), 0);
    let only = Some(file_name(path)).filter(|name| !name.is_empty());
    let mut folders = vec![(parent(path).to_owned(), only)];
    // A link on the way could lead out of the repository.
    if let FileSource::Folder(top) = source
        && !files::is_within(&top.join(parent(path)), top)
    {
        return Ok(Some(found));
    }
    while let Some((folder, only)) = folders.pop() {
        let listed = source.list(&folder)?;
        let has_cases = listed
            .iter()
            .any(|it| is_manifest(&it.name) || it.name.eq_ignore_ascii_case("SKILL.md"));
        for entry in listed.iter().filter(|it| only.is_none_or(|name| it.name == name)) {
            let (name, path) = (&*entry.name, join(&folder, &entry.name));
            if LEFT_OUT.iter().any(|it| it.eq_ignore_ascii_case(name))
                || is_dotenv(name)
                || is_package_folder(name.as_ref())
                || (has_cases && name.eq_ignore_ascii_case(CASES_FOLDER))
                || path.ends_with("memory/photos")
            {
                continue;
            }
            if entry.is_folder {
                folders.push((path.clone(), None));
            } else {
                let file = source.file(&path, entry)?;
                bytes += file.size;
                found.0.insert(path.clone(), file);
            }
            if found.0.len() + folders.len() > limit
                || bytes > MAX_BYTES
                || path.split('/').count() > MAX_DEPTH
            {
                return Ok(None);
            }
        }
    }
    Ok(Some(found))
}

fn is_manifest(name: &str) -> bool {
    name.eq_ignore_ascii_case("agent.yaml") || name.eq_ignore_ascii_case("agent.yml")
}

fn is_yaml(path: &str) -> bool {
    has_extension(path, YAML)
}

pub(super) fn is_prose(path: &str) -> bool {
    has_extension(path, &["md"])
}
