//! A folder as a log. Each record is what one commit, or one step of a session, changed in its files.
//! Everything here blocks.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::files::{self, os};
use crate::git::{self, Authorship, FileKind, FileTree, FileVersions, TreeFile};
use crate::memory;
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};
use crate::workspace::is_package_folder;

const VERSION: u32 = 1;
/// For a user's working files together, since each of their queries reads them all.
const MAX_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 2_000;

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Serialize, Deserialize)]
struct Record {
    v: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<Authorship>,
    /// Null deletes the file.
    files: BTreeMap<String, Option<Splice>>,
}

/// The new content: so many bytes of the old one's start and end, with new ones between them.
#[derive(Serialize, Deserialize)]
struct Splice {
    keep: (usize, usize),
    #[serde(flatten)]
    between: Bytes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Bytes {
    Text(String),
    Base64(String),
}

impl Splice {
    fn between(old: &[u8], new: &[u8]) -> Self {
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = ends.take_while(|(a, b)| a == b).count();
        let bytes = &new[start..new.len() - end];
        let as_text = str::from_utf8(bytes).map(|text| Bytes::Text(text.into()));
        let between = as_text.unwrap_or_else(|_| Bytes::Base64(BASE64_STANDARD.encode(bytes)));
        Self { keep: (start, end), between }
    }

    fn apply(self, file: &mut Vec<u8>) -> Option<()> {
        let (start, end) = self.keep;
        let end = file.len().checked_sub(end).filter(|end| start <= *end)?;
        let bytes = match self.between {
            Bytes::Text(text) => text.into_bytes(),
            Bytes::Base64(text) => BASE64_STANDARD.decode(text).ok()?,
        };
        file.splice(start..end, bytes);
        Some(())
    }
}

/// How changes in the folder are found.
enum Source {
    /// The last commit that has been looked at.
    Commits(Option<String>),
    /// The files as they were at the last look.
    Scans(Files),
}

pub struct StoredFolder {
    pub log: &'static str,
    /// How many records `stored` is made of.
    pub length: usize,
    stored: Files,
    dir: PathBuf,
    source: Source,
    unsaved: Vec<(Option<Authorship>, Vec<FileVersions>)>,
}

impl StoredFolder {
    pub const MEMORY: &str = "memory";
    pub const FILES: &str = "files";
    /// What `task_tracker` keeps.
    pub const TASKS: &str = "tasks";

    fn new(log: &'static str, dir: PathBuf) -> Self {
        let (stored, unsaved) = Default::default();
        Self { log, length: 0, stored, dir, source: Source::Commits(None), unsaved }
    }

    /// A session needs only the files as they are now, so it gets them as one commit.
    pub fn of_memory(dir: PathBuf, records: &[String], with_history: bool) -> Result<Self> {
        let mut folder = Self::new(Self::MEMORY, dir);
        if !records.is_empty() && with_history {
            git::init_plain(&folder.dir)?;
            for record in records {
                let (commit, paths) = folder.apply(record)?;
                folder.write(&paths)?;
                let by = commit.ok_or("A record of the memory names no commit")?;
                git::commit_as(&folder.dir, &Vec::from_iter(&paths), &by)?;
            }
        } else if !records.is_empty() {
            folder.restore(records)?;
            git::commit_as_new_repository(&folder.dir)?;
        }
        folder.source = Source::Commits(git::tip(&folder.dir));
        Ok(folder)
    }

    pub fn of_files(log: &'static str, dir: PathBuf, records: &[String]) -> Result<Self> {
        let mut folder = Self::new(log, dir);
        folder.restore(records)?;
        folder.source = Source::Scans(folder.stored.clone());
        Ok(folder)
    }

    fn restore(&mut self, records: &[String]) -> Result<()> {
        self.catch_up(records)?;
        self.write(&Vec::from_iter(self.stored.keys().cloned()))
    }

    /// Takes note of records that the store has.
    pub fn catch_up(&mut self, records: &[String]) -> Result<()> {
        records.iter().try_for_each(|record| self.apply(record).map(drop))
    }

    /// Gives the record's commit and paths.
    fn apply(&mut self, record: &str) -> Result<(Option<Authorship>, Vec<String>)> {
        let name = format!("Record {} of the stored {}", self.length, self.log);
        let damaged =
            || ErrorKind::Storage.error(format!("{name} is damaged, or from a newer Gitagent"));
        let record = serde_json::from_str::<Record>(record).ok().filter(|it| it.v <= VERSION);
        let Record { commit, files, .. } = record.ok_or_else(damaged)?;
        let paths = files.keys().cloned().collect();
        for (path, splice) in files {
            let is_gits = path.split('/').any(|part| part.eq_ignore_ascii_case(".git"));
            match splice {
                _ if is_gits || files::contained(&path).is_none() => return Err(damaged()),
                Some(splice) => {
                    splice.apply(self.stored.entry(path).or_default()).ok_or_else(damaged)?
                }
                None => drop(self.stored.remove(&path)),
            }
        }
        self.length += 1;
        Ok((commit, paths))
    }

