//! `glob`: the files whose paths match a pattern.

use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::{Listing, Walk};
use super::{Access, BuiltIn, Context, Output};
use crate::protocol::Result;

#[derive(Deserialize, JsonSchema)]
struct Args {
    pattern: String,
    path: Option<String>,
    limit: Option<f64>,
}

pub fn glob() -> BuiltIn {
    BuiltIn::blocking("glob", "Find files by name, as src/**/*.ts.", Access::ReadOnly, find)
}

fn find(Args { pattern, path, limit }: Args, context: &Context) -> Result<Output> {
    let mut listing = Listing::new(limit);
    let walk = Walk { path: path.as_deref(), glob: Some(&pattern), context };
    walk.run(&mut listing, |_, name, listing| listing.add(name, true))?;
    Ok(listing.render("No files found.").into())
}
