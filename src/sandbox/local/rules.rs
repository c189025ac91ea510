//! What the local sandbox shows, hides and keeps read-only, whichever system enforces it.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::Installation;
use super::agent_files::AgentFiles;
use super::links::ResolvedPath;
use super::reserve::{Reservations, is_placeholder};
use crate::env::{Env, is_dotenv};
use crate::folders::Folders;
use crate::git::ControlFiles;
use crate::protocol::{ErrorContext, Result, bail};
use crate::workspace::{EnvFileFinder, Intent, is_package_folder};

/// System folders, mounted read-only. Nothing else is visible, which also hides the sockets of
/// services such as Docker. A read-only mount would leave those usable.
const SYSTEM: [&str; 17] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/run/current-system",
    "/home/linuxbrew/.linuxbrew",
    "/System/Library",
    "/System/Volumes/Preboot",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Applications/Xcode.app",
];

pub struct AccessRules {
    /// The workspace as the user named it. `dir` is the same with symlinks resolved.
    pub(super) given_dir: PathBuf,
    pub(super) dir: PathBuf,
    /// Readable, apart from `covered`.
    pub(super) system: Vec<PathBuf>,
    /// The private folders that are inside a system folder: the home folder and, in a test, the
    /// real agent with its cases.
    pub(super) covered: Vec<PathBuf>,
    /// Readable though outside the workspace, even in the home folder.
    pub(super) readable_extras: Vec<PathBuf>,
    /// Where `system` and `readable_extras` led when the sandbox was opened.
    real_system: Vec<PathBuf>,
    real_extras: Vec<PathBuf>,
    /// Read-only paths in the workspace. Each exists, and none is inside another.
    pub(super) read_only: Vec<PathBuf>,
    /// The real paths of all `.env` files found so far. Not all are files now: the one at the top
    /// may be absent, or a Python project's folder.
    hidden: Mutex<BTreeSet<PathBuf>>,
    finder: Mutex<EnvFileFinder>,
    pub(super) network: bool,
}

