//! Installs `merge-lines.sh` as the merge driver for memory files, so that changes from two clones
//! merge without conflicts.
//!
//! The script, its setting and its attributes all go in the git folder. No tracked file changes,
//! and a pull works without Gitagent installed.

use std::fs;
use std::path::Path;

use super::Git;
use super::config::repository_top;
use super::repository::{common_dir, git_dir};
use crate::env::Env;
use crate::files::{self, MAX_RULES_BYTES, holds};
use crate::protocol::Result;

const SCRIPT: &str = include_str!("merge-lines.sh");
const SCRIPT_PATH: &str = "info/gitagent-merge.sh";
const RULES_PATH: &str = "info/attributes";
const RULE: &str = "merge=gitagent-memory";
const SETTING: &str = "merge.gitagent-memory.driver";
/// The script exits with 10 for a clean merge and 11 for a conflict. Any other status means that it
/// is missing or broken. Git would then drop the other side's lines, so fall back to a union merge.
const COMMAND: &str = "sh \"$(git rev-parse --git-common-dir)/info/gitagent-merge.sh\" %O %A %B %P; \
    case $? in 10) ;; 11) exit 1 ;; *) git merge-file --union %A %O %B || exit 1 ;; esac";

/// Assigns the driver to each of `paths` that has no `merge` attribute yet.
pub fn merge_by_lines(dir: &Path, paths: &[&str], env: &Env) -> Result<()> {
    if is_installed(dir, paths) == Some(true) {
        return Ok(());
    }
    let git = Git::new(dir, env);
    let places = git.run(["rev-parse", "--show-toplevel", "--git-common-dir"])?;
    let (top, common) = places.rsplit_once('\n').unwrap_or_default();
    let (top, common) = (files::real_path(top.as_ref()), dir.join(common));
    let _lock = files::lock(&common.join("gitagent-commit"))?;

    let old = files::read(&common.join(RULES_PATH), MAX_RULES_BYTES)?.unwrap_or_default();
    // The last matching line wins, so new rules go before the user's.
    let mut rules = Vec::new();
    if !paths.is_empty() {
        // Commits contain a symlink's target file, so the rule must name that.
        let real: Vec<_> = paths.iter().map(|path| files::real_path(&dir.join(path))).collect();
        let real = real.iter().filter_map(|path| path.to_str());
        let answer = git.run(["check-attr", "-z", "merge", "--"].into_iter().chain(real))?;
        let fields: Vec<_> = answer.split('\0').collect();
        let lacking = fields.chunks(3).filter(|it| it.ends_with(&["unspecified"]));
        for path in lacking.filter_map(|it| Path::new(it[0]).strip_prefix(&top).ok()) {
            rules.extend(format!("{} {RULE}\n", pattern(&files::os::slashed(path))).bytes());
        }
    }
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        match union_pattern(line) {
            Some(pattern) => rules.extend([pattern, RULE.as_bytes(), b"\n"].concat()),
            None => rules.extend(line),
        }
    }
    if memchr::memmem::find(&rules, RULE.as_bytes()).is_none() {
        return Ok(());
    }

    fs::create_dir_all(common.join("info"))?;
    if !holds(&common.join(SCRIPT_PATH), SCRIPT.as_bytes()) {
        files::replace(&common.join(SCRIPT_PATH), SCRIPT.as_bytes())?;
    }
    if git.look_up(["config", "--get", SETTING])?.is_none() {
        git.shielded().run(["config", "--local", SETTING, COMMAND])?;
    }
    if rules != old {
        files::replace(&common.join(RULES_PATH), &rules)?;
    }
    Ok(())
}

/// Whether the git folder's files show that there is nothing to do, as after most commits.
fn is_installed(dir: &Path, paths: &[&str]) -> Option<bool> {
    let (top, common) = (files::real_path(repository_top(dir)?), common_dir(&git_dir(dir)?));
    let read = |name| files::read(&common.join(name), MAX_RULES_BYTES).ok()?;
    let (rules, config) = (read(RULES_PATH)?, read("config")?);
    let lines = || rules.split(|byte| *byte == b'\n');
    let has_rule = |path: &&str| {
        files::real_path(&dir.join(path)).strip_prefix(&top).is_ok_and(|path| {
            let rule = format!("{} {RULE}", pattern(&files::os::slashed(path)));
            lines().any(|line| line == rule.as_bytes())
        })
    };
    Some(
        paths.iter().all(has_rule)
            && lines().all(|line| union_pattern(line).is_none())
            && holds(&common.join(SCRIPT_PATH), SCRIPT.as_bytes())
            && memchr::memmem::find(&config, SCRIPT_PATH.as_bytes()).is_some(),
    )
}

/// Replaces the `merge=union` rules that older versions wrote with the driver. If there are none,
/// this starts no process.
pub fn upgrade_merge_rules(dir: &Path, env: &Env) -> Result<()> {
    let Some(own) = git_dir(dir) else { return Ok(()) };
    let rules =
        files::read(&common_dir(&own).join(RULES_PATH), MAX_RULES_BYTES)?.unwrap_or_default();
    if rules.split(|byte| *byte == b'\n').any(|line| union_pattern(line).is_some()) {
        merge_by_lines(dir, &[], env)?;
    }
    Ok(())
}

/// The pattern of a `merge=union` rule that Gitagent wrote. Unlike a user's, it is quoted and
/// starts with a slash.
fn union_pattern(line: &[u8]) -> Option<&[u8]> {
    let pattern = line.trim_ascii_end().strip_suffix(b"merge=union")?;
    (pattern.starts_with(b"\"/") && pattern.ends_with(b"\" ")).then_some(pattern)
}

/// Matches this path alone. Git undoes the quoting first, and then reads the glob.
fn pattern(path: &str) -> String {
    let escape = |c: char| match c {
        '*' | '?' | '[' => format!(r"\\{c}"),
        '\\' => r"\\\\".into(),
        '"' => r#"\""#.into(),
        '\n' => r"\n".into(),
        c => c.into(),
    };
    format!("\"/{}\"", path.chars().map(escape).collect::<String>())
}
