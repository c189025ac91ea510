//! The parser of server-sent events.

use gitagent::http::sse::Parser;

fn parse<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<(String, String)> {
    let (mut parser, mut events) = (Parser::new(1000), Vec::new());
    for mut chunk in chunks {
        while let Some(event) = parser.next(&mut chunk).unwrap() {
            events.push((event.name, event.data));
        }
    }
    events.extend(parser.finish().map(|event| (event.name, event.data)));
    events
}

#[test]
fn any_events_come_back_whatever_the_line_endings_and_splits() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let end = random.choice(["\n", "\r\n", "\r"]).unwrap();
        let mut body = random.choice(["", "\u{feff}"]).unwrap().to_owned();
        let mut expected = Vec::new();
        for _ in 0..random.usize(1..6) {
            let name = random.choice(["", "error"]).unwrap();
            let texts = ["", "a: b", " €\u{2028}🙂", "data"];
            let lines: Vec<_> =
                (0..random.usize(1..4)).map(|_| random.choice(texts).unwrap()).collect();
            if random.bool() {
                body += &format!("event: no data{end}: comment{end}{end}id: 1{end}");
            }
            if !name.is_empty() {
                body += &format!("event:{name}{end}");
            }
            body.extend(lines.iter().map(|line| format!("data: {line}{end}")));
            body += end;
            expected.push((name.to_owned(), lines.join("\n")));
        }
        body.truncate(body.len() - end.len() * random.usize(0..3));
        assert_eq!(parse(body.as_bytes().chunks(random.usize(1..20))), expected, "{body:?}");
    }
}

#[test]
fn the_limit_is_for_one_event() {
    let event = format!("data: {}\n\n", "x".repeat(900));
    assert_eq!(parse([event.repeat(5).as_bytes()]).len(), 5);
    assert!(Parser::new(1000).next(&mut event.replace("\n\n", "\n").repeat(2).as_bytes()).is_err());
}
