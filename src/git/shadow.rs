//! A private git directory that tracks a user's folder, for snapshots. It uses their ignore rules
//! and copies their objects, but does not depend on their settings, hooks, filters, index or refs.
//! The caller must hold the lock on it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::{ConfigLevel, Index, Repository};

use super::Git;
use super::repository::{NO_HEAD, put};
use super::unchanged::entry_of_unchanged;
use crate::env::Env;
use crate::files;
use crate::protocol::Result;

const CONFIG: &str = "[core]
\trepositoryformatversion = 0
\tfilemode = true
\tsymlinks = true
\tprotectNTFS = false
\tlogAllRefUpdates = false
\thooksPath = /dev/null
\texcludesFile = /dev/null
\tcompression = 1
\tfsync = loose-object,pack,pack-metadata
\tfsyncMethod = batch
[index]
\tversion = 4
\tskipHash = true
";
/// Makes libgit2 sync objects. It is a separate file because the git program warns that the setting
/// is deprecated.
const LIBRARY_CONFIG: (&str, &str) = ("config-libgit2", "[core]\n\tfsyncObjectFiles = true\n");
/// This file outranks every `.gitattributes`, so bytes are stored as they are.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding\n";

/// Git does not store an object that it finds in one of the folders that this variable names.
const ALTERNATES: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES";

/// From this many files on, one pack is much cheaper than a file for each.
const PACK_FROM: usize = 200;

#[derive(Clone)]
pub struct Shadow {
    git_dir: PathBuf,
    env: Env,
}

/// The folder that is tracked.
pub struct WorkTree {
    shadow: Shadow,
    /// The top of the user's repository, so that ignore rules above the folder count.
    top: PathBuf,
    /// The folder's path relative to `top`: empty, or ending in a slash.
    pub prefix: String,
    /// Ignore files from outside the work tree, lowest precedence first.
    outer_rules: Vec<PathBuf>,
    /// The index and the object folder of the user's repository.
    users_store: Option<(PathBuf, PathBuf)>,
}

/// How the folder differs from the index. Paths are relative to the folder, and a folder's path
/// ends in a slash.
#[derive(Default)]
pub struct Status {
    pub changed: Vec<String>,
    pub ignored: Vec<String>,
    /// The index holds changes that `HEAD` lacks.
    pub is_ahead: bool,
}

impl Shadow {
    /// Nothing is written yet.
    pub fn new(git_dir: PathBuf, env: &Env) -> Self {
        Self { git_dir, env: env.clone() }
    }

    /// Asks git where the ignore rules of `dir` are. `dir` has no symlinks in it.
    pub fn work_tree(&self, dir: &Path) -> Result<WorkTree> {
        let env = &self.env;
        let user_git = Git::new(dir, env);
        let configured = user_git.look_up(["config", "--path", "core.excludesFile"])?;
        let xdg = env.get("XDG_CONFIG_HOME").map_or(env.home().join(".config"), PathBuf::from);
        let mut outer_rules = vec![configured.map_or(xdg.join("git/ignore"), |it| dir.join(it))];
        let (mut top, mut prefix) = (dir.to_owned(), String::new());
        let mut users_store = None;

        let paths = ["info/exclude", "index", "objects"].map(|name| ["--git-path", name]).concat();
        let asked = ["rev-parse", "--show-toplevel", "--show-prefix"].into_iter().chain(paths);
        // This fails outside a repository.
        let answer = user_git.run(asked).unwrap_or_default();
        if let [its_top, its_prefix, exclude, index, objects] = Vec::from_iter(answer.lines())[..] {
            // If the repository ignores the folder, treat the folder as standalone.
            let user_git = user_git.with("GIT_LITERAL_PATHSPECS", "0");
            let asked = ["check-ignore", "--no-index", "--quiet", "."];
            if its_prefix.is_empty() || user_git.look_up(asked)?.is_none() {
                (top, prefix) = (its_top.into(), its_prefix.into());
                outer_rules.push(dir.join(exclude));
                users_store = Some((dir.join(index), dir.join(objects)));
            }
        }
        Ok(WorkTree { shadow: self.clone(), top, prefix, outer_rules, users_store })
    }

