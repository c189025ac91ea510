//! The parts of a request that stay the same from turn to turn.

use std::sync::Arc;

use crate::protocol::{Constraints, ToolSpec};

/// What every request of a conversation starts with.
#[derive(Clone)]
pub struct Setup {
    pub session_id: String,
    pub system: Arc<str>,
    pub tools: Arc<[ToolSpec]>,
    pub constraints: Constraints,
}
