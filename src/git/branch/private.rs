//! The files that stay out of a session's commits and pushes.

use std::path::Path;

use crate::env::is_dotenv;

/// The patterns of `.git/info/exclude`, for the commits that the agent makes by hand.
pub const EXCLUDES: &str = "\n.env\n.env.local\n.env.*.local\n.gitagent/\n";
/// The same patterns as globs, which match at any depth.
const GLOBS: [&str; 4] = [".env", ".env.local", ".env.*.local", ".gitagent/**"];

/// `args`, followed by pathspecs that exclude the files that are always private.
pub(super) fn without_private_paths(args: &[&str]) -> Vec<String> {
    let paths = GLOBS.iter().map(|glob| format!(":(exclude,glob,icase)**/{glob}"));
    args.iter().chain(&["--", "."]).map(|arg| (*arg).to_owned()).chain(paths).collect()
}

/// Whether changes to this file must never be pushed, even if the project tracks it.
pub(super) fn is_always_private(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let name = Path::new(&path).file_name().unwrap_or_default();
    path.split('/').any(|part| part == ".gitagent")
        || name == ".env"
        || (is_dotenv(&path) && path.ends_with(".local"))
}

/// `status` is git's letter for the change, or one letter for each parent of a merge. Projects do
/// track files such as `.env.development`, so those may be changed, but no new one is added.
pub(super) fn is_private_change(status: &str, path: &str) -> bool {
    let is_all = |letter| status.chars().all(|it| it == letter);
    !is_all('D') && (is_always_private(path) || (is_all('A') && is_dotenv(path)))
}

/// A `pre-push` hook that refuses the files that are always private.
pub(super) fn pre_push_hook() -> String {
    let paths = GLOBS.map(|glob| format!("':(glob,icase)**/{glob}'"));
    include_str!("pre-push.sh").replace("GLOBS", &paths.join(" "))
}
