//! Adds a plugin: from a repository, from a folder, or new.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::entries::Entries;
use super::{Plugins, Scope, cannot_write, check_name, copy, read_manifest};
use crate::agent::is_kebab;
use crate::files::is_same_folder;
use crate::git::fetch::without_credentials;
use crate::install::fetch::stage;
use crate::install::staging::Staging;
use crate::protocol::{Error, ErrorKind, Hint, Result, bail};
use crate::source::{self, Pinned};

pub struct Install {
    /// A git URL or a folder. A relative path is relative to the working folder.
    pub source: String,
    pub name: Option<String>,
    pub force: bool,
    pub enabled: bool,
}

pub struct Installed {
    pub name: String,
    pub folder: PathBuf,
    /// False if the existing copy was kept.
    pub is_new: bool,
    pub warnings: Vec<String>,
}

impl Plugins<'_> {
    pub async fn install(self, request: &Install) -> Result<Installed> {
        let (scope, mut installed) = match source::is_git_url(&request.source) {
            true => (Scope::Installed, self.install_from_git(request).await?),
            false => (Scope::Local, self.install_from_folder(request)?),
        };
        let first = self.first_scope(&installed.name).filter(|first| *first != scope);
        let first = first.map(|first| self.folder_of(first).join(&installed.name));
        if let Some(first) = first.filter(|first| !is_same_folder(first, &installed.folder)) {
            let first = first.display();
            installed.warnings.push(format!("{first} has the same name, and loads in its place."));
        }
        Ok(installed)
    }

    /// Makes `plugins/<name>/` and enables it.
    pub fn init(self, name: &str) -> Result<PathBuf> {
        if !is_kebab(name) {
            bail!("{name:?} is not kebab-case. Use a-z, 0-9 and -, as in my-plugin.");
        }
        let mut entries = Entries::lock(self.home)?;
        let folder = self.folder_of(Scope::Local).join(name);
        if folder.symlink_metadata().is_ok() {
            bail!(Conflict, "{} already exists. Choose another name.", folder.display());
        }
        entries.set(name, "enabled", true.into())?;
        let staging = fill(&folder, |new| {
            for part in ["tools", "hooks", "skills"] {
                fs::create_dir_all(new.join(part))?;
            }
            fs::write(new.join("plugin.yaml"), include_str!("new.yaml").replace("$NAME", name))?;
            fs::write(new.join("README.md"), include_str!("new.md").replace("$NAME", name))
        })?;
        entries.save_with(|| publish(Some(&staging), &folder))?;
        Ok(folder)
    }

    async fn install_from_git(self, request: &Install) -> Result<Installed> {
        let name = request.name_or(source::repository_name(&request.source))?;
        let entries = Entries::read(self.home)?;
        let entry = entries.entry(&name);
        let folder =
            self.folder_of(Scope::Installed).join(self.installed_name(&name, &entries.all()));
        let mut pinned =
            Pinned { folder, source: self.source_for_manifest(&request.source), version: None };
        let source = pinned.public_source();
        // A version belongs to the source that it was written for.
        let is_same_source = entry.source.is_none_or(|old| without_credentials(&old) == source);
        pinned.version = entry.version.filter(|_| is_same_source);

        let folder = pinned.folder.clone();
        let staging = if request.force || !folder.exists() {
            Some(stage(&pinned, self.home, self.env).await?.0)
        } else if pinned.cached().is_some() {
            None
        } else {
            let cause = format!("{} holds another source or version", folder.display());
            return Err(ErrorKind::Conflict.error(cause).with_hint(Hint::ReplacePlugin));
        };
        check_plugin(&staging.as_ref().map_or(folder.clone(), Staging::path), &source)?;

        let mut entries = Entries::lock(self.home)?;
        let mut warnings = Vec::new();
        if entries.entry(&name).source.as_ref() != Some(&pinned.source) {
            entries.set(&name, "source", source.as_str().into())?;
            let advice = "The URL's credentials were not saved. Later fetches use git's own.";
            warnings.extend((source != pinned.source).then(|| advice.to_owned()));
        }
        entries.set(&name, "enabled", request.enabled.into())?;
        if !is_same_source {
            entries.unset(&name, "version")?;
        }
        entries.save_with(|| publish(staging.as_ref(), &folder))?;
        Ok(Installed { name, folder, is_new: staging.is_some(), warnings })
    }

    fn install_from_folder(self, request: &Install) -> Result<Installed> {
        let from = self.env.folder(Some(Path::new(&request.source)));
        if request.source.is_empty() || !from.is_dir() {
            bail!("{:?} is neither a folder nor a git URL.", request.source);
        }
        let name = request.name_or(from.file_name().map(|name| name.to_string_lossy().into()))?;
        check_plugin(&from, &request.source)?;
        let mut entries = Entries::lock(self.home)?;
        entries.set(&name, "enabled", request.enabled.into())?;
        let folder = self.folder_of(Scope::Local).join(&name);
        let stays = is_same_folder(&from, &folder) || (folder.exists() && !request.force);
        let fill_with_copy = || fill(&folder, |new| copy::plugin(&from, new, &self.home.dir));
        let staging = (!stays).then(fill_with_copy).transpose()?;
        entries.save_with(|| {
            if staging.is_some() && folder.symlink_metadata().is_ok() {
                self.discard(&folder)?;
            }
            publish(staging.as_ref(), &folder)
        })?;
        Ok(Installed { name, folder, is_new: !stays, warnings: Vec::new() })
    }

    /// The source as `agent.yaml` needs it, where a relative path is relative to the agent's
    /// folder.
    fn source_for_manifest(self, source: &str) -> String {
        let path = self.env.folder(Some(Path::new(source)));
        if path.exists() && !is_same_folder(self.env.cwd(), &self.home.dir) {
            return path.display().to_string();
        }
        source.to_owned()
    }
}

impl Install {
    fn name_or(&self, default: Option<String>) -> Result<String> {
        let name = self.name.clone().or(default.filter(|name| check_name(name).is_ok()));
        let unnamed = Error::from("The source does not end in a usable name");
        let name = name.ok_or(unnamed.with_hint(Hint::NamePlugin))?;
        check_name(&name).map(|()| name)
    }
}

fn check_plugin(folder: &Path, source: &str) -> Result<()> {
    let read = read_manifest(folder).map(drop);
    read.map_err(|cause| format!("{source} was not installed. {cause}").into())
}

fn fill(folder: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<Staging> {
    let filled =
        Staging::beside(folder).and_then(|staging| make(&staging.path()).map(|()| staging));
    filled.map_err(|error| cannot_write(folder, error))
}

fn publish(staging: Option<&Staging>, folder: &Path) -> Result<()> {
    staging.map_or(Ok(()), Staging::publish).map_err(|error| cannot_write(folder, error))
}
