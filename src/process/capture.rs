//! The start and the end of a child's output, in bounded memory.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;

const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub struct Captured {
    /// The end of the output.
    pub bytes: Vec<u8>,
    /// There was earlier output, which starts in `head`.
    pub truncated: bool,
    /// The start of the output that precedes `bytes`.
    pub head: Vec<u8>,
    /// Output between `head` and `bytes` was dropped.
    pub has_gap: bool,
}

impl Captured {
    /// Keeps at most `keep` bytes from each end.
    pub fn new(bytes: Vec<u8>, keep: usize) -> Self {
        let mut captured = Self { bytes, ..Self::default() };
        captured.trim(keep);
        captured
    }

    fn trim(&mut self, keep: usize) {
        let excess = self.bytes.len().saturating_sub(keep);
        let room = keep - self.head.len();
        self.head.extend_from_slice(&self.bytes[..excess.min(room)]);
        self.bytes.drain(..excess);
        self.truncated |= excess > 0;
        self.has_gap |= excess > room;
    }
}

/// The output of a running command that nobody has taken yet.
pub struct LiveOutput {
    unread: Mutex<Captured>,
    keep: usize,
}

impl LiveOutput {
    /// Keeps at most `keep` bytes from each end.
    pub fn new(keep: usize) -> Arc<Self> {
        Arc::new(Self { unread: Mutex::default(), keep })
    }

    fn push(&self, bytes: &[u8]) {
        let mut unread = self.unread.lock();
        unread.bytes.extend_from_slice(bytes);
        if unread.bytes.len() > self.keep * 2 {
            unread.trim(self.keep);
        }
    }

    /// Until the command `has_ended`, an unfinished line stays, since it may be half of a secret.
    pub fn take(&self, has_ended: bool) -> Captured {
        let mut unread = self.unread.lock();
        let whole = memchr::memrchr2(b'\n', b'\r', &unread.bytes).map_or(0, |at| at + 1);
        let whole = if has_ended { unread.bytes.len() } else { whole };
        let rest = Captured { bytes: unread.bytes.split_off(whole), ..Captured::default() };
        std::mem::replace(&mut *unread, rest)
    }
}

pub(super) struct Pipe {
    /// `None` once it has ended.
    reader: Option<ChildStdout>,
    captured: Captured,
    keep: usize,
    pub live: Option<Arc<LiveOutput>>,
}

impl Pipe {
    pub fn new(reader: Option<ChildStdout>, keep: usize) -> Self {
        Self { reader, captured: Captured::default(), keep, live: None }
    }

    /// Cancel-safe: no output is lost if the future is dropped.
    pub async fn read_to_end(&mut self) {
        while let Some(reader) = &mut self.reader {
            let start = self.captured.bytes.len();
            self.captured.bytes.reserve(CHUNK);
            if !matches!(reader.read_buf(&mut self.captured.bytes).await, Ok(1..)) {
                self.reader = None;
            }
            self.live.iter().for_each(|live| live.push(&self.captured.bytes[start..]));
            // Trimming only at twice the size keeps the copying linear.
            if self.captured.bytes.len() > self.keep * 2 {
                self.captured.trim(self.keep);
            }
        }
    }

    pub fn finish(mut self) -> Captured {
        self.captured.trim(self.keep);
        if let Some(reader) = self.reader {
            tokio::spawn(discard(reader));
        }
        self.captured
    }
}

/// Drains a pipe, since closing it would kill a background server at its next log line. The pause
/// stops a process that prints constantly from using a whole core.
async fn discard(mut reader: ChildStdout) {
    let mut chunk = vec![0; CHUNK];
    while matches!(reader.read(&mut chunk).await, Ok(1..)) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
