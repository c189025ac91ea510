//! Takes a snapshot: one `git status` against our own index, then work only for what changed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::iter::zip;
use std::path::Path;
use std::time::SystemTime;

use git2::{Oid, Repository, Signature, Time};

use super::tree::{REFS, Snapshot};
use super::{Barrier, Locked, Store, Taken, barrier, is_off_limits, private, prune};
use crate::files;
use crate::files::os;
use crate::git::{GitError, Survey};

const CHECKSUM_BYTES: usize = 20;
pub const MAX_FILE_BYTES: u64 = 32 << 20;
/// What one snapshot may add to the store.
const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 2 << 30;
const MAX_WARNINGS: usize = 5;

pub fn take(store: &Store, locked: &Locked, session: &str) -> Result<Taken, GitError> {
    let attempt = || attempt(store, locked, session);
    // Git fails on a file that changes as it reads, or meets the git of a killed process.
    let result = match attempt() {
        Err(GitError::Failed(_)) => attempt(),
        result => return result,
    };
    let Err(GitError::Failed(_)) = result else { return result };
    // The index is only a cache, and a crash or a full disk may have torn it.
    fs::remove_file(store.git_dir.join("index")).ok();
    store.shadow.put("HEAD", b"ref: refs/heads/none\n")?;
    attempt()
}

fn attempt(store: &Store, locked: &Locked, session: &str) -> Result<Taken, GitError> {
    let Store { dir, git_dir, shadow } = store;
    let index = git_dir.join("index");
    let last_written = index.metadata().and_then(|it| it.modified()).ok();
    if last_written.is_none() {
        refuse_if_vast(dir, git_dir)?;
    }
    let before = super::read_note(&index);
    let survey = survey(store, &locked.outer_rules)?;
    let mut sorted = Sorted::default();
    // A chmod is no change to git, which only notes the file's new times in the index.
    if let Some(since) = last_written.filter(|_| has_new_times(&before, &super::read_note(&index)))
    {
        sorted.modes = modes_touched_since(store, &locked.repository, since)?;
    }
    survey.ignored.iter().for_each(|path| sorted.leave_out(path));
    survey.changed.iter().for_each(|path| sorted.add(dir, path));
    check_limits(sorted.recorded.len(), sorted.bytes)?;
    shadow.drop_from_index(&sorted.dropped)?;
    private::note(git_dir, &sorted.modes)?;
    shadow.record(&sorted.recorded)?;

    let repository = &locked.repository;
    let is_same = !survey.is_ahead && sorted.recorded.is_empty() && sorted.dropped.is_empty();
    let top = match repository.head().and_then(|head| head.peel_to_tree()) {
        Ok(tree) if is_same => tree.id(),
        _ => advance(store, repository)?,
    };
    let files = match shadow.prefix().strip_suffix('/') {
        None => top,
        Some(folder) => match repository.find_tree(top)?.get_path(folder.as_ref()) {
            Ok(entry) => entry.id(),
            Err(_) => repository.treebuilder(None)?.write()?,
        },
    };
    let id = Snapshot::write(repository, files, &sorted.left_out)?;
    let name = format!("{REFS}/{id}");
    shadow.put(&name, format!("{id}\n").as_bytes())?;
    File::options().write(true).open(git_dir.join(name))?.set_modified(SystemTime::now())?;

    let mut warnings = unheard(git_dir, session, sorted.warnings)?;
    if let Err(cause) = prune::when_due(store, sorted.bytes) {
        warnings.push(format!("Old snapshots could not be pruned: {cause}"));
    }
    Ok(Taken { id, warnings })
}

/// Spares most snapshots a parse of the index, which takes nearly as long as `git status`. Git also
/// writes it anew only to zero the size of a file that is too fresh to trust, and its checksum.
fn has_new_times(index_before: &[u8], index_after: &[u8]) -> bool {
    let content = index_after.len().saturating_sub(CHECKSUM_BYTES);
    let blocks = index_before.chunks(4096).zip(index_after[..content].chunks(4096));
    let mut pairs = blocks.filter(|(old, new)| old != new).flat_map(|(old, new)| zip(old, new));
    index_before.len() != index_after.len() || pairs.any(|(old, new)| old != new && *new != 0)
}

fn modes_touched_since(
    Store { dir, shadow, .. }: &Store,
    repository: &Repository,
    since: SystemTime,
) -> Result<Vec<(String, u32)>, GitError> {
    // The index counts whole seconds, and was written a moment after the files were looked at.
    let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let index = repository.index()?;
    let touched = index.iter().filter(|entry| u64::from(entry.ctime.seconds() as u32) + 2 >= since);
    let modes = touched.filter_map(|entry| {
        let path = str::from_utf8(&entry.path).ok()?.strip_prefix(shadow.prefix())?;
        let file = dir.join(path).symlink_metadata().ok().filter(|it| it.is_file())?;
        Some((path.to_owned(), os::mode(&file)))
    });
    Ok(modes.collect())
}

