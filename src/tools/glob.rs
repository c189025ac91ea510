//! `glob`: the files whose paths match a pattern.

use std::sync::LazyLock;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::{Listing, Walk};
use super::{Access, Context, Output, Tool};
use crate::protocol::{Object, Result, ToolSpec};

pub struct Glob;

#[derive(Deserialize, JsonSchema)]
struct Args {
    pattern: String,
    path: Option<String>,
    limit: Option<f64>,
}

static SPEC: LazyLock<ToolSpec> =
    LazyLock::new(|| super::spec_of::<Args>("glob", "Find files by name, as src/**/*.ts."));

#[async_trait]
impl Tool for Glob {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, _: &Object) -> Access {
        Access::ReadOnly
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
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
