//! `.env` as people write it. The dotenv crates expand `$` and escapes, which would change keys
//! and passwords that hold those characters.

use std::ops::Range;
use std::path::Path;

/// Whether this is `.env` or a file like it, such as `.env.local`. Templates are meant to be shared.
pub fn is_dotenv(path: impl AsRef<Path>) -> bool {
    let name = lowercase_name(path.as_ref());
    name == ".env" || (name.starts_with(".env.") && !is_template(path.as_ref()))
}

/// Whether this is a `.env*` file, in which secrets are looked for. `.envrc` and templates count.
pub fn may_hold_secrets(path: impl AsRef<Path>) -> bool {
    let name = path.as_ref().file_name().unwrap_or_default().as_encoded_bytes();
    name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b".env"))
}

pub(super) fn is_template(path: &Path) -> bool {
    let name = lowercase_name(path);
    [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end))
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub(super) fn parse(text: &str) -> Vec<(String, String)> {
    entries(text).into_iter().map(|(name, value, _)| (name.into(), value.into())).collect()
}

/// `text` with one variable set, or with `None` removed. No other line changes. Gives `None` if the
/// result would not be read back as that name and value.
pub fn with_variable(text: &str, name: &str, value: Option<&str>) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let replaced_by = |line: String| {
        let (mut changed, mut place) = (text.to_owned(), None);
        for (.., lines) in entries(text).into_iter().rev().filter(|entry| entry.0 == name) {
            place = Some(lines.start);
            changed.replace_range(lines, "");
        }
        if place.is_none() && !line.is_empty() && !text.is_empty() && !text.ends_with('\n') {
            changed += newline;
        }
        changed.insert_str(place.unwrap_or(changed.len()), &line);
        changed
    };
    let Some(value) = value else { return Some(replaced_by(String::new())) };
    let mut expected = parse(&replaced_by(String::new()));
    expected.push((name.into(), value.into()));
    expected.sort();
    let spellings = ["", "\"", "'"].map(|quote| format!("{name}={quote}{value}{quote}{newline}"));
    spellings.into_iter().map(replaced_by).find(|changed| {
        let mut found = parse(changed);
        found.sort();
        found == expected
    })
}

/// Each name and value, with the bytes of its lines.
fn entries(text: &str) -> Vec<(&str, &str, Range<usize>)> {
    let mut entries = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, mut next) = split_line(rest);
        if let Some((name, raw)) = line.split_once('=')
            && let Some(name) = variable_name(name)
        {
            let start = line.len() - raw.trim_start().len();
            let value = match quoted(raw.trim_start()) {
                Some(value) => value,
                None => match quoted_block(&rest[start..]).filter(|_| start < line.len()) {
                    Some((value, after)) => {
                        next = after;
                        value
                    }
                    None => without_comment(raw).trim(),
                },
            };
            // No process can be given a variable that holds a NUL.
            if !value.contains('\0') {
                entries.push((name, value, text.len() - rest.len()..text.len() - next.len()));
            }
        }
        rest = next;
    }
    entries
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn variable_name(text: &str) -> Option<&str> {
    let mut words = text.split_whitespace();
    let name = match (words.next()?, words.next(), words.next()) {
        (name, None, _) | ("export", Some(name), None) => name,
        _ => return None,
    };
    (!name.starts_with('#') && !name.contains('\0')).then_some(name)
}

fn opening_quote(text: &str) -> Option<char> {
    text.chars().next().filter(|first| matches!(first, '"' | '\''))
}

fn ends_value(after_quote: &str) -> bool {
    let rest = after_quote.trim_start();
    rest.is_empty() || rest.starts_with('#')
}

/// A value in quotes that close on its own line.
fn quoted(value: &str) -> Option<&str> {
    let quote = opening_quote(value)?;
    let body = &value[1..];
    let (end, _) = body.match_indices(quote).find(|(at, _)| ends_value(&body[at + 1..]))?;
    Some(&body[..end])
}

/// A value whose quote closes at the end of a later line, such as a PEM key, and the text after it.
fn quoted_block(text: &str) -> Option<(&str, &str)> {
    let quote = opening_quote(text)?;
    let (value, after) = text[1..].split_once(quote)?;
    let (tail, next) = split_line(after);
    ends_value(tail).then_some((value, next))
}

fn without_comment(value: &str) -> &str {
    let comment = value.match_indices('#').find(|(at, _)| value[..*at].ends_with([' ', '\t']));
    comment.map_or(value, |(at, _)| &value[..at])
}
