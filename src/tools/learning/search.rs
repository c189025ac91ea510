//! `skill_search`: finds skills for an agent that has too many to list in its prompt.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{Library, Skill};
use crate::tools::rank::rank;
use crate::tools::{Access, BuiltIn, Context};

const MAX_RESULTS: usize = 10;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A few keywords
    query: String,
}

pub fn skill_search(library: Library) -> BuiltIn {
    let description = "Find your skills by name and description.";
    let run = move |Args { query }, context: &Context| {
        Ok(search(&query, &super::skills(&library, context)).into())
    };
    BuiltIn::blocking("skill_search", description, Access::ReadOnly, run)
}

fn search(query: &str, skills: &[Skill]) -> String {
    let ranked = rank(query, skills, |skill| (&skill.name, &skill.description));
    if ranked.is_empty() {
        return "No matching skills found.".into();
    }
    ranked.iter().take(MAX_RESULTS).map(|skill| skill.listing()).collect::<Vec<_>>().join("\n")
}
