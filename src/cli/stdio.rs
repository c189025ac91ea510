//! JSON-RPC on stdin and stdout, one message a line. Lines that no library should have to read
//! are answered here.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::unfold;
use regex::Regex;
use serde_json::{Value, json};

use super::terminal::{Received, TerminalRequest};
use super::{Stream, Terminal};
use crate::host::Lines;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

pub(super) fn open(terminal: Arc<dyn Terminal>) -> Lines {
    let incoming = unfold(terminal.clone(), async |terminal| {
        let line = next_message(&terminal).await?;
        Some((line, terminal))
    });
    let send = Arc::new(move |line: &str| terminal.write(Stream::Stdout, &format!("{line}\n")));
    Lines { incoming: incoming.boxed(), send }
}

async fn next_message(terminal: &Arc<dyn Terminal>) -> Option<String> {
    loop {
        let (id, code, message) = match terminal.read(TerminalRequest::ReadMessage).await.ok()?? {
            Received::Line(line) if line.trim().is_empty() => continue,
            Received::Line(line) => match serde_json::from_str::<Value>(&line) {
                Ok(_) => return Some(line),
                Err(error) => {
                    let id = request_id(&line, &line).unwrap_or_default();
                    (id, PARSE_ERROR, format!("Parse error: {error}"))
                }
            },
            Received::TooLarge { head, tail } => {
                let message = "The message is larger than the limit of 32 MB".into();
                (request_id(&head, &tail).unwrap_or_default(), INVALID_REQUEST, message)
            }
        };
        let error =
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
        terminal.write(Stream::Stdout, &format!("{error}\n"));
    }
}

/// The id of a request that has it before or after its `params`, so that its sender stops waiting.
pub fn request_id(head: &str, tail: &str) -> Option<Value> {
    const ID: &str = r#""id"\s*:\s*(-?\d+|"[^"\\]*")"#;
    let (before, _) = head.split_once("\"params\"")?;
    let find =
        |pattern: &str, text| Some(Regex::new(pattern).ok()?.captures(text)?.get(1)?.as_str());
    let id = find(ID, before).or_else(|| find(&format!(r"{ID}[^{{}}\[\]]*\}}\s*$"), tail))?;
    serde_json::from_str(id).ok()
}
