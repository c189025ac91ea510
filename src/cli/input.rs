//! The REPL's lines. In the editor they also come while the agent works.

use std::collections::VecDeque;

use futures_util::future::BoxFuture;

use super::View;
use super::history::History;
use super::screen::Screen;
use crate::protocol::Result;

/// `None` is the end of input.
type Read = Result<Option<String>>;

pub(super) struct Input {
    screen: Screen,
    /// Set while the editor is open.
    history: Option<History>,
    /// Outlives any one wait for it, so that no line is lost between two.
    reading: Option<BoxFuture<'static, Read>>,
    /// Lines that wait for the session to be idle.
    pub queued: VecDeque<Option<String>>,
}

impl Input {
    pub fn new(screen: Screen) -> Self {
        Self { screen, history: None, reading: None, queued: VecDeque::new() }
    }

    pub fn edit(&mut self, mut history: History) {
        let earlier = history.load().map_err(|cause| self.screen.warn(&cause.message));
        self.screen.show(View::Editor { history: &earlier.unwrap_or_default() });
        self.history = Some(history);
    }

    pub fn is_editing(&self) -> bool {
        self.history.is_some()
    }

    pub fn is_listening(&self) -> bool {
        self.is_editing() && !self.queued.contains(&None)
    }

    pub async fn next(&mut self) -> Read {
        match self.queued.pop_front() {
            Some(line) => Ok(line),
            None => self.typed().await,
        }
    }

    pub async fn typed(&mut self) -> Read {
        let terminal = self.screen.terminal.clone();
        let start = || Box::pin(async move { terminal.read_line("→ ").await }) as _;
        let read = self.reading.get_or_insert_with(start).await;
        self.reading = None;
        if let (Ok(Some(line)), Some(history)) = (&read, &mut self.history) {
            history.add(line).unwrap_or_else(|cause| self.screen.warn(&cause.message));
        }
        read
    }

    pub fn close(&mut self) {
        self.reading = None;
        if self.history.take().is_some() {
            self.screen.show(View::NoEditor);
            self.screen.show(View::Status { text: "" });
        }
    }
}
