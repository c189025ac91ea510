//! The agent as one commit or the working tree has it, and its temporary copy. It blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::agent_files::{Mentions, Place, agent_files, is_prose, starting_files};
use super::report::VersionInfo;
use crate::agent::{Agent, LoadContext};
use crate::env::{Env, Secrets};
use crate::files::{self, StateDir, os, text};
use crate::folders::{AgentCopy, AgentHome};
use crate::git::{FileKind, FileSource, FileTree, Revision, TreeFile};
use crate::memory::Layers;
use crate::protocol::{FileChange, Result};
use crate::session::Checked;
use crate::source::Source;
use crate::tools;

const WORKING_TREE: &str = "working tree";
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", ".venv", "venv"];
/// Deep enough for `.venv/lib/python3/site-packages`.
const PACKAGE_DEPTH: usize = 3;
const MAX_DOTENV_BYTES: u64 = 1 << 20;
/// How many files of a change get their lines shown.
const MAX_SHOWN_FILES: usize = 100;
/// Their Markdown goes only to the model. A sub-agent's file is no such text, since it can name the
/// address that keys are sent to.
const INSTRUCTIONS: [&str; 8] =
    ["soul.md", "rules.md", "duties.md", "agents.md", "skills", "knowledge", "examples", "memory"];

/// An agent's files, before they are known to load.
#[derive(Clone)]
pub(super) struct Draft {
    pub label: String,
    pub commit: Option<String>,
    /// By their paths from the top of the repository.
    pub files: FileTree,
    /// In place of the agent's own.
    pub model: Option<String>,
}

/// A version that loads.
pub(super) struct Version {
    pub draft: Draft,
    pub copy: AgentCopy,
    pub checked: Checked,
    /// The files that a run gets its own copy of, by their paths in the agent's folder.
    pub memory: FileTree,
    /// The paths of its memory's layers, the working one first.
    pub layers: Vec<String>,
    /// Changes with anything of the agent that can change a result.
    pub key: String,
}

impl Draft {
    pub fn of_working_tree(home: &AgentHome, place: &Place) -> Result<Self> {
        let mentions = &mut Mentions::default();
        let mut files =
            agent_files(&FileSource::Folder(place.top.clone()), &place.prefix, mentions)?;
        if home.learns_elsewhere() {
            let learned = agent_files(&FileSource::Folder(home.learning.clone()), "", mentions)?;
            files.0.extend(learned.0.into_iter().map(|(path, file)| (place.path(&path), file)));
        }
        Ok(Self { label: WORKING_TREE.into(), commit: None, files, model: None })
    }

    pub fn of_commit(
        label: &str,
        revision: &Revision,
        place: &Place,
        mentions: &mut Mentions,
    ) -> Result<Self> {
        let files = agent_files(&revision.files(), &place.prefix, mentions)?;
        Ok(Self { label: label.into(), commit: Some(revision.id()), files, model: None })
    }

    /// Keeps only this version's instructions, and takes all else from `base`. Gives the files whose
    /// changes are thereby left out.
    pub fn keep_only_instructions(&mut self, base: &Self, place: &Place) -> Vec<String> {
        let is_instruction = |path: &str, files: &FileTree| {
            let first = place.inside(path).and_then(|it| it.split('/').next()).unwrap_or_default();
            is_prose(path)
                && INSTRUCTIONS.contains(&first.to_lowercase().as_str())
                && files.0.get(path).is_none_or(|file| file.kind != FileKind::Link)
        };
        let (mut files, mut left_out) = (base.files.clone(), Vec::new());
        for path in changed_paths(&base.files, &self.files) {
            match self.files.0.get(&path) {
                _ if !is_instruction(&path, &self.files) => left_out.push(path),
                Some(file) => drop(files.0.insert(path, file.clone())),
                None => drop(files.0.remove(&path)),
            }
        }
        self.files = files;
        left_out
    }

    /// What this version changes of `old`.
    pub fn changes_from(&self, old: &Self, place: &Place, secrets: &Secrets) -> Vec<FileChange> {
        let change = |(index, path): (usize, String)| {
            let [old, new] = [old, self].map(|it| it.files.0.get(&path));
            let bytes = |file: Option<&TreeFile>| file.map_or(Ok([].into()), |it| it.bytes()).ok();
            let hunks = (index < MAX_SHOWN_FILES)
                .then(|| tools::hunks(&bytes(old)?, &bytes(new)?, secrets))
                .flatten();
            FileChange {
                path: place.inside(&path).unwrap_or(&path).into(),
                is_new: old.is_none(),
                hunks,
            }
        };
        changed_paths(&old.files, &self.files).into_iter().enumerate().map(change).collect()
    }

    /// Writes the files under the new folder `root`. Also gives the links that were left out.
    pub fn write(
        &self,
        root: &Path,
        home: &AgentHome,
        place: &Place,
        env: &Env,
    ) -> Result<(AgentCopy, Vec<String>)> {
        let top = root.join("agent");
        let left_out = self.files.write(&top)?;
        let dir = top.join(&place.prefix).components().collect::<PathBuf>();
        std::fs::create_dir_all(&dir)?;
        link_packages(&self.files, &top, place);
        let (real_top, real_state) = (place.top.clone(), home.state.clone());
        let mut copy = AgentCopy { dir, top, real_top, sources: real_state.clone(), real_state };
        // Fetching another version of a source would replace the one that the real agent uses.
        let trial = AgentHome { copy: Some(copy.clone()), ..home.clone() };
        let loaded = Agent::load(Source::Folder(copy.dir.clone()), LoadContext::of(&trial, env));
        if loaded.is_ok_and(|agent| agent.remotes.iter().any(|remote| remote.cached.is_none())) {
            copy.sources = StateDir::at(root.join("sources"));
        }
        Ok((copy, left_out))
    }
}

