//! The file system differences between Unix and Windows. Both modules export the same names,
//! following the standard library's Unix names where those exist.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// The path with forward slashes, as git, globs and a Linux VM expect.
pub fn slashed(path: &std::path::Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
