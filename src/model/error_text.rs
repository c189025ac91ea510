//! Classifies a server's error text. Every server words its errors differently, so the rules look
//! for combinations of words within a clause instead of whole sentences. All input is in lower
//! case.

use std::time::Duration;

use jiff::SignedDuration;

/// What the APIs call the limit on a reply's length.
pub const LIMIT_NAMES: [&str; 5] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "maxtokens"];

/// An error can go on to quote the whole request, whose words say nothing about the cause.
const MAX_READ_BYTES: usize = 4_096;

/// Whether `text` says that the input, the prompt or the context is too large.
pub fn says_too_large(text: &str) -> bool {
    // Ollama drops the oldest messages to fit its window, and Qwen's template then misses the user's.
    text.contains("no user query found") || clauses(text).any(|it| is_too_large(&it))
}

fn is_too_large(clause: &Clause) -> bool {
    let is_about_something_else = (clause.has(&["image", "images"]) && !clause.has(&["context"]))
        || clause.has(&["schema", "cache key", "least", "minimum", "than 0"])
        || clause.has(&["took", "taking", "time limit", "timed", "timeout", "deadline", "seconds"]);
    // These words also introduce a complaint about one part of a request.
    let is_whole_request = clause.has(&["request", "message", "messages", "body", "payload"])
        && !clause.has(&["output", "tool", "tools", "name", "id", "header", "uri"]);
    let names_input = clause.has(&["input", "inputs", "prompt", "context", "conversation"]);
    let says_size = clause.has(&["too long", "too large", "too big", "longer than", "larger than"])
        || clause.has(&["not fit", "t fit", "overflow", "overflows", "context limit"]);
    let has_measure =
        clause.has(&["length", "size", "window", "token", "tokens", "bytes", "characters"]);
    let has_bound =
        clause.has(&["exceed", "exceeds", "exceeded", "exceeding", "greater", "reduce"])
            || clause.has(&[
                "max",
                "maximum",
                "limit",
                "range",
                "only",
                "but",
                "less than",
                "full",
            ]);
    let has_no_subject = clause.has(&["too many tokens", "token limit exceeded"]);
    !is_about_something_else
        && (names_input || is_whole_request || has_no_subject)
        && (says_size || has_no_subject || (has_measure && has_bound))
}

/// Whether `text` says that the account's money or allowance is used up.
pub fn says_quota_exhausted(text: &str) -> bool {
    clauses(text).any(|clause| {
        let is_money = clause.has(&["credit", "credits", "balance", "funds", "spend", "spending"]);
        let is_gone = clause.has(&["depleted", "exhausted", "insufficient", "too low", "out of"])
            || clause.has(&["not enough", "used all"]);
        (is_money && is_gone)
            || clause.has(&["insufficient quota", "billing error", "billing hard limit"])
            || clause.has(&["spend limit", "spending limit", "spending cap", "credit limit"])
            || clause.has(&["credit balance", "api usage limits"])
    })
}

/// The delay in words such as "try again in 1m2.5s" or "retry after 20 seconds".
pub fn delay(text: &str) -> Option<Duration> {
    let leads = ["again in ", "again after ", "retry in ", "retry after ", "wait "];
    leads.iter().find_map(|lead| {
        let words: Vec<_> = text.split_once(lead)?.1.split_whitespace().take(4).collect();
        (1..=words.len()).rev().find_map(|count| {
            let phrase = words[..count].join(" ");
            let phrase = phrase.trim_end_matches(|c: char| !c.is_alphanumeric());
            Duration::try_from(phrase.parse::<SignedDuration>().ok()?).ok()
        })
    })
}

/// A clause's words, with a space before and after each.
struct Clause(String);

impl Clause {
    fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(&format!(" {phrase} ")))
    }
}

fn clauses(text: &str) -> impl Iterator<Item = Clause> {
    let text = &text[..text.floor_char_boundary(MAX_READ_BYTES)];
    let parts = text.split(['\n', ';', '"']).flat_map(|part| part.split(". "));
    parts.flat_map(|part| part.split(": ")).map(|part| {
        // The path of a field, such as `input[3].call_id`, says nothing about the whole input.
        let is_path = |word: &&str| word.trim_end_matches('.').contains(['[', '.']);
        let prose = part.split_whitespace().filter(|word| !is_path(word));
        let words = prose
            .flat_map(|word| word.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .filter(|word| !LIMIT_NAMES.contains(word) && *word != "invalid_request_error")
            .flat_map(|word| word.split('_'))
            .filter(|word| !word.is_empty());
        Clause(words.fold(" ".into(), |clause, word| clause + word + " "))
    })
}
