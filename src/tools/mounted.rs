//! `read`, for an agent with dependencies: a path under a mount reads the dependency's file,
//! unless the agent has one of its own there.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{Access, Context, Output, Read, Tool};
use crate::files;
use crate::protocol::{Object, ToolSpec};

pub struct Mounted {
    mounts: Vec<(String, PathBuf)>,
}

impl Mounted {
    pub fn new(mounts: Vec<(String, PathBuf)>) -> Self {
        Self { mounts }
    }

    fn redirect(&self, path: &str, dir: &Path) -> Option<PathBuf> {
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
impl Tool for Mounted {
    fn spec(&self) -> &ToolSpec {
        Read.spec()
    }

    fn access(&self, args: &Object) -> Access {
        Read.access(args)
    }

    async fn call(&self, mut args: Object, context: &Context) -> Result<Output, String> {
        if let Some(file) =
            args.get("path").and_then(|path| self.redirect(path.as_str()?, &context.workspace.dir))
        {
            args.insert("path".into(), file.to_string_lossy().into());
        }
        Read.call(args, context).await
    }
}
