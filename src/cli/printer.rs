//! A session's messages as text for people, or as JSON lines.

use std::borrow::Cow;

use serde_json::Value;

use super::markdown::Markdown;
use super::result_preview::last_lines;
use super::screen::{Screen, Tone};
use super::{Stream, View, diff, spending};
use crate::files::text;
use crate::folders::{Choice, Folders};
use crate::protocol::{
    AssistantMessage, Costs, DeltaKind, FileChange, Message, Object, StopReason, Subtype,
};
use crate::session::Loaded;

const BANNER_NAMES: usize = 30;
const VALUE_CHARS: usize = 60;
const RESULT_CHARS: usize = 200;
const DIFF_LINES: usize = 40;
const EARLIER_PROMPT_CHARS: usize = 1_000;
const EARLIER_ANSWER_CHARS: usize = 4_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Plain,
    Verbose,
    Json,
}

pub(super) struct Printer {
    screen: Screen,
    format: Format,
    /// Streamed text has yet to be ended.
    is_line_open: bool,
    markdown: Markdown,
    /// Stdout gets only the JSON that a schema asks for.
    pub wants_json: bool,
    /// Set while the user's own command runs, whose output is shown whole and kept here.
    pub own_output: Option<String>,
    /// The change that was last shown for approval, which is not shown again.
    pub approved: Option<FileChange>,
    pub shows_thinking: bool,
    /// Whether calls or text came last in this answer. A blank line goes between the two.
    was_last_a_call: Option<bool>,
    /// Streamed thinking whose line has not ended yet.
    thought: String,
}

impl Printer {
    pub fn new(screen: Screen, format: Format) -> Self {
        let markdown = Markdown::new(screen.has_colour);
        Self {
            screen,
            format,
            is_line_open: false,
            markdown,
            wants_json: false,
            own_output: None,
            approved: None,
            shows_thinking: false,
            was_last_a_call: None,
            thought: String::new(),
        }
    }

    pub fn banner(&self, loaded: &Loaded) {
        if self.format == Format::Json {
            return;
        }
        if !loaded.scaffolded.is_empty() {
            self.screen.hint(&created(&loaded.scaffolded, &loaded.folders));
        }
        let field = |key: &str| loaded.manifest[key].as_str().unwrap_or_default();
        let title = format!("{} v{} · {}", field("name"), field("version"), loaded.model);
        self.screen.note(Tone::Cyan, &title);
        for (model, address) in &loaded.addresses {
            self.screen.hint(&format!("Address of {model}: {address}"));
        }
        let Folders { home, workspace, .. } = &loaded.folders;
        if loaded.folders.is_separate() {
            let agent = home.shown();
            self.screen.hint(&format!("Agent: {agent}\nWorkspace: {}", workspace.display()));
        }
        if let Some(version) = &home.version {
            let line = format!("As of commit {}; memory and skills are read-only", version.short());
            self.screen.hint(&line);
        }
        if let Some(place) = &loaded.sandbox {
            self.screen.hint(&format!("Sandbox: {place}"));
        }
        let agent = &loaded.agent;
        let lists: [(_, Vec<_>); 6] = [
            ("Tools", loaded.tools.iter().collect()),
            ("Skills", agent.skills.iter().map(|skill| &skill.name).collect()),
            ("Workflows", agent.workflows.iter().map(|workflow| &workflow.name).collect()),
            ("Sub-agents", agent.sub_agents.iter().map(|sub_agent| &sub_agent.name).collect()),
            ("Commands", agent.commands.iter().map(|command| &command.name).collect()),
            ("Plugins", agent.plugins.iter().map(|plugin| &plugin.id).collect()),
        ];
        for (label, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            let shown: Vec<_> = names.iter().take(BANNER_NAMES).map(|name| name.as_str()).collect();
            let more = names.len() - shown.len();
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            self.screen.hint(&format!("{label}: {}{more}", shown.join(", ")));
        }
        if self.format == Format::Verbose {
            self.screen.hint(&format!("Session: {}", loaded.session_id));
        }
    }

    /// Reminds the user where a session left off.
    pub fn earlier_exchange(&mut self, prompt: &str, answer: &str) {
        if self.format == Format::Json {
            return;
        }
        let prompt = text::abridge(prompt, EARLIER_PROMPT_CHARS).replace('\n', "\n  ");
        self.screen.hint(&format!("\n→ {prompt}\n"));
        let answer = text::abridge(answer, EARLIER_ANSWER_CHARS);
        let lines = self.markdown.push(&answer, self.width()) + &self.markdown.finish(self.width());
        self.screen.terminal.write(Stream::Stderr, &(lines + "\n"));
    }

    pub fn message(&mut self, message: &Message) {
        if self.format == Format::Json {
            return self.json(message);
        }
        match message {
            Message::Delta { delta_type: DeltaKind::Thinking, content } => self.think(content),
            _ => self.show_thought(self.thought.len()),
        }
        if !matches!(message, Message::Delta { .. }) {
            self.end_stream();
        }
        match message {
            Message::Delta { delta_type: DeltaKind::Text, content }
                if self.screen.ttys.stdout && !self.wants_json =>
            {
                self.separate(false);
                self.stream(content);
            }
            Message::Assistant(reply) => self.reply(reply),
            Message::ToolUse { tool_name, args, .. } => {
                self.separate(true);
                let mut shown = Cow::Borrowed(args);
                if self.screen.ttys.stderr && matches!(tool_name.as_str(), "write" | "edit") {
                    shown.to_mut().retain(|key, _| !diff::KEYS.contains(&key.as_str()));
                }
                self.screen.note(Tone::Cyan, &format!("▶ {tool_name}({})", summary(&shown)));
            }
            Message::ToolResult { tool_name, content, is_error, change, .. } => {
                self.own_output.iter_mut().for_each(|output| output.clone_from(content));
                let shown = if self.format == Format::Verbose || self.own_output.is_some() {
                    content.trim_end().to_owned()
                } else {
                    last_lines(tool_name, content, *is_error)
                        .unwrap_or_else(|| preview(content, RESULT_CHARS))
                };
                let (tone, mark) = if *is_error { (Tone::Red, "✗ ") } else { (Tone::Dim, "") };
                self.screen.note(tone, &format!("  {mark}{shown}"));
                if let Some(change) = change.as_deref().filter(|_| self.screen.ttys.stderr)
                    && self.approved.take().as_ref() != Some(change)
                {
                    let limit =
                        if self.format == Format::Verbose { usize::MAX } else { DIFF_LINES };
                    diff::show(&self.screen, change, limit);
                }
            }
            Message::System { subtype, content, .. } => self.system(*subtype, content),
            Message::User(_) => self.was_last_a_call = None,
            Message::Delta { .. } => {}
        }
    }

