//! Takes a snapshot: one `git status` against our own index, then work only for what changed.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::iter::zip;
use std::path::Path;
use std::time::SystemTime;

use git2::{Oid, Repository, Signature, Time};

use super::private::{self, Permissions};
use super::tree::Snapshot;
use super::{MAX_FILE_BYTES, SnapshotId, Store, disk, folders, is_excluded, objects, prune};
use crate::files;
use crate::git::{Status, WorkTree};
use crate::protocol::ErrorKind::Storage;
use crate::protocol::{ErrorContext, Result, SessionId};

const CHECKSUM_BYTES: usize = 20;
/// The limits on what one snapshot may add to the store.
const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 2 << 30;
const MAX_WARNINGS: usize = 5;

#[derive(Debug)]
pub struct TakenSnapshot {
    pub id: SnapshotId,
    /// A session is warned about each file only once.
    pub warnings: Vec<String>,
}

/// The store must be locked.
pub fn take(store: &Store, repository: &Repository, session: &SessionId) -> Result<TakenSnapshot> {
    let work_tree = match store.work_tree.get() {
        Some(work_tree) => work_tree,
        None => {
            objects::repair(repository, &store.shadow)?;
            let work_tree = store.shadow.work_tree(&store.dir)?;
            store.work_tree.get_or_init(|| work_tree)
        }
    };
    let attempt = || attempt(store, work_tree, repository, session);
    // Retry once. Git fails if a file changes while it reads, or if a killed process's git is still
    // running. Our own failures, such as a folder that is too large, have the kind `Storage`.
    let is_retryable = |result: &Result<_>| result.as_ref().is_err_and(|it| it.kind != Storage);
    let mut result = attempt();
    if is_retryable(&result) {
        result = attempt();
    }
    if !is_retryable(&result) {
        return result;
    }
    // The index is only a cache, and a crash or a full disk may have torn it.
    store.shadow.forget_index()?;
    attempt()
}

fn attempt(
    store: &Store,
    work_tree: &WorkTree,
    repository: &Repository,
    session: &SessionId,
) -> Result<TakenSnapshot> {
    let Store { dir, git_dir, .. } = store;
    let outer_rules = work_tree.copy_outer_rules().kind(Storage)?;
    let index = git_dir.join("index");
    let last_written = index.metadata().and_then(|it| it.modified()).ok();
    if last_written.is_none() {
        refuse_if_too_large(dir, git_dir).kind(Storage)?;
    }
    let before = super::read_metadata(&index);
    let status = status(store, work_tree, &outer_rules)?;
    let mut classified = Classified::default();
    // A chmod is no change to git, which only notes the file's new times in the index.
    if let Some(since) =
        last_written.filter(|_| has_new_times(&before, &super::read_metadata(&index)))
    {
        classified.modes = modes_touched_since(dir, work_tree, repository, since)?;
    }
    status.ignored.iter().for_each(|path| classified.leave_out(path));
    status.changed.iter().for_each(|path| classified.add(dir, path));
    check_limits(classified.recorded.len(), classified.bytes).kind(Storage)?;
    work_tree.drop_from_index(&classified.dropped)?;
    private::note_snapshot(git_dir, dir, classified.modes).kind(Storage)?;
    work_tree.record(&classified.recorded)?;

    let is_same =
        !status.is_ahead && classified.recorded.is_empty() && classified.dropped.is_empty();
    let top = match repository.head().and_then(|head| head.peel_to_tree()) {
        Ok(tree) if is_same => tree.id(),
        _ => advance(store, work_tree, repository)?,
    };
    let files = match work_tree.prefix.strip_suffix('/') {
        None => top,
        Some(folder) => match repository.find_tree(top)?.get_path(folder.as_ref()) {
            Ok(entry) => entry.id(),
            Err(_) => repository.treebuilder(None)?.write()?,
        },
    };
    let id = Snapshot::write(store, repository, files, &classified.left_out)?;

    let mut warnings = unreported(git_dir, session, classified.warnings).kind(Storage)?;
    warnings.extend(prune::when_due(store, classified.bytes).err().map(String::from));
    Ok(TakenSnapshot { id, warnings })
}

