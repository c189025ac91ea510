//! Keeps requests within the server's real context window, and rejects the reply if the server
//! truncated the prompt.

use tokio::time::timeout;

use super::Client;
use super::sender::idle_limit;
use crate::model::api::Api;
use crate::model::failure::{Failure, FailureKind};
use crate::model::ollama_window::{LENGTH_VARIABLE, Window};
use crate::model::provider::OLLAMA;
use crate::model::truncation::{Request, Truncation};
use crate::model::{size, stream};
use crate::protocol::{History, Reply, StopReason};

/// What a client has learnt of its server's window.
#[derive(Default, Clone)]
pub struct KnownWindow {
    is_probed: bool,
    /// Set if Ollama has reported it.
    pub(super) ollama: Option<Window>,
    /// The token count at which the server truncated a prompt.
    pub(super) cap: Option<u64>,
}

impl Client {
    /// Switches to Ollama's native API if it is available, and requests a window that fits
    /// `history`.
    pub(super) async fn fit_window(&mut self, history: &History) -> Result<(), Failure> {
        if self.plan.model.info.provider == OLLAMA && !self.known_window.is_probed {
            let idle = idle_limit(&self.sender.env)?;
            let ollama =
                timeout(idle, self.probe()).await.map_err(|_| stream::idle_timeout(idle))??;
            self.known_window = KnownWindow { is_probed: true, ollama, cap: None };
            if ollama.is_some() {
                self.plan.switch_api(Api::Ollama);
                self.plan.model.other_api = Some(Api::Chat);
            }
        }
        if let Some(window) = &mut self.known_window.ollama {
            let bytes = size::of_setup(&self.plan.setup) + size::of_items(history.items());
            window.make_room(size::estimate(bytes));
            let asked = &mut self.plan.model.info.context_window;
            if std::mem::replace(asked, window.size) != window.size {
                self.encoded = None;
            }
        }
        Ok(())
    }

    /// Reports a truncated prompt or a full window as an overflow, and resizes the window if
    /// possible.
    pub(super) fn check_window(
        &mut self,
        result: Result<Reply, Failure>,
        history: &History,
    ) -> Result<Reply, Failure> {
        if !self.plan.model.is_custom {
            return result;
        }
        if self.plan.model.api != Api::Ollama {
            self.known_window.ollama.iter_mut().for_each(Window::stop_growing);
        }
        let checked = result.and_then(|reply| match self.overflow_in(&reply, history) {
            Some(failure) => Err(Failure { usage: reply.usage, ..failure }),
            None => Ok(reply),
        });
        checked.map_err(|failure| self.resize(failure))
    }

    fn is_ollama(&self) -> bool {
        self.plan.model.info.provider == OLLAMA || self.sender.is_ollama
    }

    fn overflow_in(&mut self, reply: &Reply, history: &History) -> Option<Failure> {
        let usage = &reply.usage;
        let window = self.known_window.ollama.map(|window| window.size).or(self.known_window.cap);
        let request =
            Request { setup: &self.plan.setup, history, is_ollama: self.is_ollama(), window };
        let prompt_tokens = usage.total_tokens - usage.output_tokens;
        let mut cause = match self.detector.check(&request, prompt_tokens) {
            Some(Truncation::AtWindow(tokens)) => {
                self.known_window.cap = Some(tokens);
                if let Some(window) =
                    self.known_window.ollama.as_mut().filter(|it| tokens < it.size)
                {
                    window.cap(tokens);
                }
                format!("the server cut the prompt to its window of {tokens} tokens.")
            }
            Some(Truncation::Messages) => {
                "the server dropped messages that did not fit its window.".into()
            }
            None => {
                let is_full = window.is_some_and(|size| usage.total_tokens >= size - 1);
                return (is_full && reply.stop == StopReason::Length).then(Failure::window_full);
            }
        };
        if !self.is_ollama() {
            cause +=
                &format!(" Start it with a larger one; Ollama takes that from {LENGTH_VARIABLE}.");
        }
        Some(Failure::new(FailureKind::Overflow, cause))
    }

    /// Changes `failure` to `Resized` if another window size may help. Otherwise adds advice for
    /// the user.
    fn resize(&mut self, failure: Failure) -> Failure {
        let (is_overflow, is_ollama) = (failure.kind == FailureKind::Overflow, self.is_ollama());
        // If the window needs too much memory, Ollama says so or its runner process dies.
        let lacks_memory = ["memory", "runner"].iter().any(|word| failure.message.contains(word));
        let is_native = self.plan.model.api == Api::Ollama;
        let (kind, advice) = match self.known_window.ollama.as_mut().filter(|_| is_native) {
            Some(window) => {
                if (is_overflow && window.grow())
                    || (!is_overflow && lacks_memory && window.shrink())
                {
                    let step = format!("Asking for a window of {} tokens.", window.size);
                    (FailureKind::Resized, step)
                } else if is_overflow {
                    (failure.kind, window.advice())
                } else {
                    return failure;
                }
            }
            None if is_overflow && is_ollama => {
                (failure.kind, format!("Start Ollama with a larger {LENGTH_VARIABLE}."))
            }
            None => return failure,
        };
        Failure { kind, message: format!("{failure} {advice}"), ..failure }
    }
}
