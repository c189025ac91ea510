//! `glob`: the files whose paths match a pattern.

use std::sync::LazyLock;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::walk::{Listing, Walk};
use super::{Access, Context, Output, Tool};
use crate::protocol::{Object, ToolSpec};

pub struct Glob;

#[derive(Deserialize)]
struct Args {
    pattern: String,
    path: Option<String>,
    limit: Option<f64>,
}

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let schema = json!({
        "properties": {
            "pattern": { "type": "string", "description": "Such as *.ts or src/**/*.{c,h}" },
            "path": { "type": "string", "description": "The folder to look in" },
            "limit": { "type": "number", "description": "Most results" },
        },
        "required": ["pattern"],
    });
    super::spec("glob", "Find files by name. Skips what git ignores.", schema)
});

#[async_trait]
impl Tool for Glob {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, _: &Object) -> Access {
        Access::ReadOnly
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output, String> {
        let Args { pattern, path, limit } = super::arguments(&SPEC, args)?;
        let work = move |context: &Context| {
            let mut listing = Listing::new(limit);
            let walk = Walk { path: path.as_deref(), glob: Some(&pattern), context };
            walk.run(&mut listing, |_, name, listing| listing.add(name, true))?;
            Ok(listing.render("No files found.").into())
        };
        context.blocking(work).await
    }
}
