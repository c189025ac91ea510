//! Resolves symlinks in paths, recording each link on the way.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::files::{MAX_LINKS, MAX_PATH_BYTES};

/// An absolute path, followed as the kernel would. Its end need not exist.
pub(super) struct ResolvedPath {
    pub end: PathBuf,
    /// The links on the way.
    pub links: Vec<PathBuf>,
}

impl ResolvedPath {
    pub fn to(path: &Path) -> Self {
        let mut route = Self { end: PathBuf::new(), links: Vec::new() };
        route.follow(path);
        route
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir {
                self.end.pop();
                continue;
            }
            self.end.push(part);
            if self.end.as_os_str().len() > MAX_PATH_BYTES {
                continue;
            }
            match fs::read_link(&self.end) {
                Ok(target) if self.links.len() < MAX_LINKS => {
                    self.links.push(self.end.clone());
                    self.end.pop();
                    self.follow(&target);
                }
                // macOS ignores case, and gives the name as it is stored.
                Err(_) if cfg!(target_os = "macos") => {
                    self.end = self.end.canonicalize().unwrap_or_else(|_| self.end.clone());
                }
                _ => {}
            }
        }
    }

    pub fn touches(&self, folder: &Path) -> bool {
        self.links.iter().chain([&self.end]).any(|path| path.starts_with(folder))
    }
}
