//! The first run: creates what an agent lacks, overwrites nothing, and commits only what it made.

use std::path::Path;
use std::{fs, io};

use serde_json::Value;

use crate::agent::STOCK_SOUL;
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::git::{self, GitError, Provenance};
use crate::memory;
use crate::source::Source;

const GITIGNORE: &str = "node_modules/\ndist/\n.gitagent/\n.env\n";

#[derive(Default)]
pub struct Scaffolded {
    pub created: Vec<&'static str>,
    /// The files are there all the same.
    pub git_failure: Option<GitError>,
}

pub struct Scaffold<'a> {
    pub name: &'a str,
    /// The preferred model of a new `agent.yaml`.
    pub model: &'a str,
    /// Its own `SOUL.md`, or one that it inherits.
    pub has_soul: bool,
    /// Only `agent.yaml` and the memory, for a repository that is another project's.
    pub is_bare: bool,
}

pub fn scaffold(
    dir: &Path,
    wanted: &Scaffold,
    provenance: &Provenance,
    env: &Env,
) -> io::Result<Scaffolded> {
    fs::create_dir_all(dir)?;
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
    if missing.is_empty() && git::is_in_repository(dir) {
        return Ok(Scaffolded::default());
    }

    let _lock = files::lock(&StateDir::ensure(dir)?.join("scaffold.lock"))?;
    let repository = ensure_repository(dir, provenance, env);
    let mut created = Vec::new();
    for (path, _, text) in missing {
        let file = dir.join(path);
        fs::create_dir_all(file.parent().unwrap_or(dir))?;
        if files::create(&file, text.as_bytes())? {
            created.push(path);
        }
    }
    let committed = repository.and_then(|()| match created.as_slice() {
        [] => Ok(()),
        paths => git::commit(dir, paths, "Scaffold gitagent agent", provenance, env).map(drop),
    });
    Ok(Scaffolded { created, git_failure: committed.err() })
}

fn ensure_repository(dir: &Path, provenance: &Provenance, env: &Env) -> Result<(), GitError> {
    if git::is_in_repository(dir) {
        return Ok(());
    }
    git::init(dir, env)?;
    if files::create(&dir.join(".gitignore"), GITIGNORE.as_bytes())? {
        git::commit(dir, &[".gitignore"], "Initial commit", provenance, env)?;
    }
    Ok(())
}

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
