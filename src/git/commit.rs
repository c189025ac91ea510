//! Commits in the user's repository. The tree is built apart from the user's index, so nothing that
//! they have staged is included. The branch is updated only if nobody else moved it in the meantime.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use super::commit_settings::CommitSettings;
use super::error::is_about_untracked_files;
use super::head::{head_line, loose_head};
use super::index::IndexFlags;
use super::simple_commit::SimpleCommit;
use super::{Git, Provenance};
use crate::env::{Env, is_dotenv};
use crate::files::{self, text};
use crate::protocol::{ErrorKind, Result, bail};

/// Another git process may briefly lock the index or the branch. The retries span about 2.5 s.
const ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
/// Files that mark an operation in progress. A commit made during one would be mixed into it, or
/// lost if it is aborted. Git keeps these as files with every ref backend.
const OPERATION_FILES: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("BISECT_LOG", "bisect"),
    ("sequencer/todo", "cherry-pick or revert"),
];
/// These markers are refs, so a reftable repository has no file for them.
const OPERATION_REFS: [(&str, &str); 2] =
    [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];
/// For the private index.
const PLAIN_INDEX: [&str; 4] = ["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"];
/// The prefix of the refs that keep commits made on a detached HEAD reachable.
const DETACHED_REFS: &str = "refs/gitagent/detached/";

#[derive(Debug, PartialEq, Eq)]
pub enum Committed {
    New,
    /// The new commit is on no branch. This ref keeps it when HEAD moves on.
    Detached(String),
    Unchanged,
}

impl Committed {
    /// What the user must know about the commit, if anything.
    pub fn warning(&self) -> Option<String> {
        let Self::Detached(reference) = self else { return None };
        Some(format!(
            "HEAD is detached, so what the agent commits is on no branch. The ref {reference} \
             keeps it. To bring it to a branch, run `git merge {reference}` there."
        ))
    }
}

/// Commits `paths`, which are relative to `dir`, and nothing else.
pub fn commit(
    dir: &Path,
    paths: &[&str],
    subject: &str,
    provenance: &Provenance,
    env: &Env,
) -> Result<Committed> {
    commit_texts(dir, paths, &[], subject, provenance, env)
}

/// Like [`commit`], but for each path in `texts` it commits that text instead of the file.
pub fn commit_texts(
    dir: &Path,
    paths: &[&str],
    texts: &[(&str, String)],
    subject: &str,
    provenance: &Provenance,
    env: &Env,
) -> Result<Committed> {
    let real = |path: &str| files::real_path(&dir.join(path));
    let paths: Vec<_> = paths.iter().map(|path| real(path)).collect();
    if let Some(name) = paths.iter().filter(|path| is_dotenv(path)).find_map(|it| it.file_name()) {
        bail!(Blocked, "{} is never committed", name.display());
    }
    let pending = PendingCommit {
        paths,
        texts: texts.iter().map(|(path, text)| (real(path), text)).collect(),
        ..PendingCommit::lock(dir, subject, provenance, env)?
    };
    let mut attempt = 1;
    let committed = loop {
        match pending.publish() {
            Err(error) if attempt < ATTEMPTS && is_contention(&error.message) => {
                thread::sleep(FIRST_PAUSE * (1 << (attempt - 1)));
                attempt += 1;
            }
            Err(error) if error.message.contains(".lock': File exists") => {
                let advice = "If no git command is running, the user can delete that file.";
                return Err(error.reword(|cause| format!("{cause} {advice}")));
            }
            result => break result?,
        }
    };
    let may_collect = pending.settings.may_collect_garbage(&pending.git_dir);
    drop(pending);
    if committed != Committed::Unchanged && may_collect {
        // `git commit` collects garbage, and `commit-tree` does not. `maintenance run` would not
        // detach in every version of git. A failure only wastes space, and the next commit retries.
        Git::new(dir, env).shielded().run(["gc", "--auto", "--quiet"]).ok();
    }
    Ok(committed)
}

/// Commits `texts` on top of `parent` as the tip of `branch`, which must be new or at `parent`.
/// Paths count from the top of the repository. HEAD, the index and the files stay as they are.
pub fn commit_on_branch(
    dir: &Path,
    (branch, is_new): (&str, bool),
    parent: &str,
    texts: &[(String, String)],
    subject: &str,
    provenance: &Provenance,
    env: &Env,
) -> Result<String> {
    let pending = PendingCommit::lock(dir, subject, provenance, env)?;
    let tree = pending.with_private_index(Some(parent), |private| {
        for (path, text) in texts {
            let blob = private.feed(["hash-object", "-w", "--stdin"], text)?;
            set_entry(private, &format!("100644 {blob}\t{path}\0"))?;
        }
        private.run(PLAIN_INDEX.into_iter().chain(["write-tree"]))
    })?;
    let id = pending.commit_tree(&tree, Some(parent))?;
    let (reference, expected) = (format!("refs/heads/{branch}"), if is_new { "" } else { parent });
    pending.git.shielded().run(["update-ref", &reference, &id, expected])?;
    Ok(id)
}

