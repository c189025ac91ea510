//! Seeds the separate repository in which a read-only or fetched agent learns. It starts with a
//! copy of the agent's memory, and merges in the author's later changes.

use std::fs;
use std::path::Path;

use super::project::SHARED_FOLDER;
use super::{ARCHIVE, Committer, Layers, Saved, forgotten, merge, read_text};
use crate::env::Env;
use crate::files;
use crate::folders::AgentHome;
use crate::git::{self, Provenance};
use crate::protocol::Result;
use crate::source::Source;

/// In the state folder: each of the agent's memory files as it was when last imported.
const LAST_IMPORTED: &str = "learned-from";

/// Makes `dir` the top of a repository, even if it lies in another.
pub fn ensure_repository(dir: &Path, env: &Env) -> Result<()> {
    if dir.join(".git").exists() {
        return Ok(());
    }
    fs::create_dir_all(dir).map_err(|error| files::describe(&error, &dir.to_string_lossy()))?;
    // Stops sessions that start together from both running `git init`.
    let _lock = files::lock_folder(dir);
    git::init(dir, env)
}

pub fn seed(home: &AgentHome, env: &Env, warn: &dyn Fn(&str)) -> Result<()> {
    let committer = Committer::lock(home, env, warn)?;
    ensure_repository(&home.learning, env)?;
    let source = Source::Folder(home.dir.clone());
    let layers = Layers::load(&source)?;
    let listed = [ARCHIVE, SHARED_FOLDER].into_iter().flat_map(|folder| {
        let names = source.list(folder).unwrap_or_default();
        names.into_iter().map(move |name| format!("{folder}/{name}"))
    });
    for path in layers.paths().chain(listed).chain([forgotten::PATH.to_owned()]) {
        // A fetched agent's links could lead to the user's private files.
        if !files::is_within(&home.dir.join(&path), &home.dir) || source.is_folder(&path) {
            continue;
        }
        let failed = |error| files::describe(&error, &path);
        let read = |dir: &Path| read_text(&dir.join(&path)).map_err(failed);
        let write = |dir: &Path, text: &str| {
            let file = dir.join(&path);
            fs::create_dir_all(file.parent().unwrap_or(dir))
                .and_then(|()| files::replace(&file, text.as_bytes()))
                .map_err(failed)
        };
        let taken = home.state.join(LAST_IMPORTED);
        let (theirs, earlier) = (read(&home.dir)?, read(&taken)?);
        if theirs == earlier {
            continue;
        }
        let old = read(&home.learning)?;
        let new = if old == earlier { theirs.clone() } else { merge(&earlier, &old, &theirs) };
        write(&home.learning, &new)?;
        write(&taken, &theirs)?;
        let saved = [Saved::Lines { path: &path, old: &old, new: &new }];
        committer.commit(&saved, "Take the agent's own memory", &Provenance::by_hand())?;
    }
    Ok(())
}
