//! All that differs between the file systems of Unix and Windows. Both sides have the same names,
//! which are the standard library's Unix ones where it has them.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// A path as git, globs and a Linux VM spell it.
pub fn slashed(path: &std::path::Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
