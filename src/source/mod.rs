//! Reads an agent's files from a folder or a commit. Paths are relative and use `/`. Nothing here
//! modifies the agent.

mod dotenv;
pub mod path;
mod pinned;
mod problem;
mod secret_files;
mod sign_ins;
mod version;

use std::path::PathBuf;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use dotenv::add_dotenv;
pub use pinned::{Cached, Pinned, is_git_url, repository_name};
pub use problem::Problem;
pub use secret_files::watch_secrets;
pub use sign_ins::{MAX_SIGN_IN_BYTES, secrets_of_sign_in, sign_ins_folder, watch_sign_ins};
pub use version::Version;

use crate::files;
use crate::files::text::{self, Decoded};
use crate::files::yaml::{self, Document};
use crate::git::Revision;

/// The files and folders of an agent that control what the host does. A change to one can make the
/// host run code, send a key elsewhere, or start a run with no sandbox.
pub const CONTROLS: [&str; 11] = [
    "agent.yaml",
    "agent.yml",
    "hooks",
    "tools",
    "plugins",
    "agents",
    "config",
    "workflows",
    "schedules",
    ".mcp.json",
    ".gitagent",
];

/// These decide which files the `memory` tool writes.
pub const MEMORY_SETTINGS: [&str; 2] = ["memory/memory.yaml", "memory/memory.yml"];

#[derive(Clone)]
pub enum Source {
    Folder(PathBuf),
    Commit(Revision),
}

impl Source {
    /// The names in a folder, sorted; none if it is absent.
    pub fn list(&self, folder: &str) -> Result<Vec<String>, Problem> {
        let names = match self {
            Self::Folder(root) => list_folder(root.join(folder)),
            Self::Commit(revision) => revision.list(folder),
        };
        let mut names = names.map_err(|error| Problem::unreadable(folder, &error))?;
        names.sort();
        Ok(names)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        match self {
            Self::Folder(root) => root.join(path).is_dir(),
            Self::Commit(revision) => revision.list(path).is_ok_and(|names| !names.is_empty()),
        }
    }

    /// `path` in the letter case that it was saved in. The exact name wins.
    pub fn find(&self, path: &str) -> Result<Option<String>, Problem> {
        if path.len() > files::MAX_PATH_BYTES {
            return Ok(None);
        }
        let is_exact = match self {
            Self::Folder(root) => root.join(path).exists(),
            Self::Commit(revision) => revision.has(path),
        };
        if is_exact {
            return Ok(Some(path.to_owned()));
        }
        let (folder, name) = match path.rsplit_once('/') {
            None => (String::new(), path),
            Some((folder, name)) => match self.find(folder)? {
                Some(folder) => (folder + "/", name),
                None => return Ok(None),
            },
        };
        let mut spellings = self.list(&folder)?;
        spellings.retain(|other| other.eq_ignore_ascii_case(name));
        match spellings.as_slice() {
            [] => Ok(None),
            [only] => Ok(Some(folder + only)),
            many if many.iter().any(|other| other == name) => Ok(Some(folder + name)),
            many => Err(Problem::new(path, format!("could be {}; keep one", many.join(" or ")))),
        }
    }

    pub fn bytes(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Problem> {
        let bytes = match self {
            Self::Folder(root) => files::read(&root.join(path), limit),
            Self::Commit(revision) => revision.read(path, limit),
        };
        bytes.map_err(|error| Problem::unreadable(path, &error))
    }

    /// A text file, found in any letter case, and the path that it has.
    pub fn text(&self, path: &str, limit: u64) -> Result<Option<(String, Decoded)>, Problem> {
        let Some(path) = self.find(path)? else { return Ok(None) };
        Ok(self.bytes(&path, limit)?.map(|bytes| (path, text::decode(&bytes))))
    }

    /// Where the YAML file `<stem>.yaml` or `<stem>.yml` is.
    pub fn find_yaml(&self, stem: &str) -> Result<Option<String>, Problem> {
        // A running sandbox puts a placeholder folder where a protected file is absent.
        let is_file =
            |path: &String| !matches!(self, Self::Folder(root) if root.join(path).is_dir());
        match self.find(&format!("{stem}.yaml"))?.filter(is_file) {
            None => Ok(self.find(&format!("{stem}.yml"))?.filter(is_file)),
            found => Ok(found),
        }
    }

    pub fn yaml<T: DeserializeOwned + Default>(&self, path: &str) -> Result<Document<T>, Problem> {
        yaml::parse(&self.yaml_text(path)?).map_err(|error| Problem::in_yaml(path, error))
    }

    pub fn yaml_tree(&self, path: &str) -> Result<Value, Problem> {
        yaml::parse_tree(&self.yaml_text(path)?).map_err(|error| Problem::in_yaml(path, error))
    }

    fn yaml_text(&self, path: &str) -> Result<String, Problem> {
        let bytes = self.bytes(path, yaml::MAX_BYTES)?;
        let bytes =
            bytes.ok_or_else(|| Problem::new(path, "is missing, or links to a file that is"))?;
        Ok(text::decode(&bytes).text)
    }
}

fn list_folder(folder: PathBuf) -> io::Result<Vec<String>> {
    let entries = files::if_present(fs::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
