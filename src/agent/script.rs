//! How a tool's or a hook's script is started.

use std::time::Duration;

use serde_json::Value;

use super::root::Root;
use crate::files::text;
use crate::files::yaml::{Loose, lenient};
use crate::protocol::Result;
use crate::source::path::{file_name, has_extension};

pub(super) const MAX_SCRIPT_BYTES: u64 = 256 << 20;
const BY_EXTENSION: [(&str, &str); 9] = [
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("ts", "node"),
    ("py", "python3"),
    ("rb", "ruby"),
    ("pl", "perl"),
    ("go", "go"),
    ("bash", "bash"),
];

/// A program and its arguments.
#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub argv: Vec<String>,
    /// The script as users see it, if the command is one.
    pub script: Option<String>,
}

impl Launch {
    pub fn program(argv: Vec<String>) -> Self {
        Self { argv, script: None }
    }

    /// The interpreter is `runtime`, else the `#!` line's, else the extension's, else `sh`. The
    /// script needs no execute bit.
    pub(super) fn script(
        root: &Root,
        bases: &[&str],
        written: &str,
        runtime: Option<String>,
    ) -> Result<Self> {
        let missing = |why: &str| format!("the script \"{written}\" {why}");
        let path = root.locate(bases, written).map_err(missing)?;
        let bytes = root.source.bytes(&path, MAX_SCRIPT_BYTES);
        let bytes = bytes.map_err(|problem| missing(&problem.cause))?.unwrap_or_default();
        let start = &bytes[..bytes.len().min(1_024)];
        let file = root.dir.join(&path).to_string_lossy().into_owned();
        let script = Some(root.show(&path));
        if runtime.is_none() && start.contains(&0) {
            return Ok(Self { script, ..Self::program(vec![file]) });
        }

        let start = text::decode(start).text;
        let shebang = start.lines().next().and_then(|line| line.strip_prefix("#!"));
        let by_extension = BY_EXTENSION.iter().find(|(it, _)| has_extension(&path, &[it]));
        let interpreter =
            runtime.as_deref().or(shebang).or(by_extension.map(|(_, program)| *program));
        let mut argv: Vec<_> = match interpreter.map_or("", str::trim) {
            "" => "sh",
            "go" => "go run",
            "deno" => "deno run --allow-all",
            other => other,
        }
        .split_whitespace()
        .map(str::to_owned)
        .collect();
        let is_shell = argv
            .iter()
            .any(|word| matches!(file_name(word), "sh" | "bash" | "dash" | "zsh" | "ksh"));
        // A shell reads a BOM or CR as part of a word, so it is handed the clean text, with `$0` intact.
        if is_shell && (bytes.starts_with(text::BOM.as_bytes()) || text::Style::of(&bytes).crlf) {
            argv.extend(["-c".into(), text::decode(&bytes).text]);
        }
        argv.push(file);
        Ok(Self { argv, script })
    }
}

pub(super) fn has_script_extension(path: &str) -> bool {
    let mut extensions = BY_EXTENSION.iter().map(|(extension, _)| *extension).chain(["sh"]);
    extensions.any(|extension| has_extension(path, &[extension]))
}

/// `timeout` in seconds, or `timeout_ms`.
pub(super) fn timeout(entry: &Value) -> Option<Duration> {
    let number = |key| entry.field(&[key]).number();
    lenient::time_limit(number("timeout").or(number("timeout_ms").map(|ms| ms / 1e3)))
}
