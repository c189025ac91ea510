//! Writing to the user. Text from models, tools and files cannot send a terminal control sequences.

use std::sync::Arc;

use super::{Stream, Terminal, Ttys};
use crate::env::Env;

#[derive(Clone)]
pub(super) struct Screen {
    pub terminal: Arc<dyn Terminal>,
    pub ttys: Ttys,
    has_colour: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Dim = 2,
    Red = 31,
    Yellow = 33,
    Cyan = 36,
}

impl Screen {
    pub fn new(terminal: Arc<dyn Terminal>, ttys: Ttys, env: &Env) -> Self {
        let has_colour =
            ttys.stderr && env.get("NO_COLOR").is_none() && env.get("TERM") != Some("dumb");
        Self { terminal, ttys, has_colour }
    }

    pub fn can_ask(&self) -> bool {
        self.ttys.stdin && self.ttys.stderr
    }

    /// To stdout: exact for a pipe or a file.
    pub fn out(&self, text: &str) {
        if self.ttys.stdout {
            self.terminal.write(Stream::Stdout, &inert(text));
        } else {
            self.terminal.write(Stream::Stdout, text);
        }
    }

    /// A line on stderr.
    pub fn note(&self, tone: Tone, text: &str) {
        let text = inert(text);
        let line = if self.has_colour {
            format!("\x1b[{}m{text}\x1b[0m\n", tone as u8)
        } else {
            text + "\n"
        };
        self.terminal.write(Stream::Stderr, &line);
    }

    /// To stdout, in columns.
    pub fn table<const N: usize>(&self, rows: Vec<[String; N]>) {
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        let lines = rows.iter().map(|row| {
            let cells: String =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            cells.trim_end().to_owned() + "\n"
        });
        self.out(&lines.collect::<String>());
    }

    pub fn warn(&self, text: &str) {
        self.note(Tone::Yellow, &format!("Warning: {text}"));
    }

    pub fn error(&self, text: &str) {
        self.note(Tone::Red, &format!("Error: {text}"));
    }

    /// Asks a question that is answered no by default, and by the end of input.
    pub async fn confirm(&self, question: &str) -> bool {
        let answer = self.terminal.read_line(&format!("{} [y/N] ", inert(question))).await;
        matches!(answer, Ok(Some(line)) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
    }
}

fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
