//! `tool_search`: finds the tools of MCP servers when there are too many to send with each request.
//! Which ones have been found is read from the conversation, so it follows a resume or a rewind.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::rank::rank;
use super::{Access, BuiltIn, Context, Tool};
use crate::files::text;
use crate::protocol::{History, Item};

pub const TOOL_SEARCH: &str = "tool_search";
/// With the built-in tools, this stays below the 128 that some providers take.
pub(super) const MAX_LISTED: usize = 100;
const MAX_RESULTS: usize = 8;
/// How many of the tools that were last found or called stay in the requests.
const MAX_KEPT: usize = 48;
const MAX_SUMMARY_CHARS: usize = 200;
const HEADING: &str = "You can now call these tools:";

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A few keywords, such as the service and the action, or a tool's name
    query: String,
}

pub(super) fn tool_search(tools: Vec<Arc<dyn Tool>>) -> BuiltIn {
    let mut counts = BTreeMap::new();
    tools.iter().flat_map(|it| it.server()).for_each(|it| *counts.entry(it).or_insert(0) += 1);
    let servers: Vec<_> = counts.iter().map(|(name, count)| format!("{name} ({count})")).collect();
    let description = format!(
        "Find more tools, which you can then call. Search before you say that you cannot do \
         something. The tools are those of: {}.",
        servers.join(", ")
    );
    let run = move |Args { query }, context: &Context| Ok(search(&query, &tools, context).into());
    BuiltIn::blocking(TOOL_SEARCH, &description, Access::ReadOnly, run)
}

/// What the forms of an English word start with: `delet` for "deleting" and "deletes".
fn stem(word: &str) -> &str {
    // Each with the least that must stay, since a short stem is a part of many other words.
    let endings =
        [("ies", 3), ("ied", 3), ("ing", 3), ("ed", 3), ("es", 4), ("s", 3), ("y", 4), ("e", 4)];
    let cut = |(ending, least)| word.strip_suffix::<&str>(ending).filter(|it| it.len() >= least);
    let Some(stem) = endings.into_iter().find_map(cut) else { return word };
    match stem.as_bytes() {
        // As in "running".
        [_, _, .., one, other] if one == other && one.is_ascii() => &stem[..stem.len() - 1],
        _ => stem,
    }
}

fn search(query: &str, tools: &[Arc<dyn Tool>], context: &Context) -> String {
    let lower = query.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).map(stem).collect();
    let mut found = rank(&words.join(" "), tools, |it| (&it.spec().name, &it.spec().description));
    let is_named = |name: &str| {
        let own = name.split_once("__").map_or(name, |(_, own)| own);
        let mut words = query.split([' ', ',']);
        words.any(|it| it.eq_ignore_ascii_case(name) || (it.contains('_') && it == own))
    };
    found.sort_by_key(|tool| !is_named(&tool.spec().name));
    if found.is_empty() {
        return "No tool matches. Try other words.".into();
    }
    let lines = found.iter().take(MAX_RESULTS).map(|tool| {
        let about = text::one_line(&context.workspace.secrets.mask(&tool.spec().description));
        format!("\n- {}: {}", tool.spec().name, text::head(&about, MAX_SUMMARY_CHARS))
    });
    let more = found.len().checked_sub(MAX_RESULTS).filter(|more| *more > 0);
    let more = more.map(|more| format!("\n{more} more match less well."));
    std::iter::once(HEADING.to_owned()).chain(lines).chain(more).collect()
}

/// The names that were last found or called, of those that `is_searchable`.
pub(super) fn found_in(history: &History, is_searchable: impl Fn(&str) -> bool) -> HashSet<String> {
    let results = history.items().iter().rev().flat_map(|item| match item {
        Item::Results(results) => results.as_slice(),
        _ => &[],
    });
    let names = results.flat_map(|result| {
        let lines = result.content.strip_prefix(HEADING).unwrap_or_default().lines();
        let listed = lines.filter_map(|line| Some(line.strip_prefix("- ")?.split_once(':')?.0));
        listed.chain([result.name.as_str()])
    });
    let mut found = HashSet::new();
    for name in names.filter(|name| is_searchable(name)) {
        found.insert(name.to_owned());
        if found.len() == MAX_KEPT {
            break;
        }
    }
    found
}
