//! A folder of `src/` imports from lower rows only. `ARCHITECTURE.md` explains the rows.

use std::fs;
use std::path::{Path, PathBuf};

const ROWS: &[&[&str]] = &[
    &["protocol", "env"],
    &["process", "http", "files", "host"],
    &["git", "workspace"],
    &["source"],
    &["agent", "model", "memory", "sandbox", "journal", "snapshot"],
    &["tools", "policy", "hooks", "install", "remote", "observe"],
    &["mcp"],
    &["session"],
    &["chat", "schedule", "workflow"],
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
