//! The audit log: what each session did, one hash-chained record a line. `docs/audit.md` gives
//! the format, and what the chain can and cannot prove.

mod anchor;
mod chain;
mod log;
mod prune;
mod verify;

use std::{fs, io};

use jiff::SignedDuration;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use chain::{Damage, Fault};
pub use log::FILE;
pub use verify::{Report, verify, verify_text};

use crate::env::Secrets;
use crate::files::{self, StateDir, text};
use crate::protocol::{Message, SessionId, Subtype};
use chain::{ChainLink, ChainReader, seal};
use log::Log;

const RESULT_CHARS: usize = 1_000;

/// One session's writer. It holds no file open, so another session may prune the log meanwhile.
pub struct Audit {
    destination: Destination,
    session_id: SessionId,
    secrets: Secrets,
    /// The session's last record.
    written: Mutex<Option<ChainLink>>,
}

enum Destination {
    File(StateDir),
    /// Takes each line of a chain that only this writer adds to.
    Store(Box<dyn Fn(String) + Send + Sync>),
}

impl Audit {
    /// Fails if the log cannot be written. A retention of 0 days, like none, keeps every record.
    pub fn open(
        state: &StateDir,
        session_id: &SessionId,
        retention_days: Option<u32>,
        secrets: Secrets,
    ) -> io::Result<Self> {
        let log = Log::lock(state, session_id)?;
        if let Some(days) = retention_days.filter(|days| *days > 0) {
            prune::prune(log, SignedDuration::from_hours(i64::from(days) * 24))?;
        }
        let (destination, session_id) = (Destination::File(state.clone()), session_id.clone());
        Ok(Self { destination, session_id, secrets, written: Mutex::new(None) })
    }

    /// Goes on with the chain whose last line is `last`.
    pub fn in_store(
        last: Option<&str>,
        session_id: &SessionId,
        secrets: Secrets,
        add: impl Fn(String) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let written = Mutex::new(last.map(serde_json::from_str).transpose()?);
        let destination = Destination::Store(Box::new(add));
        Ok(Self { destination, session_id: session_id.clone(), secrets, written })
    }

    /// `key` proves which user it was to someone who has the id, and tells nothing to others.
    pub fn record_deletion(&self, key: &str) -> io::Result<()> {
        self.append(&json!({ "event": "user_deleted", "user_key": key }))
    }

    /// Records the message, if it is of a kind that is recorded. It also fails, after recording it,
    /// if the session's earlier records have gone from the log.
    pub fn record(&self, message: &Message) -> io::Result<()> {
        self.event(message).map_or(Ok(()), |event| self.append(&event))
    }

    fn append(&self, event: &Value) -> io::Result<()> {
        let mut event = event.to_string();
        self.secrets.mask_json(&mut event);
        let mut written = self.written.lock();
        let state = match &self.destination {
            Destination::File(state) => state,
            Destination::Store(add) => {
                let last = written.take().unwrap_or_else(|| ChainReader::new(io::empty()).last());
                let seq = last.seq + 1;
                let (line, hash) = seal(&self.session_id, &event, seq, &last.hash);
                add(line);
                *written = Some(ChainLink { seq, hash });
                return Ok(());
            }
        };
        let mut log = match Log::lock(state, &self.session_id) {
            Err(error) if files::is_absent(&error) => {
                fs::create_dir_all(state.path())?;
                Log::lock(state, &self.session_id)
            }
            locked => locked,
        }?;
        let has_lost = written.as_ref().is_some_and(|written| log.has_lost(written));
        log.append(&event)?;
        *written = Some(log.last);
        if has_lost {
            return Err(io::Error::other(format!(
                "this session's earlier records were removed from {FILE}"
            )));
        }
        Ok(())
    }

    fn event(&self, message: &Message) -> Option<Value> {
        Some(match message {
            Message::ToolUse { tool_call_id, tool_name, args } => json!({
                "event": "tool_use", "tool": tool_name, "args": args, "call_id": tool_call_id,
            }),
            Message::ToolResult { tool_call_id, tool_name, content, is_error, .. } => json!({
                "event": "tool_result",
                "tool": tool_name,
                // Mask before truncating, which could leave half a secret.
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