impl AccessRules {
    pub(super) fn compute(
        folders: &Folders,
        env: &Env,
        installation: &Installation,
        git: ControlFiles,
        host_code: Vec<PathBuf>,
        network: bool,
    ) -> Result<(Self, Reservations)> {
        let given_dir = &*folders.workspace;
        let (dir, host_home) = (ResolvedPath::to(given_dir).end, ResolvedPath::to(env.home()).end);
        if host_home.starts_with(&dir) {
            bail!(
                "it hides your home folder, so it cannot work in {}. Use a project's folder.",
                dir.display()
            );
        }
        let mut reservations = Reservations::new(&dir, &git.includes)
            .context(format!("{} cannot be locked", dir.display()))?;
        let host_code: Vec<_> = host_code.iter().map(|path| dir.join(path)).collect();

        let AgentFiles { guarded, readable } = AgentFiles::of(folders, &dir, &mut reservations)?;
        let mut protected = guarded;
        protected.extend([
            dir.join(".git"),
            env.home().join(".gitagent"),
            folders.home.state.path().into(),
        ]);
        // Without a `.git`, the workspace itself could pose as a git directory, and this file would
        // point git at other settings.
        protected.extend(git.own_folders.is_empty().then(|| dir.join("commondir")));
        protected.extend(git.paths.into_iter().chain(git.includes).chain(host_code.clone()));
        protected.extend(own_code(installation, &dir));
        let read_only = reserve_all(paths_to_protect(protected, &dir)?, &dir, &mut reservations)?;

        // `host_code` can include the agent's keys and state, which must not become readable.
        let is_private = |path: &PathBuf| is_dotenv(path) || path == folders.home.state.path();
        let mut readable_extras: Vec<_> =
            host_code.into_iter().filter(|path| !is_private(path)).collect();
        readable_extras.extend(readable);
        readable_extras
            .extend(git.own_folders.into_iter().chain(node_files(&installation.node, &host_home)));
        // This is often a symlink into /run.
        readable_extras
            .extend(network.then(|| ResolvedPath::to(Path::new("/etc/resolv.conf")).end));
        let system: Vec<_> =
            SYSTEM.iter().map(PathBuf::from).filter(|path| path.exists()).collect();
        let tested = folders.home.copy.iter().flat_map(|it| [&it.real_top, it.real_state.path()]);
        // A server's code is often under /usr or /opt.
        let served = folders.home.user.iter().flat_map(|it| {
            [
                &it.shared.dir,
                it.shared.state.path(),
                env.cwd(),
                it.folder.parent().unwrap_or(&it.folder),
            ]
        });
        let private =
            tested.chain(served).map(|path| ResolvedPath::to(path).end).chain([host_home.clone()]);
        let is_in_system = |path: &PathBuf| {
            path.parent().is_some_and(|parent| system.iter().any(|it| parent.starts_with(it)))
        };
        let mut covered = Vec::from_iter(BTreeSet::from_iter(private.filter(is_in_system)));
        covered.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut hidden = BTreeSet::from_iter((!folders.is_separate()).then(|| dir.join(".env")));
        if folders.is_separate() {
            let found = EnvFileFinder::default().find(folders.home.files_dir(), usize::MAX);
            let nested = found.env_files.into_iter().filter(|it| is_dotenv(it) && it.is_file());
            hidden.extend(
                nested.filter(|it| readable_extras.iter().any(|folder| it.starts_with(folder))),
            );
        }
        let hidden = Mutex::new(hidden);
        let given_dir = given_dir.to_owned();
        let mut rules = Self {
            given_dir,
            dir,
            real_system: system.iter().map(|path| ResolvedPath::to(path).end).collect(),
            real_extras: Vec::new(),
            system,
            covered,
            readable_extras: Vec::new(),
            read_only,
            hidden,
            finder: Mutex::default(),
            network,
        };
        for path in readable_extras.into_iter().filter(|path| path.exists()) {
            // A path that passes through the workspace is mounted at its real path, and any other
            // at its given name.
            let route = ResolvedPath::to(&path);
            let path = if route.touches(&rules.dir) { route.end.clone() } else { path };
            if !rules.shows(&path) && !host_home.starts_with(&route.end) {
                rules.readable_extras.push(path);
                rules.real_extras.push(route.end);
            }
        }
        rules.find_dotenvs();
        Ok((rules, reservations))
    }

    /// Adds the `.env` files that have appeared, at any depth and behind links. It blocks.
    pub(super) fn find_dotenvs(&self) {
        let found = self.finder.lock().find(&self.dir, usize::MAX).env_files;
        let real =
            found.iter().filter(|path| is_dotenv(path)).map(|path| ResolvedPath::to(path).end);
        let files: Vec<_> = real.filter(|it| it.starts_with(&self.dir) && it.is_file()).collect();
        self.hidden.lock().extend(files);
    }

    pub(super) fn hidden(&self) -> BTreeSet<PathBuf> {
        self.hidden.lock().clone()
    }

    /// Also checks the name, since a tool on the host may meet a new `.env` file before the next
    /// search.
    fn hides(&self, real: &Path) -> bool {
        let is_own = |inside: &Path| !inside.iter().any(is_package_folder);
        self.hidden.lock().contains(real)
            || (is_dotenv(real) && real.strip_prefix(&self.dir).is_ok_and(is_own) && real.is_file())
    }

