//! Where a commit came from.

use serde::{Deserialize, Serialize};

use crate::files::text;
use crate::protocol::SessionId;

/// The session and model that are recorded for a commit made outside a session.
pub(super) const NO_SESSION: &str = "(none)";

/// The session, model and turn behind a commit. They are written as its trailers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub session: SessionId,
    pub model: String,
    /// The count of the session's model replies so far; 0 before the first.
    pub turn: u64,
}

impl Provenance {
    pub fn by_hand() -> Self {
        Self { session: NO_SESSION.into(), model: NO_SESSION.into(), turn: 0 }
    }

    pub fn message(&self, subject: &str) -> String {
        let Self { session, model, turn } = self;
        let (session, model) = (text::one_line(session), text::one_line(model));
        format!(
            "{subject}\n\nGitagent-Session: {session}\nGitagent-Model: {model}\nGitagent-Turn: {turn}\n"
        )
    }
}
