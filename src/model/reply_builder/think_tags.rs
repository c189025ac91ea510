//! Handles thinking that a server leaves at the start of a reply's text, inside tags such as
//! `<think>`. It becomes a separate part. The part's `echo` stores the tags, so that the model gets
//! its original text back in later requests.

use serde_json::json;

use crate::protocol::{DeltaKind, Part};

const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
];

/// Splits streamed text into thinking and answer deltas.
#[derive(Default)]
pub struct Splitter {
    state: State,
    /// Buffered text that could be the start of a tag.
    buffered: String,
    /// Leading whitespace, buffered until it is known whether a tag follows.
    indent: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Start,
    /// Just after the opening tag. This variant and the next hold the expected closing tag.
    Opened(&'static str),
    Thinking(&'static str),
    Closed,
    Answer,
}

impl Splitter {
    /// `emit` never gets empty text. White space after either tag belongs to the tag.
    pub fn push(&mut self, piece: &str, emit: &mut dyn FnMut(DeltaKind, &str)) {
        if self.state == State::Answer {
            return emit_nonempty(DeltaKind::Text, piece, emit);
        }
        let text = std::mem::take(&mut self.buffered) + piece;
        let trimmed = text.trim_start();
        match self.state {
            State::Start => {
                self.indent += &text[..text.len() - trimmed.len()];
                if let Some((open, close)) = TAGS.iter().find(|tags| trimmed.starts_with(tags.0)) {
                    self.enter(State::Opened(close), &trimmed[open.len()..], emit);
                } else if TAGS.iter().any(|(open, _)| open.starts_with(trimmed)) {
                    self.buffered = trimmed.into();
                } else {
                    let whole = std::mem::take(&mut self.indent) + trimmed;
                    self.enter(State::Answer, &whole, emit);
                }
            }
            State::Thinking(close) => {
                if let Some((thought, rest)) = text.split_once(close) {
                    emit_nonempty(DeltaKind::Thinking, thought, emit);
                    return self.enter(State::Closed, rest, emit);
                }
                let begun = (1..close.len()).rfind(|&length| text.ends_with(&close[..length]));
                let (thought, buffered) = text.split_at(text.len() - begun.unwrap_or(0));
                emit_nonempty(DeltaKind::Thinking, thought, emit);
                self.buffered = buffered.into();
            }
            _ if trimmed.is_empty() => {}
            State::Opened(close) => self.enter(State::Thinking(close), trimmed, emit),
            State::Closed | State::Answer => self.enter(State::Answer, trimmed, emit),
        }
    }

    /// Flushes the buffered text at the end of the stream.
    pub fn finish(self, emit: &mut dyn FnMut(DeltaKind, &str)) {
        match self.state {
            State::Start => {
                emit_nonempty(DeltaKind::Text, &(self.indent + self.buffered.as_str()), emit)
            }
            _ => emit_nonempty(DeltaKind::Thinking, &self.buffered, emit),
        }
    }

    fn enter(&mut self, state: State, rest: &str, emit: &mut dyn FnMut(DeltaKind, &str)) {
        self.state = state;
        self.push(rest, emit);
    }
}

fn emit_nonempty(kind: DeltaKind, text: &str, emit: &mut dyn FnMut(DeltaKind, &str)) {
    if !text.is_empty() {
        emit(kind, text);
    }
}

/// Moves the thinking that opens the first text of a whole reply into a part before it.
pub fn split(parts: &mut Vec<Part>) {
    let first_text = parts.iter_mut().enumerate().find_map(|(at, part)| match part {
        Part::Text { text, .. } if !text.is_empty() => Some((at, text)),
        _ => None,
    });
    let Some((at, text)) = first_text else { return };
    let opened = TAGS.iter().find_map(|(open, close)| {
        Some((text.trim_start().strip_prefix(open)?.trim_start(), *close))
    });
    let Some((inside, close)) = opened else { return };
    let (thought, answer) = inside.split_once(close).unwrap_or((inside, ""));
    let answer = answer.trim_start();
    let before = &text[..text.len() - inside.len()];
    let after = &inside[thought.len()..inside.len() - answer.len()];
    let thinking =
        Part::Thinking { text: thought.into(), echo: Some(json!({ "tags": [before, after] })) };
    *text = answer.to_owned();
    parts.insert(at, thinking);
}

/// Undoes [`split`].
pub fn join(parts: &mut Vec<Part>) {
    let tagged = parts.iter().enumerate().find_map(|(at, part)| {
        let Part::Thinking { text, echo: Some(echo) } = part else { return None };
        let (before, after) = (echo["tags"][0].as_str()?, echo["tags"][1].as_str()?);
        Some((at, format!("{before}{text}{after}")))
    });
    let Some((at, opening)) = tagged else { return };
    if let Some(Part::Text { text, .. }) = parts.get_mut(at + 1) {
        text.insert_str(0, &opening);
        parts.remove(at);
    } else {
        parts[at] = Part::Text { text: opening, echo: None };
    }
}
