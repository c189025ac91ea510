//! Sorts what a server sends into messages, faulty messages and noise. rmcp would leave a call
//! waiting for an answer that it cannot read. It would also answer each log line that is JSON with
//! an error, which a server that logs what it receives would log too, without end.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::ChildStdout;
use tokio::time::{Instant, timeout_at};

use super::endpoint::{MAX_MESSAGE_BYTES, OVERSIZED_ANSWER};

/// Stands for the method of a request that cannot be read.
pub(super) const INVALID_REQUEST: &str = "gitagent/invalid";
pub(super) const INVALID_ANSWER: &str = "its answer is not valid MCP";
const BUFFER_BYTES: usize = 64 << 10;
/// A line that looks like a broken answer may be the log of one, so the real one gets this long.
const GRACE: Duration = Duration::from_secs(1);
const MAX_SUSPECTS: usize = 1_000;

/// A faulty message that has an id becomes one that fails its call, or that we refuse. `None` for
/// noise.
pub fn read(bytes: &[u8]) -> Option<ServerJsonRpcMessage> {
    let faulty = || stand_in(bytes).or_else(|| broken_answer(bytes));
    serde_json::from_slice(bytes).ok().or_else(|| serde_json::from_value(faulty()?).ok())
}

fn failure(id: impl Serialize, cause: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32600, "message": cause } })
}

fn stand_in(bytes: &[u8]) -> Option<Value> {
    let faulty: Value = serde_json::from_slice(bytes).ok()?;
    let id = faulty.get("id").filter(|id| id.is_string() || id.is_i64())?;
    faulty.get("jsonrpc")?;
    Some(match faulty.get("method") {
        Some(_) => json!({ "jsonrpc": "2.0", "id": id, "method": INVALID_REQUEST }),
        None => failure(id, INVALID_ANSWER),
    })
}

/// The failure for text that is not JSON, if the outermost keys in it are those of an answer.
fn broken_answer(bytes: &[u8]) -> Option<Value> {
    let start = bytes.iter().position(|byte| *byte == b'{')?;
    let (mut rest, mut depth) = (&bytes[start..], 0_isize);
    // After other text, it takes more to count as an answer.
    let (mut id, mut is_rpc, mut is_answer) = (None, false, start == 0);
    while let Some(byte) = rest.first() {
        let mut length = 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                let mut strings = Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
                let Some(Ok(_)) = strings.next() else { break };
                length = strings.byte_offset();
                let value = rest[length..].trim_ascii_start().strip_prefix(b":");
                match (&rest[1..length - 1], value.filter(|_| depth == 1)) {
                    (b"method", Some(_)) => return None,
                    (b"jsonrpc", Some(_)) => is_rpc = true,
                    (b"result" | b"error", Some(_)) => is_answer = true,
                    (b"id", Some(value)) => {
                        id = Deserializer::from_slice(value).into_iter::<i64>().next()?.ok();
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        rest = &rest[length..];
    }
    id.filter(|_| is_rpc && is_answer).map(|id| failure(id, INVALID_ANSWER))
}

/// An HTTP event stream, with each message treated as by [`read`]. If the stream is the answer to
/// `call`, a message that is too large or too broken to show its id fails that call.
pub(super) fn sifted_events(events: BoxedSseResponse, call: Option<RequestId>) -> BoxedSseResponse {
    let sifted = events.map(move |event| {
        let fail = |cause| call.as_ref().map(|id| failure(id, cause));
        let faulty = match &event {
            // rmcp keeps the type of this error to itself.
            Err(error) if error.to_string().contains("exceeded the maximum size") => {
                fail(OVERSIZED_ANSWER)
            }
            Ok(event) if matches!(event.event.as_deref(), None | Some("" | "message")) => {
                let data = event.data.as_deref().unwrap_or_default().as_bytes();
                match serde_json::from_slice::<ServerJsonRpcMessage>(data) {
                    Ok(_) => None,
                    Err(error) => stand_in(data).or_else(|| broken_answer(data)).or_else(|| {
                        fail(INVALID_ANSWER).filter(|_| data.starts_with(b"{") && !error.is_data())
                    }),
                }
            }
            _ => None,
        };
        let Some(message) = faulty else { return event };
        let mut event = event.unwrap_or_default();
        event.data = Some(message.to_string());
        Ok(event)
    });
    sifted.boxed()
}

/// A program's output, with each line treated as by [`read`]. It ends when the output does.
pub(super) fn sifted(stdout: ChildStdout) -> DuplexStream {
    let (sifted, writer) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(sift(stdout, writer));
    sifted
}

async fn sift(stdout: ChildStdout, mut writer: DuplexStream) -> io::Result<()> {
    let mut stdout = BufReader::with_capacity(BUFFER_BYTES, stdout);
    let mut is_continued = false;
    let mut suspects = VecDeque::<(Instant, Value)>::new();
    loop {
        // If the call has had its answer by now, rmcp ignores this one.
        while let Some((due, message)) = suspects.front().filter(|_| !is_continued)
            && timeout_at(*due, stdout.fill_buf()).await.is_err()
        {
            writer.write_all(format!("{message}\n").as_bytes()).await?;
            suspects.pop_front();
        }
        let mut line = Vec::new();
        let mut limited = (&mut stdout).take(MAX_MESSAGE_BYTES as u64 + 1);
        if limited.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        // A line that is too long passes in pieces. rmcp finds its id, and refuses it.
        let is_piece = is_continued || !line.ends_with(b"\n");
        is_continued = !line.ends_with(b"\n");
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if is_piece || serde_json::from_slice::<ServerJsonRpcMessage>(text).is_ok() {
            writer.write_all(&line).await?;
        } else if let Some(message) = stand_in(text) {
            writer.write_all(format!("{message}\n").as_bytes()).await?;
        } else if suspects.len() < MAX_SUSPECTS {
            suspects.extend(broken_answer(text).map(|it| (Instant::now() + GRACE, it)));
        }
    }
}
