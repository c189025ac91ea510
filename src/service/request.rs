//! The requests that come as JSON, from JavaScript. Each names a method of the service, whose
//! parameters give the types of its arguments.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{Service, Which};
use crate::protocol::{ErrorContext, ErrorKind, Object, Result, bail};
use crate::store::Part;

#[derive(Deserialize)]
pub struct Request {
    method: String,
    #[serde(flatten)]
    args: Object,
}

impl Request {
    /// What it needs of a user's folder, if a store holds that.
    pub fn needs(&self) -> Part {
        match self.method.as_str() {
            "memory" | "memoryLog" | "blame" | "forget" | "unforget" => Part::MemoryWithHistory,
            "info" | "validate" => Part::Memory,
            _ => Part::Nothing,
        }
    }

    fn arg<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let read = match self.args.get(name) {
            Some(value) => T::deserialize(value).context(format!("`{name}`")),
            None => {
                T::deserialize(Value::Null).map_err(|_| format!("missing field `{name}`").into())
            }
        };
        read.context(format!("Invalid argument of {}", self.method)).kind(ErrorKind::Usage)
    }
}

impl Service {
    /// It blocks.
    pub fn answer(&self, request: &Request) -> Result<Box<RawValue>> {
        let text = |name| request.arg::<String>(name);
        let optional = |name| request.arg::<Option<String>>(name);
        let flag = |name| request.arg(name).map(|it: Option<bool>| it == Some(true));
        let limit = || request.arg("limit").map(|it: Option<usize>| it.unwrap_or(usize::MAX));
        match request.method.as_str() {
            "folders" => json(self.agent_folders()),
            "isTrusted" => json(self.is_trusted()),
            "info" => json(self.info()?),
            "validate" => json(self.validate()?),
            "sessions" => json(self.sessions(flag("all")?)?),
            "session" => json(self.session(&text("id")?)?),
            "sessionMessages" => json(self.session_messages(&text("id")?)?),
            "deleteUser" => self.delete_user().and_then(json),
            "verifyAudit" => json(self.verify_audit()?),
            "deleteSession" => {
                let deleted =
                    self.delete_sessions(self.find_to_delete(&Which::Named(text("id")?))?);
                if deleted.failures.is_empty() {
                    json(deleted.sessions)
                } else {
                    Err(deleted.failures.join("\n").into())
                }
            }
            "history" => json(self.history(limit()?)?),
            "uncommitted" => json(self.uncommitted()?),
            "changes" => json(self.changes(optional("commit")?.as_deref())?),
            "commit" => {
                let paths: Vec<_> = request.arg("paths")?;
                json(self.commit(&paths, &text("subject")?, request.arg("by")?)?)
            }
            "revert" => json(self.revert(&text("commit")?)?),
            "memory" => json(self.memory()?),
            "unforget" => self.unforget(&text("commit")?).and_then(json),
            "memoryLog" => json(self.memory_log(limit()?)?),
            "blame" => json(self.blame(&text("text")?)?),
            "forget" => json(self.forget(self.find_to_forget(&text("text")?, flag("exact")?)?)?),
            "evals" => json(self.evals()?),
            "evalTranscript" => json(self.eval_transcript(&text("id")?)?),
            "addEval" => json(self.add_eval(&text("session")?, optional("name")?.as_deref())?),
            "workflows" => json(self.describe_workflows()?),
            "schedules" => json(self.schedule_statuses()?),
            "createSchedule" => self.create_schedule(&request.arg("schedule")?).and_then(json),
            "enableSchedule" => {
                let (id, enabled) = (text("id")?, request.arg("enabled")?);
                self.editable_schedules()?.set_enabled(&id, enabled).and_then(json)
            }
            "deleteSchedule" => self.editable_schedules()?.delete(&text("id")?).and_then(json),
            "scheduleRuns" => json(self.schedule_runs(&text("id")?, limit()?)?),
            "stopSchedule" => self.schedule_store().stop(&text("id")?).and_then(json),
            "variables" => json(self.variables()),
            "models" => json(self.models()),
            "setModel" => self.set_model(&text("model")?).and_then(json),
            "setVariable" => {
                self.set_variable(&text("name")?, optional("value")?.as_deref()).and_then(json)
            }
            "branch" => json(self.branch()),
            "keepOutOfGit" => self.keep_out_of_git(&text("path")?).and_then(json),
            "chatHistory" => json(self.chat_history(&text("branch")?)?),
            "appendToChatHistory" => self
                .append_to_chat_history(&text("branch")?, &request.arg("message")?)
                .and_then(json),
            "voiceContext" => json(self.voice_context(&text("branch")?)),
            method => bail!(Usage, "The service has no method named {method}"),
        }
    }
}

fn json(reply: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&reply).kind(ErrorKind::Internal)
}
