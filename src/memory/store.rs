//! Changes a layer: lock, read, merge, archive, write, commit.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::forgotten::{self, Forgotten, tombstone};
use super::merge::{is_title, merge};
use super::search::read_forgotten;
use super::{Entry, Layer, TITLE, archive_path};
use crate::files::text::{self, Style};
use crate::git::{self, GitError, Provenance};
use crate::process::Ending;
use crate::protocol::{ABORTED, now};
use crate::source::Problem;
use crate::workspace::{Parents, Script, Workspace};

/// A VM's clone has no other writer, and no work of the user's to keep apart.
const COMMIT_IN_CLONE: &str = r#"export GIT_LITERAL_PATHSPECS=1; git add -- "$@" &&
    { git diff --cached --quiet -- "$@" || git commit --quiet --no-verify --file=- -- "$@"; }"#;

pub struct Store<'a> {
    pub workspace: &'a Workspace,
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
    /// How many of its lines were left out, because the user had them forgotten.
    pub refused: usize,
    pub commit: Result<(), GitError>,
}

impl Store<'_> {
    pub fn change(&self, layer: &Layer, change: Change, subject: &str) -> Result<Stored, String> {
        let _lock = super::lock(&self.workspace.dir)?;
        if self.cancel.is_cancelled() {
            return Err(ABORTED.into());
        }
        let current = self.read(&layer.path)?;
        let (Change::Save { content, .. } | Change::Append(content)) = change;
        let content =
            self.workspace.secrets.restore(content, current.text.as_bytes())?.replace("\r\n", "\n");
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

        let forgotten = read_forgotten(self.workspace)?;
        let refused = content.lines().filter(|line| forgotten.holds(line)).count();
        let changed = forgotten.strip(&changed).into_owned();

        let archive = archive_path();
        let mut paths = vec![layer.path.as_str()];
        let (kept, overflow) = split_overflow(changed, layer.max_lines);
        // The archive goes first: a crash between the two writes repeats lines, and loses none.
        if !overflow.trim().is_empty() {
            let old = self.read(&archive)?;
            let earlier = forgotten.strip(&old.text);
            let text = format!("{earlier}\n---\n_Archived: {}_\n\n{overflow}\n", now());
            self.write(&archive, &text, old.style)?;
            paths.push(&archive);
        }
        self.write(&layer.path, &kept, current.style)?;
        Ok(Stored { content, refused, commit: self.commit(&paths, subject) })
    }

    /// Removes the entries and leaves their tombstones. The inner result is the commit's.
    pub fn forget(&self, entries: &[Entry], subject: &str) -> Result<Result<(), GitError>, String> {
        let _lock = super::lock(&self.workspace.dir)?;
        let mut list = self.read(forgotten::PATH)?;
        let mut lines: BTreeSet<_> = list.text.lines().map(str::to_owned).collect();
        lines.extend(entries.iter().filter_map(|entry| tombstone(&entry.text)));
        list.text = lines.into_iter().map(|line| line + "\n").collect();
        let forgotten = Forgotten::parse(&list.text);

        // A session may have archived an entry since it was found.
        let archive = archive_path();
        let paths: BTreeSet<_> = entries.iter().map(|it| &it.path).chain([&archive]).collect();
        // The tombstones go first: from then on no reader sees the entries.
        let mut writes = vec![(forgotten::PATH, list)];
        for path in paths {
            let old = self.read(path)?;
            let text = forgotten.strip(&old.text).into_owned();
            if text != old.text {
                writes.push((path, Existing { text, ..old }));
            }
        }
        writes.iter().try_for_each(|(path, new)| self.write(path, &new.text, new.style))?;
        Ok(self.commit(&writes.iter().map(|(path, _)| *path).collect::<Vec<_>>(), subject))
    }

    fn read(&self, path: &str) -> Result<Existing, String> {
        let bytes = self.workspace.read(path)?.unwrap_or_default();
        match text::decode(&bytes) {
            // Writing it back would destroy those characters.
            decoded if decoded.lossy => Err(Problem::not_utf8(path).to_string()),
            decoded => Ok(Existing { text: decoded.text, style: Style::of(&bytes) }),
        }
    }

    fn write(&self, path: &str, text: &str, style: Style) -> Result<(), String> {
        self.workspace.write(path, style.apply(text).as_bytes(), Parents::Create)
    }

    fn commit(&self, paths: &[&str], subject: &str) -> Result<(), GitError> {
        let Self { workspace, provenance, .. } = self;
        if !workspace.is_remote() {
            git::commit(&workspace.dir, paths, subject, provenance, &workspace.env)?;
            // The memory is safe by now. Without the rule a pull may conflict, and loses nothing.
            git::merge_by_union(&workspace.dir, paths, &workspace.env).ok();
            return Ok(());
        }
        let words = ["/bin/sh", "-c", COMMIT_IN_CLONE, "sh"].iter().chain(paths);
        let script = Script {
            argv: &words.map(|word| (*word).to_owned()).collect::<Vec<_>>(),
            cwd: workspace.working_dir(),
            input: provenance.message(subject).into(),
            timeout: Duration::from_secs(120),
            keep: 4096,
        };
        let finished = Handle::current().block_on(workspace.run(script))?;
        match finished.ending {
            Ending::Exited(0) => Ok(()),
            _ => Err(GitError::Failed(text::one_line(&String::from_utf8_lossy(
                &finished.stderr.bytes,
            )))),
        }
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
