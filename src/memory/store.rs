//! Changes a layer: lock, read, merge, archive, write, commit.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::delta::Delta;
use super::forgotten::{self, Forgotten, tombstone};
use super::merge::{is_title, merge};
use super::read::read_forgotten;
use super::{
    Committer, Entry, Excerpt, Layer, MAX_PROMPT_BYTES, Memory, NotCommitted, Saved, TITLE,
    archive_path,
};
use crate::files::text::{self, Style};
use crate::git::{self, Provenance};
use crate::process::Ending;
use crate::protocol::{Error, Result, now};
use crate::source::Problem;
use crate::workspace::{Parents, Script, Workspace, Written};

/// A VM's clone has no other writer and none of the user's work, so a plain commit is safe.
const COMMIT_IN_CLONE: &str = r#"export GIT_LITERAL_PATHSPECS=1; git add -- "$@" &&
    { git diff --cached --quiet -- "$@" || git commit --quiet --no-verify --file=- -- "$@"; }"#;

pub struct Store<'a> {
    pub memory: &'a Memory,
    pub provenance: &'a Provenance,
    pub cancel: &'a CancellationToken,
    pub warn: &'a dyn Fn(&str),
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Save { content: &'a str, seen: &'a str },
    Append(&'a str),
}

/// The result of a change. The file has been written even if the commit failed.
pub struct Stored {
    /// The change's text, with masked secrets restored.
    pub content: String,
    /// How many of its lines were left out, because the user had them forgotten.
    pub refused: usize,
    /// Set if this change made the layer too long for the prompt.
    pub outgrown: Option<Problem>,
    pub commit: Result<(), NotCommitted>,
}

