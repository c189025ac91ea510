//! `read`, with the agent's files as a fallback. A relative path that the workspace lacks
//! can name a dependency's file under its mount, or a file of an agent that lives elsewhere.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

use super::{Access, Context, Output, Read, Tool};
use crate::env::may_hold_secrets;
use crate::files::{self, StateDir};
use crate::protocol::{Object, Result, ToolSpec};

pub struct ReadWithAgentFiles {
    mounts: Vec<(String, PathBuf)>,
}

impl ReadWithAgentFiles {
    pub fn new(mounts: Vec<(String, PathBuf)>) -> Self {
        Self { mounts }
    }

    fn mounted(&self, path: &str, dir: &Path) -> Option<PathBuf> {
        let inside = files::contained(
            Path::new(path).strip_prefix(dir).ok().and_then(Path::to_str).unwrap_or(path),
        )?;
        let mut candidates = self.mounts.iter().filter_map(|(mount, folder)| {
            Some(folder.join(Path::new(&inside).strip_prefix(mount).ok()?))
        });
        candidates.find(|file| file.exists()).filter(|_| !dir.join(&inside).exists())
    }
}

#[async_trait]
impl Tool for ReadWithAgentFiles {
    fn spec(&self) -> &ToolSpec {
        Read.spec()
    }

    fn access(&self, args: &Object) -> Access {
        Read.access(args)
    }

    async fn call(&self, mut args: Object, context: &Context) -> Result<Output> {
        let path = args.get("path").and_then(|path| path.as_str()).unwrap_or_default().to_owned();
        if let Some(file) = self.mounted(&path, &context.workspace.dir) {
            args.insert("path".into(), file.to_string_lossy().into());
        }
        let failure = match Read.call(args.clone(), context).await {
            Err(failure) if context.home.learning != context.workspace.dir => failure,
            outcome => return outcome,
        };
        let Some(file) = own_file(&path, context) else { return Err(failure) };
        args.insert("path".into(), file.to_string_lossy().into());
        let workspace = Arc::new(context.workspace.on_host(&context.workspace.dir));
        let mut output = Read.call(args, &Context { workspace, ..context.clone() }).await?;
        if Path::new(&path).is_relative() {
            let file = context.workspace.as_reached(&file.to_string_lossy());
            output.text += &format!("\n\n[The workspace has no {path}. This is your own {file}]");
        }
        Ok(output)
    }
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
            || may_hold_secrets(&file);
        (file.is_file() && !is_private).then_some(file)
    })
}
