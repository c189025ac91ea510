//! The requests that come as JSON, from JavaScript.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::history::Author;
use super::{Service, Which};
use crate::protocol::{ErrorContext, ErrorKind, Object, Result};
use crate::store::Part;

#[derive(Deserialize)]
#[serde(tag = "method", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Folders,
    IsTrusted,
    Info,
    Validate,
    Sessions {
        #[serde(default)]
        all: bool,
    },
    Session {
        id: String,
    },
    SessionMessages {
        id: String,
    },
    DeleteUser,
    VerifyAudit,
    DeleteSession {
        id: String,
    },
    History {
        limit: Option<usize>,
    },
    Uncommitted,
    Changes {
        commit: Option<String>,
    },
    Commit {
        paths: Vec<String>,
        subject: String,
        by: Option<Author>,
    },
    Revert {
        commit: String,
    },
    Memory,
    Unforget {
        commit: String,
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
    Evals,
    EvalTranscript {
        id: String,
    },
    AddEval {
        session: String,
        name: Option<String>,
    },
    Workflows,
    Schedules,
    CreateSchedule {
        schedule: Value,
    },
    EnableSchedule {
        id: String,
        enabled: bool,
    },
    DeleteSchedule {
        id: String,
    },
    ScheduleRuns {
        id: String,
        limit: Option<usize>,
    },
    StopSchedule {
        id: String,
    },
    Variables,
    Models,
    SetModel {
        model: String,
    },
    SetVariable {
        name: String,
        value: Option<String>,
    },
    Branch,
    KeepOutOfGit {
        path: String,
    },
    ChatHistory {
        branch: String,
    },
    AppendToChatHistory {
        branch: String,
        message: Object,
    },
    VoiceContext {
        branch: String,
    },
}

impl Request {
    /// What it needs of a user's folder, if a store holds that.
    pub fn needs(&self) -> Part {
        match self {
            Self::Memory
            | Self::MemoryLog { .. }
            | Self::Blame { .. }
            | Self::Forget { .. }
            | Self::Unforget { .. } => Part::MemoryWithHistory,
            Self::Info | Self::Validate => Part::Memory,
            _ => Part::Nothing,
        }
    }
}

impl Service {
    /// It blocks.
    pub fn answer(&self, request: Request) -> Result<Box<RawValue>> {
        match request {
            Request::Folders => json(self.agent_folders()),
            Request::IsTrusted => json(self.is_trusted()),
            Request::Info => json(self.info()?),
            Request::Validate => json(self.validate()?),
            Request::Sessions { all } => json(self.sessions(all)?),
            Request::Session { id } => json(self.session(&id)?),
            Request::SessionMessages { id } => json(self.session_messages(&id)?),
            Request::DeleteUser => self.delete_user().and_then(json),
            Request::VerifyAudit => json(self.verify_audit()?),
            Request::DeleteSession { id } => {
                let deleted = self.delete_sessions(self.find_to_delete(&Which::Named(id))?);
                if deleted.failures.is_empty() {
                    json(deleted.sessions)
                } else {
                    Err(deleted.failures.join("\n").into())
                }
            }
            Request::History { limit } => json(self.history(limit.unwrap_or(usize::MAX))?),
            Request::Uncommitted => json(self.uncommitted()?),
            Request::Changes { commit } => json(self.changes(commit.as_deref())?),
            Request::Commit { paths, subject, by } => json(self.commit(&paths, &subject, by)?),
            Request::Revert { commit } => json(self.revert(&commit)?),
            Request::Memory => json(self.memory()?),
            Request::Unforget { commit } => self.unforget(&commit).and_then(json),
            Request::MemoryLog { limit } => json(self.memory_log(limit.unwrap_or(usize::MAX))?),
            Request::Blame { text } => json(self.blame(&text)?),
            Request::Forget { text, exact } => {
                json(self.forget(self.find_to_forget(&text, exact)?)?)
            }
            Request::Evals => json(self.evals()?),
            Request::EvalTranscript { id } => json(self.eval_transcript(&id)?),
            Request::AddEval { session, name } => json(self.add_eval(&session, name.as_deref())?),
            Request::Workflows => json(self.describe_workflows()?),
            Request::Schedules => json(self.schedule_statuses()?),
            Request::CreateSchedule { schedule } => self.create_schedule(&schedule).and_then(json),
            Request::EnableSchedule { id, enabled } => {
                self.editable_schedules()?.set_enabled(&id, enabled).and_then(json)
            }
            Request::DeleteSchedule { id } => self.editable_schedules()?.delete(&id).and_then(json),
            Request::ScheduleRuns { id, limit } => {
                json(self.schedule_runs(&id, limit.unwrap_or(usize::MAX))?)
            }
            Request::StopSchedule { id } => self.schedule_store().stop(&id).and_then(json),
            Request::Variables => json(self.variables()),
            Request::Models => json(self.models()),
            Request::SetModel { model } => self.set_model(&model).and_then(json),
            Request::SetVariable { name, value } => {
                self.set_variable(&name, value.as_deref()).and_then(json)
            }
            Request::Branch => json(self.branch()),
            Request::KeepOutOfGit { path } => self.keep_out_of_git(&path).and_then(json),
            Request::ChatHistory { branch } => json(self.chat_history(&branch)?),
            Request::AppendToChatHistory { branch, message } => {
                self.append_to_chat_history(&branch, &message).and_then(json)
            }
            Request::VoiceContext { branch } => json(self.voice_context(&branch)),
        }
    }
}

fn json(reply: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&reply).kind(ErrorKind::Internal)
}
