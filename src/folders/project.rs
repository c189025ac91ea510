//! Tells one project from another, so that each has a memory of its own wherever it is checked out.

use std::path::{Path, PathBuf};

use crate::files::{self, text};
use crate::git::config::{remote_url, repository_files, repository_top};

const MAX_NAME_CHARS: usize = 40;

#[derive(Debug, Clone)]
pub struct Project {
    /// The top of the workspace's repository, or else the workspace.
    pub top: PathBuf,
    /// A file name that stands for the project's remote, or else for its path.
    pub key: String,
    /// The key that it would have without a remote.
    pub path_key: String,
}

impl Project {
    pub fn of(workspace: &Path) -> Self {
        let workspace = files::real_path(workspace);
        let top = repository_top(&workspace);
        let remote = top.and_then(|top| Some(address(&remote_url(top)?, top)));
        let top = top.unwrap_or(&workspace).to_owned();
        let path_key = key(&files::os::slashed(&main_work_tree(&top)));
        Self { key: remote.as_deref().map_or_else(|| path_key.clone(), key), path_key, top }
    }
}

/// All the work trees of a repository are one project.
fn main_work_tree(top: &Path) -> PathBuf {
    let [config, _] = repository_files(top);
    let config = files::real_path(&config);
    let git_dir = config.parent().filter(|dir| top.join(".git").is_file() && dir.ends_with(".git"));
    git_dir.and_then(Path::parent).unwrap_or(top).to_owned()
}

/// The last part, for people, and a digest of the whole.
fn key(place: &str) -> String {
    let name = text::head(place.rsplit('/').next().unwrap_or_default(), MAX_NAME_CHARS);
    let name = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{name}-{}", text::digest(place)).trim_start_matches('-').to_owned()
}

/// One spelling for a remote, whatever its login and whether it is reached by SSH or HTTPS.
fn address(url: &str, top: &Path) -> String {
    let spelt_as_url = match url.split_once(':') {
        Some((host, path)) if !path.starts_with("//") && !host.contains('/') && host.len() > 1 => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        _ => url.to_owned(),
    };
    let place = match url::Url::parse(&spelt_as_url) {
        Ok(url) if url.has_host() => {
            // Several servers may share a host, but SSH has its own port on each.
            let port = url.port().filter(|_| url.scheme() != "ssh");
            let port = port.map(|port| format!(":{port}")).unwrap_or_default();
            format!("{}{port}{}", url.host_str().unwrap_or_default(), url.path()).to_lowercase()
        }
        _ => files::os::slashed(&files::real_path(&top.join(url.trim_start_matches("file://")))),
    };
    let place = place.trim_end_matches('/');
    place.strip_suffix(".git").unwrap_or(place).trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_the_same_under_any_login_and_protocol() {
        let plain = |url| address(url, Path::new("/"));
        for url in [
            "https://github.com/acme/app",
            "https://me:token@GitHub.com/acme/app.git/",
            "git@github.com:acme/app.git",
            "ssh://git@github.com:2222/acme/app",
        ] {
            assert_eq!(plain(url), "github.com/acme/app");
        }
        assert_eq!(plain("http://127.0.0.1:8080/app.git"), "127.0.0.1:8080/app");
    }
}
