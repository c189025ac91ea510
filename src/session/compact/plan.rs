//! Decides what a compaction keeps, and words what replaces the rest. Pure. Sizes are in bytes,
//! and `room` is what the history may fill.

use serde_json::json;

use crate::files::text;
use crate::model::size;
use crate::protocol::{Item, Part, Prompt};

/// Below these, abridging saves little and loses the point.
const MIN_RESULT_CHARS: usize = 400;
const MIN_REQUEST_CHARS: usize = 2_000;

pub(super) struct Plan {
    /// The first item that stays: never the first of all, and never a call's results.
    pub cut: usize,
    pub result_limit: Option<usize>,
}

/// `None` when nothing can go.
pub(super) fn plan(items: &[Item], room: usize) -> Option<Plan> {
    // The model has not yet seen what follows its last reply.
    let last_reply = items.iter().rposition(|item| matches!(item, Item::Reply(_)));
    let (mut cut, results) = match last_reply.map(|at| (at, items.get(at + 1))) {
        Some((at, Some(Item::Results(results)))) => (at, results.as_slice()),
        _ => (items.len().checked_sub(1).filter(|last| *last > 0)?, &[][..]),
    };
    let mut kept = size::of_items(&items[cut..]);
    let mut result_limit = None;
    if !results.is_empty() && kept > room / 2 {
        let others = kept - size::of_item(&items[cut + 1]);
        let limit = ((room / 2).saturating_sub(others) / results.len()).max(MIN_RESULT_CHARS);
        let is_abridged = results
            .iter()
            .any(|result| result.content.len() > limit * 5 / 4 || !result.images.is_empty());
        if size::of_item(&items[cut]) > (room / 2).max(MIN_REQUEST_CHARS) {
            // The calls themselves are too large, so they are summarised with their results.
            return Some(Plan { cut: cut + 2, result_limit: None });
        }
        result_limit = is_abridged.then_some(limit);
    }
    for at in (1..cut).rev() {
        kept += size::of_item(&items[at]);
        if kept > room * 3 / 10 {
            break;
        }
        if !matches!(items[at], Item::Results(_)) {
            cut = at;
        }
    }
    (cut > 1 || result_limit.is_some() || size::of_item(&items[0]) > request_limit(room) * 2)
        .then_some(Plan { cut, result_limit })
}

fn request_limit(room: usize) -> usize {
    (room / 4).max(MIN_REQUEST_CHARS)
}

/// The user's own words, then the summary. The first request and the latest always stay.
pub(super) fn head(requests: &[String], kept: &[Item], summary: &str, room: usize) -> Prompt {
    let mut earlier = requests;
    for item in kept.iter().rev() {
        if let (Item::Prompt(prompt), [rest @ .., last]) = (item, earlier)
            && prompt.content == *last
        {
            earlier = rest;
        }
    }
    let mut content = "The conversation so far was shortened to fit the context.\n\nWhat the user asked, oldest first:\n".to_owned();
    if let Some((first, later)) = earlier.split_first() {
        let mut spent = 0;
        let fitting = later.iter().rev().take_while(|request| {
            spent += request.len() + "<request></request>".len();
            spent <= room / 10
        });
        let recent = &later[later.len().saturating_sub(fitting.count().max(1))..];
        for request in std::iter::once(first).chain(recent) {
            let request = text::abridge(request, request_limit(room));
            content += &format!("<request>\n{request}\n</request>\n");
        }
    }
    Prompt::text(format!(
        "{content}\nNotes on the work so far:\n<notes>\n{summary}\n</notes>\n\nGo on from here."
    ))
}

/// The items as plain text of at most about `limit` characters. Long pieces give way first.
pub(super) fn transcript(items: &[Item], limit: usize) -> String {
    let mut pieces: Vec<(String, String)> = Vec::new();
    for item in items {
        match item {
            Item::Prompt(prompt) => pieces.push(("User".into(), prompt.content.clone())),
            Item::Reply(reply) => pieces.extend(reply.parts.iter().filter_map(|part| match part {
                Part::Text { text, .. } | Part::Search { text, .. } => {
                    Some(("Agent".into(), text.clone()))
                }
                Part::Call(call) => {
                    Some((format!("Call of {}", call.name), json!(call.args).to_string()))
                }
                Part::Thinking { .. } => None,
            })),
            Item::Results(results) => pieces.extend(results.iter().map(|result| {
                let label = if result.is_error { "Error" } else { "Result" };
                (format!("{label} of {}", result.name), result.content.clone())
            })),
        }
    }
    // The first piece is the task, or the notes of the compaction before this one.
    let first_limit = limit / 2;
    let size_at = |each: usize| {
        let sizes = pieces.iter().enumerate().map(|(at, (label, piece))| {
            label.len() + piece.len().min(if at == 0 { first_limit } else { each })
        });
        sizes.sum::<usize>()
    };
    let mut each = limit;
    while each > MIN_RESULT_CHARS / 2 && size_at(each) > limit {
        each = each * 3 / 4;
    }
    let mut transcript = String::new();
    for (at, (label, piece)) in pieces.iter().enumerate() {
        let piece = text::abridge(piece, if at == 0 { first_limit } else { each });
        transcript += &format!("{label}: {piece}\n");
    }
    text::abridge(&transcript, limit).into_owned()
}
