//! `write`: replaces a file.

use std::sync::LazyLock;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::{Access, Context, Output, Tool};
use crate::files::text::Style;
use crate::protocol::{Object, ToolSpec};
use crate::workspace::Parents;

pub struct Write;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Args {
    path: String,
    content: String,
    create_dirs: Option<bool>,
}

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let schema = json!({
        "properties": {
            "path": { "type": "string" },
            "content": { "type": "string" },
            "createDirs": { "type": "boolean", "description": "Make missing folders; default true" },
        },
        "required": ["path", "content"],
    });
    super::spec("write", "Create a file, or replace the whole of one.", schema)
});

#[async_trait]
impl Tool for Write {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, _: &Object) -> Access {
        Access::EditsFile
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output, String> {
        let args = super::arguments(&SPEC, args)?;
        context.blocking(move |context| write(args, context)).await
    }
}

fn write(Args { path, content, create_dirs }: Args, context: &Context) -> Result<Output, String> {
    let workspace = &context.workspace;
    let old = workspace.read(&path)?.unwrap_or_default();
    let content = workspace.secrets.restore(&content, &old)?;
    let content = Style::of(&old).apply(&content);
    let parents = if create_dirs == Some(false) { Parents::MustExist } else { Parents::Create };
    workspace.write(&path, content.as_bytes(), parents)?;
    let text = format!("Wrote {} bytes to {path}", content.len());
    Ok(Output::changed(path, text))
}
