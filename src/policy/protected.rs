//! The files that Gitagent or git runs or obeys. Writing one could lift a restriction.

use std::path::{Path, PathBuf};

use crate::env::{Env, is_dotenv};
use crate::files;
use crate::source::{CONTROLS, MEMORY_SETTINGS};
use crate::workspace::Workspace;

/// Protected at any depth, since they may belong to another agent or repository.
const ANYWHERE: [&str; 7] =
    [".mcp.json", ".git", ".gitagent", ".githooks", ".husky", "agent.yaml", "agent.yml"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Protected,
    /// An ordinary file in the workspace.
    Inside,
    Outside,
}

/// Classifies a path as the model gave it. `is_agent` says whether the workspace is the agent's own
/// folder. If not, the workspace lists that agent's files among its `host_code`.
pub(super) fn classify(path: &str, workspace: &Workspace, is_agent: bool) -> Target {
    let Workspace { dir, env, host_code, .. } = workspace;
    let path = Path::new(path);
    let written = env.resolve(dir, path.strip_prefix(workspace.working_dir()).unwrap_or(path));
    let target = resolve(&written, env);
    let real_dir = files::real_path(dir);
    let is_within = |place: &Path| {
        let place = files::real_path(&dir.join(place));
        lower_case(&target).starts_with(lower_case(&place)) && !real_dir.starts_with(&place)
    };
    let inside = target.strip_prefix(&real_dir).ok();
    let has_protected_name = |path: &Path| {
        is_dotenv(path) || lower_case(path).iter().any(|part| ANYWHERE.iter().any(|it| part == *it))
    };
    // Projects keep other code in `config/`, and in the other folders too if they are no agent.
    let is_yaml = lower_case(&target).extension().is_some_and(|it| it == "yaml" || it == "yml");
    let controls = CONTROLS.into_iter().filter(|name| is_yaml || (is_agent && *name != "config"));
    let is_in_hidden_home = || {
        let in_home = target.strip_prefix(files::real_path(env.home()));
        in_home.is_ok_and(|path| path.to_string_lossy().starts_with('.'))
    };
    let is_program = || {
        std::env::split_paths(env.get("PATH").unwrap_or_default()).any(|folder| {
            folder.is_absolute() && target.parent() == Some(&files::real_path(&folder))
        })
    };
    // What is still a link leads to a file that does not exist yet, which could be any.
    let is_protected = target.is_symlink()
        || is_dotenv(&written)
        || has_protected_name(inside.unwrap_or(&target))
        || controls.chain(MEMORY_SETTINGS).chain([".env"]).any(|name| is_within(Path::new(name)))
        || host_code.iter().any(|path| is_within(path))
        || is_program()
        || (inside.is_none() && is_in_hidden_home());
    match inside {
        _ if is_protected => Target::Protected,
        Some(_) => Target::Inside,
        None => Target::Outside,
    }
}

/// The file that a write to this whole path would change.
pub(super) fn resolve(path: &Path, env: &Env) -> PathBuf {
    // The second pass resolves what follows `absent/..`, which a write can pass by creating `absent`.
    files::real_path(&env.folder(Some(&files::real_path(path))))
}

/// An agent's files are found in any letter case.
fn lower_case(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}
