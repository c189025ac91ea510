//! Where an agent's inherited parts are: its `extends` chain and its `dependencies`.
//! Nothing is fetched here. A source that is not cached is listed, for the caller to fetch.

use std::path::PathBuf;
use std::sync::Arc;

use super::findings::{Findings, Severity};
use super::load_context::LoadContext;
use super::manifest::{Dependency, Entry, Manifest};
use super::root::Root;
use crate::files::yaml::Document;
use crate::files::{self, is_same_folder};
use crate::git::fetch::without_credentials;
use crate::protocol::{Error, Result, bail};
use crate::source::{self, Cached, Pinned, Problem};

const MAX_CHAIN_LENGTH: usize = 16;

/// The manifest of the agent or of one of its ancestors, before any merging.
#[derive(Debug, Clone)]
pub(super) struct ManifestFile {
    pub root: Arc<Root>,
    pub file: String,
    pub document: Document<Manifest>,
    /// The clone that it is in, which its relative paths may not leave.
    pub clone: Option<PathBuf>,
}

#[derive(Debug)]
pub(super) struct Mount {
    pub root: Arc<Root>,
    pub path: String,
}

/// A git source that the agent names.
#[derive(Debug, Clone)]
pub struct Remote {
    /// `extends`, `dependency <name>` or `plugin <name>`.
    pub role: String,
    pub pinned: Pinned,
    pub cached: Option<Cached>,
    /// The file and line that name it.
    pub mention: Problem,
}

impl ManifestFile {
    pub fn manifest(&self) -> &Manifest {
        &self.document.known
    }

    pub fn problem(&self, needle: &str, cause: impl Into<String>) -> Problem {
        self.root.problem(&self.file, needle, cause)
    }
}

pub(super) struct Resolver<'a> {
    pub context: LoadContext<'a>,
    pub remotes: Vec<Remote>,
    pub findings: &'a mut Findings,
}

/// A folder, and the clone that it is in.
type Location = (PathBuf, Option<PathBuf>);

