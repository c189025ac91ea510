//! Writing to the user. Text from models, tools and files cannot send a terminal control sequences.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::terminal::TerminalRequest;
use super::{Stream, Terminal, Ttys, View};
use crate::env::Env;

/// Work that ends sooner gets no spinner.
const SPINNER_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Screen {
    pub terminal: Arc<dyn Terminal>,
    pub ttys: Ttys,
    pub has_colour: bool,
    /// The last rows may be drawn over: for a spinner, a status line and the editor.
    pub is_live: bool,
    /// Held while a question is open, since there is one keyboard.
    asking: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Plain = 0,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Screen {
    pub fn new(terminal: Arc<dyn Terminal>, ttys: Ttys, env: &Env) -> Self {
        let is_capable = ttys.stderr && env.get("TERM") != Some("dumb");
        let has_colour = is_capable && env.get("NO_COLOR").is_none();
        // A pager or `tee` writes to the same terminal, at times that we cannot know.
        let is_live = is_capable && ttys.stdout;
        Self { terminal, ttys, has_colour, is_live, asking: Arc::default() }
    }

    /// A person can answer a question, even if stdin is a pipe.
    pub fn has_terminal(&self) -> bool {
        self.ttys.keyboard && self.ttys.stderr
    }

    /// A person is typing the input.
    pub fn can_ask(&self) -> bool {
        self.ttys.stdin && self.ttys.stderr
    }

    /// To stdout: exact for a pipe or a file.
    pub fn out(&self, text: &str) {
        let text = if self.ttys.stdout { &inert(text) } else { text };
        self.terminal.write(Stream::Stdout, text);
    }

    /// A line on stderr.
    pub fn note(&self, tone: Tone, text: &str) {
        self.terminal.write(Stream::Stderr, &(self.paint(tone, text) + "\n"));
    }

    /// Only for a person's eyes, so a log gets none.
    pub fn blank_line(&self) {
        if self.is_live {
            self.terminal.write(Stream::Stderr, "\n");
        }
    }

    pub fn paint(&self, tone: Tone, text: &str) -> String {
        let text = inert(text);
        let is_coloured = self.has_colour && tone != Tone::Plain;
        if is_coloured { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text }
    }

    pub fn show(&self, view: View) {
        if self.is_live {
            self.terminal.tell(TerminalRequest::Show { view });
        }
    }

    /// Shows a spinner with this label until the result is dropped.
    pub fn spinner(&self, label: &str) -> impl Drop + use<> {
        self.show(View::Busy { text: &self.paint(Tone::Dim, label) });
        scopeguard::guard(self.clone(), |screen| screen.show(View::Busy { text: "" }))
    }

    /// Shows a spinner if the work takes a while.
    pub async fn progress<T>(&self, label: &str, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(done) = tokio::time::timeout(SPINNER_DELAY, &mut work).await {
            return done;
        }
        let _spinner = self.spinner(label);
        work.await
    }

    /// To stdout, in columns.
    pub fn table<const N: usize>(&self, rows: Vec<[String; N]>) {
        self.out(&columns(&rows).map(|line| line + "\n").collect::<String>());
    }

    /// A line on stdout, in colour if that is a terminal.
    pub fn print(&self, tone: Tone, text: &str) {
        let tone = if self.ttys.stdout { tone } else { Tone::Plain };
        self.terminal.write(Stream::Stdout, &(self.paint(tone, text) + "\n"));
    }

    pub fn hint(&self, text: &str) {
        self.note(Tone::Dim, text);
    }

    pub fn warn(&self, text: &str) {
        self.note(Tone::Yellow, &format!("Warning: {text}"));
    }

    pub fn error(&self, text: &str) {
        self.note(Tone::Red, &format!("Error: {text}"));
    }

    /// Asks a question that is answered no by default, and by the end of input.
    pub async fn confirm(&self, question: &str) -> bool {
        is_yes(self.ask(&format!("{question} [y/N]")).await)
    }

    /// The line that was typed in answer.
    pub async fn ask(&self, question: &str) -> Option<String> {
        if !self.has_terminal() {
            return None;
        }
        let _turn = self.asking.lock().await;
        let prompt = &format!("{} ", inert(question));
        self.terminal
            .read(TerminalRequest::Question { prompt, is_live: self.is_live })
            .await
            .ok()?
    }

    /// Puts a question to a program: a line of JSON on stderr, answered by a line on stdin.
    pub async fn relay(&self, question: serde_json::Value) -> bool {
        let _turn = self.asking.lock().await;
        self.terminal.write(Stream::Stderr, &format!("{question}\n"));
        is_yes(self.terminal.read_line("").await.unwrap_or_default())
    }
}

/// Each row as a line, with the cells padded to their column.
pub(super) fn columns<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    rows.iter().map(move |row| {
        let pad =
            |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.width());
        row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned()
    })
}

fn is_yes(answer: Option<String>) -> bool {
    matches!(answer, Some(line) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}

pub(super) fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
