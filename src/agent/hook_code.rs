//! The files that a hook runs, as they were when the agent was loaded.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::root::Root;
use super::script::{MAX_SCRIPT_BYTES, has_script_extension};
use crate::files::os;
use crate::source::path::stem;

/// The variables by which a Claude Code hook names the folder of its scripts.
const FOLDER_VARIABLES: [&str; 2] = ["$CLAUDE_PROJECT_DIR/", "$CLAUDE_PLUGIN_ROOT/"];

#[derive(Debug, Clone)]
pub struct CodeFile {
    pub path: PathBuf,
    pub bytes: Arc<[u8]>,
    /// True if the hook's script loads it, and false if the hook's command names it.
    pub is_helper: bool,
}

/// A script, given by its absolute path, and its helpers.
pub(super) fn of_script(root: &Root, file: &str) -> Vec<CodeFile> {
    locate(root, file).map(|path| with_helpers(root, &path)).unwrap_or_default()
}

/// The scripts that a shell line names, and their helpers. Other files, such as a log, may change.
pub(super) fn of_line(root: &Root, line: &str) -> Vec<CodeFile> {
    let line = line.replace(['"', '\'', '{', '}'], "");
    let words = line.split(|c: char| c.is_whitespace() || ";&|()<>".contains(c));
    let paths = words.filter_map(|word| {
        let inside = FOLDER_VARIABLES.iter().find_map(|folder| word.strip_prefix(folder));
        locate(root, inside.unwrap_or(word))
    });
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.dedup();
    let is_code = |path: &&String| {
        has_script_extension(path) || read(root, path).is_some_and(|bytes| bytes.starts_with(b"#!"))
    };
    paths.iter().filter(is_code).flat_map(|path| with_helpers(root, path)).collect()
}

/// Makes the paths of the agent's own files absolute, since the command runs in the workspace.
pub(super) fn with_absolute_paths(root: &Root, line: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let folder = r#"(?:"?\$\{?CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT)\}?"?/)?"#;
        Regex::new(&format!(r#"{folder}[^\s;&|()<>]+"#)).expect("the pattern is constant")
    });
    if !root.is_elsewhere() {
        return line.to_owned();
    }
    let whole = |found: &Captures| {
        let word = found[0].replace(['"', '\'', '{', '}'], "");
        let inside = FOLDER_VARIABLES.iter().find_map(|folder| word.strip_prefix(folder));
        let path = inside.unwrap_or(&word);
        // A bare name such as `package.json` means the project's file, unless it is a script.
        let is_own = (path.contains('/') || has_script_extension(path))
            && ['"', '\''].iter().all(|quote| found[0].matches(*quote).count().is_multiple_of(2));
        match locate(root, path).filter(|path| is_own && !root.source.is_folder(path)) {
            Some(path) => format!("'{}'", os::slashed(&root.dir.join(path)).replace('\'', r"'\''")),
            None => found[0].to_owned(),
        }
    };
    WORD.replace_all(line, whole).into_owned()
}

fn locate(root: &Root, written: &str) -> Option<String> {
    let inside = Path::new(written).strip_prefix(&root.dir).ok().and_then(Path::to_str);
    root.locate(&[""], inside.unwrap_or(written)).ok()
}

fn read(root: &Root, path: &str) -> Option<Vec<u8>> {
    root.source.bytes(path, MAX_SCRIPT_BYTES).ok()?
}

/// A helper is a script in the same folder that this one names.
fn with_helpers(root: &Root, path: &str) -> Vec<CodeFile> {
    let Some(bytes) = read(root, path) else { return Vec::new() };
    let file = |path: &str, bytes: Vec<u8>, is_helper| CodeFile {
        path: root.dir.join(path),
        bytes: bytes.into(),
        is_helper,
    };
    let (folder, own_name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let text = String::from_utf8_lossy(&bytes).into_owned();
    let is_named = |name: &String| {
        // Python and CommonJS leave out the extension.
        let is_loaded = |module| {
            ["import ", "from ", "./"].iter().any(|it| text.contains(&format!("{it}{module}")))
        };
        let is_imported = stem(name, &["py", "js", "cjs"]).is_some_and(is_loaded);
        name != own_name && has_script_extension(name) && (text.contains(name) || is_imported)
    };
    let names = root.source.list(folder).unwrap_or_default().into_iter().filter(is_named);
    let helpers = names.filter_map(|name| {
        let path = format!("{folder}{name}");
        Some(file(&path, read(root, &path)?, true))
    });
    std::iter::once(file(path, bytes, false)).chain(helpers).collect()
}
