//! Reads a file's lines from last to first, without reading the whole file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

const BLOCK_BYTES: usize = 32 << 10;

pub struct ReverseLines {
    file: File,
    max_line_bytes: u64,
    /// The number of bytes in the file before `buffer`.
    unread: u64,
    buffer: Vec<u8>,
}

impl ReverseLines {
    pub fn new(file: File, max_line_bytes: u64) -> io::Result<Self> {
        Ok(Self { unread: file.metadata()?.len(), file, max_line_bytes, buffer: Vec::new() })
    }

    pub fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some(at) = memchr::memrchr(b'\n', &self.buffer) {
                let line = self.buffer.split_off(at + 1);
                self.buffer.pop();
                return Ok(Some(line));
            }
            if self.unread == 0 {
                return Ok(Some(std::mem::take(&mut self.buffer)).filter(|line| !line.is_empty()));
            }
            super::check_line(self.buffer.len() as u64 + 1, self.max_line_bytes)?;
            // Doubling the block size keeps the time linear for a very long line.
            let size = self.unread.min(self.buffer.len().max(BLOCK_BYTES) as u64);
            self.unread -= size;
            let mut block = vec![0; size as usize];
            self.file.seek(SeekFrom::Start(self.unread))?;
            self.file.read_exact(&mut block)?;
            block.append(&mut self.buffer);
            self.buffer = block;
        }
    }
}
