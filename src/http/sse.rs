//! Server-sent events, parsed as the bytes arrive and in bounded memory.
//! <https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation>

use std::borrow::Cow;

use encoding_rs::UTF_8;

#[derive(Debug, PartialEq)]
pub struct Event<'a> {
    /// Empty when the event has none.
    pub name: Cow<'a, str>,
    pub data: Cow<'a, str>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("an event is longer than {0} bytes")]
pub struct TooLong(usize);

#[derive(Default)]
pub struct Parser {
    limit: usize,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    fields: Fields,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
}

#[derive(Default)]
struct Fields {
    /// JSON Lines mode: each line is the data of one event.
    is_json_lines: bool,
    name: Vec<u8>,
    data: Vec<u8>,
    has_data: bool,
    /// The fields hold an event that was already returned, and are cleared before the next line.
    is_emitted: bool,
}

impl Parser {
    /// `limit` is the most bytes that one event may have.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// For JSON Lines, where each line is an event with no name.
    pub fn of_lines(limit: usize) -> Self {
        Self { fields: Fields { is_json_lines: true, ..Fields::default() }, ..Self::new(limit) }
    }

    /// Consumes `input` up to the end of the next event. Returns `None` if it runs out first.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Event<'_>>, TooLong> {
        while let Some(&first) = input.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            if self.fields.is_emitted {
                self.fields.clear();
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let (piece, rest) = input.split_at(end.unwrap_or(input.len()));
            if self.fields.data.len() + self.line.len() + piece.len() > self.limit {
                return Err(TooLong(self.limit));
            }
            *input = rest.get(1..).unwrap_or_default();
            if end.is_none() || !self.line.is_empty() {
                self.line.extend_from_slice(piece);
            }
            let Some(&ending) = rest.first() else { break };
            self.after_cr = ending == b'\r';
            let is_complete =
                self.fields.add(if self.line.is_empty() { piece } else { &self.line });
            self.line.clear();
            if is_complete {
                return Ok(Some(self.fields.event()));
            }
        }
        Ok(None)
    }

    /// The last event of a body that ends without a blank line. It may have been cut short.
    pub fn finish(&mut self) -> Option<Event<'_>> {
        if self.fields.is_emitted {
            return None;
        }
        let line = std::mem::take(&mut self.line);
        (self.fields.add(&line) || self.fields.add(b"")).then(|| self.fields.event())
    }
}

impl Fields {
    /// Whether this line completes an event.
    fn add(&mut self, line: &[u8]) -> bool {
        if line.is_empty() {
            self.is_emitted = true;
            return self.has_data;
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if self.is_json_lines {
            line.clone_into(&mut self.data);
            self.is_emitted = true;
            return true;
        }
        let (field, value) = match memchr::memchr(b':', line) {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                if std::mem::replace(&mut self.has_data, true) {
                    self.data.push(b'\n');
                }
                self.data.extend_from_slice(value);
            }
            b"event" => value.clone_into(&mut self.name),
            _ => {}
        }
        false
    }

    fn event(&self) -> Event<'_> {
        Event {
            name: UTF_8.decode_without_bom_handling(&self.name).0,
            data: UTF_8.decode_without_bom_handling(&self.data).0,
        }
    }

    fn clear(&mut self) {
        self.name.clear();
        self.data.clear();
        self.has_data = false;
        self.is_emitted = false;
    }
}
