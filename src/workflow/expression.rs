//! The language between `${{` and `}}`: paths, literals, comparisons and logic. It calls nothing.

use std::cmp::Ordering;

use serde_json::Value;

use crate::files::yaml::Loose;
use crate::protocol::{ErrorContext, Result, bail};

const MAX_DEPTH: usize = 64;

/// `scope` holds `inputs` and `steps`.
pub fn evaluate(expression: &str, scope: &Value) -> Result<Value> {
    let mut parser = Parser { rest: expression, scope, depth: 0, is_decided: false };
    let value = parser.either().and_then(|value| match parser.rest.trim() {
        "" => Ok(value),
        rest => Err(format!("unexpected \"{rest}\"").into()),
    });
    value.context(format_args!("`{}`", expression.trim()))
}

pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(keys) => !keys.is_empty(),
        // A model may give a boolean or a number as text.
        scalar => scalar
            .flag()
            .or(scalar.number().map(|number| number != 0.0))
            .unwrap_or(scalar.text().is_some()),
    }
}

struct Parser<'a> {
    rest: &'a str,
    scope: &'a Value,
    depth: usize,
    /// Set in the short-circuited side of `&&` or `||`, where a missing path is not an error.
    is_decided: bool,
}

impl Parser<'_> {
    fn eat(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        self.rest = self.rest.trim_start();
        let fits = |token: &&&str| {
            self.rest
                .strip_prefix(**token)
                .is_some_and(|after| !(token.ends_with(is_name) && after.starts_with(is_name)))
        };
        let token = *tokens.iter().find(fits)?;
        self.rest = &self.rest[token.len()..];
        Some(token)
    }

    fn either(&mut self) -> Result<Value> {
        self.chain(&["||", "or"], true, |parser| {
            parser.chain(&["&&", "and"], false, Self::comparison)
        })
    }

    /// As in JavaScript, the first operand whose truth is `decisive`, else the last.
    fn chain(
        &mut self,
        tokens: &[&'static str],
        decisive: bool,
        operand: fn(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let was_decided = self.is_decided;
        let mut value = operand(self)?;
        while self.eat(tokens).is_some() {
            let stands = is_truthy(&value) == decisive;
            self.is_decided |= stands;
            let next = operand(self)?;
            if !stands {
                value = next;
            }
        }
        self.is_decided = was_decided;
        Ok(value)
    }

    fn comparison(&mut self) -> Result<Value> {
        let left = self.unary()?;
        let Some(operator) = self.eat(&["===", "!==", "==", "!=", "<=", ">=", "<", ">"]) else {
            return Ok(left);
        };
        let right = self.unary()?;
        let order = match (left.number(), right.number()) {
            (Some(left), Some(right)) => left.partial_cmp(&right),
            _ if left == right => Some(Ordering::Equal),
            _ if operator.starts_with(['<', '>']) && !(left.is_string() && right.is_string()) => {
                None
            }
            _ => left.text().zip(right.text()).map(|(left, right)| left.cmp(&right)),
        };
        Ok(Value::Bool(match operator {
            "==" | "===" => order == Some(Ordering::Equal),
            "!=" | "!==" => order != Some(Ordering::Equal),
            "<" => order.is_some_and(Ordering::is_lt),
            "<=" => order.is_some_and(Ordering::is_le),
            ">" => order.is_some_and(Ordering::is_gt),
            _ => order.is_some_and(Ordering::is_ge),
        }))
    }

    fn unary(&mut self) -> Result<Value> {
        self.depth += 1;
        let value = match self.eat(&["!", "not", "(", "'", "\""]) {
            _ if self.depth > MAX_DEPTH => Err(format!("nested deeper than {MAX_DEPTH}").into()),
            Some("!" | "not") => self.unary().map(|value| Value::Bool(!is_truthy(&value))),
            Some("(") => self
                .either()
                .and_then(|value| self.eat(&[")"]).map(|_| value).ok_or("a `)` is missing".into())),
            Some(quote) => {
                let (text, rest) = self.rest.split_once(quote).ok_or("a quote is not closed")?;
                self.rest = rest;
                Ok(text.into())
            }
            None => self.word(),
        };
        self.depth -= 1;
        value
    }

    fn word(&mut self) -> Result<Value> {
        let end = self.rest.find(|c| !is_name(c) && !".[]".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        if word.is_empty() {
            bail!("a value is missing");
        }
        if let Ok(literal) = serde_json::from_str(word) {
            return Ok(literal);
        }
        // `topic` is short for `inputs.topic`, and `a.y` for `steps.a.outputs.y`.
        let path: Vec<_> = word.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect();
        let starts = [self.scope, &self.scope["inputs"], &self.scope["steps"]];
        let found = starts.into_iter().find_map(|start| follow(start, &path));
        found
            .or(self.is_decided.then_some(Value::Null))
            .ok_or_else(|| format!("there is no {word}").into())
    }
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn follow(value: &Value, path: &[&str]) -> Option<Value> {
    let [first, rest @ ..] = path else { return Some(value.clone()) };
    let next = match value {
        Value::Object(keys) => keys.get(*first).or_else(|| keys.get("outputs")?.get(first))?,
        Value::Array(items) if *first == "length" => return Some(items.len().into()),
        Value::String(text) if *first == "length" => return Some(text.chars().count().into()),
        Value::Array(items) => items.get(first.parse::<usize>().ok()?)?,
        _ => return None,
    };
    follow(next, rest)
}
