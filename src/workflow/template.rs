//! Substitutes `${{ … }}` and `{{ … }}` in a step's text. Substituted values are not expanded
//! again.

use serde_json::Value;

use super::expression::{evaluate, is_truthy};
use crate::protocol::{Result, bail};

/// The total for one text or map, which could refer to a large value many times.
const MAX_FILLED_BYTES: usize = 32 << 20;

enum Piece<'a> {
    Text(&'a str),
    Value(Value),
}

fn pieces<'a>(mut text: &'a str, scope: &Value, spent: &mut usize) -> Result<Vec<Piece<'a>>> {
    let mut pieces = Vec::new();
    while let Some((before, opened)) = text.split_once("{{")
        && let Some((expression, after)) = opened.split_once("}}")
    {
        let value = evaluate(expression, scope)?;
        *spent += value.as_str().map_or_else(|| value.to_string().len(), str::len);
        if *spent > MAX_FILLED_BYTES {
            bail!("its values come to more than the limit of {} MB", MAX_FILLED_BYTES >> 20);
        }
        pieces
            .extend([Piece::Text(before.strip_suffix('$').unwrap_or(before)), Piece::Value(value)]);
        text = after;
    }
    pieces.push(Piece::Text(text));
    Ok(pieces)
}

pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A string that is one expression keeps that value's type.
pub fn fill(written: &Value, scope: &Value) -> Result<Value> {
    fill_counting(written, scope, &mut 0)
}

fn fill_counting(written: &Value, scope: &Value, spent: &mut usize) -> Result<Value> {
    match written {
        Value::String(text) => match pieces(text, scope, spent)?.as_slice() {
            [Piece::Text(""), Piece::Value(value), Piece::Text("")] => Ok(value.clone()),
            pieces => {
                let texts = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => (*text).to_owned(),
                    Piece::Value(value) => as_text(value),
                });
                Ok(texts.collect::<String>().into())
            }
        },
        Value::Array(items) => items.iter().map(|item| fill_counting(item, scope, spent)).collect(),
        Value::Object(keys) => keys
            .iter()
            .map(|(key, value)| Ok((key.clone(), fill_counting(value, scope, spent)?)))
            .collect(),
        other => Ok(other.clone()),
    }
}

/// For a shell command. Each value becomes a variable, so that the shell never reads it as code.
pub fn fill_command(command: &str, scope: &Value) -> Result<String> {
    let (mut assignments, mut script) = (String::new(), String::new());
    let (mut quoting, mut has_document) = (Quoting::default(), false);
    for (index, piece) in pieces(command, scope, &mut 0)?.into_iter().enumerate() {
        match piece {
            Piece::Text(text) => {
                quoting.read(text);
                has_document |= text.replace("<<<", "").contains("<<");
                script += text;
            }
            // Quotes mean something else in a here-document, so the value would arrive changed.
            Piece::Value(_) if has_document => {
                bail!(
                    "an expression cannot follow `<<` in a command; set a shell variable to it first, and use that"
                );
            }
            Piece::Value(value) => {
                assignments +=
                    &format!("value_{index}='{}'\n", as_text(&value).replace('\'', r"'\''"));
                script += &match quoting.open.last() {
                    Some('"') => format!("${{value_{index}}}"),
                    Some('\'') => format!("'\"${{value_{index}}}\"'"),
                    _ => format!("\"${{value_{index}}}\""),
                };
                quoting.is_in_word = true;
            }
        }
    }
    Ok(assignments + &script)
}

/// Follows a shell command far enough to tell which quotes a value stands in.
#[derive(Default)]
struct Quoting {
    /// The quotes, parentheses and comment that have begun and not ended, each as its first sign.
    open: Vec<char>,
    is_escaped: bool,
    is_in_word: bool,
}

impl Quoting {
    fn read(&mut self, text: &str) {
        let is_substitution = |at: usize| {
            text[..at].ends_with('$')
                && !text[..at].ends_with("\\$")
                && !text[at..].starts_with("((")
        };
        for (at, c) in text.char_indices() {
            if std::mem::take(&mut self.is_escaped) {
                continue;
            }
            match (self.open.last(), c) {
                (Some('#'), '\n') | (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => {
                    self.open.pop();
                }
                (Some('#' | '\''), _) => {}
                (_, '\\') => self.is_escaped = true,
                // The quotes around a `$(…)` do not count inside it. Those around `$((…))` do.
                (Some('"'), '(') if is_substitution(at) => self.open.push(c),
                (Some('"'), _) => {}
                (_, '\'' | '"' | '(') => self.open.push(c),
                (_, '#') if !self.is_in_word => self.open.push(c),
                _ => {}
            }
            self.is_in_word = !c.is_whitespace() && !";&|(".contains(c);
        }
    }
}

/// A condition may be a bare expression, or have braces around all or part of it.
pub(super) fn holds(condition: &str, scope: &Value) -> Result<bool> {
    let expression = condition.replace("${{", "(").replace("{{", "(").replace("}}", ")");
    Ok(is_truthy(&evaluate(&expression, scope)?))
}
