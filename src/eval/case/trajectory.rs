//! The assertions about which tools a run called, in promptfoo's shapes.

use serde_json::Value;

use super::keys::check_keys;
use crate::files::yaml::Loose;
use crate::protocol::{Object, Result, bail, covers_tool};
use crate::session::{RecordedCall, json_contains};

/// Each name may have `*` for any text, and may be Claude Code's for the tool.
pub enum Trajectory {
    Used(Vec<String>),
    Count { tool: String, min: usize, max: usize },
    Sequence { tools: Vec<String>, is_exact: bool },
    Arguments { tool: String, args: Object, is_exact: bool, ignored: Vec<String> },
}

impl Trajectory {
    /// `None` for another type of assertion.
    pub(super) fn parse(kind: &str, value: &Value) -> Result<Option<Self>> {
        let name =
            |value: &Value| value.text().or_else(|| value.field(&["name", "pattern"]).text());
        let needs_name = || format!("{kind} needs a tool's name");
        let names = |list: &Value| {
            let names = list.items().iter().map(name).collect::<Option<Vec<_>>>();
            names.filter(|names| !names.is_empty()).ok_or_else(needs_name)
        };
        let bound = |key| match value.field(&[key]) {
            Value::Null => Ok(None),
            bound => bound
                .number()
                .map(|it| Some(it as usize))
                .ok_or(format!("`{key}` must be a number")),
        };
        let is_exact = |other: &str| match value.field(&["mode"]).word() {
            Some(mode) if mode == "exact" => Ok(true),
            Some(mode) if mode.replace('-', "_") != other => {
                Err(format!("`mode` must be {other} or exact"))
            }
            _ => Ok(false),
        };
        Ok(Some(match kind.strip_prefix("trajectory:").unwrap_or_default() {
            "tool-used" if value.is_object() => {
                check_keys(value, &["name", "pattern", "min", "max"])?;
                let (min, max) = (bound("min")?, bound("max")?);
                let min = min.unwrap_or(usize::from(max.is_none()));
                Self::Count {
                    tool: name(value).ok_or_else(needs_name)?,
                    min,
                    max: max.unwrap_or(usize::MAX),
                }
            }
            "tool-used" => Self::Used(names(value)?),
            "step-count" => {
                check_keys(value, &["name", "pattern", "type", "min", "max"])?;
                let (min, max) = (bound("min")?, bound("max")?);
                if min.or(max).is_none() {
                    bail!("{kind} needs a `value` with `min` or `max`");
                }
                let all = match value.field(&["type"]).word().as_deref() {
                    None | Some("tool") => "*",
                    Some("command") => "cli",
                    Some(_) => bail!("`type` must be tool or command"),
                };
                let tool = name(value).unwrap_or(all.into());
                Self::Count { tool, min: min.unwrap_or(0), max: max.unwrap_or(usize::MAX) }
            }
            "tool-sequence" => {
                check_keys(value, &["mode", "steps"])?;
                let steps = if value.is_object() { value.field(&["steps"]) } else { value };
                Self::Sequence { tools: names(steps)?, is_exact: is_exact("in_order")? }
            }
            "tool-args-match" => {
                check_keys(value, &["name", "pattern", "args", "arguments", "mode", "ignore"])?;
                let args = value.field(&["args", "arguments"]).as_object().cloned();
                Self::Arguments {
                    tool: name(value).ok_or_else(needs_name)?,
                    args: args
                        .ok_or(format!("{kind} needs a `value` with `name` and a map `args`"))?,
                    is_exact: is_exact("partial")?,
                    ignored: value.field(&["ignore"]).texts(),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// With `is_negated`, a list of tools holds if any was used, so that `not-` means none of them.
    pub fn holds(&self, calls: &[RecordedCall], is_negated: bool) -> bool {
        let of = |tool| calls.iter().filter(move |call| covers_tool(tool, &call.name));
        match self {
            Self::Used(tools) if is_negated => tools.iter().any(|it| of(it).next().is_some()),
            Self::Used(tools) => tools.iter().all(|it| of(it).next().is_some()),
            Self::Count { tool, min, max } => (*min..=*max).contains(&of(tool).count()),
            Self::Sequence { tools, is_exact } => {
                let mut rest = calls.iter();
                (!is_exact || tools.len() == calls.len())
                    && tools.iter().all(|tool| rest.any(|call| covers_tool(tool, &call.name)))
            }
            Self::Arguments { tool, args, is_exact, ignored } => of(tool).any(|call| {
                let [given, wanted] = [&call.args, args].map(|args| {
                    let kept = args.iter().filter(|(key, _)| !ignored.contains(key));
                    Value::Object(kept.map(|(key, value)| (key.clone(), value.clone())).collect())
                });
                json_contains(&given, &wanted) && (!is_exact || json_contains(&wanted, &given))
            }),
        }
    }

    /// The calls that matter to it, for a failure's reason.
    pub fn describe(&self, calls: &[RecordedCall]) -> String {
        let mut shown: Vec<_> = calls.iter().map(|call| call.name.clone()).collect();
        if let Self::Arguments { tool, .. } = self
            && calls.iter().any(|call| covers_tool(tool, &call.name))
        {
            let own = calls.iter().filter(|call| covers_tool(tool, &call.name));
            shown = own
                .map(|call| format!("{} {}", call.name, Value::from(call.args.clone())))
                .collect();
        }
        if shown.is_empty() {
            "no tool was called".into()
        } else {
            format!("the calls were {}", shown.join(", "))
        }
    }

    pub(super) fn tool_names(&self) -> Vec<&str> {
        match self {
            Self::Used(tools) | Self::Sequence { tools, .. } => {
                tools.iter().map(String::as_str).collect()
            }
            Self::Count { tool, .. } | Self::Arguments { tool, .. } => vec![tool],
        }
    }
}