/// `git status` would walk a whole home folder before we could say no.
fn refuse_if_vast(dir: &Path, git_dir: &Path) -> io::Result<()> {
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

/// Git goes on tracking a file that becomes ignored, so the index is swept when the rules change.
fn survey(store: &Store, outer_rules: &[u8]) -> Result<Survey, GitError> {
    let Store { dir, git_dir, shadow } = store;
    let survey = shadow.survey()?;
    let is_rules = |path: &&String| Path::new(path).ends_with(".gitignore");
    let unwatched = survey.ignored.iter().filter(is_rules).map(|path| dir.join(path));
    let mut rules = crc32fast::Hasher::new();
    rules.update(outer_rules);
    for file in unwatched.chain(shadow.rules_above()) {
        rules.update(file.as_os_str().as_encoded_bytes());
        // Git, too, does without rules that it cannot read.
        rules.update(&files::read(&file, MAX_FILE_BYTES).ok().flatten().unwrap_or_default());
    }
    let rules = rules.finalize().to_string();
    let is_known = super::read_note(&git_dir.join("rules")) == rules.as_bytes();
    if is_known && !survey.changed.iter().any(|path| is_rules(&path)) {
        return Ok(survey);
    }
    let stale = shadow.newly_ignored()?;
    shadow.drop_from_index(&stale)?;
    shadow.put("rules", rules.as_bytes())?;
    if stale.is_empty() { Ok(survey) } else { shadow.survey() }
}

/// `HEAD` follows the index, which spares `git status` from comparing the two.
fn advance(store: &Store, repository: &Repository) -> Result<Oid, GitError> {
    let tree = repository.revparse_single(&store.shadow.write_tree()?)?.peel_to_tree()?;
    let author = Signature::new("Gitagent", "gitagent@localhost", &Time::new(0, 0))?;
    let commit = repository.commit(None, &author, &author, "Snapshot", &tree, &[])?;
    store.shadow.put("HEAD", format!("{commit}\n").as_bytes())?;
    Ok(tree.id())
}

/// The changed paths, by what becomes of them.
#[derive(Default)]
struct Sorted {
    recorded: Vec<String>,
    modes: Vec<(String, u32)>,
    bytes: u64,
    /// The index has them, but they are no longer plain files in plain folders.
    dropped: Vec<String>,
    left_out: BTreeSet<String>,
    warnings: Vec<String>,
}

impl Sorted {
    fn leave_out(&mut self, path: &str) {
        if !is_off_limits(path) {
            self.left_out.insert(path.trim_end_matches('/').to_owned());
        }
    }

    fn add(&mut self, dir: &Path, path: &str) {
        if is_off_limits(path) {
            return;
        }
        match barrier(dir, path) {
            Some(Barrier::Repository(folder)) => return self.leave_out(folder),
            Some(Barrier::NoFolder(_)) => return self.dropped.push(path.to_owned()),
            None => {}
        }
        let place = dir.join(path);
        let cause = match place.symlink_metadata() {
            // Git's listing reached us as text, so the true name is lost.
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
            Ok(found) => {
                match files::check_size(found.len(), MAX_FILE_BYTES).and(files::open(&place)) {
                    Err(error) => error.to_string(),
                    Ok(_) => {
                        self.bytes += found.len();
                        self.modes.push((path.to_owned(), os::mode(&found)));
                        return self.recorded.push(path.to_owned());
                    }
                }
            }
        };
        self.leave_out(path);
        self.warnings
            .push(format!("{path} is in no snapshot ({cause}), so rewind leaves it alone"));
    }
}

fn unheard(git_dir: &Path, session: &str, warnings: Vec<String>) -> Result<Vec<String>, GitError> {
    if warnings.is_empty() {
        return Ok(warnings);
    }
    let folder = git_dir.join(prune::WARNED);
    let file = folder.join(format!("{:08x}", crc32fast::hash(session.as_bytes())));
    let heard = serde_json::from_slice(&super::read_note(&file)).ok();
    let mut heard: BTreeSet<String> = heard.unwrap_or_default();
    let mut fresh: Vec<_> = warnings.into_iter().filter(|it| heard.insert(it.clone())).collect();
    if !fresh.is_empty() {
        fs::create_dir_all(folder)?;
        files::replace_unsynced(&file, serde_json::json!(heard).to_string().as_bytes())?;
    }
    if fresh.len() > MAX_WARNINGS {
        let more = fresh.drain(MAX_WARNINGS..).count();
        fresh.push(format!("{more} more files are in no snapshot"));
    }
    Ok(fresh)
}
