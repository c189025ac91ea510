//! Seeded entries in any order: a stored journal folds to what a live session had.

use fastrand::Rng;
use gitagent::journal::{Conversation, Line, Log};
use gitagent::protocol::{Item, Usage};
use serde_json::{Value, json};

fn entry(random: &mut Rng, id: usize) -> Value {
    let text = format!("{id} {}", "x".repeat(random.usize(..200)));
    match random.u8(..10) {
        0 => json!({ "type": "prompt", "content": text }),
        1..=3 => {
            let call =
                |at| json!({ "type": "call", "id": format!("c{at}"), "name": "t", "args": {} });
            let thought = json!({ "type": "thinking", "text": text });
            let parts: Value = [thought].into_iter().chain((0..random.u8(..3)).map(call)).collect();
            let origin = json!({ "provider": "p", "api": "a", "model": "m" });
            json!({ "type": "reply", "origin": origin, "parts": parts, "stop": "stop", "usage": Usage::default() })
        }
        4..=7 => {
            let call = format!("c{}", random.u8(..3));
            json!({ "type": "result", "callId": call, "name": "t", "content": text, "isError": false })
        }
        _ => {
            let head = if random.u8(..4) == 0 { "" } else { &text };
            let limit = random.bool().then(|| random.usize(..200));
            json!({ "type": "compaction", "head": { "content": head }, "keep": random.usize(..12), "resultLimit": limit })
        }
    }
}

#[test]
fn a_stored_conversation_is_the_live_one_and_each_call_has_its_result() {
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let mut entries =
            vec![json!({ "type": "session", "version": 2, "session": "s", "agent": "a" })];
        entries.extend((1..40).map(|id| entry(random, id)));
        entries.push(json!({ "type": "prompt", "content": "Last" }));
        let (mut live, mut text) = (Conversation::default(), String::new());
        for (id, mut line) in entries.into_iter().enumerate() {
            (line["id"], line["time"]) = (id.into(), "".into());
            text += &format!("{line}\n");
            live.apply(serde_json::from_value::<Line>(line).unwrap().entry);
        }
        let stored = Log::parse(text.as_bytes(), "journal").unwrap().into_conversation();
        let items = stored.history().items();
        assert_eq!(items, live.history().items(), "seed {seed}");
        assert_eq!(stored.requests(), live.requests(), "seed {seed}");
        for pair in items.windows(2) {
            let asked: Vec<_> = match &pair[0] {
                Item::Reply(reply) => reply.calls().map(|call| &call.id).collect(),
                _ => Vec::new(),
            };
            let answered: Vec<_> = match &pair[1] {
                Item::Results(results) => results.iter().map(|result| &result.call_id).collect(),
                _ => Vec::new(),
            };
            assert_eq!(asked, answered, "seed {seed}");
        }
    }
}
