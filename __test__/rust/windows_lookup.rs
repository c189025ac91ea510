//! How Windows finds programs, on a folder that is laid out as its installers do.

use std::fs;
use std::io::ErrorKind;

use gitagent::env::Env;
use gitagent::process::lookup::{Arguments, look_up};
use tempfile::TempDir;

const FILES: [&str; 10] = [
    "System32/bash.exe",
    "Python/python.exe",
    "WindowsApps/python3.exe",
    "nodejs/node.exe",
    "nodejs/npx",
    "nodejs/npx.cmd",
    "Git/cmd/git.exe",
    "Git/bin/sh.exe",
    "Git/bin/bash.exe",
    "project/bin/server.cmd",
];

fn machine(path: &[&str]) -> (TempDir, Env) {
    let root = TempDir::new().unwrap();
    for file in FILES.map(|file| root.path().join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    let folders: Vec<_> =
        path.iter().map(|it| root.path().join(it).display().to_string()).collect();
    let mut env = Env::default();
    env.set("PATH", format!(";bin;{}", folders.join(";")));
    (root, env)
}

#[test]
fn a_line_for_unix_finds_its_program() {
    let (root, env) = machine(&["System32", "Python", "WindowsApps", "nodejs", "Git/cmd"]);
    let cwd = root.path().join("project");
    let quoted = |line: &str| Arguments::Quoted(line.into());
    let cases: [(&[&str], _, _); 7] = [
        (&["npx", "-y", "a b"], "nodejs/npx.cmd", Arguments::Plain(&["-y", "a b"])),
        (&["node.exe"], "nodejs/node.exe", Arguments::Plain(&[])),
        (&["/usr/bin/env", "-S", "node", "a.js"], "nodejs/node.exe", Arguments::Plain(&["a.js"])),
        (&["/usr/bin/python3", "a.py"], "Python/python.exe", Arguments::Plain(&["a.py"])),
        (&["bin/server"], "project/bin/server.cmd", Arguments::Plain(&[])),
        (&["/usr/bin/env", "bash", r"C:\a*.sh"], "Git/bin/bash.exe", quoted(r#""C:\\a*.sh""#)),
        (&["/bin/sh", "-c", r#"echo "a""#], "Git/bin/sh.exe", quoted(r#""-c" "echo \"a\"""#)),
    ];
    for (argv, file, arguments) in cases {
        assert_eq!(look_up(argv, &cwd, &env).unwrap(), (root.path().join(file), arguments));
    }
    assert_eq!(look_up(&["server"], &cwd, &env).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_missing_shell_says_where_to_get_one() {
    let (root, env) = machine(&["nodejs"]);
    let error = look_up(&["/bin/sh"], root.path(), &env).unwrap_err();
    assert!(error.to_string().contains("Install Git for Windows"), "{error}");
}
