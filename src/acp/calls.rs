//! How an editor shows a call: its title, kind and file, its diff and its output.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    ContentBlock, Diff, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation,
    ToolCallUpdateFields, ToolKind,
};
use serde_json::Value;

use crate::files::text;
use crate::protocol::{FileChange, Hunk, Object, own_tool_name};

const MAX_TITLE_CHARS: usize = 200;
const MAX_OUTPUT_CHARS: usize = 50_000;

pub(super) fn describe(id: ToolCallId, name: &str, args: &Object, cwd: &Path) -> ToolCall {
    // A stored call has the name as the model spelt it.
    let name = own_tool_name(name);
    let (kind, subject) = match name {
        "read" => (ToolKind::Read, "path"),
        "write" | "edit" => (ToolKind::Edit, "path"),
        "grep" | "glob" => (ToolKind::Search, "pattern"),
        "cli" => (ToolKind::Execute, "command"),
        "web_fetch" => (ToolKind::Fetch, "url"),
        "task_tracker" => (ToolKind::Think, "action"),
        _ => (ToolKind::Other, "action"),
    };
    let subject = args.get(subject).or(args.get("file_path")).and_then(Value::as_str);
    let title = match subject {
        Some(command) if kind == ToolKind::Execute => command.to_owned(),
        Some(subject) => format!("{name} {}", text::abridge(subject, MAX_TITLE_CHARS)),
        None => name.to_owned(),
    };
    let file = subject
        .filter(|it| matches!(kind, ToolKind::Read | ToolKind::Edit) && !it.starts_with('~'));
    let line = args.get("offset").and_then(Value::as_u64).and_then(|it| u32::try_from(it).ok());
    ToolCall::new(id, title)
        .name(name)
        .kind(kind)
        .locations(Vec::from_iter(file.map(|it| ToolCallLocation::new(cwd.join(it)).line(line))))
        .raw_input(Value::from(args.clone()))
}

/// One diff for each changed part of the file, and where each starts.
pub(super) fn changed(change: &FileChange, cwd: &Path) -> ToolCallUpdateFields {
    let path = cwd.join(&change.path);
    let Some(hunks) = &change.hunks else {
        let note = format!("The change to {} is binary, or too large to show.", change.path);
        return ToolCallUpdateFields::new().content(vec![output(&note)]);
    };
    let diffs = hunks.iter().map(|hunk| {
        let old = (!change.is_new).then(|| side(hunk, '+'));
        match side(hunk, '-') {
            new if old.as_ref() == Some(&new) => output("Only line endings change."),
            new => Diff::new(&path, new).old_text(old).into(),
        }
    });
    let first_change = |hunk: &Hunk| {
        hunk.new_start + hunk.lines.iter().take_while(|it| it.starts_with(' ')).count()
    };
    let line = hunks.first().and_then(|hunk| u32::try_from(first_change(hunk)).ok());
    ToolCallUpdateFields::new()
        .content(diffs.collect::<Vec<_>>())
        .locations(vec![ToolCallLocation::new(&path).line(line)])
}

/// The hunk's lines without those of that sign. A hunk does not say how its last line ends.
fn side(hunk: &Hunk, without: char) -> String {
    let kept = hunk.lines.iter().filter(|line| !line.starts_with(without));
    kept.map(|line| line.get(1..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
}

/// Editors read text as Markdown, so output goes in a fence that it cannot close.
pub(super) fn output(output: &str) -> ToolCallContent {
    let output = text::abridge(output.trim_end(), MAX_OUTPUT_CHARS);
    let longest = output.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    ContentBlock::from(format!("{fence}\n{output}\n{fence}")).into()
}
