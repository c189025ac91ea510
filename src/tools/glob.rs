//! `glob`: the files whose paths match a pattern.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::{Listing, Walk};
use super::{Access, BuiltIn, Context, FolderListings, Output};
use crate::protocol::Result;

#[derive(Deserialize, JsonSchema)]
struct Args {
    pattern: String,
    path: Option<String>,
    limit: Option<f64>,
}

pub fn glob(folders: Arc<FolderListings>) -> BuiltIn {
    let description = "Find files by name, as src/**/*.ts.";
    BuiltIn::blocking("glob", description, Access::ReadOnly, move |args, it| {
        find(args, &folders, it)
    })
}

fn find(args: Args, folders: &FolderListings, context: &Context) -> Result<Output> {
    let Args { pattern, path, limit } = args;
    let mut listing = Listing::new(limit);
    let walk = Walk { path: path.as_deref(), glob: Some(&pattern), folders, context };
    walk.run(&mut listing, |entry, _, listing| listing.add(&entry.name, true))?;
    Ok(listing.render("No files found.").into())
}