fn changed_paths(old: &FileTree, new: &FileTree) -> Vec<String> {
    let differs =
        |path: &&String| old.0.get(*path).zip(new.0.get(*path)).is_none_or(|(a, b)| !a.is_same(b));
    let paths: BTreeSet<_> = old.0.keys().chain(new.0.keys()).filter(differs).collect();
    paths.into_iter().cloned().collect()
}

/// Installed packages are in no commit, and too many to copy, so the copy links to the real ones.
fn link_packages(files: &FileTree, top: &Path, place: &Place) {
    let manifests = files.0.keys().filter(|path| path.ends_with("package.json"));
    let folders = manifests.filter_map(|path| Path::new(path).parent());
    for folder in folders.chain(Path::new(&place.prefix).ancestors()) {
        for name in PACKAGE_FOLDERS {
            let real = place.top.join(folder).join(name);
            if real.is_dir() && files::is_within(&top.join(folder), top) {
                // Without it, a script that needs a package fails and says so.
                os::symlink(real, top.join(folder).join(name)).ok();
            }
        }
    }
}

/// Changes with what all versions share and no commit holds: the variables and installed packages.
fn unversioned(place: &Place) -> String {
    let dir = place.top.join(&place.prefix);
    let variables = files::read(&dir.join(".env"), MAX_DOTENV_BYTES).ok().flatten();
    let folders = dir.ancestors().take_while(|folder| folder.starts_with(&place.top));
    let packages = folders.flat_map(|folder| PACKAGE_FOLDERS.map(|name| folder.join(name)));
    // Installing a package changes the time of a folder or a lockfile near the top.
    let mut level: Vec<_> = packages.filter(|folder| folder.is_dir()).collect();
    let mut newest = None;
    for depth in (0..=PACKAGE_DEPTH).rev() {
        newest =
            level.iter().filter_map(|it| it.metadata().ok()?.modified().ok()).chain(newest).max();
        let is_cache = |path: &PathBuf| path.ends_with("__pycache__") || path.ends_with(".cache");
        let is_npm = |path: &PathBuf| path.parent().is_some_and(|it| it.ends_with("node_modules"));
        level.retain(|path| depth > 0 && !is_npm(path));
        level = level.iter().flat_map(|it| files::entries(it)).filter(|it| !is_cache(it)).collect();
    }
    format!("{variables:?} {newest:?}")
}

impl Version {
    pub fn new(draft: Draft, copy: AgentCopy, checked: Checked, place: &Place) -> Result<Self> {
        let Checked { agent, model, is_trusted, .. } = &checked;
        let layers = Layers::load(&Source::Folder(copy.dir.clone()))?;
        let layers: Vec<_> = layers.all().iter().map(|layer| layer.path.clone()).collect();
        let own = draft
            .files
            .0
            .iter()
            .filter_map(|(path, file)| Some((place.inside(path)?.to_owned(), file.clone())));
        let is_memory =
            |path: &String| path.to_lowercase().starts_with("memory/") || layers.contains(path);
        let memory = FileTree(own.filter(|(path, _)| is_memory(path)).collect());

        let mut key = format!(
            "{} {} {} {} {is_trusted} {}",
            env!("CARGO_PKG_VERSION"),
            draft.files.digest(),
            model.label(),
            model.base_url,
            agent.config.values,
        );
        key += &unversioned(place);
        // Parents, dependencies and plugins from outside the repository.
        let plugins = agent.plugins.iter().map(|plugin| &plugin.root.dir);
        for dir in agent.inherited.iter().chain(plugins).filter(|dir| !dir.starts_with(&copy.top)) {
            key += &match agent.remotes.iter().find(|it| dir.starts_with(&it.pinned.folder)) {
                Some(remote) => remote.cached.iter().map(|it| it.commit.clone()).collect(),
                None => starting_files(&FileSource::Folder(dir.clone()), "")?.digest(),
            };
        }
        Ok(Self { key: text::digest(&key), draft, copy, checked, memory, layers })
    }

    /// The copy for a run in `root`. Code that runs outside the sandbox could write to its own
    /// folder, so an agent that has any is copied again.
    pub fn copy_for_run(&self, root: &Path, place: &Place, is_confined: bool) -> Result<AgentCopy> {
        let agent = &self.checked.agent;
        if is_confined && agent.hooks.is_empty() && agent.plugins.is_empty() {
            return Ok(self.copy.clone());
        }
        let top = root.join("agent");
        self.draft.files.write(&top)?;
        link_packages(&self.draft.files, &top, place);
        Ok(AgentCopy {
            dir: top.join(&place.prefix).components().collect(),
            top,
            ..self.copy.clone()
        })
    }

    pub fn info(&self) -> VersionInfo {
        let Draft { label, commit, .. } = &self.draft;
        VersionInfo {
            label: label.clone(),
            commit: commit.clone(),
            model: self.checked.model.label(),
        }
    }
}
