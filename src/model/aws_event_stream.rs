//! Amazon's event stream: length-prefixed binary frames, each with headers and a JSON payload.
//! <https://smithy.io/2.0/aws/amazon-eventstream.html>

use super::failure::{Failure, MAX_REPLY_BYTES};
use crate::http::sse::Event;

/// The size of the prelude: the frame's length, the headers' length, and a checksum of those two.
const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

#[derive(Default)]
pub struct Parser {
    frame: Vec<u8>,
}

impl Parser {
    /// Consumes `input` up to the end of the next frame. Returns `None` if it runs out first. An
    /// exception frame becomes an event with the exception's name.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Event>, Failure> {
        if !self.fill(PRELUDE, input) {
            return Ok(None);
        }
        let damaged = || Failure::transient("the server sent a damaged frame.");
        let prelude = checked(&self.frame[..PRELUDE]).ok_or_else(damaged)?;
        let (length, headers_length) = (number(&prelude[..4]), number(&prelude[4..]));
        if length > MAX_REPLY_BYTES {
            return Err(Failure::reply_too_long());
        }
        if !self.fill(length, input) {
            return Ok(None);
        }
        let frame = std::mem::take(&mut self.frame);
        let parts =
            checked(&frame).and_then(|it| it.get(PRELUDE..)?.split_at_checked(headers_length));
        let (headers, payload) = parts.ok_or_else(damaged)?;
        event(headers, payload).map(Some).ok_or_else(damaged)
    }

    fn fill(&mut self, length: usize, input: &mut &[u8]) -> bool {
        let (taken, rest) =
            input.split_at(length.saturating_sub(self.frame.len()).min(input.len()));
        self.frame.extend_from_slice(taken);
        *input = rest;
        self.frame.len() >= length
    }
}

/// Verifies the trailing checksum, and returns `bytes` without it.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk::<CHECKSUM>()?;
    (crc32fast::hash(body) == u32::from_be_bytes(*checksum)).then_some(body)
}

fn number(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

fn event<'a>(mut headers: &'a [u8], mut data: &'a [u8]) -> Option<Event> {
    let mut name = &b""[..];
    while !headers.is_empty() {
        let mut take = |count: usize| headers.split_off(..count);
        let key_length = number(take(1)?);
        let key = take(key_length)?;
        let value_length = match take(1)?[0] {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | 7 => number(take(2)?),
            9 => 16,
            _ => return None,
        };
        let value = take(value_length)?;
        match key {
            b":event-type" | b":exception-type" => name = value,
            b":error-message" => (name, data) = (b"error", value),
            _ => {}
        }
    }
    let [name, data] = [name, data].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    Some(Event { name, data })
}
