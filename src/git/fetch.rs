//! Clones other repositories. Sources and versions come from manifests, so they are never passed to
//! git as options. Credentials in a URL stay out of git's arguments and off the disk.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::repository::is_commit_id;
use super::{Login, Network, versions};
use crate::env::Env;
use crate::protocol::{ErrorKind, Result, bail};

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

/// Splits a URL into the part that may be shown, and its credentials. `None` if it names no user.
fn split_login(source: &str) -> Option<(String, Option<Login>)> {
    let (scheme, rest) = source.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (login, host) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':').map_or((login, None), |(a, b)| (a, Some(b)));
    if scheme == "ssh" {
        return Some((format!("ssh://{user}@{host}{path}"), None));
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let origin = format!("{scheme}://{host}");
    let login = Login { origin, user: decode(user), password: password.map(decode) };
    Some((format!("{}{path}", login.origin), Some(login)))
}

/// The source without credentials, safe to store and show.
pub fn without_credentials(source: &str) -> String {
    split_login(source).map_or_else(|| source.to_owned(), |(public, _)| public)
}

pub fn has_known_scheme(source: &str) -> bool {
    source.split_once("://").is_some_and(|(scheme, _)| SCHEMES.contains(&scheme))
}

/// Clones `source` at `version` into the new folder `into`, and returns its commit. A relative path
/// is relative to `base`.
pub async fn shallow_clone(
    source: &str,
    version: Option<&str>,
    into: &Path,
    base: &Path,
    env: &Env,
) -> Result<String> {
    let (git, url) = connect(source, into, base, env)?;
    match version {
        Some(id) if is_commit_id(id) => check_out_commit(&git, &url, id).await?,
        Some(version) => clone(&git, &url, Some(&find_ref(&git, &url, version).await?)).await?,
        None => clone(&git, &url, None).await?,
    }
    super::head(into, env).ok_or_else(|| "it has no commit to check out".into())
}

/// Clones all of `source` into the empty folder `into`, with the remote `upstream`, and starts the
/// branch at `version` if one is given.
pub async fn fork(source: &str, version: Option<&str>, into: &Path, env: &Env) -> Result<()> {
    let (git, url) = connect(source, into, env.cwd(), env)?;
    git.run(&["clone", "--quiet", "--origin=upstream", "--", &url, "."]).await?;
    let Some(version) = version else { return Ok(()) };
    let start = if is_commit_id(version) {
        version
    } else {
        let name = find_ref(&git, &url, version).await?;
        git.run(&["fetch", "--quiet", "upstream", "--", &name]).await?;
        "FETCH_HEAD"
    };
    git.run(&["reset", "--quiet", "--hard", start]).await?;
    // The clone tracks the default branch, so a pull would leave the version. Track the version
    // instead if it is a branch. Both commands fail on a detached HEAD, which tracks nothing.
    let track = format!("--set-upstream-to=refs/remotes/upstream/{version}");
    if git.run(&["branch", &track]).await.is_err() {
        git.run(&["branch", "--unset-upstream"]).await.ok();
    }
    Ok(())
}

/// Creates the folder `into` if needed. Returns a git runner for it, and the URL to clone.
fn connect<'e>(
    source: &str,
    into: &Path,
    base: &Path,
    env: &'e Env,
) -> Result<(Network<'e>, String)> {
    let (public, login) = split_login(source).unwrap_or_else(|| (source.to_owned(), None));
    let url = locate(public, base, env)?;
    std::fs::create_dir_all(into)?;
    Ok((Network::new(into, env).login(login.as_ref()), url))
}

/// Validates a source and returns its URL or absolute path. As in git, a colon before the first
/// slash means a URL.
pub fn locate(source: String, base: &Path, env: &Env) -> Result<String> {
    let remote = source.split_once(':').filter(|(start, _)| !start.contains('/'));
    let names_a_program = remote.is_some_and(|(_, rest)| {
        rest.starts_with(':') || (rest.starts_with("//") && !has_known_scheme(&source))
    });
    let is_garbled = source.is_empty() || source.contains(char::is_control);
    if names_a_program || is_garbled || source.starts_with('-') {
        let forms = "use an https, http, ssh, git or file URL, user@host:path, or a folder";
        bail!("this is no git source; {forms}");
    }
    Ok(if remote.is_some() { source } else { env.resolve(base, source).display().to_string() })
}

async fn find_ref(git: &Network<'_>, url: &str, version: &str) -> Result<String> {
    let listing = git.run(&["ls-remote", "--heads", "--tags", "--refs", "--", url]).await?;
    let refs: Vec<_> = listing.lines().filter_map(|line| line.split('\t').nth(1)).collect();
    versions::choose(version, &refs).map(str::to_owned).ok_or_else(|| {
        let forms = "give a branch, a tag, a range of tags or a full commit id";
        ErrorKind::NotFound.error(format!("no branch or tag matches version {version:?}; {forms}"))
    })
}

async fn clone(git: &Network<'_>, url: &str, name: Option<&str>) -> Result<()> {
    let branch = name.map(|name| format!("--branch={name}"));
    let mut args = vec!["--no-local"];
    args.extend(branch.as_deref());
    args.extend(["--", url, "."]);
    git.run_shallow("clone", &args).await
}

async fn check_out_commit(git: &Network<'_>, url: &str, id: &str) -> Result<()> {
    let format = if id.len() == 40 { "sha1" } else { "sha256" };
    git.clone().with("GIT_DEFAULT_HASH", format).run(&["init", "--quiet"]).await?;
    git.run(&["remote", "add", "--", "origin", url]).await?;
    git.run_shallow("fetch", &["--no-tags", "origin", id]).await?;
    git.run(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]).await.map(drop)
}

/// The commit in `folder`, if the folder matches `git clone --depth 1 [--branch version] source`.
pub fn plain_clone(folder: &Path, source: &str, version: Option<&str>) -> Option<String> {
    let repository = git2::Repository::open(folder).ok()?;
    let origin = repository.config().ok()?.get_string("remote.origin.url").ok()?;
    let head = repository.refname_to_id("HEAD").ok()?;
    let is_at = |name: String| {
        let commit = repository.find_reference(&name).and_then(|found| found.peel_to_commit());
        commit.is_ok_and(|commit| commit.id() == head)
    };
    let has_version = match version {
        Some(name) => is_at(format!("refs/heads/{name}")) || is_at(format!("refs/tags/{name}")),
        None => is_at("refs/remotes/origin/HEAD".into()),
    };
    (has_version && without_credentials(&origin) == without_credentials(source))
        .then(|| head.to_string())
}
