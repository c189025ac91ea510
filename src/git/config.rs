//! Reads git's configuration files one by one, so that a caller can tell which of them changed.

use std::path::{Path, PathBuf};

use super::repository::{common_dir, first_line};
use crate::env::Env;
use crate::protocol::Result;

/// The user's own files, whether or not they exist.
pub fn global_files(env: &Env) -> Vec<PathBuf> {
    let config = env.get("XDG_CONFIG_HOME").unwrap_or("~/.config");
    let usual = [Path::new("~/.gitconfig").to_owned(), Path::new(config).join("git/config")];
    let named = env.get("GIT_CONFIG_GLOBAL").map(PathBuf::from);
    usual.into_iter().chain(named).map(|path| env.resolve(env.cwd(), path)).collect()
}

/// The files of the repository whose work tree is `top`. libgit2 would refuse to open some, such
/// as partial clones, so this follows <https://git-scm.com/docs/gitrepository-layout>.
pub fn repository_files(top: &Path) -> [PathBuf; 2] {
    let git = git_dir_of(top);
    [common_dir(&git).join("config"), git.join("config.worktree")]
}

/// The repository's own ignore rules.
pub fn exclude_file(top: &Path) -> PathBuf {
    common_dir(&git_dir_of(top)).join("info/exclude")
}

fn git_dir_of(top: &Path) -> PathBuf {
    let pointer = first_line(&top.join(".git"));
    let named = pointer.as_deref().and_then(|line| line.strip_prefix("gitdir:"));
    top.join(named.map_or(".git", str::trim))
}

/// The keys and values in one file.
pub fn settings(file: &Path) -> Result<Vec<(String, String)>, git2::Error> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut settings = Vec::new();
    git2::Config::open(file)?.entries(None)?.for_each(|entry| {
        if entry.has_value() {
            settings.push((text(entry.name_bytes()), text(entry.value_bytes())));
        }
    })?;
    Ok(settings)
}

/// Whether the key is `include.path` or `includeIf.<condition>.path`.
pub fn is_include(key: &str) -> bool {
    key.starts_with("include") && key.ends_with(".path")
}

/// The top of the work tree that `dir` is in.
pub fn repository_top(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|folder| folder.join(".git").exists())
}

/// The URL of `origin`, or else of the first remote.
pub fn remote_url(top: &Path) -> Option<String> {
    let [file, _] = repository_files(top);
    let mut urls = settings(&file).ok()?;
    urls.retain(|(key, _)| key.starts_with("remote.") && key.ends_with(".url"));
    urls.into_iter().min_by_key(|(key, _)| key != "remote.origin.url").map(|(_, url)| url)
}
