//! Checks that no file which goes into the system prompt is a symlink to a hidden file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::AccessRules;
use crate::files::{entries, name_of};
use crate::protocol::{Result, bail};
use crate::workspace::{Intent, is_package_folder};

/// Folders whose files the host reads into the prompt.
const PROMPT_FOLDERS: [&str; 7] =
    ["compliance", "memory", "skills", "knowledge", "examples", "workflows", "tools"];

/// Otherwise a symlink left by one session could put a hidden file into the next one's prompt.
pub(super) fn check_prompt_files(rules: &AccessRules) -> Result<()> {
    let feeds_prompt = |path: &PathBuf| {
        let name = name_of(path).to_ascii_lowercase();
        name.ends_with(".md") || PROMPT_FOLDERS.contains(&name.as_str())
    };
    let mut pending: Vec<_> = entries(&rules.dir).filter(feeds_prompt).collect();
    let mut seen = HashSet::from([rules.dir.clone()]);
    while let Some(path) = pending.pop() {
        let Ok(real) = path.canonicalize() else { continue };
        if real != path && rules.check(&real, Intent::Read).is_err() {
            bail!(
                "{} links to {}, which the sandbox hides. Remove the link, or put a copy there.",
                path.display(),
                real.display()
            );
        }
        if real.starts_with(&rules.dir) && seen.insert(real.clone()) {
            pending.extend(entries(&real).filter(|path| !is_installed(path)));
        }
    }
    Ok(())
}

/// Whether the path is a folder of third-party packages.
fn is_installed(path: &Path) -> bool {
    path.file_name().is_some_and(is_package_folder) && path.is_dir()
}