impl Store<'_> {
    pub fn change(&self, layer: &Layer, change: Change, subject: &str) -> Result<Stored> {
        let committer = self.lock()?;
        loop {
            if self.cancel.is_cancelled() {
                return Err(Error::aborted());
            }
            if let Some(stored) = self.try_change(&committer, layer, change, subject)? {
                return Ok(stored);
            }
        }
    }

    /// Returns `None`, without writing the layer, if an editor or git changed it in the meantime.
    fn try_change(
        &self,
        committer: &Committer,
        layer: &Layer,
        change: Change,
        subject: &str,
    ) -> Result<Option<Stored>> {
        let current = self.read(&layer.path)?;
        let (Change::Save { content, .. } | Change::Append(content)) = change;
        let workspace = &self.memory.workspace;
        let content =
            workspace.secrets.restore(content, current.text.as_bytes())?.replace("\r\n", "\n");
        workspace.secrets.refuse_added(&content, current.text.as_bytes())?;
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

        let forgotten = read_forgotten(workspace)?;
        let refused = content.lines().filter(|line| forgotten.contains(line)).count();
        let changed = forgotten.strip(&changed).into_owned();

        let archive = archive_path();
        let (kept, overflow) = split_overflow(changed, layer.max_lines);
        let mut archived = None;
        // Write the archive first. A crash between the two writes then duplicates lines instead of
        // losing them.
        if !overflow.trim().is_empty() {
            let old = self.read(&archive)?;
            let earlier = forgotten.strip(&old.text);
            let text = format!("{earlier}\n---\n_Archived: {}_\n\n{overflow}\n", now());
            if !self.write(&archive, &old, &text)? {
                return Ok(None);
            }
            archived = Some((old.text, text));
        }
        if !self.write(&layer.path, &current, &kept)? {
            return Ok(None);
        }
        let mut saved = vec![Saved::Lines { path: &layer.path, old: &current.text, new: &kept }];
        saved.extend(archived.iter().map(|(old, new)| Saved::Lines { path: &archive, old, new }));
        let outgrown = |text: &str| Excerpt::of(text, MAX_PROMPT_BYTES).outgrown(layer);
        let outgrown = outgrown(&kept).filter(|_| outgrown(&current.text).is_none());
        let commit = self.commit(committer, &saved, subject);
        Ok(Some(Stored { content, refused, outgrown, commit }))
    }

    /// Removes the entries and leaves their tombstones. The inner result is the commit's.
    pub fn forget(&self, entries: &[Entry], subject: &str) -> Result<Result<(), NotCommitted>> {
        let committer = self.lock()?;
        // Write the tombstones first, so that readers stop seeing the entries at once.
        let tombstones: String =
            entries.iter().filter_map(|it| Some(tombstone(&it.text)? + "\n")).collect();
        let list = self.rewrite(forgotten::PATH, |old| {
            let lines: BTreeSet<_> = old.lines().chain(tombstones.lines()).collect();
            lines.into_iter().flat_map(|line| [line, "\n"]).collect()
        })?;
        let forgotten = Forgotten::parse(&list);

        // A session may have archived an entry since it was found.
        let archive = archive_path();
        let is_archived = self.read(&archive)?.text.lines().any(|line| forgotten.contains(line));
        let paths = entries.iter().map(|it| &it.path).chain(is_archived.then_some(&archive));
        let paths: BTreeSet<_> = paths.collect();
        // The tombstones fully describe the change, so the removed text is not recorded.
        let mut saved = vec![Saved::Lines { path: forgotten::PATH, old: "", new: &tombstones }];
        for path in paths.into_iter().filter(|path| self.memory.workspace.dir.join(path).exists()) {
            self.rewrite(path, |old| forgotten.strip(old).into_owned())?;
            saved.push(Saved::Lines { path, old: "", new: "" });
        }
        Ok(self.commit(&committer, &saved, subject))
    }

    /// Takes back the lines that `commit` added to `paths` and removed from them. The inner result
    /// is the new commit's.
    pub fn revert(
        &self,
        commit: &str,
        paths: &[String],
        subject: &str,
    ) -> Result<Result<(), NotCommitted>> {
        let committer = self.lock()?;
        let Workspace { dir, env, .. } = &*self.memory.workspace;
        let own = [self.memory.paths()?, vec![forgotten::PATH.into()]].concat();
        let mut changes = Vec::new();
        for path in paths.iter().filter(|path| own.contains(path)) {
            let [after, before] = [commit, &format!("{commit}^")]
                .map(|it| git::committed_text(dir, it, path, env).unwrap_or_default() + "\n");
            let old = self.read(path)?.text;
            let new =
                self.rewrite(path, |current| Delta::between(&after, &before).apply(current))?;
            changes.push((path, old, new));
        }
        let saved: Vec<_> =
            changes.iter().map(|(path, old, new)| Saved::Lines { path, old, new }).collect();
        Ok(self.commit(&committer, &saved, subject))
    }

    /// Takes the lock, and restores any uncommitted changes that git has erased.
    fn lock(&self) -> Result<Committer<'_>> {
        let Memory { home, workspace, is_private, .. } = self.memory;
        if *is_private && home.user.is_none() {
            super::ensure_repository(&home.learning, &workspace.env)?;
        }
        let committer = Committer::lock(home, &workspace.env, self.warn)?;
        if !workspace.is_remote() {
            committer.restore()?;
        }
        Ok(committer)
    }

    fn read(&self, path: &str) -> Result<Existing> {
        let bytes = self.memory.workspace.read(path)?;
        match text::decode(bytes.as_deref().unwrap_or_default()) {
            // Writing the text back would destroy the invalid bytes.
            decoded if decoded.lossy => Err(Problem::not_utf8(path).into()),
            decoded => Ok(Existing { text: decoded.text, bytes }),
        }
    }

    /// Returns false, and writes nothing, if the file is no longer `old`.
    fn write(&self, path: &str, old: &Existing, text: &str) -> Result<bool> {
        let workspace = &self.memory.workspace;
        if old.bytes.is_none() && !workspace.is_remote() {
            super::check_checked_out(&workspace.dir, path, &workspace.env)?;
        }
        let text = Style::of(old.bytes.as_deref().unwrap_or_default()).apply(text);
        let written =
            workspace.replace(path, old.bytes.as_deref(), text.as_bytes(), Parents::Create);
        Ok(written? != Written::Nothing)
    }

    /// Returns the new text.
    fn rewrite(&self, path: &str, change: impl Fn(&str) -> String) -> Result<String> {
        loop {
            let old = self.read(path)?;
            let new = change(&old.text);
            if new == old.text || self.write(path, &old, &new)? {
                return Ok(new);
            }
        }
    }

    fn commit(&self, committer: &Committer, saved: &[Saved], subject: &str) -> Result<()> {
        let (workspace, provenance) = (&self.memory.workspace, self.provenance);
        if !workspace.is_remote() {
            return committer.commit(saved, subject, provenance);
        }
        let paths = saved.iter().map(|(Saved::Lines { path, .. } | Saved::Whole(path))| path);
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
            _ => Err(text::one_line(&String::from_utf8_lossy(&finished.stderr.bytes)).into()),
        }
    }
}

struct Existing {
    text: String,
    /// `None` if there is no such file.
    bytes: Option<Vec<u8>>,
}

/// Splits the text into what stays (the title and the last `max_lines` lines) and the overflow.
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