    fn write(&self, paths: &[String]) -> Result<()> {
        let mut tree = FileTree::default();
        for path in paths {
            files::if_present(fs::remove_file(self.dir.join(path)))?;
            // Two sessions may have made a file and a folder of one name.
            let folder = format!("{path}/");
            let mut below = self.stored.range(folder.clone()..);
            let is_folder = below.next().is_some_and(|(other, _)| other.starts_with(&folder));
            if let Some(bytes) = self.stored.get(path).filter(|_| !is_folder) {
                let kind =
                    if bytes.starts_with(b"#!") { FileKind::Executable } else { FileKind::Plain };
                tree.0.insert(path.clone(), TreeFile::new(bytes.clone(), kind)?);
            }
        }
        tree.write(&self.dir).map(drop)
    }

    /// Looks for changes since the last look.
    pub fn collect(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Commits(known) => {
                let commits = git::commits_after(&self.dir, known)?.into_iter();
                self.unsaved.extend(commits.map(|(by, files)| (Some(by), files)));
            }
            Source::Scans(known) => {
                let mut before = std::mem::replace(known, scan(&self.dir)?);
                let mut changed = Vec::new();
                for (path, new) in known.iter() {
                    let old = before.remove(path);
                    if old.as_ref() != Some(new) {
                        changed.push(FileVersions {
                            path: path.clone(),
                            old,
                            new: Some(new.clone()),
                        });
                    }
                }
                let gone = before.into_iter();
                changed.extend(gone.map(|(path, old)| FileVersions {
                    path,
                    old: Some(old),
                    new: None,
                }));
                self.unsaved.extend((!changed.is_empty()).then_some((None, changed)));
            }
        }
        Ok(())
    }

    /// The unsaved changes, on top of what the store is known to have. Where another session has
    /// changed a list of the memory too, the lines of both stay. Of any other file the last wins.
    pub fn records(&self) -> Result<Vec<String>> {
        let mut newer = BTreeMap::<&String, Option<Vec<u8>>>::new();
        let mut records = Vec::new();
        for (commit, changed) in &self.unsaved {
            let mut files = BTreeMap::new();
            for FileVersions { path, old, new } in changed {
                let current = newer.remove(path).unwrap_or_else(|| self.stored.get(path).cloned());
                let is_list = self.log == Self::MEMORY && !path.starts_with("skills/");
                let new = match (&current, new) {
                    (Some(theirs), Some(ours)) if is_list && current != *old => {
                        let texts = [old.as_deref().unwrap_or_default(), theirs, ours];
                        let [seen, theirs, ours] = texts.map(String::from_utf8_lossy);
                        Some(memory::merge(&seen, &theirs, &ours).into_bytes())
                    }
                    _ => new.clone(),
                };
                let current = current.unwrap_or_default();
                files.insert(path.clone(), new.as_ref().map(|new| Splice::between(&current, new)));
                newer.insert(path, new);
            }
            records.push(serde_json::to_string(&Record {
                v: VERSION,
                commit: commit.clone(),
                files,
            })?);
        }
        Ok(records)
    }

    /// The store has taken these of [`Self::records`].
    pub fn note_saved(&mut self, records: &[String]) -> Result<()> {
        self.unsaved.clear();
        self.catch_up(records)
    }
}

/// The plain files, without git's own and installed packages.
fn scan(dir: &Path) -> Result<Files> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).filter_entry(|entry| {
        !entry.file_name().eq_ignore_ascii_case(".git") && !is_package_folder(entry.file_name())
    });
    let (mut found, mut size) = (Files::new(), 0);
    for entry in walk.build().flatten().filter(|it| it.file_type().is_some_and(|it| it.is_file())) {
        let name = os::slashed(entry.path().strip_prefix(dir).unwrap_or(entry.path()));
        size += entry.metadata().map_or(0, |about| about.len());
        if size > MAX_BYTES || found.len() == MAX_FILES {
            let megabytes = MAX_BYTES >> 20;
            bail!(
                Storage,
                "A store keeps at most {MAX_FILES} files and {megabytes} MB for a user. For more, use the option repo."
            );
        }
        // A running command may have put a link in its place.
        let bytes = files::read(entry.path(), MAX_BYTES).context(&name)?;
        let is_own = files::contained(&name).is_some() && files::is_within(entry.path(), dir);
        found.extend(bytes.filter(|_| is_own).map(|bytes| (name, bytes)));
    }
    Ok(found)
}
