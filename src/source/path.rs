//! Paths inside a source, which are relative and use `/`. The empty path is its top.

pub const YAML: &[&str] = &["yaml", "yml"];

pub fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() || path.is_empty() {
        format!("{folder}{path}")
    } else {
        format!("{folder}/{path}")
    }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The path without its extension, if that is one of these in any case.
pub fn stem<'a>(path: &'a str, extensions: &[&str]) -> Option<&'a str> {
    let (stem, extension) = path.rsplit_once('.')?;
    extensions.iter().any(|wanted| wanted.eq_ignore_ascii_case(extension)).then_some(stem)
}

pub fn has_extension(path: &str, extensions: &[&str]) -> bool {
    stem(path, extensions).is_some()
}
