//! Environment variables for the sandbox and for the host.

use std::collections::HashMap;
use std::path::Path;

use super::links::ResolvedPath;
use crate::env::Env;
use crate::workspace::UNATTENDED;

const INHERITED: [&str; 7] = ["LANG", "LANGUAGE", "TZ", "TERM", "USER", "LOGNAME", "NO_COLOR"];
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The host's variables that sandboxed commands inherit.
pub(super) fn inherited(env: &Env, node: &Path) -> HashMap<String, String> {
    let kept = env.vars().filter(|(name, _)| INHERITED.contains(name) || name.starts_with("LC_"));
    let mut vars: HashMap<_, _> =
        kept.chain(UNATTENDED).map(|(name, value)| (name.into(), value.into())).collect();
    let path = env.get("PATH").unwrap_or(DEFAULT_PATH);
    // A version manager may reach Node through a link or a shim that is hidden.
    let programs = node.parent().unwrap_or(node).to_string_lossy();
    let is_listed = path.split(':').any(|folder| folder == programs);
    vars.insert("PATH".into(), if is_listed { path.into() } else { format!("{programs}:{path}") });
    vars
}

/// Removes the workspace's folders from the host's `PATH`. `npx` puts `node_modules/.bin` first,
/// where a tool could plant its own `git`.
pub(super) fn drop_own_programs(env: &mut Env, dir: &Path) {
    let dir = ResolvedPath::to(dir).end;
    let is_outside = |folder: &&str| {
        let folder = Path::new(folder);
        folder.is_absolute() && !ResolvedPath::to(folder).touches(&dir)
    };
    let path = env.get("PATH").unwrap_or(DEFAULT_PATH);
    let folders: Vec<_> = path.split(':').filter(is_outside).collect();
    // An empty PATH means the current folder.
    env.set("PATH", if folders.is_empty() { DEFAULT_PATH.into() } else { folders.join(":") });
}

/// Git's hooks are read-only, but they often run the project's scripts, which tools can change.
pub(super) fn disable_git_hooks(env: &mut Env) {
    env.add_git_setting("core.hooksPath", "/dev/null");
    env.add_git_setting("core.fsmonitor", "false");
}
