//! The parts of a request that stay the same from turn to turn.

use std::sync::Arc;

use super::overrides::Overrides;
use super::resolve::Model;
use crate::protocol::{Constraints, SessionId, ToolSpec};

/// What every request of a conversation starts with.
#[derive(Clone, Default)]
pub struct Setup {
    pub session_id: SessionId,
    pub system: Arc<str>,
    pub tools: Arc<[ToolSpec]>,
    pub constraints: Constraints,
    /// Offers the provider's own web search.
    pub web_search: bool,
    /// Later ones win.
    pub overrides: Arc<[Overrides]>,
}

impl Setup {
    pub(super) fn overrides_for(&self, model: &Model) -> impl Iterator<Item = &Overrides> {
        self.overrides.iter().filter(move |overrides| overrides.apply_to(model))
    }
}
