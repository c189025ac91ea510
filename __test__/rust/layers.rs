//! A folder of `src/` imports from lower rows only. `ARCHITECTURE.md` explains the rows.

use std::fs;
use std::path::{Path, PathBuf};

const ROWS: &[&[&str]] = &[
    &["protocol"],
    &["env"],
    &["process", "http", "files", "host"],
    &["git", "workspace"],
    &["source"],
    &["folders"],
    &["agent", "model", "memory", "journal", "snapshot"],
    &["tools", "policy", "hooks", "install", "remote", "observe"],
    &["mcp", "sandbox", "store"],
    &["session"],
    &["chat", "eval", "schedule", "workflow"],
    &["service"],
    &["acp", "mcp_server"],
    &["cli"],
    &["node"],
];

fn row(folder: &str) -> usize {
    ROWS.iter()
        .position(|row| row.contains(&folder))
        .unwrap_or_else(|| panic!("{folder} has no row"))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn folders_import_from_lower_rows_only() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for folder in
        entries(&source).into_iter().filter(|path| path.is_dir() && !path.ends_with("node"))
    {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let mut pending = entries(&folder);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(entries(&path));
                continue;
            }
            for rest in fs::read_to_string(&path).unwrap().split("crate::").skip(1) {
                let group = rest.strip_prefix('{').and_then(|rest| rest.split('}').next());
                for import in group.map_or(vec![rest], |group| group.split(',').collect()) {
                    let used = import.trim().split(|c: char| !c.is_alphanumeric()).next().unwrap();
                    let is_below = used == name || row(used) < row(name);
                    assert!(is_below, "{} imports {used}", path.display());
                }
            }
        }
    }
}

#[test]
fn what_only_unix_has_stays_in_its_places() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let places = ["files/os", "process/unix", "sandbox/local", "observe/telemetry/resource.rs"];
    let mut pending = entries(&source);
    while let Some(path) = pending.pop() {
        if places.iter().any(|place| path.ends_with(place)) {
            continue;
        }
        if path.is_dir() {
            pending.extend(entries(&path));
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        for name in ["os::unix", "os::fd", "nix::", "rustix::", "libc::"] {
            assert!(!text.contains(name), "{} uses {name}; see files/os", path.display());
        }
    }
}
