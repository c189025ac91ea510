//! Reads a case's `mock`.

use serde_json::Value;

use super::keys::check_keys;
use crate::files::yaml::Loose;
use crate::protocol::{ErrorContext, Result, bail};
use crate::session::{Mock, MockedCall};

pub(super) fn read(written: &Value) -> Result<Vec<Mock>> {
    if !written.is_null() && !written.is_object() {
        bail!("expected a map from each tool's name to its result");
    }
    let mocks = written.as_object().into_iter().flatten();
    mocks.map(|(tool, value)| mock(tool.trim(), value).context(tool)).collect()
}

/// Any value is the tool's result, except a map with a list `calls`.
fn mock(tool: &str, written: &Value) -> Result<Mock> {
    let (tool, calls) = (tool.to_owned(), written.field(&["calls"]));
    if !calls.is_array() {
        let calls = vec![MockedCall { args: Default::default(), result: Ok(as_text(written)) }];
        return Ok(Mock { tool, calls, description: None, parameters: Value::Null });
    }
    check_keys(written, &["calls", "description", "parameters"])?;
    Ok(Mock {
        tool,
        calls: calls.items().iter().map(call).collect::<Result<_>>()?,
        description: written.field(&["description"]).text(),
        parameters: written.field(&["parameters"]).clone(),
    })
}

fn call(written: &Value) -> Result<MockedCall> {
    if !written.is_object() {
        return Ok(MockedCall { args: Default::default(), result: Ok(as_text(written)) });
    }
    check_keys(written, &["args", "result", "error"])?;
    let args = match written.field(&["args"]) {
        Value::Null => Default::default(),
        args => args.as_object().cloned().ok_or("`args` must be a map")?,
    };
    let result = match written.field(&["error"]) {
        Value::Null => Ok(as_text(written.field(&["result"]))),
        error => Err(as_text(error)),
    };
    Ok(MockedCall { args, result })
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => "(no output)".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
