//! The end of a memory layer, cut to fit in the system prompt.

use super::{Forgotten, Layer, MAX_BYTES, TITLE, merge};
use crate::folders::AgentHome;
use crate::protocol::Result;
use crate::source::{Problem, Source};

/// How much of the working layer is in the prompt. The model can load more with the `memory` tool.
pub const MAX_PROMPT_BYTES: usize = 16_000;

/// The part of a layer that goes into the prompt.
#[derive(Debug, Default)]
pub struct Excerpt {
    /// Trimmed; empty when nothing is remembered.
    pub text: String,
    earlier_lines: usize,
    earlier_entries: usize,
}

impl Excerpt {
    /// The last whole lines of a layer that fit in `max_bytes`. Entries that are forgotten now are
    /// also left out when an earlier version of the agent runs.
    pub fn read(home: &AgentHome, layer: &Layer, max_bytes: usize) -> Result<Self, Problem> {
        let source = Source::Folder(home.memory_dir().into());
        let Some((_, decoded)) = source.text(&layer.path, MAX_BYTES)? else {
            return Ok(Self::default());
        };
        let mut forgotten = Forgotten::read(&source)?;
        if home.memory_version().is_some() {
            forgotten.extend(Forgotten::read(&Source::Folder(home.learning.clone()))?);
        }
        Ok(Self::of(&forgotten.strip(&decoded.text), max_bytes))
    }

    pub fn of(text: &str, max_bytes: usize) -> Self {
        let text = Some(text.trim()).filter(|text| *text != TITLE).unwrap_or("");
        let start = match text.len().checked_sub(max_bytes + 1) {
            None => 0,
            Some(cut) => {
                memchr::memchr(b'\n', &text.as_bytes()[cut..]).map_or(text.len(), |at| cut + at + 1)
            }
        };
        let earlier = text[..start].lines();
        Self {
            text: text[start..].to_owned(),
            earlier_lines: earlier.clone().count(),
            earlier_entries: earlier
                .filter(|line| merge::has_words(line) && !line.starts_with('#'))
                .count(),
        }
    }

    /// A warning for the user, if some entries of the working layer do not fit in the prompt.
    pub fn outgrown(&self, layer: &Layer) -> Option<Problem> {
        let oldest = match self.earlier_entries {
            0 => return None,
            1 => "entry is".to_owned(),
            count => format!("{count} entries are"),
        };
        let cause = format!(
            "the memory has outgrown the prompt, which takes its last {MAX_PROMPT_BYTES} bytes. Its \
             oldest {oldest} left out, so the model must search to know more. Shorten the \
             file, or move what must always hold to RULES.md."
        );
        Some(Problem::new(&layer.path, cause))
    }

    /// The text, and where to find what was left out.
    pub fn render(&self, layer: &Layer) -> String {
        let (Self { text, earlier_lines: count, .. }, path) = (self, &layer.path);
        match count {
            0 => text.clone(),
            _ => format!(
                "[{count} earlier lines of {path} are not shown; search finds them]\n{text}"
            ),
        }
    }
}
