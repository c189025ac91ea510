//! The requests that come as JSON, from JavaScript.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Service, Which};
use crate::protocol::{ErrorKind, Result};

#[derive(Deserialize)]
#[serde(tag = "method", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Info,
    Validate,
    Sessions {
        #[serde(default)]
        all: bool,
    },
    Session {
        id: String,
    },
    DeleteSession {
        id: String,
    },
    MemoryLog {
        limit: Option<usize>,
    },
    Blame {
        text: String,
    },
    Forget {
        text: String,
        #[serde(default)]
        exact: bool,
    },
    Workflows,
    Schedules,
}

impl Service {
    /// It blocks.
    pub fn answer(&self, request: Request) -> Result<Value> {
        match request {
            Request::Info => json(self.info()?),
            Request::Validate => json(self.validate()?),
            Request::Sessions { all } => json(self.sessions(all)?),
            Request::Session { id } => json(self.session(&id)?),
            Request::DeleteSession { id } => {
                let deleted = self.delete_sessions(self.find_to_delete(&Which::Named(id))?);
                if deleted.failures.is_empty() {
                    json(deleted.sessions)
                } else {
                    Err(deleted.failures.join("\n").into())
                }
            }
            Request::MemoryLog { limit } => json(self.memory_log(limit.unwrap_or(usize::MAX))?),
            Request::Blame { text } => json(self.blame(&text)?),
            Request::Forget { text, exact } => {
                json(self.forget(self.find_to_forget(&text, exact)?)?)
            }
            Request::Workflows => json(self.workflows()?),
            Request::Schedules => json(self.schedules(&self.time_zone())?),
        }
    }
}

fn json(reply: impl Serialize) -> Result<Value> {
    serde_json::to_value(reply).map_err(|error| ErrorKind::Internal.error(error.to_string()))
}
