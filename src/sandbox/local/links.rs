//! Where paths really lead.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::Bounds;
use crate::workspace::{Intent, holds_packages};

/// Linux's own limit on a chain of links.
const MAX_LINKS: usize = 40;
/// The host reads from here on the model's behalf.
const PROMPT_FOLDERS: [&str; 7] =
    ["compliance", "memory", "skills", "knowledge", "examples", "workflows", "tools"];

/// An absolute path, followed as the kernel would. Its end need not exist.
pub(super) struct Route {
    pub end: PathBuf,
    /// The links on the way.
    pub links: Vec<PathBuf>,
}

impl Route {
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
            if self.end.as_os_str().len() > crate::files::MAX_PATH_BYTES {
                continue;
            }
            match fs::read_link(&self.end) {
                Ok(target) if self.links.len() < MAX_LINKS => {
                    self.links.push(self.end.clone());
                    self.end.pop();
                    self.follow(&target);
                }
                Ok(_) => {}
                // A file system that ignores case gives the name as it is stored.
                Err(_) => self.end = self.end.canonicalize().unwrap_or_else(|_| self.end.clone()),
            }
        }
    }

    pub fn touches(&self, folder: &Path) -> bool {
        self.links.iter().chain([&self.end]).any(|path| path.starts_with(folder))
    }
}

/// A link left by one session would put a hidden file into the prompt of the next.
pub(super) fn check_prompt_files(bounds: &Bounds) -> Result<(), String> {
    let feeds_prompt = |path: &PathBuf| {
        let name = name_of(path).to_ascii_lowercase();
        name.ends_with(".md") || PROMPT_FOLDERS.contains(&name.as_str())
    };
    let mut pending: Vec<_> = entries(&bounds.dir).filter(feeds_prompt).collect();
    let mut seen = HashSet::from([bounds.dir.clone()]);
    while let Some(path) = pending.pop() {
        let Ok(real) = path.canonicalize() else { continue };
        if real != path && bounds.check(&real, Intent::Read).is_err() {
            return Err(format!(
                "{} links to {}, which the sandbox hides. Remove the link, or put a copy there.",
                path.display(),
                real.display()
            ));
        }
        if real.starts_with(&bounds.dir) && seen.insert(real.clone()) {
            pending.extend(entries(&real).filter(|path| !is_installed(path)));
        }
    }
    Ok(())
}

/// A folder of other people's packages.
fn is_installed(path: &Path) -> bool {
    path.file_name().is_some_and(holds_packages) && path.is_dir()
}

/// None for anything but a folder that can be listed.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
