//! What a hook decided, from what it returned or printed.

use serde_json::Value;

use crate::files::text;
use crate::files::yaml::Loose;
use crate::protocol::{Object, Result, bail};

pub(super) const NO_REASON: &str = "no reason given";

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Pass(Changes),
    Block(Option<String>),
    /// Blocks, and also ends the work on the prompt.
    Stop(Option<String>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub args: Option<Object>,
    pub response: Option<String>,
    /// The call needs approval, for this reason.
    pub ask: Option<String>,
}

impl Verdict {
    pub const ALLOW: Self = Self::Pass(Changes { args: None, response: None, ask: None });

    pub fn refuses(&self) -> bool {
        !matches!(self, Self::Pass(_))
    }

    /// Reads a handler's return value. Returning nothing means allow.
    pub fn returned(result: &Value) -> Result<Self> {
        match result {
            Value::Null | Value::Object(_) => Ok(Self::stated(result)?.unwrap_or(Self::ALLOW)),
            other => bail!("{other} is not a verdict such as {{\"action\": \"allow\"}}"),
        }
    }

    /// `None` for an object that has no verdict, such as a log line.
    fn stated(result: &Value) -> Result<Option<Self>> {
        if result.field(&["continue"]).flag() == Some(false) {
            return Ok(Some(Self::Stop(result.field(&["stop_reason", "reason"]).text())));
        }
        let specific = result.field(&["hook_specific_output"]);
        let (outer, inner) = (Self::of_fields(result)?, Self::of_fields(specific)?);
        Ok(if outer.as_ref().is_some_and(Self::refuses) { outer } else { inner.or(outer) })
    }

    fn of_fields(result: &Value) -> Result<Option<Self>> {
        let as_args = |args: &Value| args.as_object().cloned().ok_or("`args` is not an object");
        let updated = Some(result.field(&["updated_input"])).filter(|input| !input.is_null());
        let action = result.field(&["action", "decision", "behavior", "permission_decision"]);
        let Some(action) = action.text().or(updated.map(|_| "allow".into())) else {
            return Ok(None);
        };
        let reason = result.field(&["reason", "message", "permission_decision_reason"]).text();
        let modifications = result.field(&["modifications"]);
        let changed = |keys: &[&str]| {
            [result, modifications]
                .into_iter()
                .find_map(|holder| keys.iter().find_map(|key| holder.get(key)))
                .filter(|value| !value.is_null())
        };
        let (mut args, mut changes) = (updated, Changes::default());
        match action.to_ascii_lowercase().as_str() {
            "allow" | "approve" => {}
            "block" | "deny" => return Ok(Some(Self::Block(reason))),
            "ask" => changes.ask = Some(reason.unwrap_or_else(|| NO_REASON.into())),
            "modify" => {
                args = changed(&["args", "arguments"]).or(updated);
                changes.response =
                    changed(&["response"]).and_then(Value::as_str).map(str::to_owned);
            }
            other => {
                bail!("there is no action \"{other}\"; use allow, block, ask or modify");
            }
        }
        Ok(Some(Self::Pass(Changes { args: args.map(as_args).transpose()?, ..changes })))
    }

    /// Reads a script's output, which mixes log lines with JSON objects that start a line. Any
    /// block wins, and otherwise the last verdict does. Broken JSON after the last verdict is an
    /// error, since it may have been a block.
    pub fn printed(stdout: &str) -> Result<Self> {
        let mut outcome = Ok(Self::ALLOW);
        let mut rest = stdout.trim_start();
        while !rest.is_empty() {
            // Lazy, since rescanning a line for each of its many objects would be quadratic.
            let line = || rest.lines().next().unwrap_or(rest);
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let (stated, length) = match rest.starts_with('{').then(|| values.next()).flatten() {
                Some(Ok(value)) => (Self::stated(&value), values.byte_offset()),
                Some(Err(_)) => (
                    Err(format!("it printed broken JSON: {}", text::head(line(), 200)).into()),
                    line().len(),
                ),
                None => (Ok(Self::trailing_block(line())), line().len()),
            };
            match stated.transpose() {
                Some(Ok(verdict)) if verdict.refuses() => return Ok(verdict),
                Some(stated) => outcome = stated,
                None => {}
            }
            rest = rest[length..].trim_start();
        }
        outcome
    }

    /// Finds a block verdict after log text on the same line. Other verdicts are ignored there,
    /// since a hook that logs its input also prints whatever the model put in the arguments.
    fn trailing_block(line: &str) -> Option<Self> {
        let value = serde_json::from_str(&line[line.find('{')?..]).ok()?;
        Self::stated(&value).ok()?.filter(Self::refuses)
    }
}

/// Why hooks did not let something proceed.
#[derive(Debug)]
pub enum Refusal {
    Blocked(String),
    Failed(String),
}
