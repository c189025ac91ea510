//! File system helpers. Writes are atomic, reads have size limits, and text reads the same whatever
//! its BOM and line endings.

mod access;
mod atomic;
mod folder;
mod ignore_rules;
pub mod os;
mod paths;
mod reverse_lines;
mod stamp;
mod state;
pub mod text;
pub mod yaml;

use std::io::{self, ErrorKind};

pub use access::{
    append_line, check_line, check_size, if_present, is_absent, lock, open, open_lock, open_with,
    read, read_json, read_line, read_or_empty, truncate,
};
pub use atomic::{
    create, holds, publish, remove_staged, replace, replace_unchanged, replace_unsynced,
};
pub use folder::{copy_tree, create_private_folder, entries, lock_folder, remove_abandoned};
pub use ignore_rules::{MAX_RULES_BYTES, RULE_FILES, check_rules, has_bounded_rules};
pub use paths::{
    MAX_LINKS, MAX_PATH_BYTES, contained, follow_links, is_same_folder, is_within, name_of,
    real_path, with_relative_paths,
};
pub use reverse_lines::ReverseLines;
pub use stamp::Stamp;
pub use state::StateDir;

/// Runs blocking work off the engine's thread, which all queries share. A panic is propagated.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let task = tokio::task::spawn_blocking(work);
    task.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

/// Formats an error as Node does, starting with the errno name, which models know well.
pub fn describe(error: &io::Error, path: &str) -> String {
    use os::Errno;
    let errno = os::errno(error).or(match error.kind() {
        ErrorKind::NotFound => Some(Errno::ENOENT),
        ErrorKind::IsADirectory => Some(Errno::EISDIR),
        ErrorKind::PermissionDenied => Some(Errno::EACCES),
        _ => None,
    });
    match errno {
        Some(errno) => format!("{errno:?}: {}, '{path}'", errno.desc().to_lowercase()),
        None if error.kind() == ErrorKind::FileTooLarge => format!("EFBIG: {error}, '{path}'"),
        None => format!("EINVAL: {error}, '{path}'"),
    }
}
