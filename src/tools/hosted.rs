//! A tool whose handler is a function in the host program.

use async_trait::async_trait;
use serde::Deserialize;

use super::{Access, Context, Output, Tool};
use crate::host::Request;
use crate::protocol::{Object, Result, ToolSpec};

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostedDefinition {
    /// How the host finds the handler.
    pub index: usize,
    pub name: String,
    pub description: String,
    pub input_schema: Object,
    pub is_read_only: bool,
    pub is_concurrency_safe: bool,
    pub is_destructive: bool,
}

pub struct Hosted {
    index: usize,
    spec: ToolSpec,
    access: Access,
    is_destructive: bool,
}

impl From<HostedDefinition> for Hosted {
    fn from(definition: HostedDefinition) -> Self {
        let access = match (definition.is_read_only, definition.is_concurrency_safe) {
            (true, _) => Access::ReadOnly,
            (false, true) => Access::Concurrent,
            (false, false) => Access::Changes,
        };
        let spec =
            super::spec(&definition.name, &definition.description, definition.input_schema.into());
        Self { index: definition.index, spec, access, is_destructive: definition.is_destructive }
    }
}

#[async_trait]
impl Tool for Hosted {
    fn reaches_outside(&self) -> bool {
        true
    }

    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn forwards_arguments(&self) -> bool {
        true
    }

    fn access(&self, _: &Object) -> Access {
        self.access
    }

    fn may_change_files(&self, _: &Object) -> bool {
        self.is_destructive
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let request = Request::Tool { index: self.index, call_id: context.call_id.clone(), args };
        let output: Output = context.host.ask_for(request).await?;
        // Long text is truncated later. Images cannot be, so their size is checked here.
        crate::protocol::check_message_size("", &output.images).map(|()| output)
    }
}
