//! Lists, reads and deletes stored sessions, and carries them through a git remote.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Service;
use crate::files::text;
use crate::folders::Caller;
use crate::journal::{self, Entry, Kind, Line, Match, Summary};
use crate::protocol::{Message, ModelUsage, PendingCall, Prompt, Result, SessionId, bail};
use crate::remote::sessions::SessionRemote;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    pub id: SessionId,
    pub agent: String,
    pub kind: Kind,
    /// The start of the first prompt.
    pub title: Option<String>,
    pub started_at: String,
    pub updated_at: String,
    pub bytes: u64,
    pub running: bool,
    pub forked_from: Option<SessionId>,
    pub file: String,
    /// The folder that its tools worked in.
    pub workspace: String,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SessionDetails {
    #[serde(flatten)]
    pub info: SessionInfo,
    pub turns: usize,
    pub cost_usd: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub cost_unknown: bool,
    /// The conversation, as `docs/sessions.md` describes its entries.
    #[cfg_attr(test, ts(type = "Record<string, any>[]"))]
    pub entries: Vec<ShownLine>,
    /// The calls that wait for approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub pending: Vec<PendingCall>,
    /// The journal also has entries that were rewound.
    #[serde(skip)]
    pub has_rewound: bool,
}

#[derive(Debug, Serialize)]
pub struct ShownLine {
    #[serde(flatten)]
    pub line: Line,
    /// The short form of a prompt that ran a skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed: Option<String>,
}

pub enum Which {
    Named(String),
    /// In any workspace.
    OlderThan(SignedDuration),
}

#[derive(Default)]
pub struct Deleted {
    pub sessions: Vec<SessionInfo>,
    /// Those that have gone on since they were chosen.
    pub spared: Vec<SessionInfo>,
    pub failures: Vec<String>,
}

impl Service {
    /// This workspace's conversations, newest first. With `all`, every session of the agent.
    pub fn sessions(&self, all: bool) -> Result<Vec<SessionInfo>> {
        let is_anywhere = self.store.is_some() || self.folders.home.user.is_some();
        let is_listed = |it: &Summary| {
            all || (it.is_conversation() && (is_anywhere || it.header.belongs_to(&self.folders)))
        };
        Ok(self.readable()?.filter(is_listed).map(|it| self.describe(&it)).collect())
    }

    pub fn session(&self, id: &str) -> Result<SessionDetails> {
        let found = self.find_session(id)?;
        let log = self.journals().read(&found)?;
        log.damage().iter().for_each(|damage| (self.warn)(damage));
        let costs = log.costs();
        // Older journals have no flag, and hold 0 both for a free model and for an unknown price.
        let is_unpriced =
            |used: &ModelUsage| used.usage.cost_usd == 0.0 && used.usage.total_tokens > 0;
        let entries = log.current().map(|line| ShownLine {
            typed: match &line.entry {
                Entry::Prompt(it) | Entry::Steer(it) if let Cow::Owned(typed) = it.as_typed() => {
                    Some(typed)
                }
                _ => None,
            },
            line: line.clone(),
        });
        Ok(SessionDetails {
            info: self.describe(&found),
            turns: log.replies().count(),
            cost_usd: costs.total_cost_usd,
            cost_unknown: costs.cost_unknown || costs.model_usage.values().any(is_unpriced),
            entries: entries.collect(),
            has_rewound: log.current().count() < log.lines().len(),
            pending: log.into_conversation().pending(),
        })
    }

    /// The conversation as a query gave it, without deltas and system messages.
    pub fn session_messages(&self, id: &str) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for line in self.journals().read(&self.find_session(id)?)?.current() {
            match &line.entry {
                Entry::Prompt(prompt) | Entry::Steer(prompt) => {
                    let content = prompt.as_typed().into_owned();
                    messages.push(Message::User(Prompt { content, ..prompt.clone() }));
                }
                Entry::Reply(reply) => {
                    messages.push(Message::Assistant(reply.into()));
                    messages.extend(reply.calls().cloned().map(|call| Message::ToolUse {
                        tool_call_id: call.id,
                        tool_name: call.name,
                        args: call.args,
                    }));
                }
                Entry::Result(result) => messages.push(result.clone().into()),
                _ => {}
            }
        }
        Ok(messages)
    }

    /// The sessions that were asked for and are not running, and those of their sub-agents.
    pub fn find_to_delete(&self, which: &Which) -> Result<Vec<SessionInfo>> {
        let named = match which {
            Which::Named(id) => Some(self.find_session(id)?),
            Which::OlderThan(_) => None,
        };
        if let Some(running) = named.as_ref().filter(|it| journal::is_running(&it.path)) {
            let id = text::one_line(&running.header.session);
            bail!(Conflict, "The session {id} is running, so it was not deleted.");
        }
        let is_wanted = |it: &Summary| match which {
            Which::Named(_) => named.as_ref().is_some_and(|named| it.path == named.path),
            Which::OlderThan(age) => Timestamp::now().duration_since(updated(it)) > *age,
        };
        let (mut chosen, others): (Vec<_>, Vec<_>) =
            self.readable()?.partition(|it| is_wanted(it) && !journal::is_running(&it.path));
        // An id can be used twice, and then a sub-agent may belong to the session that stays.
        let mut roots: HashSet<_> = chosen.iter().map(|it| it.header.session.clone()).collect();
        for other in &others {
            roots.remove(&other.header.session);
        }
        chosen.extend(
            others
                .into_iter()
                .filter(|it| it.header.root.as_ref().is_some_and(|it| roots.contains(it))),
        );
        Ok(chosen.iter().map(|it| self.describe(it)).collect())
    }

    pub fn delete_sessions(&self, chosen: Vec<SessionInfo>) -> Deleted {
        let mut deleted = Deleted::default();
        for session in chosen {
            let path = Path::new(&session.file);
            if path.metadata().is_ok_and(|about| about.len() != session.bytes) {
                deleted.spared.push(session);
            } else if let Err(error) = self.journals().delete(path) {
                deleted.failures.push(error.message);
            } else {
                deleted.sessions.push(session);
            }
        }
        deleted
    }

    pub async fn session_remote<'a>(&'a self, remote: &'a str) -> Result<SessionRemote<'a>> {
        self.check_folder()?;
        SessionRemote::open(&self.folders.home, remote, &self.env).await
    }

    /// Only a person may give just the start of an id.
    pub(super) fn find_session(&self, id: &str) -> Result<Summary> {
        self.check_folder()?;
        let how = if self.subject.caller == Caller::Command { Match::Prefix } else { Match::Whole };
        self.journals().find(how, id)
    }

    fn readable(&self) -> Result<impl Iterator<Item = Summary>> {
        self.check_folder()?;
        let all = self.journals().summaries()?.into_iter();
        Ok(all.filter_map(|found| found.map_err(|cause| (self.warn)(&cause.message)).ok()))
    }

    fn describe(&self, summary: &Summary) -> SessionInfo {
        let Summary { header, path, .. } = summary;
        SessionInfo {
            id: header.session.clone(),
            agent: header.agent.clone(),
            kind: header.kind,
            title: summary.title.clone(),
            started_at: summary.started.clone(),
            updated_at: format!("{:.3}", updated(summary)),
            bytes: summary.bytes,
            running: journal::is_running(path),
            forked_from: header.forked_from.last().cloned(),
            file: path.to_string_lossy().into(),
            workspace: header.workspace_dir(&self.folders).to_string_lossy().into(),
        }
    }
}

fn updated(summary: &Summary) -> Timestamp {
    Timestamp::try_from(summary.updated).unwrap_or_default()
}
