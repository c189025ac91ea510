//! A fixed set of files, taken from a commit or from a folder. The same files have the same digest
//! wherever they came from.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ObjectType, Oid, Repository};
use parking_lot::Mutex;

use crate::files::os::{self, OpenOptionsExt};
use crate::files::{self, text};
use crate::protocol::{ErrorContext, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;
const FOLDER_MODE: i32 = 0o040_000;
const SUBMODULE_MODE: i32 = 0o160_000;

/// Paths count from its top, and use `/`.
#[derive(Clone)]
pub enum FileSource {
    Commit { repository: Arc<Mutex<Repository>>, commit: Oid },
    Folder(PathBuf),
}

pub struct Listed {
    pub name: String,
    pub is_folder: bool,
    /// Its id and mode in a commit.
    stored: Option<(Oid, i32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Plain,
    Executable,
    Link,
}

#[derive(Clone)]
pub struct TreeFile {
    pub id: Oid,
    pub kind: FileKind,
    pub size: u64,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Bytes(Arc<[u8]>),
    Blob(Arc<Mutex<Repository>>),
}

#[derive(Clone, Default)]
pub struct FileTree(pub BTreeMap<String, TreeFile>);

impl FileSource {
    /// Nothing if there is no such folder. A link to a folder is no folder.
    pub fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let (repository, commit) = match self {
            Self::Commit { repository, commit } => (repository.lock(), *commit),
            Self::Folder(top) => return list_folder(&top.join(folder)).context(folder),
        };
        let mut tree = repository.find_commit(commit)?.tree()?;
        if !folder.is_empty() {
            match tree.get_path(folder.as_ref()) {
                Ok(it) if it.filemode() == FOLDER_MODE => tree = repository.find_tree(it.id())?,
                _ => return Ok(Vec::new()),
            }
        }
        let listed = tree.iter().filter(|it| it.filemode() != SUBMODULE_MODE).filter_map(|entry| {
            let name = String::from_utf8(entry.name_bytes().to_owned()).ok()?;
            // A commit can hold any name, such as `..`.
            let is_plain = !name.contains('/') && files::contained(&name).as_ref() == Some(&name);
            let (is_folder, stored) =
                (entry.filemode() == FOLDER_MODE, (entry.id(), entry.filemode()));
            is_plain.then_some(Listed { name, is_folder, stored: Some(stored) })
        });
        Ok(listed.collect())
    }

    /// A folder's file is read now, so that a later change does not reach the tree.
    pub fn file(&self, path: &str, listed: &Listed) -> Result<TreeFile> {
        match (self, listed.stored) {
            (Self::Commit { repository, .. }, Some((id, mode))) => {
                let size = repository.lock().odb()?.read_header(id)?.0 as u64;
                files::check_size(size, MAX_FILE_BYTES).context(path)?;
                let kind = match mode {
                    0o120_000 => FileKind::Link,
                    0o100_755 => FileKind::Executable,
                    _ => FileKind::Plain,
                };
                Ok(TreeFile { id, kind, size, content: Content::Blob(repository.clone()) })
            }
            (Self::Folder(top), _) => read_file(&top.join(path)).context(path),
            (Self::Commit { .. }, None) => Err(format!("{path} is not in the commit").into()),
        }
    }

    /// Whether git ignores this path of a folder.
    pub fn ignores(&self, path: &str) -> bool {
        let Self::Folder(top) = self else { return false };
        Repository::open(top).and_then(|it| it.is_path_ignored(path)).unwrap_or(false)
    }
}

fn list_folder(folder: &Path) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for entry in files::if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let (kind, name) = (entry.file_type()?, entry.file_name().into_string());
        if let Some(name) =
            name.ok().filter(|_| kind.is_dir() || kind.is_file() || kind.is_symlink())
        {
            listed.push(Listed { name, is_folder: kind.is_dir(), stored: None });
        }
    }
    listed.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(listed)
}

fn read_file(path: &Path) -> Result<TreeFile> {
    let about = path.symlink_metadata()?;
    if about.is_symlink() {
        return TreeFile::new(os::to_git(&fs::read_link(path)?), FileKind::Link);
    }
    let kind = if os::mode(&about) & 0o100 == 0 { FileKind::Plain } else { FileKind::Executable };
    TreeFile::new(files::read(path, MAX_FILE_BYTES)?.unwrap_or_default(), kind)
}

impl TreeFile {
    pub fn new(bytes: Vec<u8>, kind: FileKind) -> Result<Self> {
        let (id, size) = (Oid::hash_object(ObjectType::Blob, &bytes)?, bytes.len() as u64);
        Ok(Self { id, kind, size, content: Content::Bytes(bytes.into()) })
    }

    /// For a link, its target.
    pub fn bytes(&self) -> Result<Arc<[u8]>> {
        Ok(match &self.content {
            Content::Bytes(bytes) => bytes.clone(),
            Content::Blob(repository) => repository.lock().find_blob(self.id)?.content().into(),
        })
    }

    pub fn text(&self) -> Result<String> {
        Ok(text::decode(&self.bytes()?).text)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.id, self.kind) == (other.id, other.kind)
    }
}

impl FileTree {
    pub fn digest(&self) -> String {
        let lines =
            self.0.iter().map(|(path, file)| format!("{} {:?} {path}\0", file.id, file.kind));
        text::digest(&lines.collect::<String>())
    }

    /// Writes the files into `dir`, over any that are there. Gives the links that were left out
    /// because they lead out of `dir`, or to nothing.
    pub fn write(&self, dir: &Path) -> Result<Vec<String>> {
        fs::create_dir_all(dir)?;
        let mut links = Vec::new();
        for (path, file) in &self.0 {
            let place = dir.join(path);
            if path.contains('/') {
                fs::create_dir_all(place.parent().unwrap_or(dir)).context(path)?;
            }
            let mode = match file.kind {
                FileKind::Link => {
                    links.push((path, place, file));
                    continue;
                }
                FileKind::Plain => 0o644,
                FileKind::Executable => 0o755,
            };
            let mut options = File::options();
            let opened = options.write(true).create(true).truncate(true).mode(mode).open(place);
            opened.context(path)?.write_all(&file.bytes()?).context(path)?;
        }
        // Links come last, so that nothing is written through one. One can lead through another, so
        // all are checked before any is removed.
        for (_, place, file) in &links {
            os::symlink(os::from_git(&file.bytes()?), place).ok();
        }
        links.retain(|(_, place, _)| !place.exists() || !files::is_within(place, dir));
        links.iter().for_each(|(_, place, _)| drop(fs::remove_file(place)));
        Ok(links.into_iter().map(|(path, ..)| path.clone()).collect())
    }
}
