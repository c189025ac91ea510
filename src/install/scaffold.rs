//! The first run: creates what an agent lacks, overwrites nothing, and commits only what it made.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::{SCAFFOLD_SUBJECT, STOCK_SOUL};
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::folders::AgentHome;
use crate::git::{self, Provenance};
use crate::memory;
use crate::protocol::{Error, Result};
use crate::source::Source;

const GITIGNORE: &str = "node_modules/\ndist/\n.gitagent/\n.env\n";
/// Exists from before the first file is made until the last one is committed.
const UNFINISHED: &str = "scaffold.json";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Scaffolded {
    pub created: Vec<&'static str>,
    /// The files were still created.
    pub git_failure: Option<Error>,
    pub warnings: Vec<String>,
}

/// What a scaffold is about to write, so that the next run can finish one that was interrupted.
#[derive(Default, Serialize, Deserialize)]
struct Unfinished {
    version: u32,
    /// Each path with its text.
    files: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Scaffold<'a> {
    pub name: &'a str,
    /// The preferred model of a new `agent.yaml`.
    pub model: &'a str,
    /// Whether the agent has its own `SOUL.md`, or inherits one.
    pub has_soul: bool,
    /// Create only `agent.yaml` and the memory, for a repository that belongs to another project.
    pub is_bare: bool,
    /// Give the agent its own repository, even inside another.
    pub is_standalone: bool,
}

pub fn scaffold(
    home: &AgentHome,
    wanted: &Scaffold,
    provenance: &Provenance,
    env: &Env,
) -> io::Result<Scaffolded> {
    let AgentHome { dir, state, .. } = home;
    fs::create_dir_all(dir)?;
    let has_repository = || match wanted.is_standalone {
        true => dir.join(".git").exists(),
        // A repository in the home folder would include all of the user's files.
        false => git::is_in_repository(dir) || files::is_same_folder(dir, env.home()),
    };
    if !wanted.is_bare && dir.join("workspace").symlink_metadata().is_err() {
        fs::create_dir_all(dir.join("workspace"))?;
    }
    let source = Source::Folder(dir.to_owned());
    let memory = format!("{}\n", memory::TITLE);
    let mut missing = vec![
        ("agent.yaml", source.find_yaml("agent"), manifest(wanted.name, wanted.model)),
        ("SOUL.md", source.find("SOUL.md"), STOCK_SOUL.to_owned()),
        (memory::DEFAULT_PATH, source.find(memory::DEFAULT_PATH), memory),
    ];
    missing.retain(|(path, found, _)| {
        matches!(found, Ok(None)) && !(*path == "SOUL.md" && (wanted.has_soul || wanted.is_bare))
    });
    let mut done = Scaffolded::default();
    for (path, ..) in
        missing.extract_if(.., |(path, ..)| git::is_outside_sparse_checkout(dir, path, env))
    {
        let cause = format!("This sparse checkout leaves out {path}");
        match path {
            "agent.yaml" => return Err(io::Error::other(cause)),
            // The session warns of its memory, whichever file holds that.
            memory::DEFAULT_PATH => {}
            _ => done.warnings.push(format!("{cause}, so the agent runs without it.")),
        }
    }
    if missing.is_empty() && has_repository() && !state.join(UNFINISHED).exists() {
        return Ok(done);
    }

    let _lock = files::lock(&state.ensure()?.join("scaffold.lock"))?;
    let mut unfinished = Unfinished::read(state)?;
    if !unfinished.files.is_empty() {
        for folder in [dir, &dir.join("memory")] {
            files::remove_staged(folder);
        }
    }
    let is_new = !has_repository();
    if is_new
        || files::holds(&dir.join(".gitignore"), GITIGNORE.as_bytes())
            && git::head(dir, env).is_none()
    {
        unfinished.files.insert(".gitignore".into(), GITIGNORE.into());
    }
    // Another process may have made a file while this one waited for the lock.
    missing.retain(|(path, ..)| !dir.join(path).exists());
    unfinished.files.extend(missing.iter().map(|(path, _, text)| ((*path).into(), text.clone())));
    files::replace(&state.join(UNFINISHED), &serde_json::to_vec(&unfinished)?)?;

    let repository = if is_new { git::init(dir, env) } else { Ok(()) };
    if repository.is_ok() && unfinished.files.contains_key(".gitignore") {
        files::create(&dir.join(".gitignore"), GITIGNORE.as_bytes())?;
    }
    for (path, _, text) in missing {
        let file = dir.join(path);
        fs::create_dir_all(file.parent().unwrap_or(dir))?;
        if files::create(&file, text.as_bytes())? {
            done.created.push(path);
        }
    }
    match repository.and_then(|()| unfinished.commit(dir, provenance, env)) {
        Ok(warning) => done.warnings.extend(warning),
        Err(cause) => done.git_failure = Some(cause),
    }
    if done.git_failure.as_ref().is_none_or(git::is_about_untracked_files) {
        fs::remove_file(state.join(UNFINISHED))?;
    }
    Ok(done)
}

impl Unfinished {
    /// A list that cannot be parsed costs only the commit of its files.
    fn read(state: &StateDir) -> io::Result<Self> {
        let bytes = files::read(&state.join(UNFINISHED), MAX_BYTES)?.unwrap_or_default();
        let read = serde_json::from_slice::<Self>(&bytes).ok().filter(|it| it.version == VERSION);
        Ok(Self { version: VERSION, ..read.unwrap_or_default() })
    }

    /// Commits the files that are still as they were made: one that was edited is the user's work.
    /// Returns a warning for the user, if there is one.
    fn commit(&self, dir: &Path, provenance: &Provenance, env: &Env) -> Result<Option<String>> {
        let mut warning = None;
        for (paths, subject) in [
            (&[".gitignore"][..], "Initial commit"),
            (&["agent.yaml", "SOUL.md", memory::DEFAULT_PATH], SCAFFOLD_SUBJECT),
        ] {
            let is_ours = |path: &&str| {
                self.files.get(*path).is_some_and(|it| files::holds(&dir.join(path), it.as_bytes()))
            };
            let paths: Vec<_> = paths.iter().copied().filter(is_ours).collect();
            if !paths.is_empty() {
                warning = git::commit(dir, &paths, subject, provenance, env)?.warning();
            }
        }
        Ok(warning)
    }
}

/// `tools` restricts nothing. It is there for programs that read the manifest and expect the list.
fn manifest(name: &str, model: &str) -> String {
    // A JSON string is a YAML string, whatever the folder is called.
    let description = Value::from(format!("The agent of {name}"));
    let (name, model) = (Value::from(name), Value::from(model));
    format!(
        "spec_version: \"0.1.0\"
name: {name}
version: 0.1.0
description: {description}
model:
  preferred: {model}
  fallback: []
tools: [cli, read, write, memory]
"
    )
}
