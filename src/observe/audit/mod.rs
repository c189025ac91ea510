//! The audit log: what each session did, one hash-chained record a line. `docs/audit.md` gives
//! the format, and what the chain can and cannot prove.

mod anchor;
mod chain;
mod log;
mod prune;
mod verify;

use std::io;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use chain::{Damage, Fault};
pub use verify::{Report, verify};

use crate::env::Secrets;
use crate::files::{StateDir, text};
use crate::protocol::{Message, Subtype};
use log::Log;

pub const FILE: &str = "audit.jsonl";
const RESULT_CHARS: usize = 1_000;

/// One session's pen. It holds no file open, so the log may be pruned or moved meanwhile.
pub struct Audit {
    state: StateDir,
    session_id: String,
    secrets: Secrets,
}

impl Audit {
    /// Fails if the log cannot be written. A retention of 0 days, like none, keeps every record.
    pub fn open(
        state: &StateDir,
        session_id: &str,
        retention_days: Option<u32>,
        secrets: Secrets,
    ) -> io::Result<Self> {
        let log = Log::lock(state, session_id)?;
        if let Some(days) = retention_days.filter(|days| *days > 0)
            && let Ok(cutoff) =
                Timestamp::now().checked_sub(SignedDuration::from_hours(i64::from(days) * 24))
        {
            prune::prune(log, cutoff)?;
        }
        Ok(Self { state: state.clone(), session_id: session_id.to_owned(), secrets })
    }

    /// Records the message, if it is of a kind that is recorded.
    pub fn hear(&self, message: &Message) -> io::Result<()> {
        let Some(event) = self.event(message) else { return Ok(()) };
        let mut event = event.to_string();
        self.secrets.mask_json(&mut event);
        Log::lock(&self.state, &self.session_id)?.append(&event)
    }

    fn event(&self, message: &Message) -> Option<Value> {
        Some(match message {
            Message::ToolUse { tool_call_id, tool_name, args } => json!({
                "event": "tool_use", "tool": tool_name, "args": args, "call_id": tool_call_id,
            }),
            Message::ToolResult { tool_call_id, tool_name, content, is_error } => json!({
                "event": "tool_result",
                "tool": tool_name,
                // Masked before the cut, which could leave half a secret.
                "result": text::head(&self.secrets.mask(content), RESULT_CHARS),
                "is_error": is_error,
                "call_id": tool_call_id,
            }),
            Message::Assistant(_) => json!({ "event": "response" }),
            Message::System { subtype, content, .. } => match subtype {
                Subtype::SessionStart => json!({ "event": "session_start" }),
                Subtype::SessionEnd => json!({ "event": "session_end" }),
                Subtype::HookBlocked => json!({ "event": "hook_blocked", "reason": content }),
                Subtype::Error => json!({ "event": "error", "error": content }),
                _ => return None,
            },
            Message::Delta { .. } | Message::User(_) => return None,
        })
    }
}
