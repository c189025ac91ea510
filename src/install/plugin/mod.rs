//! What `gitagent plugin` does to an agent's plugin folders and its `agent.yaml`. A command that
//! fails changes neither, and none commits or runs a plugin's code.

mod add;
mod copy;
mod entries;
mod list;

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

pub use add::{Install, Installed};
pub use list::{Listing, State};

use crate::agent::{self, Findings, Root};
use crate::env::Env;
use crate::files::is_same_folder;
use crate::folders::AgentHome;
use crate::protocol::{Error, ErrorKind, Result, bail};
use crate::source::{self, Pinned};
use entries::{Entries, Entry};

/// In the order in which a plugin is looked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Local,
    Global,
    Installed,
}

const SCOPES: [Scope; 3] = [Scope::Local, Scope::Global, Scope::Installed];

#[derive(Clone, Copy)]
pub struct Plugins<'a> {
    pub home: &'a AgentHome,
    pub env: &'a Env,
}

impl Plugins<'_> {
    /// Resolves a plugin's name or id to its name.
    pub fn name_of(self, given: &str) -> Result<String> {
        // An error here is reported later, when the manifest is edited.
        let all = self.list().unwrap_or_default();
        if all.iter().any(|listing| listing.name == given) {
            return Ok(given.to_owned());
        }
        let has_id = |it: &Listing| it.id.as_ref().is_some_and(|id| id.eq_ignore_ascii_case(given));
        let mut names: Vec<_> = all.into_iter().filter(has_id).map(|it| it.name).collect();
        names.dedup();
        if names.len() > 1 {
            bail!("Several plugins have the id {given}. Name one of them: {}.", names.join(", "));
        }
        Ok(names.pop().unwrap_or_else(|| given.to_owned()))
    }

    /// Returns whether the plugin exists or has a source. Its entry is written either way.
    pub fn set_enabled(self, name: &str, enabled: bool) -> Result<bool> {
        check_name(name)?;
        let mut entries = Entries::lock(self.home)?;
        entries.set(name, "enabled", enabled.into())?;
        entries.save()?;
        Ok(entries.entry(name).source.is_some() || self.first_scope(name).is_some())
    }

    /// Returns the folder that was deleted, unless the plugin had not been fetched.
    pub fn remove(self, name: &str) -> Result<Option<PathBuf>> {
        check_name(name)?;
        let mut entries = Entries::lock(self.home)?;
        let local = self.folder_of(Scope::Local).join(name);
        let installed =
            self.folder_of(Scope::Installed).join(self.installed_name(name, &entries.all()));
        let folder = [local, installed].into_iter().find(|folder| {
            folder.symlink_metadata().is_ok()
                && !folder.parent().is_some_and(|at| self.is_global(at))
        });
        if folder.is_none() && entries.entry(name).source.is_none() {
            return Err(ErrorKind::NotFound.error(match self.first_scope(name) {
Some(_) => format!(
"The plugin \"{name}\" is global, and other agents may use it. To stop using it \
                     here, run `gitagent plugin disable {name}`."
),
None => format!("There is no plugin \"{name}\". See `gitagent plugin list`."),
}));
        }
        entries.remove(name)?;
        entries.save_with(|| folder.as_ref().map_or(Ok(()), |folder| self.discard(folder)))?;
        Ok(folder)
    }

    /// Removes a plugin's folder. A local one goes to the trash, since it may be the user's
    /// uncommitted work.
    fn discard(self, folder: &Path) -> Result<()> {
        let name = folder.strip_prefix(&self.home.dir).unwrap_or(folder);
        let discarded = match name.starts_with("plugins") {
            true => self.home.state.ensure().and_then(|state| state.trash().take(folder, name)),
            false => super::staging::discard(folder),
        };
        discarded.map_err(|error| cannot_write(folder, error))
    }

    fn folder_of(self, scope: Scope) -> PathBuf {
        match scope {
            Scope::Local => self.home.dir.join("plugins"),
            Scope::Global => self.env.home().join(".gitagent/plugins"),
            Scope::Installed => self.home.state.join("plugins"),
        }
    }

    fn first_scope(self, name: &str) -> Option<Scope> {
        SCOPES.into_iter().find(|scope| self.folder_of(*scope).join(name).is_dir())
    }

    /// The agent's plugin folder can be the global one, through a symlink or for an agent at `~`.
    fn is_global(self, place: &Path) -> bool {
        is_same_folder(place, &self.folder_of(Scope::Global))
    }

    /// The folder is named after the key, unless 2.0 made it and named it after the repository.
    fn installed_name(self, name: &str, entries: &[Entry]) -> String {
        let place = self.folder_of(Scope::Installed);
        let find = |name: &str| entries.iter().find(|entry| entry.name == name);
        let of_repository = || {
            let entry = find(name)?;
            let (source, version) = (entry.source.clone()?, entry.version.clone());
            let other = source::repository_name(&source)?;
            let holds_it =
                Pinned { folder: place.join(&other), source, version }.cached().is_some();
            (holds_it && find(&other).is_none() && !place.join(name).exists()).then_some(other)
        };
        of_repository().unwrap_or_else(|| name.to_owned())
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_path = name.starts_with('.') || name.contains(['/', '\\']);
    if is_path || name.trim().is_empty() || name.contains(char::is_control) {
        bail!("{name:?} is no plugin's name. Give a folder's name, such as my-plugin.");
    }
    Ok(())
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    format!("{} cannot be written: {error}", path.display()).into()
}

/// The `plugin.yaml` in `folder`, or why the plugin would not load.
fn read_manifest(folder: &Path) -> Result<Value> {
    let (root, mut findings) =
        (Root::other(folder.into(), folder, String::new()), Findings::default());
    let read = agent::read_plugin_manifest(&root, &mut findings);
    read.map(|(_, manifest)| manifest)
        .ok_or_else(|| findings.warnings().collect::<Vec<_>>().join("; ").into())
}
