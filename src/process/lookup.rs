//! Resolves Unix command lines on Windows. Agents move between machines, so they get a Unix shell
//! everywhere, on Windows that of Git for Windows. This is compiled and tested on every platform.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::env::Env;

/// What can be started with no interpreter. npm installs `npx` as a `.cmd` file.
const EXTENSIONS: [&str; 4] = [".exe", ".com", ".cmd", ".bat"];
const SHELLS: [&str; 2] = ["sh", "bash"];

#[derive(Debug, PartialEq)]
pub enum Arguments<'a> {
    Plain(&'a [&'a str]),
    /// The rest of the command line, for a shell that reads it by rules of its own.
    Quoted(String),
}

pub fn look_up<'a>(
    argv: &'a [&'a str],
    cwd: &Path,
    env: &Env,
) -> io::Result<(PathBuf, Arguments<'a>)> {
    let (["/usr/bin/env", "-S", rest @ ..] | ["/usr/bin/env", rest @ ..] | rest) = argv;
    let [written, arguments @ ..] = rest else { return Err(ErrorKind::InvalidInput.into()) };
    let system = ["/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"];
    let name = system.iter().find_map(|folder| written.strip_prefix(folder)).unwrap_or(written);
    if SHELLS.contains(&name) {
        let line: Vec<_> = arguments.iter().map(|word| quote(word)).collect();
        return Ok((shell(name, env)?, Arguments::Quoted(line.join(" "))));
    }
    let file = match name {
        _ if name.contains(['/', '\\']) => runnable(cwd, name),
        // Python's own installer gives it no other name, and `python3` opens the app store.
        "python3" => on_path(&["python3", "python"], env),
        _ => on_path(&[name], env),
    };
    Ok((file.ok_or(ErrorKind::NotFound)?, Arguments::Plain(arguments)))
}

/// The places where bash is installed, the preferred one first.
pub fn bash(env: &Env) -> Vec<PathBuf> {
    if cfg!(windows) {
        // `look_up` finds it again by this name, and then quotes its arguments as it needs them.
        return shell("bash", env).map(|_| PathBuf::from("bash")).into_iter().collect();
    }
    on_unix_path("bash", env).collect()
}

/// With a bare name and a `PATH` of its own, Rust starts a program by `fork`, which copies the page
/// tables of all of Node. With a whole path it uses `posix_spawn`, which does not.
pub fn git(env: &Env) -> PathBuf {
    on_unix_path("git", env).find(|_| cfg!(unix)).unwrap_or_else(|| "git".into())
}

fn on_unix_path<'a>(name: &'a str, env: &'a Env) -> impl Iterator<Item = PathBuf> + 'a {
    let folders = env.get("PATH").unwrap_or_default().split(':').map(Path::new);
    let files = folders.filter(|folder| folder.is_absolute()).map(move |folder| folder.join(name));
    files.filter(|file| file.is_file())
}

/// Git's comes first: the `bash` on `PATH` may be WSL's, which is another machine.
fn shell(name: &str, env: &Env) -> io::Result<PathBuf> {
    let git = on_path(&["git"], env).unwrap_or_default();
    // Git is in `cmd`, `bin` or `mingw64/bin`. The shell in `bin` puts Unix's tools on `PATH`.
    let roots = git.ancestors().skip(2).take(2);
    let of_git = roots.filter_map(|root| runnable(&root.join("bin"), name)).next();
    of_git.or_else(|| on_path(&[name], env)).ok_or_else(|| {
        let cause = format!("there is no {name}. Install Git for Windows, which has one.");
        io::Error::new(ErrorKind::NotFound, cause)
    })
}

/// The current folder is never searched, since it may be untrusted.
fn on_path(names: &[&str], env: &Env) -> Option<PathBuf> {
    let folders = env.get("PATH")?.split(';').map(|folder| Path::new(folder.trim_matches('"')));
    let mut folders = folders.filter(|folder| folder.is_absolute());
    folders.find_map(|folder| names.iter().find_map(|name| runnable(folder, name)))
}

fn runnable(folder: &Path, name: &str) -> Option<PathBuf> {
    let is_whole = EXTENSIONS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
    let endings = if is_whole { &[""][..] } else { &EXTENSIONS };
    let mut files = endings.iter().map(|ending| folder.join(format!("{name}{ending}")));
    // An app store's alias can be started, but not followed.
    files.find(|file| file.symlink_metadata().is_ok_and(|found| !found.is_dir()))
}

/// Git's shell expands globs in a bare word, and takes every backslash in quotes as an escape.
fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
}
