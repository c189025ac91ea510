//! Lists the files that control git in a folder: settings, hooks and the scripts that they name.

use std::path::{Path, PathBuf};

use super::Git;
use crate::env::Env;
use crate::protocol::Result;

/// The last component of each setting whose value is a command.
const COMMAND_SETTINGS: [&str; 14] = [
    "fsmonitor",
    "sshcommand",
    "editor",
    "pager",
    "askpass",
    "clean",
    "smudge",
    "process",
    "textconv",
    "command",
    "external",
    "driver",
    "program",
    "helper",
];

#[derive(Default)]
pub struct ControlFiles {
    /// The git folders, if the folder is the root of its repository.
    pub own_folders: Vec<PathBuf>,
    /// The files that settings include. Git skips one that is missing.
    pub includes: Vec<PathBuf>,
    /// Git folders, hooks, settings and the scripts that they name. Not all need exist.
    pub paths: Vec<PathBuf>,
}

pub fn control_files(dir: &Path, env: &Env) -> Result<ControlFiles> {
    if !super::is_in_repository(dir) {
        return Ok(ControlFiles::default());
    }
    let git = Git::new(dir, env);
    let locate = |what: &[&str]| git.run(["rev-parse"].iter().chain(what)).map(|it| dir.join(it));
    let top = locate(&["--show-toplevel"])?;
    let folders = vec![locate(&["--git-common-dir"])?, locate(&["--absolute-git-dir"])?];
    let mut paths = folders.clone();
    paths.push(locate(&["--git-path", "hooks"])?);

    let settings = git.run(["config", "--list", "--show-origin", "--null"])?;
    let mut includes = Vec::new();
    let mut fields = settings.split('\0');
    while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
        let file = origin.strip_prefix("file:").map(|file| top.join(file));
        let (key, value) = setting.split_once('\n').unwrap_or((setting, ""));
        let name = key.rsplit('.').next().unwrap_or(key);
        if super::config::is_include(key) {
            includes
                .extend(file.iter().filter_map(|it| it.parent()).map(|it| env.resolve(it, value)));
        } else if COMMAND_SETTINGS.contains(&name) {
            let words = value.split(['"', '\'', '!']).flat_map(|it| it.split(' ').chain([it]));
            paths.extend(words.map(|word| env.resolve(&top, word)).filter(|path| path.is_file()));
        }
        paths.extend(file);
    }
    paths.dedup();

    // `git status` enters each submodule, and obeys the settings that it finds there.
    let index = git.run(["-c", "core.fsmonitor=false", "ls-files", "--stage", "-z"])?;
    let submodules =
        index.split('\0').filter_map(|it| it.strip_prefix("160000 ")?.split_once('\t'));
    paths.extend(submodules.map(|(_, path)| dir.join(path).join(".git")));

    let is_top = top.canonicalize()? == dir.canonicalize()?;
    let own_folders = if is_top { folders } else { Vec::new() };
    Ok(ControlFiles { own_folders, includes, paths })
}
