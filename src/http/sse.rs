//! Server-sent events, parsed as the bytes arrive and in bounded memory.
//! <https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation>

use std::borrow::Cow;
use std::mem::take;

use encoding_rs::UTF_8;

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    /// Empty when the event has none.
    pub name: String,
    pub data: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("an event is longer than {0} bytes")]
pub struct TooLong(usize);

#[derive(Default)]
pub struct Parser {
    limit: usize,
    is_json_lines: bool,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    /// The fields so far. Each line of `data` is followed by a line feed.
    event: Event,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
}

impl Parser {
    /// `limit` is the most bytes that one event may have.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// For JSON Lines, where each line is an event with no name.
    pub fn of_lines(limit: usize) -> Self {
        Self { is_json_lines: true, ..Self::new(limit) }
    }

    /// Consumes `input` up to the end of the next event. Returns `None` if it runs out first.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Event>, TooLong> {
        while let Some(&first) = input.first() {
            if take(&mut self.after_cr) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let (piece, rest) = input.split_at(end.unwrap_or(input.len()));
            if self.event.data.len() + self.line.len() + piece.len() > self.limit {
                return Err(TooLong(self.limit));
            }
            *input = rest.get(1..).unwrap_or_default();
            let Some(&ending) = rest.first() else {
                self.line.extend_from_slice(piece);
                break;
            };
            self.after_cr = ending == b'\r';
            if let Some(event) = self.end_line(piece) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The last event of a body that ends without a blank line. It may have been cut short.
    pub fn finish(&mut self) -> Option<Event> {
        // The first call ends the last line, and the second stands for the blank one.
        self.end_line(b"").or_else(|| self.end_line(b""))
    }

    /// Returns the event, if this line completes one.
    fn end_line(&mut self, last_piece: &[u8]) -> Option<Event> {
        let line = match take(&mut self.line) {
            start if start.is_empty() => Cow::Borrowed(last_piece),
            start => Cow::Owned([&start, last_piece].concat()),
        };
        if line.is_empty() {
            let mut event = take(&mut self.event);
            return event.data.pop().map(|_| event);
        }
        let line = UTF_8.decode_with_bom_removal(&line).0;
        if self.is_json_lines {
            return Some(Event { name: String::new(), data: line.into() });
        }
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => {
                self.event.data.reserve(value.len() + 1);
                self.event.data.extend([value, "\n"]);
            }
            "event" => self.event.name = value.into(),
            _ => {}
        }
        None
    }
}
