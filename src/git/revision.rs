//! A folder's files as one commit has them, without a checkout.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ErrorCode, FileMode, Object, ObjectType, Oid, Repository};
use parking_lot::Mutex;

use super::GitError;
use crate::files::{self, StateDir};

const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub struct Revision {
    repository: Arc<Mutex<Repository>>,
    commit: Oid,
    /// The folder, from the root of the repository.
    prefix: PathBuf,
}

impl Revision {
    /// A name that is nothing else may be a branch of `origin`. The `git` program never sees it.
    pub fn open(dir: &Path, name: &str) -> Result<Self, GitError> {
        let repository = Repository::discover(dir)?;
        let commit = repository
            .revparse_single(name)
            .or_else(|error| {
                let theirs = repository.find_reference(&format!("refs/remotes/origin/{name}"));
                theirs.and_then(|branch| branch.peel(ObjectType::Commit)).or(Err(error))
            })?
            .peel_to_commit()?
            .id();
        let root = repository.workdir().unwrap_or(dir).canonicalize()?;
        let prefix = dir.canonicalize()?.strip_prefix(root).map(Path::to_owned).unwrap_or_default();
        Ok(Self { repository: Arc::new(Mutex::new(repository)), commit, prefix })
    }

    pub fn id(&self) -> String {
        self.commit.to_string()
    }

    /// Copies the whole commit, since a parent agent may be beside the folder. Gives the folder's
    /// copy, and a lease that keeps it there.
    pub fn export(&self, state: &StateDir) -> Result<(PathBuf, File), GitError> {
        let repository = self.repository.lock();
        let tree = repository.find_commit(self.commit)?.tree_id();
        let (mut copy, lease) = super::export::export(&repository, tree, state)?;
        copy.extend(&self.prefix);
        Ok((copy, lease))
    }

    /// Whether a path from the folder stays in the repository.
    pub fn contains(&self, path: &str) -> bool {
        files::contained(&self.prefix.join(path).join("name").to_string_lossy()).is_some()
    }

    pub fn read(&self, path: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let repository = self.repository.lock();
        let Some(object) = self.find(&repository, path)? else { return Ok(None) };
        let blob = object.as_blob().ok_or(io::ErrorKind::IsADirectory)?;
        files::check_size(blob.size() as u64, limit)?;
        Ok(Some(blob.content().to_owned()))
    }

    /// The names in a folder; none if it is absent.
    pub fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let repository = self.repository.lock();
        let object = self.find(&repository, path)?;
        let entries = object.iter().filter_map(Object::as_tree).flatten();
        Ok(entries.map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned()).collect())
    }

    /// Follows symlinks as a checkout would, as far as they stay inside the repository.
    fn find<'r>(&self, repository: &'r Repository, path: &str) -> io::Result<Option<Object<'r>>> {
        let root = repository.find_commit(self.commit).and_then(|commit| commit.tree());
        let root = root.map_err(io::Error::other)?;
        let mut path = self.prefix.join(path);
        'links: for _ in 0..MAX_LINKS {
            let mut object = root.as_object().clone();
            let mut walked = PathBuf::new();
            let mut parts = path.components();
            while let Some(part) = parts.next() {
                walked.push(part);
                let entry = match root.get_path(&walked) {
                    Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
                    other => other.map_err(io::Error::other)?,
                };
                object = entry.to_object(repository).map_err(io::Error::other)?;
                if let Some(link) = object.as_blob()
                    && entry.filemode() == i32::from(FileMode::Link)
                {
                    let target = walked.with_file_name(&*String::from_utf8_lossy(link.content()));
                    let Some(next) =
                        files::contained(&target.join(parts.as_path()).to_string_lossy())
                    else {
                        return Err(io::Error::other("a link that leaves the repository"));
                    };
                    path = next.into();
                    continue 'links;
                }
            }
            return Ok(Some(object));
        }
        Err(io::Error::other("a loop of links"))
    }
}