    fn separate(&mut self, is_call: bool) {
        if self.was_last_a_call.replace(is_call) == Some(!is_call) {
            self.screen.blank_line();
        }
    }

    /// `--verbose` shows the thinking with the whole reply instead.
    fn think(&mut self, piece: &str) {
        if self.shows_thinking && self.format == Format::Plain {
            self.thought += piece;
            if piece.contains('\n') {
                self.show_thought(self.thought.rfind('\n').map_or(0, |end| end + 1));
            }
        }
    }

    fn show_thought(&mut self, length: usize) {
        let lines: String = self.thought.drain(..length).collect();
        if !lines.trim().is_empty() {
            self.end_stream();
            self.screen.hint(lines.trim());
        }
    }

    fn json(&self, message: &Message) {
        self.screen.out(&format!("{}\n", serde_json::json!(message)));
        if let Some(error) = message.failure() {
            self.screen.error(&error.message);
        }
    }

    fn reply(&self, reply: &AssistantMessage) {
        if let Some(value) = &reply.structured_output {
            self.screen.out(&format!("{value}\n"));
        } else if (self.wants_json || !self.screen.ttys.stdout) && !reply.content.trim().is_empty()
        {
            // A pipe gets only whole replies, since what it was sent cannot be taken back.
            match (reply.stop_reason, &reply.error_message) {
                (StopReason::Aborted, _) => {}
                // It is no answer, but it may hold work that the user wants.
                (_, Some(_)) => self.screen.hint(reply.content.trim_end()),
                _ if self.wants_json => self.screen.hint(reply.content.trim_end()),
                (_, None) => {
                    let ending = if reply.content.ends_with('\n') { "" } else { "\n" };
                    self.screen.out(&format!("{}{ending}", reply.content));
                }
            }
        }
        if reply.stop_reason == StopReason::Length && reply.error_message.is_none() {
            self.screen.warn("The reply was cut at the model's output limit (max_tokens)");
        }
        if self.format == Format::Verbose {
            if !reply.thinking.is_empty() {
                self.screen.hint(&format!("Thinking: {}", reply.thinking));
            }
            let AssistantMessage { provider, model, usage, .. } = reply;
            let (input, cached, output) =
                (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens);
            self.screen
                .hint(&format!("{provider}:{model} · {input} in, {cached} cached, {output} out"));
        }
    }

    fn system(&self, subtype: Subtype, content: &str) {
        match subtype {
            Subtype::SessionStart | Subtype::SessionEnd => {}
            Subtype::Error | Subtype::HookBlocked => self.screen.error(content),
            Subtype::Warning | Subtype::ComplianceWarning => self.screen.warn(content),
            Subtype::Retry | Subtype::Fallback => self.screen.note(Tone::Yellow, content),
            Subtype::Compacted => self.screen.hint(content),
        }
    }

    pub fn costs(&self, costs: &Costs) {
        if self.format != Format::Json && spending::tokens(costs) > 0 {
            self.screen.hint(&spending::total(costs));
        }
    }

    fn stream(&mut self, piece: &str) {
        if self.screen.is_live {
            let lines = self.markdown.push(piece, self.width());
            self.draw(&lines);
        } else {
            self.screen.out(piece);
        }
        self.is_line_open = self.screen.is_live || !piece.ends_with('\n');
    }

    fn end_stream(&mut self) {
        if !std::mem::take(&mut self.is_line_open) {
            return;
        }
        if self.screen.is_live {
            let lines = self.markdown.finish(self.width());
            self.draw(&lines);
        } else {
            self.screen.out("\n");
        }
    }

    fn draw(&self, lines: &str) {
        if !lines.is_empty() {
            self.screen.terminal.write(Stream::Stdout, lines);
        }
        self.screen.show(View::Preview { text: self.markdown.preview(self.width()).trim_end() });
    }

    fn width(&self) -> usize {
        self.screen.terminal.columns().unwrap_or(80).max(10) - 1
    }
}

pub(super) fn created(files: &[&str], folders: &Folders) -> String {
    match folders.choice {
        Choice::HomeAgent => format!("Created your home agent in {}", folders.home.dir.display()),
        _ => format!("Created {}", files.join(", ")),
    }
}

fn summary(args: &Object) -> String {
    let pairs = args.iter().map(|(key, value)| match value {
        Value::String(value) => format!("{key}: {}", preview(value, VALUE_CHARS)),
        value => format!("{key}: {}", preview(&value.to_string(), VALUE_CHARS)),
    });
    pairs.collect::<Vec<_>>().join(", ")
}

fn preview(content: &str, chars: usize) -> String {
    let head = text::head(content, chars);
    text::one_line(head) + if head.len() < content.len() { "…" } else { "" }
}
