//! The list of forgotten entries. A merge can bring a removed line back, so readers skip the lines
//! listed here and writers drop them. Each is stored as a hash, called a tombstone, so that the
//! list does not reveal the text.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};

use super::{MAX_BYTES, entry};
use crate::files::text::hex;
use crate::protocol::Result;
use crate::source::{Problem, Source};

pub const PATH: &str = "memory/forgotten.txt";
/// What is shown in place of a forgotten text.
pub(super) const PLACEHOLDER: &str = "[forgotten]";
/// Each line has its own version, since merges mix the lines of several writers.
const VERSION: &str = "v1";

#[derive(Default, PartialEq)]
pub struct Forgotten(HashSet<String>);

impl Forgotten {
    pub fn read(source: &Source) -> Result<Self, Problem> {
        let file = source.text(PATH, MAX_BYTES)?;
        Ok(file.map(|(_, decoded)| Self::parse(&decoded.text)).unwrap_or_default())
    }

    /// From the agent's folder as it is now.
    pub fn read_folder(dir: &Path) -> io::Result<Self> {
        Ok(Self::parse(&super::read_text(&dir.join(PATH))?))
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn parse(text: &str) -> Self {
        Self(text.lines().map(|line| line.trim().to_owned()).collect())
    }

    pub(super) fn contains(&self, line: &str) -> bool {
        !self.0.is_empty() && tombstone(line).is_some_and(|it| self.0.contains(&it))
    }

    /// The text without its forgotten lines.
    pub fn strip<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.0.is_empty() {
            return text.into();
        }
        text.split_inclusive('\n').filter(|line| !self.contains(line)).collect()
    }
}

pub(super) fn tombstone(line: &str) -> Option<String> {
    let hash = digest(&SHA256, entry::key(line)?.as_bytes());
    Some(format!("{VERSION} {}", hex(hash.as_ref())))
}
