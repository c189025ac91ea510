//! Folders, repositories and a private environment.

use std::fs;
use std::path::Path;

use gitagent::env::Env;
use gitagent::process;
use tempfile::TempDir;

pub fn env(dir: &Path) -> Env {
    let vars = [("PATH", env!("PATH")), ("GIT_CONFIG_NOSYSTEM", "1")];
    Env::new(
        vars.map(|(name, value)| (name.into(), value.into())).into(),
        dir.into(),
        dir.join("home"),
    )
}

pub fn put(dir: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        fs::write(dir.join(path), text).unwrap();
    }
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    put(dir.path(), files);
    dir
}

pub fn git(dir: &Path, args: &[&str]) {
    let mut command = process::command("git", dir, &env(dir));
    command.args(["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]).args(args);
    let output = process::output(command, b"").unwrap();
    assert!(output.status.success(), "{output:?}");
}
