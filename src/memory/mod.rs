//! What an agent remembers: text files in layers, changed under a lock and committed.
//! No change removes a line that its author never saw. All of it blocks.

mod commit;
mod delta;
mod entry;
mod forgotten;
mod history;
mod layers;
mod memories;
mod merge;
mod pattern;
mod plugin_layers;
mod project;
mod read;
mod redact;
mod search;
mod seed;
mod store;
mod uncommitted;

pub use commit::{
    Committer, NotCommitted, Saved, commit_uncommitted, follow_rewind, restore_uncommitted,
};
pub use entry::Entry;
pub use forgotten::Forgotten;
pub use history::Blamed;
pub use layers::{Layer, Layers};
pub use memories::Memories;
pub use merge::merge;
pub use pattern::Pattern;
pub use plugin_layers::PluginLayers;
pub use project::ProjectMemory;
pub use read::Memory;
pub use redact::Redactor;
pub use search::Found;
pub use seed::{ensure_repository, seed};
pub use store::{Change, Store, Stored};

use std::fs::File;
use std::path::Path;

use crate::env::Env;
use crate::files;
use crate::folders::AgentHome;
use crate::git;
use crate::source::{Problem, Source};

/// The first line of a new memory. Alone, it is no memory at all.
pub const TITLE: &str = "# Memory";
pub const DEFAULT_PATH: &str = "memory/MEMORY.md";
pub const DEFAULT_SUBJECT: &str = "Update memory";
/// How much of the working layer is in the prompt. The model can load more with the `memory` tool.
pub const MAX_PROMPT_BYTES: usize = 16_000;
const ARCHIVE: &str = "memory/archive";
const MAX_BYTES: u64 = 64 << 20;

/// Waits until nobody else is changing what the agent remembers.
pub fn lock(home: &AgentHome) -> Result<File, String> {
    (home.state.ensure())
        .and_then(|state| files::lock(&state.join("memory.lock")))
        .map_err(|error| files::describe(&error, &home.state.show("memory.lock")))
}

/// Fails if a sparse checkout leaves the file out. It would read as empty, and a commit would then
/// replace all that it holds.
pub fn check_checked_out(dir: &Path, path: &str, env: &Env) -> Result<(), String> {
    if !git::is_left_out(dir, path, env) {
        return Ok(());
    }
    Err(format!(
        "This sparse checkout leaves out {path}, so the agent can neither read it nor save to it. \
         Add its folder with `git sparse-checkout add`."
    ))
}

/// This month's file.
fn archive_path() -> String {
    format!("{ARCHIVE}/{}.md", jiff::ZonedDateTime::now().strftime("%Y-%m"))
}

/// The part of a layer that is put before the model.
#[derive(Debug, Default)]
pub struct Excerpt {
    /// Trimmed; empty when nothing is remembered.
    pub text: String,
    earlier_lines: usize,
    earlier_entries: usize,
}

impl Excerpt {
    /// The last whole lines of a layer that fit in `max_bytes`.
    /// What the agent has forgotten by today is left out of an earlier version's memory too.
    pub fn read(home: &AgentHome, layer: &Layer, max_bytes: usize) -> Result<Self, Problem> {
        let source = Source::Folder(home.memory_dir().into());
        let Some((_, decoded)) = source.text(&layer.path, MAX_BYTES)? else {
            return Ok(Self::default());
        };
        let mut forgotten = Forgotten::read(&source)?;
        if home.version.is_some() {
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

    /// For the user, if entries of the working layer do not fit in the prompt.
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
        match self.earlier_lines {
            0 => self.text.clone(),
            count => {
                format!(
                    "[{count} earlier lines of {} are not shown; search finds them]\n{}",
                    layer.path, self.text
                )
            }
        }
    }
}
