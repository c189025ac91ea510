//! Applies compactions to a history. All are applied in one pass, since an untrusted journal could
//! have many that each keep nearly everything, which would take quadratic time.

use super::Compaction;
use crate::files::text;
use crate::protocol::{Item, Part, Prompt};

/// The most times that one result is abridged. A real session gives up sooner than this.
const MAX_ABRIDGINGS: usize = 16;

impl Compaction {
    /// A compaction that clears the whole history.
    pub fn clearing() -> Self {
        Self { head: Prompt::text(""), keep: 0, result_limit: None }
    }

    pub fn is_clearing(&self) -> bool {
        self.keep == 0 && self.head.content.is_empty() && self.head.images.is_empty()
    }
}

/// Each compaction comes with the count of `items` that were there before it.
pub(super) fn apply(items: Vec<Item>, compactions: Vec<(usize, Compaction)>) -> Vec<Item> {
    // The history so far is `heads`, last first, and then the items from `start`.
    let (mut heads, mut start) = (Vec::new(), 0);
    let (mut limits, mut last_end) = (Vec::new(), 0);
    for (end, Compaction { head, keep, result_limit }) in compactions {
        let surplus = (heads.len() + end - start).saturating_sub(keep);
        start += surplus.saturating_sub(heads.len());
        heads.truncate(heads.len().saturating_sub(surplus));
        if heads.is_empty() && matches!(items[start..end], [Item::Results(_), ..]) {
            start += 1;
        }
        heads.push(Item::Prompt(head));
        limits.extend(result_limit.map(|limit| (end, limit)));
        last_end = end;
    }
    let limits = &limits[limits.len().saturating_sub(MAX_ABRIDGINGS)..];
    let kept = items.into_iter().enumerate().skip(start).map(|(at, mut item)| {
        match &mut item {
            // Drop thinking. Its signature covers the earlier history, which has been removed.
            Item::Reply(reply) if at < last_end => {
                reply.parts.retain(|part| !matches!(part, Part::Thinking { .. }))
            }
            Item::Results(results) => {
                for (_, limit) in limits.iter().filter(|(end, _)| at < *end) {
                    for result in &mut *results {
                        result.content = text::abridge(&result.content, *limit).into_owned();
                        result.images.clear();
                    }
                }
            }
            _ => {}
        }
        item
    });
    heads.into_iter().rev().chain(kept).collect()
}
