//! `skill_search`: finds skills for an agent that has too many to list in its prompt.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{Library, Skill};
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

/// A word counts for more the fewer skills have it, and twice in a name.
fn search(query: &str, skills: &[Skill]) -> String {
    let lower = |skill: &Skill| (skill.name.to_lowercase(), skill.description.to_lowercase());
    let texts: Vec<_> = skills.iter().map(lower).collect();
    let mut scores = vec![0.0; skills.len()];
    let query = query.to_lowercase();
    for word in query.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).take(50) {
        let count = |text: &str| u8::from(text.contains(word));
        let hits: Vec<_> =
            texts.iter().map(|(name, about)| 2 * count(name) + count(about)).collect();
        let holders = hits.iter().filter(|hit| **hit > 0).count().max(1);
        let rarity = (1.0 + skills.len() as f64 / holders as f64).ln();
        scores.iter_mut().zip(hits).for_each(|(score, hit)| *score += f64::from(hit) * rarity);
    }
    let mut ranked: Vec<_> =
        scores.into_iter().zip(skills).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|first, second| second.0.total_cmp(&first.0));
    if ranked.is_empty() {
        return "No matching skills found.".into();
    }
    ranked.iter().take(MAX_RESULTS).map(|(_, skill)| skill.listing()).collect::<Vec<_>>().join("\n")
}
