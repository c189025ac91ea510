//! Commits what the agent has saved: memory, learned skills and photos. A change that git cannot
//! commit now is kept in [`Uncommitted`], and committed before the next one.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::Path;

use super::delta::Delta;
use super::uncommitted::{Change, Edit, Uncommitted};
use super::{Forgotten, MAX_BYTES, entry};
use crate::env::Env;
use crate::files::{self, text};
use crate::folders::AgentHome;
use crate::git::{self, Provenance};
use crate::protocol::{Error, ErrorContext, ErrorKind, Result};

/// How many times a change is restored and committed again if the user's git commands keep erasing
/// it.
const ATTEMPTS: usize = 3;

/// A file that has been written. Its path is relative to the agent's folder.
pub enum Saved<'a> {
    /// A list of entries, which can be merged with other versions of it.
    Lines { path: &'a str, old: &'a str, new: &'a str },
    /// Any other file, or a folder that was deleted.
    Whole(&'a str),
}

/// The failure of a commit whose files were written.
pub type NotCommitted = Error;

/// Holds the memory's lock.
pub struct Committer<'a> {
    home: &'a AgentHome,
    /// The folder that contains the files.
    dir: &'a Path,
    env: &'a Env,
    warn: &'a dyn Fn(&str),
    _lock: File,
}

impl<'a> Committer<'a> {
    pub fn lock(home: &'a AgentHome, env: &'a Env, warn: &'a dyn Fn(&str)) -> Result<Self> {
        let _lock = super::lock(home)?;
        // Or git would take the agent's own repository, which is around it.
        if home.user.is_some() && !home.learning.join(".git/HEAD").exists() {
            git::init_plain(&home.learning)?;
        }
        Ok(Self { home, dir: &home.learning, env, warn, _lock })
    }

    /// Restores uncommitted changes that have been erased from their files. Returns whether there
    /// were any.
    pub fn restore(&self) -> Result<bool> {
        Uncommitted::read(&self.home.state)?.restore(self.home, self.env, self.warn)
    }

    pub fn commit(&self, saved: &[Saved], subject: &str, provenance: &Provenance) -> Result<()> {
        if self.home.copy.is_some() {
            return Ok(());
        }
        let mut edits = BTreeMap::new();
        let mut lists = Vec::new();
        for file in saved {
            let (path, edit) = match *file {
                Saved::Lines { path, old, new } => {
                    lists.push(path);
                    (path, Edit::Lines(Delta::between(old, new)))
                }
                Saved::Whole(path) => (path, Edit::of_file(self.dir, path)?),
            };
            edits.insert(self.resolve_links(path), edit);
        }
        let mut waiting = Uncommitted::read(&self.home.state)?;
        self.commit_staged_lines(waiting.by_path().into_keys().chain(edits.keys().map(|it| &**it)));
        if waiting.changes.is_empty() {
            // If this fails, so does the commit that follows, which reports it.
            self.commit_earlier_edits(saved).ok();
        }
        waiting.push(subject, provenance.clone(), edits);
        let committed = self.commit_all(waiting);
        if !lists.is_empty() && self.home.user.is_none() {
            // Without the merge driver a pull may conflict, but nothing is lost.
            git::merge_by_lines(self.dir, &lists, self.env).ok();
        }
        committed
    }