/// Whether git updated file times in the index. Comparing bytes avoids parsing it, which takes
/// nearly as long as `git status`. Changes to the checksum and zeroed bytes are ignored, since git
/// also rewrites the index just to zero the sizes of very recent files.
fn has_new_times(index_before: &[u8], index_after: &[u8]) -> bool {
    let content = index_after.len().saturating_sub(CHECKSUM_BYTES);
    let blocks = index_before.chunks(4096).zip(index_after[..content].chunks(4096));
    let mut pairs = blocks.filter(|(old, new)| old != new).flat_map(|(old, new)| zip(old, new));
    index_before.len() != index_after.len() || pairs.any(|(old, new)| old != new && *new != 0)
}

fn modes_touched_since(
    dir: &Path,
    work_tree: &WorkTree,
    repository: &Repository,
    since: SystemTime,
) -> Result<Vec<Permissions>> {
    // The index counts whole seconds, and was written a moment after the files were looked at.
    let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let index = repository.index()?;
    let touched = index.iter().filter(|entry| u64::from(entry.ctime.seconds() as u32) + 2 >= since);
    let modes = touched.filter_map(|entry| {
        let path = str::from_utf8(&entry.path).ok()?.strip_prefix(&work_tree.prefix)?;
        Permissions::look_up(dir, path)
    });
    Ok(modes.collect())
}

/// Counts files up to the limit first, since `git status` would walk even a whole home folder.
fn refuse_if_too_large(dir: &Path, git_dir: &Path) -> io::Result<()> {
    files::check_rules(dir)?;
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.hidden(false).ignore(false).git_global(false).require_git(false).current_dir(dir);
    // A rule that it cannot read only makes the count too high.
    walk.add_ignore(git_dir.join("info/exclude"));
    walk.filter_entry(|entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_apart =
            |folder: &Path| folder.join(".git").exists() || !files::has_bounded_rules(folder);
        entry.file_name() != ".git" && !(is_folder && is_apart(entry.path()))
    });
    let found = walk.build().flatten();
    let files = found.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    check_limits(files.take(MAX_FILES + 1).count(), 0)
}

fn check_limits(files: usize, bytes: u64) -> io::Result<()> {
    if files <= MAX_FILES && bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "the folder has more than {MAX_FILES} files or {} GB to store. List what need not be \
         rewound in .gitignore, or work in a smaller folder.",
        MAX_BYTES >> 30
    )))
}

/// Runs `git status`. Git keeps tracking a file that becomes ignored, so such files are dropped
/// from the index whenever the rules change.
fn status(store: &Store, work_tree: &WorkTree, outer_rules: &[u8]) -> Result<Status> {
    let Store { dir, git_dir, shadow, .. } = store;
    let status = work_tree.status()?;
    let is_rules = |path: &&String| Path::new(path).ends_with(".gitignore");
    let unwatched = status.ignored.iter().filter(is_rules).map(|path| dir.join(path));
    let mut rules = crc32fast::Hasher::new();
    rules.update(outer_rules);
    for file in unwatched.chain(work_tree.rules_above()) {
        rules.update(file.as_os_str().as_encoded_bytes());
        // Git, too, does without rules that it cannot read.
        rules.update(&files::read_or_empty(&file, MAX_FILE_BYTES));
    }
    let rules = rules.finalize().to_string();
    let is_known = super::read_metadata(&git_dir.join("rules")) == rules.as_bytes();
    if is_known && !status.changed.iter().any(|path| is_rules(&path)) {
        return Ok(status);
    }
    let stale = work_tree.newly_ignored()?;
    work_tree.drop_from_index(&stale)?;
    shadow.put("rules", rules.as_bytes()).kind(Storage)?;
    if stale.is_empty() { Ok(status) } else { work_tree.status() }
}

