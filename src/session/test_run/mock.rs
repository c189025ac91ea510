//! Fixed answers for a tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::protocol::{Access, Object, Result, ToolSpec};
use crate::tools::{self, Context, Output, Tool};

#[derive(Debug, Clone)]
pub struct Mock {
    pub tool: String,
    pub calls: Vec<MockedCall>,
    /// These two describe a tool that the agent does not have.
    pub description: Option<String>,
    pub parameters: Value,
}

#[derive(Debug, Clone)]
pub struct MockedCall {
    /// A call must have these, and may have more.
    pub args: Object,
    pub result: Result<String, String>,
}

impl Mock {
    pub(super) fn stand_in(&self) -> Arc<dyn Tool> {
        let name = self.tool.strip_prefix("mcp__").unwrap_or(&self.tool);
        let description = self.description.as_deref().unwrap_or(name);
        Arc::new(StandIn(tools::spec(name, description, self.parameters.clone())))
    }
}

impl MockedCall {
    pub(super) fn fits(&self, args: &Object) -> bool {
        self.args.iter().all(|(key, part)| args.get(key).is_some_and(|it| json_contains(it, part)))
    }
}

/// Whether `whole` equals `part`, apart from keys that `part` does not have at any depth.
pub fn json_contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|it| json_contains(it, part)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| json_contains(a, b))
        }
        (Value::Number(whole), Value::Number(part)) => whole.as_f64() == part.as_f64(),
        _ => whole == part,
    }
}

/// Offers a tool that only a mock answers.
struct StandIn(ToolSpec);

#[async_trait]
impl Tool for StandIn {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn access(&self, _: &Object) -> Access {
        Access::ReadOnly
    }

    fn forwards_arguments(&self) -> bool {
        true
    }

    async fn call(&self, _: Object, _: &Context) -> Result<Output> {
        Err(format!("Tool \"{}\" is not available now.", self.0.name).into())
    }
}
