//! Builds the context that a model gets at the start of a chat: the memory, the user's mood, the
//! summary and the recent messages.

use std::path::Path;

use serde::Serialize;

use super::history::visit_newest;
use super::paths::{Chat, failure};
use crate::env::{Env, Precedence};
use crate::files::text;
use crate::memory::{self, Forgotten, Layers};
use crate::protocol::Result;
use crate::source::{self, Problem, Source};

const MAX_FILE_BYTES: u64 = 64 << 20;
const RECENT_ENTRIES: usize = 30;
const RECENT_CHARS: usize = 3200;
const RESULT_CHARS: usize = 200;
/// With less memory than this, the prompt says that the user is still new.
const KNOWN_CHARS: usize = 400;

/// Size limits for the parts of a context.
pub struct ContextLimits {
    memory_chars: usize,
    mood_lines: usize,
    summary_chars: usize,
}

pub const FOR_VOICE: ContextLimits =
    ContextLimits { memory_chars: 1200, mood_lines: 5, summary_chars: 600 };
pub const FOR_AGENT: ContextLimits =
    ContextLimits { memory_chars: 4800, mood_lines: 0, summary_chars: 1200 };

#[derive(Serialize)]
pub struct Context {
    pub text: String,
    /// One for each part that was left out because it could not be read.
    pub warnings: Vec<String>,
}

pub fn context(chat: &Chat, limits: &ContextLimits, env: &Env) -> Context {
    let paths = chat.paths(env);
    let mut env = env.clone();
    let unreadable = source::add_dotenv(&mut env, Some(&paths.agent_dir), Precedence::Host);
    let mut warnings: Vec<_> = unreadable.iter().map(Problem::to_string).collect();
    let secrets = env.secrets();
    // Mask before truncating. A cut could leave half a secret, which would no longer match.
    let mut part = |read: Result<String>| {
        let text = read.map_err(|warning| warnings.push(warning.message)).unwrap_or_default();
        secrets.mask(text.trim()).into_owned()
    };
    let source = Source::Folder(paths.agent_dir.clone());
    let memory = part(read_memory(&source));
    let mood = part(read_mood(&source, limits.mood_lines));
    let summary = memory::read_text(&paths.summary);
    let summary = part(summary.map_err(|error| failure(&paths.summary, "read", error)));
    let recent = part(read_recent(&paths.history));

    let has_chat = !recent.is_empty() || !summary.is_empty();
    let sections = [
        ("Where things stand", familiarity_note(&memory, has_chat)),
        ("What you remember", text::tail(&memory, limits.memory_chars)),
        ("The user's mood lately", &mood),
        ("Summary of earlier chat", text::tail(&summary, limits.summary_chars)),
        ("Recent chat", text::tail(&recent, RECENT_CHARS)),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let sections: Vec<_> = sections.map(|(label, body)| format!("[{label}]\n{body}")).collect();
    Context { text: sections.join("\n\n"), warnings }
}

fn familiarity_note(memory: &str, has_chat: bool) -> &'static str {
    let note = match (memory.chars().take(KNOWN_CHARS).count(), has_chat) {
        (0, false) => include_str!("prompts/first-meeting.md"),
        (..KNOWN_CHARS, _) => include_str!("prompts/still-learning.md"),
        (_, false) => include_str!("prompts/known-user.md"),
        (_, true) => "",
    };
    note.trim_end()
}

fn read_text(source: &Source, path: &str) -> Result<String> {
    Ok(source.text(path, MAX_FILE_BYTES)?.map(|(_, decoded)| decoded.text).unwrap_or_default())
}

fn read_memory(source: &Source) -> Result<String> {
    let has_content = |text: &String| !matches!(text.trim(), "" | memory::TITLE);
    let mut text = read_text(source, ".gitagent/memory/MEMORY.md")?;
    if !has_content(&text) {
        text = read_text(source, &Layers::load(source)?.working().path)?;
    }
    let text = Forgotten::read(source)?.strip(&text).into_owned();
    Ok(Some(text).filter(has_content).unwrap_or_default())
}

fn read_mood(source: &Source, count: usize) -> Result<String> {
    if count == 0 {
        return Ok(String::new());
    }
    let mood = read_text(source, "memory/mood.md")?;
    let mut lines: Vec<_> =
        mood.lines().rev().filter(|line| line.starts_with("- ")).take(count).collect();
    lines.reverse();
    Ok(lines.join("\n"))
}

fn read_recent(history: &Path) -> Result<String> {
    let (mut lines, mut seen) = (Vec::new(), 0);
    visit_newest(history, |entry| {
        lines.extend(match entry.kind.0.as_str() {
            "transcript" => Some(entry.transcript_line()),
            "agent_done" => Some(format!("Agent: {}", text::head(&entry.result.0, RESULT_CHARS))),
            "tool_call" => Some(format!("Tool used: {}", entry.tool_name.0)),
            _ => None,
        });
        seen += 1;
        seen < RECENT_ENTRIES
    })?;
    lines.reverse();
    Ok(lines.join("\n"))
}
