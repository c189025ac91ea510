//! Translates between our hooks and Claude Code's, whose scripts expect other names for tools and
//! arguments, and can also leave notes for the model.

use std::path::Path;

use serde_json::{Value, json};

use super::payload::HookSessionInfo;
use crate::agent::HookEntry;
use crate::files::yaml::Loose;
use crate::protocol::{HookEvent, HookKind, Object, tool_spellings};
use crate::workspace::Workspace;

/// A tool, our name for one of its arguments, and Claude Code's.
const ARGUMENTS: [(&str, &str, &str); 6] = [
    ("read", "path", "file_path"),
    ("write", "path", "file_path"),
    ("edit", "path", "file_path"),
    ("grep", "ignore_case", "-i"),
    ("delegate", "agent", "subagent_type"),
    ("delegate", "task", "prompt"),
];

/// Adds Claude Code's fields to our payload.
pub(super) fn extend_payload(
    payload: &mut Value,
    event: HookEvent<'_>,
    entry: &HookEntry,
    session_info: &HookSessionInfo,
    workspace: &Workspace,
) {
    payload["hook_event_name"] = json!(event.kind().claude_code_name());
    payload["cwd"] = workspace.dir.to_string_lossy().into();
    payload["permission_mode"] = (session_info.permission_mode)().name().into();
    match event {
        HookEvent::SessionStart => payload["source"] = session_info.source().into(),
        HookEvent::SessionEnd => payload["reason"] = "other".into(),
        HookEvent::PreToolUse { tool, args }
        | HookEvent::PostToolUse { tool, args, .. }
        | HookEvent::PostToolFailure { tool, args, .. } => {
            // If the hook's matcher uses our name for the tool, its script expects that name too.
            let name = tool_spellings(tool).nth(1).filter(|_| !entry.scope.lists_exactly(tool));
            payload["tool_name"] = name.as_deref().unwrap_or(tool).into();
            payload["tool_input"] = to_tool_input(tool, args, workspace).into();
        }
        _ => {}
    }
    if let HookEvent::PostToolUse { tool, result, .. } = event {
        payload["tool_response"] = match tool {
            "cli" => json!({ "stdout": result, "stderr": "", "interrupted": false }),
            "write" | "edit" => {
                json!({ "filePath": payload["tool_input"]["file_path"], "success": true })
            }
            _ => result.into(),
        };
    }
}

fn to_tool_input(tool: &str, args: &Object, workspace: &Workspace) -> Object {
    let mut input = args.clone();
    for (_, ours, theirs) in ARGUMENTS.iter().filter(|(name, ..)| *name == tool) {
        rename(&mut input, ours, theirs);
    }
    // Guards compare it with `cwd` or with a pattern, so it must be absolute and hold no `..`.
    convert_path(tool, &mut input, |path| {
        let path = path.strip_prefix(workspace.working_dir()).unwrap_or(path);
        let absolute = workspace.env.resolve(&workspace.dir, path);
        workspace.env.folder(Some(&absolute)).to_string_lossy().into_owned()
    });
    scale_timeout(tool, &mut input, 1e3);
    input
}

/// Our arguments, from the `updatedInput` of a verdict.
pub(super) fn from_tool_input(tool: &str, mut input: Object, workspace: &Workspace) -> Object {
    convert_path(tool, &mut input, |path| {
        path.strip_prefix(&workspace.dir).unwrap_or(path).to_string_lossy().into_owned()
    });
    scale_timeout(tool, &mut input, 1e-3);
    for (_, ours, theirs) in ARGUMENTS.iter().filter(|(name, ..)| *name == tool) {
        rename(&mut input, theirs, ours);
    }
    input
}

fn rename(args: &mut Object, from: &str, to: &str) {
    if let Some(value) = args.shift_remove(from) {
        args.insert(to.into(), value);
    }
}

fn convert_path(tool: &str, input: &mut Object, convert: impl Fn(&Path) -> String) {
    if let ("read" | "write" | "edit", Some(Value::String(path))) =
        (tool, input.get_mut("file_path"))
    {
        *path = convert(Path::new(path));
    }
}

/// Claude Code counts a command's timeout in milliseconds.
fn scale_timeout(tool: &str, input: &mut Object, factor: f64) {
    if let ("cli", Some(timeout)) = (tool, input.get("timeout").and_then(Value::as_f64)) {
        let scaled = timeout * factor;
        // A shell cannot compare `5000.0` as a number.
        let value = if scaled.fract() == 0.0 { json!(scaled as i64) } else { json!(scaled) };
        input.insert("timeout".into(), value);
    }
}

/// The messages that a hook printed besides its verdict.
#[derive(Default)]
pub(super) struct HookMessages {
    pub for_model: Option<String>,
    pub for_user: Option<String>,
}

impl HookMessages {
    pub fn printed(kind: HookKind, stdout: &str) -> Self {
        match serde_json::from_str::<Value>(stdout) {
            Ok(output) if output.is_object() => Self {
                for_model: [output.field(&["hook_specific_output"]), &output]
                    .into_iter()
                    .find_map(|holder| holder.field(&["additional_context"]).text()),
                for_user: output.field(&["system_message"]).text(),
            },
            _ if matches!(kind, HookKind::SessionStart | HookKind::PreQuery) => {
                Self { for_model: Value::from(stdout).text(), for_user: None }
            }
            _ => Self::default(),
        }
    }
}
