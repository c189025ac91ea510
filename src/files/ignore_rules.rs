//! Checks that `.gitignore` and `.ignore` files are safe to read before a folder is walked.

use std::io;
use std::path::Path;

use super::real_path;

pub const RULE_FILES: [&str; 2] = [".gitignore", ".ignore"];
pub const MAX_RULES_BYTES: u64 = 16 << 20;

/// Checks the ignore files of `start` and of its ancestors, since a walk reads all of them.
pub fn check_rules(start: &Path) -> io::Result<()> {
    let Some(folder) =
        real_path(start).ancestors().find(|it| !has_bounded_rules(it)).map(Path::to_owned)
    else {
        return Ok(());
    };
    Err(io::Error::other(format!(
        "the .gitignore or .ignore in {} is not a regular file within the limit of {} MB",
        folder.display(),
        MAX_RULES_BYTES >> 20
    )))
}

/// Whether a folder's ignore files are regular files within the size limit. The `ignore` crate
/// reads them with no limit, and a cloned repository may link `.gitignore` to a device.
pub fn has_bounded_rules(folder: &Path) -> bool {
    RULE_FILES.iter().all(|name| {
        let about = folder.join(name).metadata().ok().filter(|about| !about.is_dir());
        about.is_none_or(|about| about.is_file() && about.len() <= MAX_RULES_BYTES)
    })
}
