//! The usual commit, of tracked files with nothing staged for them, without a private index. Git
//! stages the files, which applies the user's filters, and libgit2 writes the tree and the commit.
//! That saves five processes.

use std::path::{Path, PathBuf};

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Index, IndexEntryFlag, Oid, Repository, Signature};

use crate::files::{self, os};

pub(super) struct SimpleCommit {
    repository: Repository,
    index: Index,
    parent: Oid,
    /// From the top of the repository.
    names: Vec<String>,
}

impl SimpleCommit {
    /// `None` unless the index has each of `paths` as `parent` does, with no conflict or flag, so
    /// that staging them replaces nothing of the user's. Also `None` if libgit2 cannot read the
    /// repository.
    pub fn prepare(git_dir: &Path, parent: &str, paths: &[PathBuf]) -> Option<Self> {
        let repository = Repository::open(git_dir).ok()?;
        let (index, parent) = (repository.index().ok()?, Oid::from_str(parent).ok()?);
        let top = files::real_path(repository.workdir()?);
        let tree = repository.find_commit(parent).ok()?.tree().ok()?;
        let name_if_simple = |path: &PathBuf| {
            let name = os::slashed(path.strip_prefix(&top).ok().filter(|_| path.is_file())?);
            let committed = tree.get_path(name.as_ref()).ok()?;
            let staged = index.get_path(name.as_ref(), 0)?;
            let is_flagged =
                staged.flags & (IndexEntryFlag::VALID | IndexEntryFlag::EXTENDED).bits() != 0;
            let is_same = staged.id == committed.id()
                && staged.mode == committed.filemode().cast_unsigned()
                && staged.path == name.as_bytes();
            (is_same && !is_flagged).then_some(name)
        };
        let names = paths.iter().map(name_if_simple).collect::<Option<_>>()?;
        drop(tree);
        Some(Self { repository, index, parent, names })
    }

    /// Call this once the files are staged. The commit is on no branch yet. `None` if it would
    /// change nothing, or could not be written.
    pub fn write(mut self, [author, committer]: &[Signature; 2], message: &str) -> Option<String> {
        self.index.read(true).ok()?;
        let mut changes = TreeUpdateBuilder::new();
        for name in &self.names {
            let staged = self.index.get_path(name.as_ref(), 0)?;
            let modes = [FileMode::Blob, FileMode::BlobExecutable];
            let mode = modes.into_iter().find(|mode| u32::from(*mode) == staged.mode)?;
            changes.upsert(name, staged.id, mode).ok()?;
        }
        let repository = &self.repository;
        let parent = repository.find_commit(self.parent).ok()?;
        let tree = changes.create_updated(repository, &parent.tree().ok()?).ok()?;
        let tree = repository.find_tree(tree).ok().filter(|it| it.id() != parent.tree_id())?;
        let id = repository.commit(None, author, committer, message, &tree, &[&parent]).ok()?;
        Some(id.to_string())
    }
}
