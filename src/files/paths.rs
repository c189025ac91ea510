//! Normalises, resolves and compares paths.

use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::{fs, io};

use super::os;

/// No system opens a longer path, so code that walks a path by components can stop at this length.
pub const MAX_PATH_BYTES: usize = 4_096;
/// Linux's limit on the length of a chain of symlinks.
pub const MAX_LINKS: usize = 40;

/// A relative path in its plain `a/b` form, or `None` if it is empty or leaves its folder.
pub fn contained(path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let mut parts = Vec::new();
    for part in Path::new(&path).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop()?),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// Resolves symlinks. For a file that does not exist, resolves its nearest existing ancestor.
pub fn real_path(path: &Path) -> PathBuf {
    // Drop `.` components first, since the path may be within the length limit without them.
    let path: PathBuf = path.components().collect();
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return path;
    }
    os::canonicalize(&path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real_path(folder).join(name),
        _ => path.clone(),
    })
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name(target),
            Err(_) => return Ok(path),
        }
    }
    Err(os::Errno::ELOOP.into())
}

/// False if either does not exist.
pub fn is_same_folder(first: &Path, second: &Path) -> bool {
    matches!((first.canonicalize(), second.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// Whether `path` is `folder` or is inside it, after resolving symlinks.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    real_path(path).starts_with(real_path(folder))
}

/// The last component, or nothing if the path has none.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `text` with the paths inside `folder` made relative. On Windows they come with either slash.
pub fn with_relative_paths(text: &str, folder: &Path) -> String {
    let native = format!("{}{MAIN_SEPARATOR}", folder.display());
    let mixed = format!("{}/", folder.display());
    let mut starts = vec![native, mixed, os::slashed(folder) + "/"];
    starts.dedup();
    starts.iter().fold(text.to_owned(), |text, start| text.replace(start, ""))
}
