//! Fills `${{ … }}` and `{{ … }}` into a step's text. A value is never searched again.

use serde_json::Value;

use super::expression::{evaluate, is_truthy};

enum Piece<'a> {
    Text(&'a str),
    Value(Value),
}

fn pieces<'a>(mut text: &'a str, scope: &Value) -> Result<Vec<Piece<'a>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, opened)) = text.split_once("{{")
        && let Some((expression, after)) = opened.split_once("}}")
    {
        pieces.extend([
            Piece::Text(before.strip_suffix('$').unwrap_or(before)),
            Piece::Value(evaluate(expression, scope)?),
        ]);
        text = after;
    }
    pieces.push(Piece::Text(text));
    Ok(pieces)
}

pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A string that is one expression keeps that value's type.
pub(super) fn fill(written: &Value, scope: &Value) -> Result<Value, String> {
    match written {
        Value::String(text) => match pieces(text, scope)?.as_slice() {
            [Piece::Text(""), Piece::Value(value), Piece::Text("")] => Ok(value.clone()),
            pieces => {
                let texts = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => (*text).to_owned(),
                    Piece::Value(value) => as_text(value),
                });
                Ok(texts.collect::<String>().into())
            }
        },
        Value::Array(items) => items.iter().map(|item| fill(item, scope)).collect(),
        Value::Object(keys) => {
            keys.iter().map(|(key, value)| Ok((key.clone(), fill(value, scope)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// For a shell command. Each value becomes a variable, so that the shell never reads it as code.
pub(super) fn fill_command(command: &str, scope: &Value) -> Result<String, String> {
    let (mut assignments, mut script) = (String::new(), String::new());
    let (mut quote, mut is_escaped) = (None, false);
    for (index, piece) in pieces(command, scope)?.into_iter().enumerate() {
        match piece {
            Piece::Text(text) => {
                for c in text.chars() {
                    match (c, quote) {
                        _ if std::mem::take(&mut is_escaped) => {}
                        ('\\', None | Some('"')) => is_escaped = true,
                        ('\'' | '"', None) => quote = Some(c),
                        _ if Some(c) == quote => quote = None,
                        _ => {}
                    }
                }
                script += text;
            }
            // Quotes mean something else in a here-document, so the value would arrive changed.
            Piece::Value(_) if script.replace("<<<", "").contains("<<") => {
                return Err("an expression cannot follow `<<` in a command; set a shell variable to it first, and use that".into());
            }
            Piece::Value(value) => {
                assignments +=
                    &format!("value_{index}='{}'\n", as_text(&value).replace('\'', r"'\''"));
                script += &match quote {
                    None => format!("\"${{value_{index}}}\""),
                    Some('"') => format!("${{value_{index}}}"),
                    Some(_) => format!("'\"${{value_{index}}}\"'"),
                };
            }
        }
    }
    Ok(assignments + &script)
}

/// A condition may be a bare expression, or have braces around all or part of it.
pub(super) fn holds(condition: &str, scope: &Value) -> Result<bool, String> {
    let expression = condition.replace("${{", "(").replace("{{", "(").replace("}}", ")");
    Ok(is_truthy(&evaluate(&expression, scope)?))
}
