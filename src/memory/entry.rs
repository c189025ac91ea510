//! An entry is one line of a layer or of the archive.

use serde::Serialize;

use super::TITLE;
use crate::files::text;

#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    pub path: String,
    /// The 1-based line number. `None` for an entry that is only in git's history.
    pub line: Option<usize>,
    pub text: String,
}

impl Entry {
    /// `path:line`, for a listing.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.path),
            None => format!("{} (in git history)", self.path),
        }
    }
}

/// A line's text without its bullet, spacing and letter case, for comparing. `None` for a line that
/// is not an entry, such as the title.
pub(super) fn key(line: &str) -> Option<String> {
    let line = fold(line.trim_start_matches(text::BOM));
    let is_structure = line.eq_ignore_ascii_case(TITLE)
        || line.starts_with("_archived: ")
        || !super::merge::has_words(&line);
    let bare = ["- ", "* ", "+ "].iter().find_map(|bullet| line.strip_prefix(bullet));
    (!is_structure).then(|| bare.unwrap_or(&line).to_owned())
}

pub(super) fn fold(text: &str) -> String {
    text::one_line(text).to_lowercase()
}

pub(super) fn entries<'t>(path: &'t str, text: &'t str) -> impl Iterator<Item = Entry> + 't {
    let lines = (1..).zip(text.lines()).filter(|(_, text)| key(text).is_some());
    lines.map(|(line, text)| Entry {
        path: path.to_owned(),
        line: Some(line),
        text: text.trim().to_owned(),
    })
}