impl Resolver<'_> {
    /// The agent first, then each parent. A parent that cannot be loaded is fatal.
    pub fn extends_chain(&mut self, own: ManifestFile) -> Vec<ManifestFile> {
        let mut names = vec!["this agent".to_owned()];
        let mut chain = vec![own];
        while let Some(child) = chain.last().cloned() {
            let Some(source) = child.manifest().parent().transpose() else { break };
            names.push(without_credentials(source.as_deref().unwrap_or_default()));
            let is_known = |dir: &PathBuf| chain.iter().any(|it| is_same_folder(&it.root.dir, dir));
            let problem = |cause: String| child.problem("extends", format!("`extends` {cause}"));
            let cause = match self.parent(&child, source) {
                Ok(None) => break,
                Ok(Some(parent)) if is_known(&parent.root.dir) => {
                    problem(format!("goes in a cycle: {}", names.join(" → ")))
                }
                Ok(Some(_)) if chain.len() > MAX_CHAIN_LENGTH => {
                    problem(format!("is deeper than the limit of {MAX_CHAIN_LENGTH}"))
                }
                Ok(Some(parent)) => {
                    chain.push(parent);
                    continue;
                }
                Err(problem) => problem,
            };
            let fix = "Make `extends` name another agent's folder or git URL, or remove it.";
            self.findings.add(Severity::Fatal, cause, fix);
            break;
        }
        chain
    }

    /// `None` while it is not fetched.
    fn parent(
        &mut self,
        child: &ManifestFile,
        source: Result<String, &str>,
    ) -> Result<Option<ManifestFile>, Problem> {
        let fail = |cause: Error| child.problem("extends", format!("extends: {cause}"));
        let source = source.map_err(|cause| fail(cause.into()))?;
        let name = source::repository_name(&source).unwrap_or_else(|| "parent".into());
        let Some((dir, clone)) =
            self.locate(child, "extends".into(), &name, &source, None).map_err(fail)?
        else {
            return Ok(None);
        };
        let root = Root::other(dir, self.context.workspace, "extends".into());
        let file = root.find_yaml("agent")?.ok_or_else(|| {
            fail(format!("\"{}\" has no agent.yaml", without_credentials(&source)).into())
        })?;
        let document = Manifest::read(&root, &file)?;
        Ok(Some(ManifestFile { root, file, document, clone }))
    }

    pub fn mounts(&mut self, chain: &[ManifestFile]) -> Vec<Mount> {
        let (mut mounts, mut names) = (Vec::new(), Vec::new());
        for member in chain {
            for entry in &member.manifest().dependencies {
                match self.mount(member, entry, &mut names) {
                    Ok(mount) => mounts.extend(mount),
                    Err(cause) => {
                        let needle = entry.name.as_deref().unwrap_or("dependencies");
                        let problem =
                            member.problem(needle, format!("a dependency is left out: {cause}"));
                        self.findings.error(problem, "Give it a plain `name:`, a `source:` that exists, and a `mount:` inside the agent.");
                    }
                }
            }
        }
        mounts
    }

    /// `names` are those mounted so far: a child's dependency shadows its parent's.
    fn mount(
        &mut self,
        owner: &ManifestFile,
        entry: &Entry<Dependency>,
        names: &mut Vec<String>,
    ) -> Result<Option<Mount>> {
        let Dependency { source, version, mount, .. } = entry.value.clone()?;
        // A list item that is only a source has that source as its name, which is no folder name.
        let name = entry.name.clone().filter(|_| entry.written.is_object() || entry.name != source);
        let source = source.ok_or("it has no `source`")?;
        let name = name.or_else(|| source::repository_name(&source)).ok_or("it has no `name`")?;
        if files::contained(&name).is_none_or(|plain| plain != name) || name.starts_with(['-', '.'])
        {
            bail!("the name \"{name}\" is not a plain folder name");
        }
        let outside = |mount| format!("the mount \"{mount}\" is outside the agent");
        let mount = mount.map(|it| files::contained(&it).ok_or(outside(it))).transpose()?;
        if names.contains(&name) {
            return Ok(None);
        }
        names.push(name.clone());

        let role = format!("dependency {name}");
        let Some((dir, clone)) =
            self.locate(owner, role.clone(), &name.replace('/', "__"), &source, version)?
        else {
            return Ok(None);
        };
        let is_local_agent = clone.is_none()
            && dir.starts_with(&owner.root.dir)
            && !source.starts_with("npm:")
            && dir.join("agent.yaml").is_file();
        let path = mount.unwrap_or_else(|| {
            format!("{}/{name}", if is_local_agent { "agents" } else { "deps" })
        });
        Ok(Some(Mount { root: Root::other(dir, self.context.workspace, role), path }))
    }

    /// `None` while it is not fetched.
    fn locate(
        &mut self,
        owner: &ManifestFile,
        role: String,
        name: &str,
        source: &str,
        version: Option<String>,
    ) -> Result<Option<Location>> {
        if let Some(package) = source.strip_prefix("npm:") {
            let inside = files::contained(package).filter(|plain| plain == package);
            let folders = self.context.home.dir.ancestors().map(|dir| dir.join("node_modules"));
            let found =
                inside.and_then(|it| folders.map(|dir| dir.join(&it)).find(|dir| dir.is_dir()));
            let dir = found.ok_or(format!("the package \"{package}\" is not installed"))?;
            return Ok(Some((dir.clone(), Some(dir))));
        }
        let mut source = source.to_owned();
        let is_url = source::is_git_url(&source) && source.contains(':');
        if !is_url {
            let is_outside = owner.root.source.is_outside_repository(&source);
            let base = if is_outside { &self.context.home.dir } else { &owner.root.dir };
            let resolve = |base: PathBuf| {
                self.context.env.folder(Some(&self.context.env.resolve(&base, &source)))
            };
            let mut dir = resolve(base.clone());
            // A copy holds nothing from outside the agent's repository.
            if let Some(copy) =
                self.context.home.copy.as_ref().filter(|it| !dir.starts_with(&it.top))
                && let Ok(inside) = base.strip_prefix(&copy.top)
            {
                dir = resolve(copy.real_top.join(inside));
            }
            if owner.clone.as_ref().is_some_and(|clone| !dir.starts_with(clone)) {
                bail!("\"{source}\" is outside the fetched repository that names it");
            }
            if !dir.is_dir() {
                bail!("the folder \"{source}\" does not exist");
            }
            let is_bare = dir.join("HEAD").is_file() && dir.join("objects").is_dir();
            let is_pinned = version.is_some()
                && dir.join(".git").exists()
                && !dir.starts_with(&self.context.home.dir);
            if !is_bare && !is_pinned {
                return Ok(Some((dir, owner.clone.clone())));
            }
            source = dir.to_string_lossy().into_owned();
        }
        let folder = self.pin(owner, role, &format!("deps/{name}"), source, version);
        Ok(folder.map(|folder| (folder.clone(), Some(folder))))
    }

    /// Records a git source, and returns its folder under the state folder if it is cached.
    pub fn pin(
        &mut self,
        owner: &ManifestFile,
        role: String,
        folder: &str,
        source: String,
        version: Option<String>,
    ) -> Option<PathBuf> {
        if let Some(known) =
            self.remotes.iter().find(|known| known.role == role && known.pinned.source == source)
        {
            return known.cached.as_ref().map(|_| known.pinned.folder.clone());
        }
        // Two repositories can end in the same name.
        let names = std::iter::once(folder.to_owned())
            .chain((2..).map(|count| format!("{folder}-{count}")));
        let mut folders = names.map(|name| self.context.home.sources().join(name));
        let folder = folders
            .find(|folder| self.remotes.iter().all(|known| known.pinned.folder != *folder))?;
        let mention = owner.problem(&source, format!("{role}: {}", without_credentials(&source)));
        let pinned = Pinned { folder: folder.clone(), source, version };
        let cached = pinned.cached();
        let is_cached = cached.is_some();
        self.remotes.push(Remote { role, pinned, cached, mention });
        is_cached.then_some(folder)
    }
}