    /// Committing a file replaces its staged version. If that has lines which exist nowhere else, it
    /// is committed first, so that the history keeps them.
    fn commit_staged_lines<'p>(&self, paths: impl Iterator<Item = &'p str>) {
        for path in paths {
            let Some(staged) = git::staged_text(self.dir, path, self.env) else { continue };
            let staged = Forgotten::read_folder(self.dir).unwrap_or_default().strip(&staged);
            let committed = self.as_committed(path);
            let current = files::read_or_empty(&self.dir.join(path), MAX_BYTES);
            let others = [&committed, &current].map(|bytes| text::decode(bytes).text);
            let known: HashSet<_> = others.iter().flat_map(|text| text.lines()).collect();
            if text::decode(staged.as_bytes()).text.lines().any(|line| !known.contains(line))
                && self.env.secrets().find_added(&staged, &committed).is_none()
            {
                let (texts, subject) = ([(path, staged.into())], format!("Edit {path}, as staged"));
                let by = Provenance::by_hand();
                // If this fails, so does the commit that follows, which reports it.
                git::commit_texts(self.dir, &[path], &texts, &subject, &by, self.env).ok();
            }
        }
    }

    /// Entries that somebody typed into a list get a commit of their own, or `blame` would credit
    /// them to the session that saves next.
    fn commit_earlier_edits(&self, saved: &[Saved]) -> Result<()> {
        let keys = |text: &str| text.lines().filter_map(entry::key).collect::<Vec<_>>();
        for file in saved {
            let Saved::Lines { path, old, .. } = *file else { continue };
            if old.is_empty() {
                continue;
            }
            if keys(old) != keys(&text::decode(&self.as_committed(path)).text) {
                self.refuse_secrets(path)?;
                let current = files::read(&self.dir.join(path), MAX_BYTES)?.unwrap_or_default();
                let texts = [(path, text::Style::of(&current).apply(old).into_owned())];
                let (subject, by) = (format!("Edit {path}"), Provenance::by_hand());
                git::commit_texts(self.dir, &[path], &texts, &subject, &by, self.env)?;
            }
        }
        Ok(())
    }

    /// Returns the result of the last change's commit.
    fn commit_all(&self, mut waiting: Uncommitted) -> Result<()> {
        // If the list cannot be read here, forgotten lines are still removed when the files are
        // written.
        waiting.forget(&Forgotten::read_folder(self.dir).unwrap_or_default());
        let mut result = Ok(());
        let mut done = 0;
        let mut attempt = || -> Result<()> {
            waiting.restore(self.home, self.env, self.warn)?;
            for _ in 0..ATTEMPTS {
                done = 0;
                while done < waiting.changes.len() {
                    result = match self.commit_first(&waiting.changes[done..]) {
                        Err(cause) if !self.is_permanent(&cause) => return Err(cause),
                        settled => settled,
                    };
                    done += 1;
                }
                // A `git stash` or `reset` may have come between the write and the commit.
                if !waiting.restore(self.home, self.env, self.warn)? {
                    return Ok(());
                }
            }
            done = 0;
            Err(ErrorKind::Conflict.error("git keeps changing the files"))
        };
        let attempted = attempt();

        waiting.changes.drain(..done);
        waiting.mark_failed(self.dir, self.env);
        let kept = "The change is kept, and Gitagent commits it once git allows that.";
        match (attempted, waiting.write(&self.home.state)) {
            (Ok(()), _) => result,
            (Err(cause), _) if waiting.changes.is_empty() => Err(cause),
            (Err(cause), Ok(())) => Err(cause.reword(|cause| format!("{cause}\n{kept}"))),
            (Err(cause), Err(unkept)) => Err(unkept).context(format!("{cause}. No copy is kept")),
        }
    }

    /// Whether retrying is pointless, because git does not track the file.
    fn is_permanent(&self, failure: &Error) -> bool {
        git::is_about_untracked_files(failure) || !git::is_in_repository(self.dir)
    }

    /// Commits the first change without the lines of later ones, so that `blame` credits each line
    /// to the right session.
    fn commit_first(&self, changes: &[Change]) -> Result<()> {
        let Some((Change { subject, provenance, edits, .. }, later)) = changes.split_first() else {
            return Ok(());
        };
        let is_wanted = |path: &&str| match changes.iter().rev().find_map(|it| it.edits.get(*path))
        {
            // Git rejects the whole command if one path does not exist.
            Some(Edit::Lines(_)) => self.dir.join(path).exists(),
            // If the file has changed since it was saved, it contains the user's work, so skip it.
            last => last == Edit::of_file(self.dir, path).ok().as_ref(),
        };
        let paths: Vec<_> = edits.keys().map(String::as_str).filter(is_wanted).collect();
        if paths.is_empty() {
            return Ok(());
        }
        let mut texts = Vec::new();
        for path in &paths {
            self.refuse_secrets(path)?;
            let later: Vec<_> =
                later.iter().filter_map(|it| it.edits.get(*path)?.delta()).collect();
            if !later.is_empty()
                && let Some(bytes) = files::read(&self.dir.join(path), MAX_BYTES)?
                && let Ok(text) = String::from_utf8(bytes)
            {
                let is_own = |line: &&str| !later.iter().any(|delta| delta.introduces(line));
                texts.push((*path, text.split_inclusive('\n').filter(is_own).collect()));
            }
        }
        let committed = git::commit_texts(self.dir, &paths, &texts, subject, provenance, self.env);
        committed?.warning().into_iter().for_each(|warning| (self.warn)(&warning));
        Ok(())
    }

    /// A command or an editor may have put a secret in the file, beside what the agent saved.
    fn refuse_secrets(&self, path: &str) -> Result<()> {
        let Ok(Some(bytes)) = files::read(&self.dir.join(path), MAX_BYTES) else { return Ok(()) };
        let (secrets, text) = (self.env.secrets(), String::from_utf8_lossy(&bytes));
        if secrets.find_added(&text, b"").is_none() {
            return Ok(());
        }
        match secrets.find_added(&text, &self.as_committed(path)) {
            Some(found) => Err(format!("{path} holds {found}. Remove it").into()),
            None => Ok(()),
        }
    }

    /// The file as HEAD has it. Empty if it is not there, or cannot be read.
    fn as_committed(&self, path: &str) -> Vec<u8> {
        let head = git::Revision::open(self.dir, "HEAD").ok();
        head.and_then(|head| head.read(path, MAX_BYTES).ok()?).unwrap_or_default()
    }

    /// Resolves symlinks, unless the target is outside the agent's folder.
    fn resolve_links(&self, path: &str) -> String {
        let real = files::real_path(&self.dir.join(path));
        let inside = real.strip_prefix(files::real_path(self.dir));
        inside.map_or_else(|_| path.to_owned(), files::os::slashed)
    }
}

