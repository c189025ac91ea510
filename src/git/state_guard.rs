//! Protects `.gitagent/` from `git clean -fdx` and `git stash -a`.
//!
//! Both commands skip nested repositories, so the folder gets a `.git` file that points to an empty
//! repository. Git would then list the folder as untracked, so it is also added to the enclosing
//! repository's `info/exclude`.
//!
//! The empty repository is inside the enclosing one's git directory. If that is deleted, or the
//! folder is copied elsewhere, the pointer dangles and git sees a plain ignored folder. This runs
//! for every session, so it starts no process.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::GitignoreBuilder;

use super::repository::{NO_HEAD, common_dir, first_line, put};
use crate::files::{self, StateDir, holds, os, text};
use crate::protocol::Result;

/// The name of the empty repository, inside the git directory.
const EMPTY_REPOSITORY: &str = "gitagent-state";
/// These are protected individually if the state folder cannot be protected as a whole.
const RECORD_FOLDERS: [&str; 4] = ["sessions", "snapshots", "trash", "projects"];

/// The repository around a folder.
struct Enclosing {
    top: PathBuf,
    git_dir: PathBuf,
    /// The path from the folder to `git_dir`. It is relative if git's own is, so that it survives a
    /// move of the whole repository.
    relative_path: PathBuf,
    /// The line of `info/exclude` for the state folder.
    rule: String,
}

/// The error says what stays unprotected, and why.
pub fn protect_state(state: &StateDir) -> Result<()> {
    let (Some(dir), Some(name)) = (state.path().parent(), state.path().file_name()) else {
        return Ok(());
    };
    let (dir, shown) = (files::real_path(dir), state.show(""));
    let exposure = match protect(&dir, dir.join(name)) {
        Ok(None) => return Ok(()),
        // A user who cannot write to the repository cannot stash or clean there either.
        Err(error) if is_read_only(&error) => return Ok(()),
        Ok(Some(cause)) => format!("the audit log and other files in {shown}, since {cause}"),
        Err(error) => format!("{shown}, which could not be protected: {error}"),
    };
    Err(format!("`git clean -x` and `git stash -a` would remove {exposure}.").into())
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

/// Returns the cause if only `RECORD_FOLDERS` could be protected.
fn protect(dir: &Path, state: PathBuf) -> io::Result<Option<&'static str>> {
    // If it is a symlink, git would remove only the link.
    if !state.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return Ok(None);
    }
    let Some(enclosing) = Enclosing::find(dir, &state) else {
        return unmark(&state).map(|()| None);
    };
    let relative_path = Path::new("..").join(&enclosing.relative_path);
    let is_visible = is_unignored(&state, &enclosing.top);
    if !is_visible && is_marked(&state, &relative_path) && enclosing.is_prepared() {
        return Ok(None);
    }
    let _lock = files::lock_folder(&state)?;
    enclosing.prepare()?;
    let cause = if is_visible {
        "a ! rule in .gitignore includes that folder. Add the line .gitagent/ after that rule"
    } else if enclosing.tracks(&state) {
        "git tracks files in that folder. Run `git rm -r --cached .gitagent` and commit"
    } else {
        return mark(&state, &relative_path).map(|()| None);
    };
    unmark(&state)?;
    for name in RECORD_FOLDERS {
        fs::create_dir_all(state.join(name))?;
        mark(&state.join(name), &Path::new("..").join(&relative_path))?;
    }
    Ok(Some(cause))
}

impl Enclosing {
    fn find(dir: &Path, state: &Path) -> Option<Self> {
        dir.ancestors().enumerate().find_map(|(depth, top)| {
            let named = match top.join(".git").metadata().ok()?.is_dir() {
                true => PathBuf::from(".git"),
                false => first_line(&top.join(".git"))?.strip_prefix("gitdir: ")?.into(),
            };
            let git_dir =
                Some(files::real_path(&top.join(&named))).filter(|it| it.join("HEAD").is_file())?;
            let relative_path = std::iter::repeat_n("..", depth).collect::<PathBuf>().join(named);
            let rule = match state.ends_with(StateDir::NAME) {
                true => format!("{}/", StateDir::NAME),
                false => format!("/{}/", os::slashed(state.strip_prefix(top).ok()?)),
            };
            Some(Self { top: top.to_owned(), git_dir, relative_path, rule })
        })
    }