    /// Creates or repairs the git directory.
    pub fn prepare(&self) -> io::Result<()> {
        for folder in ["objects", "refs/snapshots", "info"] {
            files::create_private_folder(&self.git_dir.join(folder))?;
        }
        files::create(&self.git_dir.join("HEAD"), NO_HEAD)?;
        // Remove a lock that a killed writer left.
        fs::remove_file(self.git_dir.join("index.lock")).ok();

        let ignores_case = self.git_dir.join("head").exists();
        let config = format!("{CONFIG}[core]\n\tignoreCase = {ignores_case}\n");
        self.put("config", config.as_bytes())?;
        self.put(LIBRARY_CONFIG.0, LIBRARY_CONFIG.1.as_bytes())?;
        self.put("info/attributes", ATTRIBUTES.as_bytes())
    }

    pub fn open(&self) -> Result<Repository> {
        let repository = Repository::open_bare(&self.git_dir)?;
        let settings = self.git_dir.join(LIBRARY_CONFIG.0);
        repository.config()?.add_file(&settings, ConfigLevel::App, true)?;
        Ok(repository)
    }

    /// Deletes the index, so that the next snapshot reads and stores every file.
    pub fn forget_index(&self) -> io::Result<()> {
        files::if_present(fs::remove_file(self.git_dir.join("index")))?;
        self.put("HEAD", NO_HEAD)
    }

    /// Writes a file in the git directory if it differs. Refs are written this way too, since git
    /// leaves a stale lock if it is killed.
    pub fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        put(&self.git_dir.join(name), bytes)
    }

    /// Deletes unreachable objects.
    pub fn collect_garbage(&self) -> Result<()> {
        let git = self.git(&self.git_dir);
        git.run(["repack", "-a", "-d", "-q", "-n", "--window=0"])?;
        git.run(["prune", "--expire=now"]).map(drop)
    }

    fn git(&self, cwd: &Path) -> Git<'_> {
        Git::new(cwd, &self.env)
            .with("GIT_DIR", &self.git_dir)
            .with("GIT_COMMON_DIR", &self.git_dir)
            .with(ALTERNATES, "")
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_CONFIG_COUNT", "0")
            .with("GIT_CONFIG_PARAMETERS", "")
    }
}

impl WorkTree {
    /// Copies the ignore rules from outside the work tree to `info/exclude`, and returns them.
    pub fn copy_outer_rules(&self) -> io::Result<Vec<u8>> {
        let mut rules = Vec::new();
        for file in self.outer_rules.iter().filter(|file| file.is_file()) {
            let bytes = files::read(file, files::MAX_RULES_BYTES)?.unwrap_or_default();
            rules.extend(bytes.strip_prefix(files::text::BOM.as_bytes()).unwrap_or(&bytes));
            rules.push(b'\n');
        }
        rules.extend(b".gitagent/\n");
        self.shadow.put("info/exclude", &rules)?;
        Ok(rules)
    }

    /// The `.gitignore` files of the folders above.
    pub fn rules_above(&self) -> Vec<PathBuf> {
        let above = Path::new(&self.prefix).ancestors().skip(1);
        above.map(|folder| self.top.join(folder).join(".gitignore")).collect()
    }

    pub fn status(&self) -> Result<Status> {
        let options = ["--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching"];
        let listing = self.list("status", &options)?;
        let mut status = Status::default();
        for line in listing.split('\0') {
            let Some((state, path)) = line.split_at_checked(3) else { continue };
            let Some(path) = path.strip_prefix(&self.prefix).map(str::to_owned) else { continue };
            status.is_ahead |= !state.starts_with([' ', '?', '!']);
            match state.as_bytes()[1] {
                b' ' => {}
                b'!' => status.ignored.push(path),
                _ => status.changed.push(path),
            }
        }
        Ok(status)
    }

