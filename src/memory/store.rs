//! Changes a layer: lock, read, merge, archive, write, commit.

use std::path::Path;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::merge::{is_title, merge};
use super::{Layer, MAX_BYTES, TITLE};
use crate::env::{Env, Secrets};
use crate::files::text::{self, Style};
use crate::files::{self, StateDir};
use crate::git::{self, GitError, Provenance};
use crate::protocol::{ABORTED, now};
use crate::source::Problem;

pub struct Store<'a> {
    pub dir: &'a Path,
    pub env: &'a Env,
    pub secrets: &'a Secrets,
    pub provenance: &'a Provenance,
    pub cancel: &'a CancellationToken,
}

pub enum Change<'a> {
    Save { content: &'a str, seen: &'a str },
    Append(&'a str),
}

/// The file is written, whatever became of the commit.
pub struct Stored {
    /// The change's text, with secrets in place of their masks.
    pub content: String,
    pub commit: Result<(), GitError>,
}

impl Store<'_> {
    pub fn change(&self, layer: &Layer, change: Change, subject: &str) -> Result<Stored, String> {
        let locked =
            StateDir::ensure(self.dir).and_then(|state| files::lock(&state.join("memory.lock")));
        let _lock = locked.map_err(|error| files::describe(&error, ".gitagent/memory.lock"))?;
        if self.cancel.is_cancelled() {
            return Err(ABORTED.into());
        }
        let current = self.read(&layer.path)?;
        let (Change::Save { content, .. } | Change::Append(content)) = change;
        let content = self.secrets.restore(content, current.text.as_bytes())?.replace("\r\n", "\n");
        let changed = match change {
            Change::Save { seen, .. } => merge(seen, &current.text, &content),
            Change::Append(_) => match current.text.trim_end() {
                "" if layer.path.to_ascii_lowercase().ends_with(".md") => {
                    format!("{TITLE}\n{}\n", content.trim_end())
                }
                "" => format!("{}\n", content.trim_end()),
                old => format!("{old}\n{}\n", content.trim_end()),
            },
        };

        let archive = format!("memory/archive/{}.md", jiff::ZonedDateTime::now().strftime("%Y-%m"));
        let mut paths = vec![layer.path.as_str()];
        let (kept, overflow) = split_overflow(changed, layer.max_lines);
        // The archive goes first: a crash between the two writes repeats lines, and loses none.
        if !overflow.trim().is_empty() {
            let old = self.read(&archive)?;
            let text = format!("{}\n---\n_Archived: {}_\n\n{overflow}\n", old.text, now());
            self.write(&archive, &text, old.style)?;
            paths.push(&archive);
        }
        self.write(&layer.path, &kept, current.style)?;
        let commit = git::commit(self.dir, &paths, subject, self.provenance, self.env).map(drop);
        Ok(Stored { content, commit })
    }

    fn read(&self, path: &str) -> Result<Existing, String> {
        let bytes = files::read(&self.dir.join(path), MAX_BYTES);
        let bytes = bytes.map_err(|error| files::describe(&error, path))?.unwrap_or_default();
        match text::decode(&bytes) {
            // Writing it back would destroy those characters.
            decoded if decoded.lossy => Err(Problem::not_utf8(path).to_string()),
            decoded => Ok(Existing { text: decoded.text, style: Style::of(&bytes) }),
        }
    }

    fn write(&self, path: &str, text: &str, style: Style) -> Result<(), String> {
        let file = self.dir.join(path);
        let write = || -> io::Result<()> {
            let text = style.apply(text);
            files::check_size(text.len() as u64, MAX_BYTES)?;
            fs::create_dir_all(file.parent().unwrap_or(self.dir))?;
            files::replace(&file, text.as_bytes())
        };
        write().map_err(|error| files::describe(&error, path))
    }
}

struct Existing {
    text: String,
    style: Style,
}

/// The title with the last `max_lines` lines, and the lines between.
fn split_overflow(text: String, max_lines: Option<usize>) -> (String, String) {
    let lines: Vec<_> = text.trim_end().lines().collect();
    let (title, body) =
        lines.split_at(usize::from(lines.first().is_some_and(|line| is_title(line))));
    match max_lines.and_then(|max| body.len().checked_sub(max)) {
        None | Some(0) => (text, String::new()),
        Some(excess) => {
            ([title, &body[excess..]].concat().join("\n") + "\n", body[..excess].join("\n"))
        }
    }
}