/// Commits the index to `HEAD`, which saves `git status` from comparing the two.
fn advance(store: &Store, work_tree: &WorkTree, repository: &Repository) -> Result<Oid> {
    let tree = repository.revparse_single(&work_tree.write_tree()?)?.peel_to_tree()?;
    let author = Signature::new("Gitagent", "gitagent@localhost", &Time::new(0, 0))?;
    let commit = repository.commit(None, &author, &author, "Snapshot", &tree, &[])?;
    store.shadow.put("HEAD", format!("{commit}\n").as_bytes()).kind(Storage)?;
    Ok(tree.id())
}

/// The changed paths, grouped by how they are handled.
#[derive(Default)]
struct Classified {
    recorded: Vec<String>,
    modes: Vec<Permissions>,
    bytes: u64,
    /// The index has them, but they are no longer plain files in plain folders.
    dropped: Vec<String>,
    left_out: BTreeSet<String>,
    warnings: Vec<String>,
    /// The last folder that was reached through plain folders alone. Git lists paths in order, so
    /// the next one is most often in it too.
    plain_folder: String,
}

impl Classified {
    fn leave_out(&mut self, path: &str) {
        if !is_excluded(path) {
            self.left_out.insert(path.trim_end_matches('/').to_owned());
        }
    }

    fn add(&mut self, dir: &Path, path: &str) {
        if is_excluded(path) {
            return;
        }
        let parent = folders(path).next_back().unwrap_or_default();
        if parent != self.plain_folder {
            let obstacle = disk::obstacle(dir, path);
            let mut real_folders = folders(path).take_while(|folder| Some(*folder) != obstacle);
            let is_repository =
                |folder: &&str| dir.join(folder).join(".git").symlink_metadata().is_ok();
            if let Some(repository) = real_folders.find(is_repository) {
                return self.leave_out(repository);
            }
            if obstacle.is_some() {
                return self.dropped.push(path.to_owned());
            }
            self.plain_folder = parent.to_owned();
        }
        let place = dir.join(path);
        let cause = match place.symlink_metadata() {
            // Git's output was decoded lossily, so the real name is unknown.
            Err(_) if path.contains(char::REPLACEMENT_CHARACTER) => "its name is not UTF-8".into(),
            Err(error) if files::is_absent(&error) => return self.recorded.push(path.to_owned()),
            Err(error) => error.kind().to_string(),
            Ok(found) if found.is_symlink() => return self.recorded.push(path.to_owned()),
            Ok(found) if found.is_dir() => {
                if place.join(".git").exists() {
                    self.leave_out(path);
                }
                return self.dropped.push(path.to_owned());
            }
            Ok(found) if !found.is_file() => "not a regular file".into(),
            Ok(found) => {
                let opened = files::os::open_without_waiting(&place);
                match files::check_size(found.len(), MAX_FILE_BYTES).and(opened) {
                    Err(error) => error.to_string(),
                    Ok(_) => {
                        self.bytes += found.len();
                        self.modes.push(Permissions::new(path, &found));
                        return self.recorded.push(path.to_owned());
                    }
                }
            }
        };
        self.leave_out(path);
        self.warnings.push(format!(
            "{path} is in no snapshot ({cause}), so a rewind cannot undo what commands do to it"
        ));
    }
}

fn unreported(git_dir: &Path, session: &SessionId, warnings: Vec<String>) -> Result<Vec<String>> {
    if warnings.is_empty() {
        return Ok(warnings);
    }
    let folder = git_dir.join(prune::WARNED);
    let file = folder.join(format!("{:08x}", crc32fast::hash(session.as_bytes())));
    let reported = serde_json::from_slice(&super::read_metadata(&file)).ok();
    let mut reported: BTreeSet<String> = reported.unwrap_or_default();
    let mut fresh: Vec<_> = warnings.into_iter().filter(|it| reported.insert(it.clone())).collect();
    if !fresh.is_empty() {
        fs::create_dir_all(folder)?;
        files::replace_unsynced(&file, serde_json::json!(reported).to_string().as_bytes())?;
    }
    if fresh.len() > MAX_WARNINGS {
        let more = fresh.drain(MAX_WARNINGS..).count();
        fresh.push(format!("{more} more files are in no snapshot"));
    }
    Ok(fresh)
}
