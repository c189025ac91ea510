//! The files whose secrets are masked though they set no variables: a folder's `.env*` files at any
//! depth, and git's configuration.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::dotenv::MAX_BYTES;
use crate::env::{Env, SecretSource, secret_rules};
use crate::files::{self, Stamp, text};
use crate::git;
use crate::workspace::EnvFileFinder;

/// Bounds the time that each tool call spends on looking for changes.
const MAX_FOLDERS: usize = 20_000;

/// Adds the secrets from the `.env*` files directly in `dir`, which costs one listing. Each later
/// `refresh` of the secrets of `env` or its clones searches all the files.
pub fn watch_secrets(env: &mut Env, dir: &Path) {
    let mut files = SecretFiles {
        dir: dir.to_owned(),
        // The home folder is no project, and macOS asks the user before its folders are listed.
        max_folders: if env.home().starts_with(dir) { 1 } else { MAX_FOLDERS },
        paths: Env::new(HashMap::new(), dir.to_owned(), env.home().to_owned()),
        global_configs: git::config::global_files(env),
        finder: EnvFileFinder::default(),
        stamps: HashMap::new(),
        includes: HashSet::new(),
    };
    let top = files.finder.find(dir, 1).env_files;
    let secrets = env.share_secrets();
    secrets.add(files.in_dotenvs(&top));
    secrets.watch(Box::new(files));
}

struct SecretFiles {
    dir: PathBuf,
    max_folders: usize,
    /// Only for resolving paths. Holding the watched environment would create a reference cycle.
    paths: Env,
    global_configs: Vec<PathBuf>,
    finder: EnvFileFinder,
    /// Each file's stamp when it was last read.
    stamps: HashMap<PathBuf, Stamp>,
    /// The files that git's configuration includes, by their real paths.
    includes: HashSet<PathBuf>,
}

impl SecretSource for SecretFiles {
    fn read_changes(&mut self) -> Vec<(String, String)> {
        let found = self.finder.find(&self.dir, self.max_folders);
        let configs = self.git_configs(&found.repositories);
        [self.in_dotenvs(&found.env_files), self.in_git_configs(configs)].concat()
    }

    fn is_unchanged_at_a_glance(&self) -> bool {
        let is_unchanged = |path: &PathBuf| match path.metadata() {
            Ok(about) => Stamp::of(&about).is_some_and(|it| self.stamps.get(path) == Some(&it)),
            Err(_) => true,
        };
        self.finder.find_at_a_glance(&self.dir, self.max_folders).is_some_and(|found| {
            found.env_files.iter().chain(&self.git_configs(&found.repositories)).all(is_unchanged)
        })
    }
}

impl SecretFiles {
    fn git_configs(&self, repositories: &[PathBuf]) -> Vec<PathBuf> {
        let around = self.dir.parent().and_then(git::config::repository_top);
        let repositories = repositories.iter().map(PathBuf::as_path).chain(around);
        let others = self.global_configs.iter().chain(&self.includes).cloned();
        repositories.flat_map(git::config::repository_files).chain(others).collect()
    }

    fn in_dotenvs(&mut self, paths: &[PathBuf]) -> Vec<(String, String)> {
        let read = |path: &Path| {
            let bytes = files::read(path, MAX_BYTES).ok()??;
            Some(secret_rules::in_dotenv(path, &text::decode(&bytes).text))
        };
        paths.iter().filter_map(|path| self.read_if_changed(path, read)).flatten().collect()
    }

    fn in_git_configs(&mut self, mut pending: Vec<PathBuf>) -> Vec<(String, String)> {
        let mut found = Vec::new();
        while let Some(path) = pending.pop() {
            let settings = self.read_if_changed(&path, |path| git::config::settings(path).ok());
            for (key, value) in settings.into_iter().flatten() {
                found.extend(secret_rules::in_git_setting(&key, &value));
                if git::config::is_include(&key) {
                    let folder = path.parent().unwrap_or(&path);
                    let included = files::real_path(&self.paths.resolve(folder, &value));
                    pending.extend(self.includes.insert(included.clone()).then_some(included));
                }
            }
        }
        found
    }

    /// A file that cannot be read is tried again next time.
    fn read_if_changed<T>(&mut self, path: &Path, read: impl Fn(&Path) -> Option<T>) -> Option<T> {
        let about = path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_BYTES)?;
        let stamp = Stamp::of(&about);
        if stamp.is_some() && self.stamps.get(path) == stamp.as_ref() {
            return None;
        }
        let content = read(path)?;
        self.stamps.extend(stamp.map(|stamp| (path.to_owned(), stamp)));
        Some(content)
    }
}
