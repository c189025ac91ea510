//! What arrives in pieces must read the same wherever it is cut.

use std::collections::HashSet;

use gitagent::cli::Markdown;
use gitagent::env::Env;
use gitagent::http::sse::Parser;
use gitagent::journal::{Entry, Line};
use gitagent::model::think_tags::{self, Splitter};
use gitagent::model::{Api, Model, Role, read_body};
use gitagent::protocol::{DeltaKind, Part, Reply, StopReason};

use super::parts;

fn piece_size(input: &[u8]) -> usize {
    1 + input.len() % 7
}

pub fn sse(body: &[u8]) {
    const LIMIT: usize = 200;
    let read = |size: usize| {
        let (mut parser, mut events) = (Parser::new(LIMIT), Vec::new());
        for mut piece in body.chunks(size) {
            while let Some(event) = parser.next(&mut piece).ok()? {
                assert!(event.data.chars().count() <= LIMIT && !event.data.contains('\r'));
                events.push(format!("{event:?}"));
            }
            assert!(piece.is_empty());
        }
        events.extend(parser.finish().map(|event| format!("{event:?}")));
        Some(events)
    };
    assert_eq!(read(usize::MAX), read(piece_size(body)));
}

/// Each line is an event's name, its JSON and any further headers, apart by `~`. The frames get
/// right checksums, which no fuzzer would find.
pub fn frames(input: &[u8]) {
    let mut body = Vec::new();
    for line in input.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
        let mut parts = line.splitn(3, |byte| *byte == b'~');
        let [name, json, more] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let length = (name.len() as u16).to_be_bytes();
        let headers = [b"\x0b:event-type\x07", &length[..], name, more].concat();
        let lengths = [16 + headers.len() + json.len(), headers.len()];
        let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame.extend([&headers, json].concat());
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        body.extend(frame);
    }
    let (model, kind) = (&resolve("amazon-bedrock:m"), "application/vnd.amazon.eventstream");
    check_reply(model, kind, &body);
    check_reply(model, kind, input);
}

pub fn wire(model: &str, body: &[u8]) {
    let kind = if body.starts_with(b"{") { "application/json" } else { "text/event-stream" };
    check_reply(&resolve(model), kind, body);
}

pub fn ollama(body: &[u8]) {
    let mut model = resolve("ollama:m");
    model.set_api(Api::Ollama);
    check_reply(&model, "application/x-ndjson", body);
}

fn resolve(model: &str) -> Model {
    Model::resolve(model, Role::Preferred, &Env::default()).unwrap()
}

fn check_reply(model: &Model, kind: &str, body: &[u8]) {
    let read = |size| read_body(model, kind, body.chunks(size));
    let (whole, cut) = (read(usize::MAX), read(piece_size(body)));
    assert_eq!(whole.clone().map(without_ids), cut.map(without_ids));
    let Ok(reply) = whole else { return };

    let mut ids = HashSet::new();
    for call in reply.calls() {
        assert!(!call.id.is_empty() && ids.insert(&call.id));
        assert!(call.flaw.is_none() || call.args.is_empty());
    }
    assert_eq!(reply.stop == StopReason::ToolUse, !ids.is_empty());

    // A reply that a journal cannot give back would cost its session.
    let line =
        Line { id: 1, parent: None, time: String::new(), entry: Entry::Reply(reply.clone()) };
    let stored: Line = serde_json::from_str(&serde_json::to_string(&line).unwrap()).unwrap();
    let Entry::Reply(stored) = stored.entry else { panic!("not a reply") };
    assert_eq!((stored.text(), stored.parts.len()), (reply.text(), reply.parts.len()));
}

/// A call that came with no id of its own gets a random one.
fn without_ids(mut reply: Reply) -> Reply {
    for part in &mut reply.parts {
        if let Part::Call(call) = part {
            call.id = Default::default();
        }
    }
    reply
}

pub fn markdown(text: &str) {
    let width = text.len() % 60;
    for has_colour in [true, false] {
        let (mut whole, mut cut) = (Markdown::new(has_colour), Markdown::new(has_colour));
        let expected = whole.push(text, width) + &whole.finish(width);
        let shown: String =
            text.split_inclusive(|_| true).map(|piece| cut.push(piece, width)).collect();
        assert_eq!(shown + &cut.finish(width), expected);

        // The only control sequences are styles.
        for (index, piece) in expected.split("\x1b[").enumerate() {
            assert!(!piece.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')));
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
            assert!(index == 0 || (has_colour && rest.starts_with('m')));
        }
        if !has_colour {
            let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
            assert_eq!(letters(&expected), letters(text));
        }
    }
}

/// A language and its code. Colours change none of the characters.
pub fn highlight(input: &str) {
    let [language, code] = parts(input);
    if language.contains(['`', '\n', '\r']) || code.contains("``") {
        return;
    }
    let [coloured, plain] = [true, false].map(|has_colour| {
        let mut markdown = Markdown::new(has_colour);
        markdown.push(&format!("```{language}\n{code}"), 80) + &markdown.finish(80)
    });
    let mut pieces = coloured.split("\x1b[");
    let first = pieces.next().unwrap().to_owned();
    assert_eq!(pieces.fold(first, |text, it| text + it.split_once('m').unwrap().1), plain);
}

/// What is shown as it streams is what is stored, and the model gets its own text back.
pub fn think_tags(text: &str) {
    let original = vec![Part::Text { text: text.into(), echo: None }];
    let mut parts = original.clone();
    think_tags::split(&mut parts);
    let stored = match &parts[..] {
        [Part::Thinking { text: thought, .. }, Part::Text { text, .. }] => [thought.as_str(), text],
        _ => ["", text],
    };
    for pieces in [vec![text], text.split_inclusive(|_| true).collect()] {
        let (mut splitter, mut shown) = (Splitter::default(), [String::new(), String::new()]);
        let mut emit = |kind, piece: &str| {
            assert!(!piece.is_empty());
            shown[usize::from(kind == DeltaKind::Text)] += piece;
        };
        pieces.iter().for_each(|piece| splitter.push(piece, &mut emit));
        splitter.finish(&mut emit);
        assert_eq!(shown, stored);
    }
    think_tags::join(&mut parts);
    assert_eq!(parts, original);
}