    /// The path of `info/exclude`, which linked worktrees share.
    fn exclude_file(&self) -> PathBuf {
        files::real_path(&common_dir(&self.git_dir)).join("info/exclude")
    }

    fn has_rule(&self) -> bool {
        read_rules(&self.exclude_file()).lines().any(|line| line == self.rule)
    }

    fn is_prepared(&self) -> bool {
        let empty = self.git_dir.join(EMPTY_REPOSITORY);
        holds(&empty.join("HEAD"), NO_HEAD)
            && ["objects", "refs"].iter().all(|name| empty.join(name).is_dir())
            && self.has_rule()
    }

    fn prepare(&self) -> io::Result<()> {
        if !self.has_rule() {
            let exclude = self.exclude_file();
            refuse_links(&exclude)?;
            fs::create_dir_all(exclude.with_file_name(""))?;
            files::append_line(&exclude, &self.rule)?;
        }
        let empty = self.git_dir.join(EMPTY_REPOSITORY);
        refuse_links(&empty)?;
        ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(empty.join(name)))?;
        put(&empty.join("HEAD"), NO_HEAD)
    }

    /// Whether git tracks files in the folder. If so, it enters it even though it looks like a
    /// repository.
    fn tracks(&self, state: &Path) -> bool {
        let prefix = os::slashed(state.strip_prefix(&self.top).unwrap_or(state)) + "/";
        git2::Index::open(&self.git_dir.join("index"))
            .is_ok_and(|index| index.find_prefix(prefix).is_ok())
    }
}

/// A sandboxed command could plant a symlink in the git directory to redirect our writes.
fn refuse_links(path: &Path) -> io::Result<()> {
    if path.is_symlink() || files::real_path(path) != path {
        return Err(io::Error::other(format!("{} is behind a link", path.display())));
    }
    Ok(())
}

/// Whether a rule such as `!*/` includes the state folder. A `.gitignore` outranks `info/exclude`.
fn is_unignored(state: &Path, top: &Path) -> bool {
    let folders = state.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let lists: Vec<_> = folders.map(|it| (it, read_rules(&it.join(".gitignore")))).collect();
    // Compiling the rules is slow, so skip it in the usual case that none is negated.
    if !lists.iter().any(|(_, rules)| rules.lines().any(|line| line.starts_with('!'))) {
        return false;
    }
    let verdict = lists.iter().find_map(|(folder, rules)| {
        let mut builder = GitignoreBuilder::new(folder);
        for line in rules.lines() {
            // Skip an invalid pattern, as git does.
            builder.add_line(None, line).ok();
        }
        match builder.build().ok()?.matched(state, true) {
            Match::None => None,
            found => Some(found.is_whitelist()),
        }
    });
    verdict.unwrap_or(false)
}

fn pointer(relative_path: &Path) -> String {
    format!("gitdir: {}/{EMPTY_REPOSITORY}\n", os::slashed(relative_path))
}

fn is_marked(folder: &Path, relative_path: &Path) -> bool {
    holds(&folder.join(".git"), pointer(relative_path).as_bytes())
}

fn mark(folder: &Path, relative_path: &Path) -> io::Result<()> {
    // If the user keeps a real repository there, that protects the folder already.
    if folder.join(".git").is_dir() {
        return Ok(());
    }
    put(&folder.join(".git"), pointer(relative_path).as_bytes())
}

/// Removes our `.git` file. Git commands fail in a folder whose `.git` file dangles.
fn unmark(folder: &Path) -> io::Result<()> {
    let file = folder.join(".git");
    if first_line(&file).is_some_and(|line| line.ends_with(EMPTY_REPOSITORY)) {
        files::if_present(fs::remove_file(file))?;
    }
    Ok(())
}

fn read_rules(path: &Path) -> String {
    text::decode(&files::read_or_empty(path, files::MAX_RULES_BYTES)).text
}