/// `entry` is a line for `update-index --index-info`, and ends in a NUL.
fn set_entry(private: &Git, entry: &str) -> Result<()> {
    let update = PLAIN_INDEX.into_iter().chain(["update-index", "-z", "--index-info"]);
    private.feed(update, entry).map(drop)
}

fn is_contention(cause: &str) -> bool {
    cause.contains(".lock'") || cause.contains("cannot lock ref")
}

/// Holds the lock that keeps Gitagent's own commits in one repository apart.
pub(super) struct PendingCommit<'a> {
    git: Git<'a>,
    git_dir: PathBuf,
    paths: Vec<PathBuf>,
    texts: Vec<(PathBuf, &'a String)>,
    message: String,
    settings: CommitSettings<'a>,
    _lock: fs::File,
}

impl<'a> PendingCommit<'a> {
    pub fn lock(dir: &Path, subject: &str, provenance: &Provenance, env: &'a Env) -> Result<Self> {
        let git = Git::new(dir, env);
        let own = files::real_path(&dir.join(".git"));
        let git_dir = match ["HEAD", "objects", "refs"].iter().all(|it| own.join(it).exists()) {
            true => own,
            false => git.run(["rev-parse", "--absolute-git-dir"])?.into(),
        };
        let settings = CommitSettings::read(&git, env)?;
        let git = settings.identify(git);
        let _lock = files::lock(&git_dir.join("gitagent-commit"))?;
        let message = provenance.message(&text::one_line(subject));
        Ok(Self { git, git_dir, paths: Vec::new(), texts: Vec::new(), message, settings, _lock })
    }

    /// Commits all that is staged. Only for a clone that belongs to one session.
    pub fn publish_staged(&self) -> Result<()> {
        self.check_idle()?;
        // `diff --quiet` exits with 1 if there is a difference.
        let diff = ["diff", "--cached", "--quiet", "--no-ext-diff", "--no-textconv"];
        if self.git.look_up(diff)?.is_some() {
            return Ok(());
        }
        let (parent, tree) = (self.git.head()?, self.git.run(["write-tree"])?);
        let id = self.commit_tree(&tree, parent.as_deref())?;
        let expected = parent.as_deref().unwrap_or("");
        self.git.run(["update-ref", "-m", "gitagent: all changes", "HEAD", &id, expected]).map(drop)
    }

    fn publish(&self) -> Result<Committed> {
        let parent =
            loose_head(&self.git_dir).map_or_else(|| self.git.head(), |it| Ok(Some(it)))?;
        // Check after reading HEAD. An operation that starts later moves HEAD, which fails the
        // update below.
        self.check_idle()?;
        // Update the user's index before HEAD. In the other order, a crash in between would leave
        // the old text staged, and the user's next commit would undo this one.
        let id = match self.stage_simple_commit(parent.as_deref())? {
            None => self.stage_commit(parent.as_deref())?,
            id => id,
        };
        let Some(id) = id else { return Ok(Committed::Unchanged) };
        let shielded = self.git.shielded();
        let subject = self.message.lines().next().unwrap_or_default();
        let reason = format!("gitagent: {}", text::head(subject, 200));
        let expected = parent.as_deref().unwrap_or("");
        shielded.run(["update-ref", "-m", &reason, "HEAD", &id, expected])?;
        if head_line(&self.git_dir).is_some_and(|it| it.starts_with("ref: "))
            || self.git.look_up(["symbolic-ref", "--quiet", "HEAD"])?.is_some()
        {
            return Ok(Committed::New);
        }
        // Advance the ref of an ancestor if there is one. Unrelated commits get a new ref, so that
        // none is lost.
        let list = ["for-each-ref", "--count=1", "--format=%(refname)", "--merged", &id];
        let reference = match self.git.run(list.into_iter().chain([DETACHED_REFS]))? {
            none if none.is_empty() => format!("{DETACHED_REFS}{}", text::head(&id, 12)),
            earlier => earlier,
        };
        shielded.run(["update-ref", &reference, &id])?;
        Ok(Committed::Detached(reference))
    }

    /// Writes the commit and stages its files. `None` if it would change nothing.
    fn stage_commit(&self, parent: Option<&str>) -> Result<Option<String>> {
        let flags = IndexFlags::read(&self.git, &self.paths)?;
        let write_tree = |private: &Git| self.write_tree(private, parent);
        let Some(tree) = self.with_private_index(parent, write_tree)? else { return Ok(None) };
        let id = self.commit_tree(&tree, parent)?;
        let shielded = self.git.shielded();
        flags.without(&shielded, || self.add(&shielded, &[]))?;
        Ok(Some(id))
    }

