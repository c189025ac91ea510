//! A folder's files as one commit has them, without a checkout.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{FileMode, ObjectType, Oid, Repository};
use parking_lot::Mutex;

use super::{FileSource, Git};
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::protocol::Result;

/// How the text starts that a commit holds in place of a file in Git LFS.
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";

#[derive(Clone)]
pub struct Revision {
    repository: Arc<Mutex<Repository>>,
    commit: Oid,
    /// The folder, from the root of the repository.
    prefix: PathBuf,
    /// A cache of parsed trees. Without it, libgit2 would unpack a large tree again for each file.
    trees: Arc<Mutex<HashMap<Oid, Arc<Tree>>>>,
}

/// Maps each entry's name to its id and mode.
type Tree = BTreeMap<Vec<u8>, (Oid, i32)>;

impl Revision {
    /// Resolves `name`, falling back to a branch of `origin`. The name is never passed to the `git`
    /// program.
    pub fn open(dir: &Path, name: &str) -> Result<Self> {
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
        let repository = Arc::new(Mutex::new(repository));
        Ok(Self { repository, commit, prefix, trees: Arc::default() })
    }

    pub fn id(&self) -> String {
        self.commit.to_string()
    }

    /// The whole commit's files.
    pub fn files(&self) -> FileSource {
        FileSource::Commit { repository: self.repository.clone(), commit: self.commit }
    }

    /// Another commit of the same repository.
    pub fn at(&self, commit: &str) -> Result<Self> {
        let commit = self.repository.lock().revparse_single(commit)?.peel_to_commit()?.id();
        Ok(Self { commit, trees: Arc::default(), ..self.clone() })
    }

    /// In a partial clone, has git fetch the commit's files, which libgit2 cannot do.
    pub fn fetch_missing(&self, dir: &Path, env: &Env) -> Result<()> {
        let git = Git::new(dir, env).with("GCM_INTERACTIVE", "never");
        if git.look_up(["config", "--get-regexp", r"^remote\..*\.promisor$"])?.is_none() {
            return Ok(());
        }
        let commit = self.id();
        let objects =
            git.run(["rev-list", "--objects", "--no-walk", "--missing=print", &commit])?;
        if objects.lines().any(|line| line.starts_with('?')) {
            // A diff against the empty tree makes git fetch all missing blobs in one request.
            let nothing = git.run(["hash-object", "-t", "tree", "--stdin"])?;
            let stall_limit = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"];
            let diff = ["diff-tree", "-r", "--shortstat", "--no-textconv", &nothing, &commit];
            git.run(stall_limit.into_iter().chain(diff))?;
        }
        Ok(())
    }

    /// Exports the whole commit, since a parent agent may be beside the folder. Returns the
    /// folder's path in the export, and a locked file that keeps the export from being pruned.
    pub fn export(&self, state: &StateDir) -> Result<(PathBuf, File)> {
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

    pub fn has(&self, path: &str) -> bool {
        matches!(self.find(&self.repository.lock(), path), Ok(Some(_)))
    }

    pub fn read(&self, path: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let repository = self.repository.lock();
        let Some((id, mode)) = self.find(&repository, path)? else { return Ok(None) };
        if mode == i32::from(FileMode::Tree) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let bytes = blob(&repository, id, limit)?;
        if bytes.starts_with(LFS_POINTER) {
            return Err(io::Error::other("it is stored in Git LFS, so the commit lacks its text"));
        }
        Ok(Some(bytes))
    }

    /// The names in a folder; none if it is absent.
    pub fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let repository = self.repository.lock();
        let Some(found) = self.find(&repository, path)? else { return Ok(Vec::new()) };
        let tree = self.tree(&repository, found)?;
        Ok(tree.keys().map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    }

    /// The entries of a folder. Empty for a file.
    fn tree(&self, repository: &Repository, (id, mode): (Oid, i32)) -> io::Result<Arc<Tree>> {
        if mode != i32::from(FileMode::Tree) {
            return Ok(Arc::default());
        }
        let mut trees = self.trees.lock();
        if let Some(tree) = trees.get(&id) {
            return Ok(tree.clone());
        }
        let stored = repository.find_tree(id).map_err(io::Error::other)?;
        let entries =
            stored.iter().map(|it| (it.name_bytes().to_owned(), (it.id(), it.filemode())));
        Ok(trees.entry(id).or_insert(Arc::new(entries.collect())).clone())
    }

    /// Follows symlinks as a checkout would, as far as they stay inside the repository.
    fn find(&self, repository: &Repository, path: &str) -> io::Result<Option<(Oid, i32)>> {
        let root = repository.find_commit(self.commit).map_err(io::Error::other)?.tree_id();
        let mut path = self.prefix.join(path);
        'links: for _ in 0..files::MAX_LINKS {
            let mut found = (root, i32::from(FileMode::Tree));
            let mut walked = PathBuf::new();
            let mut parts = path.components();
            while let Some(part) = parts.next() {
                walked.push(part);
                let folder = self.tree(repository, found)?;
                let Some(entry) = folder.get(part.as_os_str().as_encoded_bytes()) else {
                    return Ok(None);
                };
                found = *entry;
                if found.1 == i32::from(FileMode::Commit) {
                    return Err(io::Error::other(
                        "a submodule, whose files are in another repository",
                    ));
                }
                if found.1 == i32::from(FileMode::Link) {
                    let link = blob(repository, found.0, 1 << 20)?;
                    let target = walked.with_file_name(&*String::from_utf8_lossy(&link));
                    let next = files::contained(&target.join(parts.as_path()).to_string_lossy());
                    let outside = || io::Error::other("a link that leaves the repository");
                    path = next.ok_or_else(outside)?.into();
                    continue 'links;
                }
            }
            return Ok(Some(found));
        }
        Err(io::Error::other("a loop of links"))
    }
}

/// Checks the blob's size before unpacking it.
fn blob(repository: &Repository, id: Oid, limit: u64) -> io::Result<Vec<u8>> {
    let header = repository.odb().and_then(|objects| objects.read_header(id));
    files::check_size(header.map_err(io::Error::other)?.0 as u64, limit)?;
    Ok(repository.find_blob(id).map_err(io::Error::other)?.content().to_owned())
}