    pub(super) fn check(&self, path: &Path, intent: Intent) -> Result<()> {
        let real = ResolvedPath::to(path).end;
        let rule = match intent {
            _ if self.hides(&real) => "the sandbox hides .env files".into(),
            Intent::Read if self.shows(&real) => return Ok(()),
            Intent::Read => "the sandbox hides the host's files outside the working folder".into(),
            Intent::Write if !real.starts_with(&self.dir) => {
                "the sandbox allows no change outside the working folder".into()
            }
            Intent::Write => match self.read_only.iter().find(|path| real.starts_with(path)) {
                Some(path) => format!("the sandbox keeps {} read-only", path.display()),
                None => return Ok(()),
            },
        };
        Err(rule.into())
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        let is_in = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        path.starts_with(&self.dir)
            || is_in(&self.readable_extras)
            || is_in(&self.real_extras)
            || ((is_in(&self.system) || is_in(&self.real_system)) && !is_in(&self.covered))
    }

    /// The ancestors of read-only and hidden paths. Renaming one would let a command recreate the
    /// path.
    pub(super) fn pinned(&self) -> BTreeSet<PathBuf> {
        let hidden = self.hidden();
        let kept = self.read_only.iter().chain(hidden.iter().filter(|path| path.is_file()));
        let folders = kept.flat_map(|path| path.ancestors().skip(1));
        let inside = folders.filter(|folder| folder.starts_with(&self.dir) && *folder != self.dir);
        inside.map(Path::to_owned).collect()
    }
}

/// The paths in `dir` that must be read-only so that nothing in `protected` can be changed.
fn paths_to_protect(protected: Vec<PathBuf>, dir: &Path) -> Result<BTreeSet<PathBuf>> {
    let children = protected.iter().flat_map(fs::read_dir).flatten().flatten();
    let linked = children.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
    let linked = linked.map(|it| it.path());
    let mut covered = BTreeSet::new();
    for path in protected.iter().cloned().chain(linked) {
        let ResolvedPath { end, links } = ResolvedPath::to(&path);
        // A symlink cannot be a mount point, so protect its folder instead.
        for link in links.iter().filter(|link| link.starts_with(dir)) {
            let Some(folder) = link.parent().filter(|folder| *folder != dir) else {
                bail!(
                    "{} is a link, which it cannot protect. Put the file or folder itself there.",
                    link.display()
                );
            };
            covered.insert(folder.to_owned());
        }
        // For a missing path, reserve its first missing component.
        let is_reachable =
            |path: &&Path| path.parent().is_some_and(|it| it.is_dir() && !is_placeholder(it));
        let first = end.ancestors().find(is_reachable).filter(|path| path.starts_with(dir));
        covered.extend(first.filter(|path| *path != dir).map(Path::to_owned));
    }
    Ok(covered)
}

fn reserve_all(
    covered: BTreeSet<PathBuf>,
    dir: &Path,
    reservations: &mut Reservations,
) -> Result<Vec<PathBuf>> {
    let mut outermost: Vec<_> = covered.into_iter().collect();
    outermost.dedup_by(|inner, outer| inner.starts_with(outer));
    for path in &outermost {
        match reservations.reserve(path) {
            // Tools could not write to such a folder without a sandbox either.
            Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => {
                return Ok(vec![dir.to_owned()]);
            }
            other => other.context(format!("{} cannot be reserved", path.display()))?,
        }
    }
    Ok(outermost)
}

/// Node and this package. The host loads them and their dependencies lazily, so tools must not
/// change them.
fn own_code(Installation { node, package }: &Installation, dir: &Path) -> Vec<PathBuf> {
    let is_modules = |path: &&Path| path.ends_with("node_modules") && path.starts_with(dir);
    let modules = package.ancestors().filter(is_modules).last();
    let code = match modules {
        Some(modules) => modules.to_owned(),
        None if package == dir => package.join("js"),
        None => package.clone(),
    };
    vec![node.clone(), code]
}

/// Node with its npm, wherever a version manager put it.
fn node_files(node: &Path, home: &Path) -> Vec<PathBuf> {
    let prefix = node.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    match prefix.filter(|prefix| *prefix != home) {
        Some(prefix) => ["bin", "lib", "include"].map(|name| prefix.join(name)).into(),
        None => vec![node.to_owned()],
    }
}