    /// The files in the index that are now ignored.
    pub fn newly_ignored(&self) -> Result<Vec<String>> {
        let listing =
            self.list("ls-files", &["-z", "--cached", "--ignored", "--exclude-standard"])?;
        let paths = listing.split_terminator('\0').filter_map(|it| it.strip_prefix(&self.prefix));
        Ok(paths.map(str::to_owned).collect())
    }

    fn list(&self, command: &str, options: &[&str]) -> Result<String> {
        let scope = Some(self.prefix.as_str()).filter(|prefix| !prefix.is_empty());
        self.git().run([command].iter().chain(options).copied().chain(["--"]).chain(scope))
    }

    /// Brings the index up to date with these files, which may be gone.
    pub fn record(&self, paths: &[String]) -> Result<()> {
        // If copying fails, as it can during the user's `git gc`, every file is read from the folder.
        let rest = (paths.len() >= PACK_FROM).then(|| self.copy_unchanged(paths).ok()).flatten();
        let paths = rest.as_deref().unwrap_or(paths);
        let threshold = if paths.len() < PACK_FROM { "512m" } else { "1" };
        let threshold = format!("core.bigFileThreshold={threshold}");
        self.update(&["-c", &threshold, "update-index", "--add", "--remove", "--replace"], paths)
    }

    /// Fills an empty index with those of `paths` that the user's repository stores as they are, and
    /// returns the others. The objects are copied, so the user's `git gc` cannot remove them.
    fn copy_unchanged(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut own = Index::open(&self.shadow.git_dir.join("index"))?;
        // Rewriting an index that has entries would hide from git that some are too new to trust.
        let Some((index, objects)) = self.users_store.as_ref().filter(|_| own.is_empty()) else {
            return Ok(paths.to_vec());
        };
        let users = Index::open(index)?;
        let (mut ids, mut rest) = (String::new(), Vec::new());
        for path in paths {
            match entry_of_unchanged(&users, &self.top, &format!("{}{path}", self.prefix)) {
                Some(entry) if own.add(&entry).is_ok() => ids += &format!("{}\n", entry.id),
                _ => rest.push(path.clone()),
            }
        }
        if !ids.is_empty() {
            // Git would otherwise write and sync a file for each folder's tree. There may be no HEAD.
            let trees = Git::new(&self.top.join(&self.prefix), &self.shadow.env)
                .run(["ls-tree", "-r", "-d", "HEAD"])
                .unwrap_or_default();
            for line in trees.lines() {
                if let [_, "tree", id, _] = Vec::from_iter(line.splitn(4, [' ', '\t']))[..] {
                    ids += &format!("{id}\n");
                }
            }
            let objects = std::env::join_paths([objects]).map_err(|error| error.to_string())?;
            let git = self.shadow.git(&self.shadow.git_dir).with(ALTERNATES, objects);
            git.feed(["pack-objects", "--quiet", "--window=0", "objects/pack/pack"], &ids)?;
            own.set_version(4)?;
            own.write()?;
        }
        Ok(rest)
    }

    pub fn drop_from_index(&self, paths: &[String]) -> Result<()> {
        self.update(&["update-index", "--force-remove"], paths)
    }

    fn update(&self, args: &[&str], paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let input: String = paths.iter().map(|path| format!("{}{path}\0", self.prefix)).collect();
        self.git().feed(args.iter().chain(&["-z", "--stdin"]), &input).map(drop)
    }

    /// The index as a tree, from the top of the repository.
    pub fn write_tree(&self) -> Result<String> {
        self.git().run(["write-tree"])
    }

    fn git(&self) -> Git<'_> {
        self.shadow.git(&self.top).with("GIT_WORK_TREE", &self.top)
    }
}
