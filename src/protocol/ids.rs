//! Ids, each with a type of its own so that one cannot be passed for another.

use derive_more::{Deref, Display, From};
use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Default, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[derive(Deref, Display, From)]
        #[deref(forward)]
        #[from(String, &str)]
        pub struct $name(String);
    };
}

id! {
    /// A session's whole id. The host may choose it, so it can be any text.
    SessionId
}

id! {
    /// The id of a tool call, which is unique within its reply.
    CallId
}

id! {
    /// Names a snapshot, or the record of an edit. Equal ids mean equal files.
    SnapshotId
}

impl SessionId {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }
}
