//! `skill_search`: finds skills for an agent that has too many to list in its prompt.

use std::sync::LazyLock;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{Library, Skill};
use crate::protocol::{Object, Result, ToolSpec};
use crate::tools::{self, Access, Context, Output, Tool};

const MAX_RESULTS: usize = 10;

pub struct SkillSearch {
    library: Library,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A few keywords
    query: String,
}

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    tools::spec_of::<Args>("skill_search", "Find your skills by name and description.")
});

impl SkillSearch {
    pub fn new(library: Library) -> Self {
        Self { library }
    }
}

#[async_trait]
impl Tool for SkillSearch {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, _: &Object) -> Access {
        Access::ReadOnly
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let Args { query } = tools::arguments(&SPEC, args)?;
        let library = self.library.clone();
        context
            .blocking(move |context| Ok(search(&query, &super::skills(&library, context)).into()))
            .await
    }
}

/// A word counts for more the fewer skills have it, and twice in a name.
fn search(query: &str, skills: &[Skill]) -> String {
    let texts: Vec<_> = skills
        .iter()
        .map(|skill| (skill.name.to_lowercase(), skill.description.to_lowercase()))
        .collect();
    let mut scores = vec![0.0; skills.len()];
    for word in query
        .to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(50)
    {
        let hits: Vec<_> = texts
            .iter()
            .map(|(name, description)| {
                2 * u8::from(name.contains(word)) + u8::from(description.contains(word))
            })
            .collect();
        let rarity = (1.0
            + skills.len() as f64 / hits.iter().filter(|hit| **hit > 0).count().max(1) as f64)
            .ln();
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
