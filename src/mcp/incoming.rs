//! Sorts what a server sends into messages, faulty messages and noise. rmcp would leave a call
//! waiting for an answer that it cannot read. It would also answer each log line that is JSON with
//! an error, which a server that logs what it receives would log too, without end.

use std::io;

use rmcp::model::ServerJsonRpcMessage;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::ChildStdout;

use super::endpoint::MAX_MESSAGE_BYTES;

/// Stands for the method of a request that cannot be read.
pub(super) const INVALID_REQUEST: &str = "gitagent/invalid";
pub(super) const INVALID_ANSWER: &str = "its answer is not valid MCP";
const BUFFER_BYTES: usize = 64 << 10;

/// A faulty message that has an id becomes one that fails its call, or that we refuse. `None` for
/// noise.
pub(super) fn read(bytes: &[u8]) -> Option<ServerJsonRpcMessage> {
    serde_json::from_slice(bytes).ok().or_else(|| serde_json::from_value(stand_in(bytes)?).ok())
}

fn stand_in(bytes: &[u8]) -> Option<Value> {
    let faulty: Value = serde_json::from_slice(bytes).ok()?;
    let id = faulty.get("id").filter(|id| id.is_string() || id.is_i64())?;
    faulty.get("jsonrpc")?;
    Some(match faulty.get("method") {
        Some(_) => json!({ "jsonrpc": "2.0", "id": id, "method": INVALID_REQUEST }),
        None => {
            let error = json!({ "code": -32600, "message": INVALID_ANSWER });
            json!({ "jsonrpc": "2.0", "id": id, "error": error })
        }
    })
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
    loop {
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
        }
    }
}
