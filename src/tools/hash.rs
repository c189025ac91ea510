//! Hashes a file's content, to detect that it has changed.

use std::io::{self, Read};

use aws_lc_rs::digest::{self, Digest, SHA256};

use crate::files::text;

pub(super) fn of(bytes: &[u8]) -> String {
    to_hex(digest::digest(&SHA256, bytes))
}

fn to_hex(digest: Digest) -> String {
    text::hex(&digest.as_ref()[..16])
}

/// Hashes what is read through it, so that the hash is of the very bytes that were shown.
pub(super) struct Reader<R> {
    inner: R,
    state: digest::Context,
}

impl<R: Read> Reader<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, state: digest::Context::new(&SHA256) }
    }

    /// Reads what is left, and gives the hash of it all.
    pub fn finish(mut self) -> io::Result<String> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(to_hex(self.state.finish()))
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.state.update(&buffer[..length]);
        Ok(length)
    }
}