/// Restores erased uncommitted changes, before the memory is read.
pub fn restore_uncommitted(home: &AgentHome, env: &Env, warn: &dyn Fn(&str)) -> Result<()> {
    if Uncommitted::exists(&home.state) {
        Committer::lock(home, env, warn)?.restore()?;
    }
    Ok(())
}

/// Restores and commits what earlier sessions could not commit. Call it when a session starts.
/// Returns whether there was anything, since the agent's files may then have changed.
pub fn commit_uncommitted(home: &AgentHome, env: &Env, warn: &dyn Fn(&str)) -> bool {
    // A failure only means that a pull keeps extra lines, and the next save retries.
    if home.user.is_none() {
        git::upgrade_merge_rules(&home.learning, env).ok();
    }
    if !Uncommitted::exists(&home.state) {
        return false;
    }
    let commit = || {
        let (committer, waiting) =
            (Committer::lock(home, env, warn)?, Uncommitted::read(&home.state)?);
        committer.commit_staged_lines(waiting.by_path().into_keys());
        committer.commit_all(waiting)
    };
    if let Err(cause) = commit() {
        warn(&format!("What the agent saved earlier is not committed yet: {cause}"));
    }
    true
}

/// Runs `rewind`, and records what it did to files with uncommitted changes, so that they are not
/// restored later. The caller must hold the memory's lock.
pub fn follow_rewind<T>(
    home: &AgentHome,
    env: &Env,
    rewind: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut waiting = Uncommitted::read(&home.state)?;
    let dir = &home.learning;
    let read = |path: &str| files::read(&dir.join(path), MAX_BYTES).ok().flatten();
    let decode = |bytes: &Option<Vec<u8>>| text::decode(bytes.as_deref().unwrap_or_default()).text;
    let before: Vec<_> = (waiting.by_path().into_iter())
        .map(|(path, edits)| (path.to_owned(), edits[0].1.delta().is_some(), read(path)))
        .collect();
    let result = rewind();

    let mut edits = BTreeMap::new();
    for (path, is_list, old) in before {
        let new = read(&path);
        if new != old && is_list {
            edits.insert(path, Edit::Lines(Delta::between(&decode(&old), &decode(&new))));
        } else if new != old {
            edits.insert(path.clone(), Edit::of_file(dir, &path)?);
        }
    }
    if !edits.is_empty() {
        waiting.push("Rewind", Provenance::by_hand(), edits);
        waiting.mark_failed(dir, env);
        waiting.write(&home.state)?;
    }
    result
}
