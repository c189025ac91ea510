//! Keeps requests inside the server's real window, and rejects the reply to one that was cut.

use tokio::time::timeout;

use super::Client;
use super::sender::{Sender, idle_limit};
use crate::model::cut_prompt::{Cut, Request};
use crate::model::failure::{Failure, FailureKind};
use crate::model::ollama::{self, LENGTH_VARIABLE, Probe};
use crate::model::params::Params;
use crate::model::provider::OLLAMA;
use crate::model::wire::Api;
use crate::model::{size, stream};
use crate::protocol::{History, Reply, StopReason};

/// What a client has learnt of its server's window.
#[derive(Default, Clone)]
pub struct Learnt {
    is_probed: bool,
    /// Set if Ollama has reported it.
    ollama: Option<ollama::Window>,
    /// The size that a prompt was cut to.
    cap: Option<u64>,
}

impl Client {
    /// The largest window that the server is known to give.
    pub fn window(&self) -> Option<u64> {
        self.learnt.ollama.map(|window| window.most).or(self.learnt.cap)
    }

    /// Moves to Ollama's own API where it is served, and asks for a window that `history` fits.
    pub(super) async fn fit_window(&mut self, history: &History) -> Result<(), Failure> {
        if self.plan.model.info.provider == OLLAMA && !self.learnt.is_probed {
            self.probe().await?;
        }
        if let Some(window) = &mut self.learnt.ollama {
            let bytes = size::of_setup(&self.plan.setup) + size::of_items(history.items());
            window.make_room(size::estimate(bytes));
            let asked = &mut self.plan.model.info.context_window;
            if std::mem::replace(asked, window.size) != window.size {
                self.encoded = None;
            }
        }
        Ok(())
    }

    async fn probe(&mut self) -> Result<(), Failure> {
        let Sender { http, env, signer, .. } = &mut self.sender;
        let (model, idle) = (&mut self.plan.model, idle_limit(env)?);
        let probe = Probe { model, signer, http, env };
        let window = timeout(idle, probe.window()).await.map_err(|_| stream::stalled(idle))??;
        self.learnt = Learnt { is_probed: true, ollama: window, cap: None };
        if window.is_some() {
            model.other_api = Some(Api::Ollama);
            model.switch_api();
            self.plan.params = Params::new(model, &self.plan.setup.constraints);
        }
        Ok(())
    }

    /// Turns a reply that lacked room into an overflow, and an overflow into a larger window.
    pub(super) fn check_window(
        &mut self,
        result: Result<Reply, Failure>,
        history: &History,
    ) -> Result<Reply, Failure> {
        if !self.plan.model.is_custom {
            return result;
        }
        if self.plan.model.api != Api::Ollama {
            self.learnt.ollama.iter_mut().for_each(ollama::Window::stop_growing);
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
        let window = self.learnt.ollama.map(|window| window.size).or(self.learnt.cap);
        let request =
            Request { setup: &self.plan.setup, history, is_ollama: self.is_ollama(), window };
        let cause = match self.detector.check(&request, usage.total_tokens - usage.output_tokens) {
            Some(Cut::AtWindow(tokens)) => {
                self.learnt.cap = Some(tokens);
                if let Some(window) = self.learnt.ollama.as_mut().filter(|it| tokens < it.size) {
                    window.cap(tokens);
                }
                format!("the server cut the prompt to its window of {tokens} tokens.")
            }
            Some(Cut::Messages) => {
                "the server dropped messages that did not fit its window.".into()
            }
            None => {
                let is_full = window.is_some_and(|size| usage.total_tokens >= size - 1);
                return (is_full && reply.stop == StopReason::Length).then(Failure::window_full);
            }
        };
        let advice = if self.is_ollama() {
            String::new()
        } else {
            format!(" Start it with a larger one; Ollama takes that from {LENGTH_VARIABLE}.")
        };
        Some(Failure { kind: FailureKind::Overflow, ..Failure::permanent(cause + advice.as_str()) })
    }

    /// `failure` as `Resized` if another window may help, or else with the user's next step.
    fn resize(&mut self, failure: Failure) -> Failure {
        let (is_overflow, is_ollama) = (failure.kind == FailureKind::Overflow, self.is_ollama());
        // A model that does not fit is refused for its memory, or its runner dies.
        let lacks_memory = ["memory", "runner"].iter().any(|word| failure.message.contains(word));
        let is_native = self.plan.model.api == Api::Ollama;
        let (kind, advice) = match self.learnt.ollama.as_mut().filter(|_| is_native) {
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
