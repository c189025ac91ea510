//! Summarises the end of a chat with the agent's own model.

use std::num::NonZeroU32;
use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::history::visit_newest;
use super::paths::{Chat, failure};
use crate::files::{self, off_thread, text};
use crate::protocol::{Prompt, Result};
use crate::session::{self, Command, Options, Services};

const MIN_ENTRIES: usize = 10;
const MIN_EXCHANGES: usize = 5;
const EXCERPT_CHARS: usize = 4000;

/// Saves and returns the summary. Returns `""` if the chat is too short to summarise.
pub async fn summarize(chat: Chat, services: Services) -> Result<String> {
    let paths = chat.paths(&services.env);
    let Some(excerpt) = off_thread(move || excerpt(&paths.history)).await? else {
        return Ok(String::new());
    };
    let summary = ask(&paths.agent_dir, &excerpt, services).await?;
    off_thread(move || {
        files::replace(&paths.summary, summary.as_bytes())
            .map_err(|error| failure(&paths.summary, "written", error))?;
        Ok(summary)
    })
    .await
}

fn excerpt(history: &Path) -> Result<Option<String>> {
    let (mut lines, mut entries, mut chars) = (Vec::new(), 0, 0);
    let mut is_enough = false;
    visit_newest(history, |entry| {
        let line = match entry.kind.0.as_str() {
            "transcript" => Some(entry.transcript_line()),
            "agent_done" => Some(format!("Agent: {}", entry.result.0)),
            _ => None,
        };
        entries += 1;
        chars += line.as_ref().map_or(0, |line| line.chars().count());
        lines.extend(line);
        is_enough = entries >= MIN_ENTRIES && lines.len() >= MIN_EXCHANGES;
        !is_enough || chars < EXCERPT_CHARS
    })?;
    lines.reverse();
    Ok(is_enough.then(|| text::tail(&lines.join("\n"), EXCERPT_CHARS).to_owned()))
}

async fn ask(agent_dir: &Path, excerpt: &str, services: Services) -> Result<String> {
    let options = Options {
        dir: Some(agent_dir.to_owned()),
        system_prompt: Some("You write short, exact summaries of conversations.".into()),
        replace_builtin_tools: true,
        // The model has only one turn, so it could not answer after a tool call.
        allowed_tools: Some(Vec::new()),
        max_turns: Some(NonZeroU32::MIN),
        persist_session: Some(false),
        ..Options::default()
    };
    let prompt = Prompt::text(format!("{}\n{excerpt}", include_str!("prompts/summarise.md")));
    let command = Command::Prompt { prompt, echo: false };
    let answer =
        session::run_once(options, services, command, &CancellationToken::new(), |_| {}).await;
    Ok(answer?.trim().to_owned())
}
