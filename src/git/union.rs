//! Lets two clones' changes to a file merge without a conflict. The rule goes into the clone's
//! `info/attributes`: git reads that at every merge and rebase, and no file or commit changes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::{Git, GitError};
use crate::env::Env;
use crate::files;

/// Gives git's `union` driver to those of `paths` for which the user has chosen none.
pub fn merge_by_union(dir: &Path, paths: &[&str], env: &Env) -> Result<(), GitError> {
    let git = Git::new(dir, env);
    // A commit holds the file behind a link.
    let real: Vec<_> = paths.iter().map(|path| files::real_path(&dir.join(path))).collect();
    let real = real.iter().filter_map(|path| path.to_str());
    let answer = git.run(["check-attr", "-z", "merge", "--"].into_iter().chain(real))?;
    let fields: Vec<_> = answer.split('\0').collect();
    let lacking: Vec<_> = fields.chunks(3).filter(|it| it.ends_with(&["unspecified"])).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let top = files::real_path(git.run(["rev-parse", "--show-toplevel"])?.as_ref());
    let file = dir.join(git.run(["rev-parse", "--git-path", "info/attributes"])?);
    let is_open_ended = fs::read(&file).is_ok_and(|old| !old.ends_with(b"\n"));
    let mut rules = String::from(if is_open_ended { "\n" } else { "" });
    for path in lacking.iter().filter_map(|it| Path::new(it[0]).strip_prefix(&top).ok()) {
        rules.push_str(&format!("{} merge=union\n", pattern(&files::os::slashed(path))));
    }
    fs::create_dir_all(file.parent().unwrap_or(dir))?;
    Ok(File::options().create(true).append(true).open(file)?.write_all(rules.as_bytes())?)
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
