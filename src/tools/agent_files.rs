//! `read`, with the agent's files as a fallback. A relative path that the workspace lacks
//! can name a dependency's file under its mount, or a file of an agent that lives elsewhere.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Context, Output};
use crate::env::may_hold_secrets;
use crate::files::{self, StateDir};
use crate::protocol::Result;
use crate::workspace::Intent;

pub(super) fn with_fallback(
    path: &str,
    mounts: &[(String, PathBuf)],
    context: &Context,
    read: impl Fn(String, &Context) -> Result<Output>,
) -> Result<Output> {
    let first = mounted(path, mounts, &context.workspace.dir).unwrap_or_else(|| path.into());
    let failure = match read(first.to_string_lossy().into(), context) {
        Err(failure) if context.home.learning != context.workspace.dir => failure,
        outcome => return outcome,
    };
    let file = own_file(path, context).ok_or(failure)?.to_string_lossy().into_owned();
    let workspace = Arc::new(context.workspace.on_host(&context.workspace.dir));
    let mut output = read(file.clone(), &Context { workspace, ..context.clone() })?;
    if Path::new(path).is_relative() {
        let file = context.workspace.as_reached(&file);
        output.text += &format!("\n\n[The workspace has no {path}. This is your own {file}]");
    }
    Ok(output)
}

fn mounted(path: &str, mounts: &[(String, PathBuf)], dir: &Path) -> Option<PathBuf> {
    let relative = Path::new(path).strip_prefix(dir).ok().and_then(Path::to_str).unwrap_or(path);
    let inside = files::contained(relative)?;
    let mut candidates = mounts.iter().filter_map(|(mount, folder)| {
        Some(folder.join(Path::new(&inside).strip_prefix(mount).ok()?))
    });
    candidates.find(|file| file.exists()).filter(|_| !dir.join(&inside).exists())
}

/// The agent's file at `path`, unless that is its keys, its history or its state.
fn own_file(path: &str, context: &Context) -> Option<PathBuf> {
    let Context { home, workspace, .. } = context;
    if Path::new(path).is_relative() && workspace.dir.join(path).exists() {
        return None;
    }
    [home.memory_dir(), home.files_dir()].into_iter().find_map(|dir| {
        let file = files::real_path(&dir.join(path));
        let inside = file.strip_prefix(files::real_path(dir)).ok()?;
        let is_private = inside.iter().any(|part| part == ".git" || part == StateDir::NAME)
            || (files::is_within(&file, home.state.path())
                && !files::is_within(dir, home.state.path()))
            || may_hold_secrets(&file)
            || workspace.check_fence(&file, Intent::Read).is_err();
        (file.is_file() && !is_private).then_some(file)
    })
}
