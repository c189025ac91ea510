//! Keeps a private file out of commits, using an ignore rule that changes no tracked file.

use std::fs;
use std::path::Path;

use super::{Git, is_in_repository};
use crate::env::Env;
use crate::files;
use crate::protocol::{ErrorKind, Result, bail};

/// `path` is relative to `dir`, and has no character that is special in a pattern.
pub fn exclude_from_commits(dir: &Path, path: &str, env: &Env) -> Result<()> {
    let rule = format!("**/{path}");
    if !is_in_repository(dir) {
        // The folder may become a repository later.
        let rules = dir.join(".gitignore");
        if !fs::read_to_string(&rules).is_ok_and(|text| text.lines().any(|line| line == rule)) {
            files::append_line(&rules, &rule)?;
        }
        return Ok(());
    }
    // `check-ignore` refuses literal pathspecs.
    let git = Git::new(dir, env).with("GIT_LITERAL_PATHSPECS", "0");
    // Turn off fsmonitor, since a repository's configuration could use it to run a program.
    let ask = |command| git.look_up(["-c", "core.fsmonitor=false", command, "--", path]);
    if ask("check-ignore")?.is_some() {
        return Ok(());
    }
    if ask("ls-files")?.is_some_and(|listed| !listed.is_empty()) {
        bail!(Conflict, "Git tracks {path}, so it would be committed. Run: git rm --cached {path}");
    }
    let rules = dir.join(git.run(["rev-parse", "--git-path", "info/exclude"])?);
    fs::create_dir_all(rules.parent().unwrap_or(dir))?;
    files::append_line(&rules, &rule)?;
    let overruled = format!("A \"!\" rule in a .gitignore would have {path} committed. Remove it.");
    ask("check-ignore")?.map(drop).ok_or(ErrorKind::Conflict.error(overruled))
}
