//! How alike two short texts are, by their words.

use std::collections::HashSet;

use crate::agent::Skill;

pub(super) fn keywords(text: &str) -> Vec<String> {
    let mut kept = text.to_lowercase();
    kept.retain(|c| c.is_alphanumeric() || c == '-' || c.is_whitespace());
    kept.split_whitespace().filter(|word| word.chars().count() >= 3).map(str::to_owned).collect()
}

/// The skills that match an objective, best first.
pub(super) fn matching<'a>(objective: &str, skills: &'a [Skill]) -> Vec<&'a Skill> {
    let wanted = keywords(objective);
    let relevance = |skill: &Skill| {
        let words = keywords(&format!("{} {}", skill.name, skill.description));
        let known: HashSet<_> = words.iter().collect();
        wanted.iter().filter(|word| known.contains(word)).count() as f64
            / wanted.len().max(words.len()).max(1) as f64
    };
    let scored =
        skills.iter().map(|skill| (relevance(skill), skill)).filter(|(score, _)| *score > 0.1);
    let mut scored: Vec<_> = scored.map(|(score, skill)| (super::rounded(score), skill)).collect();
    scored.sort_by(|first, second| second.0.total_cmp(&first.0));
    scored.into_iter().map(|(_, skill)| skill).collect()
}

pub(super) fn jaccard(first: &HashSet<String>, second: &HashSet<String>) -> f64 {
    first.intersection(second).count() as f64 / first.union(second).count().max(1) as f64
}
