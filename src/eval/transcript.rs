//! A run as Markdown, for people and for the models that judge it or learn from it.

use super::report::{Run, Status};
use crate::files::text;
use crate::protocol::{Message, Subtype};

const MAX_RESULT_CHARS: usize = 8_000;

/// What was said and done.
pub(super) fn of_messages(messages: &[Message]) -> String {
    let part = |message: &Message| {
        let (title, body) = match message {
            Message::User(prompt) => ("User".into(), prompt.content.clone()),
            Message::Assistant(reply) if !reply.content.is_empty() => {
                ("Agent".into(), reply.content.clone())
            }
            Message::ToolUse { tool_name, args, .. } => {
                (format!("Call of {}", code(tool_name)), serde_json::to_string_pretty(args).ok()?)
            }
            Message::ToolResult { tool_name, content, is_error, .. } => {
                let title = format!(
                    "{} of {}",
                    if *is_error { "Error" } else { "Result" },
                    code(tool_name)
                );
                (title, text::abridge(content, MAX_RESULT_CHARS).into())
            }
            Message::System { subtype: Subtype::SessionStart | Subtype::SessionEnd, .. } => {
                return None;
            }
            Message::System { content, .. } => ("Gitagent".into(), content.clone()),
            _ => return None,
        };
        Some(format!("### {title}\n\n{}\n\n", fenced(&body, "text")))
    };
    messages.iter().filter_map(part).collect()
}

pub(super) fn whole(case: &str, version: &str, run: &Run, conversation: &str) -> String {
    let status = match run.status {
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::Error => "error",
    };
    let checks = run
        .checks
        .iter()
        .map(|it| format!("{} {}", if it.passed { "✓" } else { "✗" }, it.describe()));
    let lines: Vec<_> = run.cause.iter().cloned().chain(checks).chain(run.notes.clone()).collect();
    let (case, version, lines) = (code(case), code(version), fenced(&lines.join("\n"), "text"));
    format!("# {case}: {status}\n\nOn {version}.\n\n{lines}\n\n## Conversation\n\n{conversation}")
}

/// A block that its own text cannot end.
pub(super) fn fenced(body: &str, language: &str) -> String {
    let fence = "`".repeat(longest_backticks(body).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", body.trim_end_matches('\n'))
}

/// Text on one line that Markdown shows as it is.
pub(super) fn code(text: &str) -> String {
    let (line, marks) = (text::one_line(text), "`".repeat(longest_backticks(text) + 1));
    let space = if marks.len() > 1 { " " } else { "" };
    format!("{marks}{space}{line}{space}{marks}")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
