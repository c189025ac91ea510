//! What arrives in pieces must read the same wherever it is cut.

use std::collections::HashSet;

use gitagent::cli::Markdown;
use gitagent::env::Env;
use gitagent::http::sse::Parser;
use gitagent::journal::{Entry, Line};
use gitagent::model::{Model, Role, read_body};
use gitagent::protocol::{Part, Reply, StopReason};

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
    let (model, kind) = ("amazon-bedrock:m", "application/vnd.amazon.eventstream");
    check_reply(model, kind, &body);
    check_reply(model, kind, input);
}

pub fn wire(model: &str, body: &[u8]) {
    let kind = if body.starts_with(b"{") { "application/json" } else { "text/event-stream" };
    check_reply(model, kind, body);
}

fn check_reply(model: &str, kind: &str, body: &[u8]) {
    let model = Model::resolve(model, Role::Preferred, &Env::default()).unwrap();
    let read = |size| read_body(&model, kind, body.chunks(size));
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