    /// Like [`Self::stage_commit`], but `None` leaves the job to that.
    fn stage_simple_commit(&self, parent: Option<&str>) -> Result<Option<String>> {
        if self.texts.is_empty()
            && let Some((parent, signatures)) = parent.zip(self.settings.plain_signatures())
            && let Some(commit) = SimpleCommit::prepare(&self.git_dir, parent, &self.paths)
        {
            let shielded = self.git.shielded();
            if let Err(refusal) = self.add(&shielded, &[]) {
                // Git stages a tracked file in an ignored folder, although it reports a failure.
                if is_about_untracked_files(&refusal) {
                    let reset = ["reset", "--quiet", parent, "--"].map(OsStr::new).into_iter();
                    shielded.run(reset.chain(self.paths.iter().map(|it| it.as_os_str())))?;
                }
                return Err(refusal);
            }
            return Ok(commit.write(&signatures, &self.message));
        }
        Ok(None)
    }

    fn check_idle(&self) -> Result<()> {
        let names: String = OPERATION_REFS.iter().map(|(name, _)| format!("{name}\n")).collect();
        let may_have_one = head_line(&self.git_dir).is_none()
            || OPERATION_REFS.iter().any(|(name, _)| self.git_dir.join(name).exists());
        let kinds = match may_have_one {
            true => self.git.feed(["cat-file", "--batch-check=%(objecttype)"], &names)?,
            false => String::new(),
        };
        let by_ref = OPERATION_REFS.iter().zip(kinds.lines()).filter(|(_, kind)| *kind == "commit");
        let by_file = OPERATION_FILES.iter().filter(|(file, _)| self.git_dir.join(file).exists());
        match by_file.chain(by_ref.map(|(operation, _)| operation)).next() {
            Some((_, name)) => Err(ErrorKind::Conflict.error(format!("a {name} is in progress"))),
            None => Ok(()),
        }
    }

    /// Returns the id of the new commit, which is on no branch yet.
    fn commit_tree(&self, tree: &str, parent: Option<&str>) -> Result<String> {
        let parent = parent.into_iter().flat_map(|parent| ["-p", parent]);
        let args = ["commit-tree", tree].into_iter().chain(parent);
        self.git.feed(args.chain(self.settings.is_signed.then_some("-S")), &self.message)
    }

    /// Runs `work` with an index of our own, which starts with the files of `parent`.
    fn with_private_index<T>(
        &self,
        parent: Option<&str>,
        work: impl FnOnce(&Git) -> Result<T>,
    ) -> Result<T> {
        let index = self.git_dir.join("gitagent-index");
        // We hold the commit lock, so an index lock here was left by a killed process.
        fs::remove_file(index.with_extension("lock")).ok();
        let private = self.git.clone().with("GIT_INDEX_FILE", &index);
        let read_tree = PLAIN_INDEX.into_iter().chain(["read-tree", parent.unwrap_or("--empty")]);
        let result = private.run(read_tree).and_then(|_| work(&private));
        // The index does not exist if git failed before writing it.
        fs::remove_file(index).ok();
        result
    }

    /// `None` if the paths are unchanged from `parent`.
    fn write_tree(&self, private: &Git, parent: Option<&str>) -> Result<Option<String>> {
        if self.add(private, &PLAIN_INDEX)?.is_empty() {
            return Ok(None);
        }
        for (path, text) in &self.texts {
            let path = path.to_string_lossy();
            let blob = private.feed(["hash-object", "-w", "--stdin", "--path", &path], text)?;
            let entry = private.run(["ls-files", "--stage", "--full-name", "-z", "--", &path])?;
            let (mode, name) =
                (text::head(&entry, 6), entry.split_once('\t').unwrap_or_default().1);
            set_entry(private, &format!("{mode} {blob}\t{name}"))?;
        }
        let tree = private.run(PLAIN_INDEX.into_iter().chain(["write-tree"]))?;
        let is_unchanged = match parent.filter(|_| !self.texts.is_empty()) {
            Some(parent) => tree == self.git.run(["rev-parse", &format!("{parent}^{{tree}}")])?,
            None => false,
        };
        Ok((!is_unchanged).then_some(tree))
    }

    /// Returns git's list of the paths that changed.
    fn add(&self, git: &Git, options: &[&str]) -> Result<String> {
        let args = options.iter().chain(&["add", "--verbose", "--"]).map(OsStr::new);
        git.run(args.chain(self.paths.iter().map(|path| path.as_os_str())))
    }
}
