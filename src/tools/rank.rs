//! Finds things by the words in their names and descriptions.

/// The items that match, best first. A word counts for more the fewer items have it, and twice in a
/// name. `texts` gives an item's name and description.
pub(super) fn rank<'a, T>(
    query: &str,
    items: &'a [T],
    texts: impl Fn(&T) -> (&str, &str),
) -> Vec<&'a T> {
    let lower = |(name, about): (&str, &str)| (name.to_lowercase(), about.to_lowercase());
    let texts: Vec<_> = items.iter().map(|item| lower(texts(item))).collect();
    let mut scores = vec![0.0; items.len()];
    let query = query.to_lowercase();
    for word in query.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).take(50) {
        let count = |text: &str| u8::from(text.contains(word));
        let hits: Vec<_> =
            texts.iter().map(|(name, about)| 2 * count(name) + count(about)).collect();
        let holders = hits.iter().filter(|hit| **hit > 0).count().max(1);
        let rarity = (1.0 + items.len() as f64 / holders as f64).ln();
        scores.iter_mut().zip(hits).for_each(|(score, hit)| *score += f64::from(hit) * rarity);
    }
    let mut ranked: Vec<_> =
        scores.into_iter().zip(items).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|first, second| second.0.total_cmp(&first.0));
    ranked.into_iter().map(|(_, item)| item).collect()
}
