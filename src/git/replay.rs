//! Commits as data: read out of one repository, and made again in another with the same ids.

use std::path::Path;

use git2::{Index, IndexAddOption, Oid, Repository, Signature, Time};
use serde::{Deserialize, Serialize};

use crate::protocol::Result;

/// All of a commit but its files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Authorship {
    message: String,
    name: String,
    email: String,
    /// Seconds since 1970, and the zone in minutes.
    time: (i64, i32),
}

/// A changed file. `None` is a file that does not exist.
#[derive(Clone)]
pub struct FileVersions {
    pub path: String,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

/// The last commit of the repository whose top is `dir`.
pub fn tip(dir: &Path) -> Option<String> {
    Some(Repository::open(dir).ok()?.refname_to_id("HEAD").ok()?.to_string())
}

/// The commits of the repository at `dir` since `known`, oldest first. `known` becomes the last.
pub fn commits_after(
    dir: &Path,
    known: &mut Option<String>,
) -> Result<Vec<(Authorship, Vec<FileVersions>)>> {
    let Ok(repository) = Repository::open(dir) else { return Ok(Vec::new()) };
    let Ok(head) = repository.refname_to_id("HEAD") else { return Ok(Vec::new()) };
    let bytes =
        |id: Oid| (!id.is_zero()).then(|| repository.find_blob(id).map(|it| it.content().into()));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut next, mut found) = (Some(repository.find_commit(head)?), Vec::new());
    while let Some(commit) = next.filter(|it| Some(it.id().to_string()) != *known) {
        next = commit.parents().next();
        let before = next.as_ref().map(|parent| parent.tree()).transpose()?;
        let diff = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        let files = diff.deltas().map(|delta| {
            Ok(FileVersions {
                path: text(delta.new_file().path_bytes().unwrap_or_default()),
                old: bytes(delta.old_file().id()).transpose()?,
                new: bytes(delta.new_file().id()).transpose()?,
            })
        });
        let author = commit.author();
        let authorship = Authorship {
            message: text(commit.message_raw_bytes()),
            name: text(author.name_bytes()),
            email: text(author.email_bytes()),
            time: (author.when().seconds(), author.when().offset_minutes()),
        };
        found.push((authorship, files.collect::<Result<_>>()?));
    }
    *known = Some(head.to_string());
    found.reverse();
    Ok(found)
}

/// Commits `paths` as they are in `dir`, the top of a repository that nobody else uses.
pub fn commit_as(dir: &Path, paths: &[&String], by: &Authorship) -> Result<()> {
    let repository = Repository::open(dir)?;
    let mut index = repository.index()?;
    for path in paths.iter().map(Path::new) {
        if dir.join(path).exists() { index.add_path(path) } else { index.remove_path(path) }?;
    }
    let author = Signature::new(&by.name, &by.email, &Time::new(by.time.0, by.time.1))?;
    commit_index(&repository, index, &author, &by.message)
}

/// Makes `dir` a repository with one commit of its files. The commit's id depends on those alone.
pub fn commit_as_new_repository(dir: &Path) -> Result<()> {
    super::repository::init_plain(dir)?;
    let repository = Repository::open(dir)?;
    let mut index = repository.index()?;
    index.add_all(["*"], IndexAddOption::FORCE, None)?;
    let author = Signature::new("Gitagent", "gitagent@localhost", &Time::new(1_700_000_000, 0))?;
    commit_index(&repository, index, &author, "Start\n")
}

fn commit_index(into: &Repository, mut index: Index, by: &Signature, message: &str) -> Result<()> {
    index.write()?;
    let tree = into.find_tree(index.write_tree()?)?;
    let parent = into.head().and_then(|head| head.peel_to_commit()).ok();
    into.commit(Some("HEAD"), by, by, message, &tree, &Vec::from_iter(&parent))?;
    Ok(())
}
