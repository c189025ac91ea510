//! Keeps a long conversation inside the model's window. The older part gives way to the user's
//! requests and a summary; the journal keeps all of it.

mod plan;

use super::models::Request;
use super::running::Session;
use crate::files::text;
use crate::journal::{Compaction, Entry};
use crate::model::size::{self, BYTES_PER_TOKEN, estimate};
use crate::protocol::{Details, History, Item, Prompt, Subtype};

/// The rest of the window is left for the reply, and for error in the estimate.
const FULL_PERCENT: u64 = 80;
/// An overflow may have another cause, such as a large image, so it proves no window below this.
const MIN_WINDOW: u64 = 2_048;
const MIN_SUMMARY_CHARS: usize = 1_000;

impl Session {
    pub(super) async fn compact_if_near_window(&mut self) {
        let history = self.recorder.conversation().history();
        let (tokens, window) = (self.models.gauge.tokens(history), self.models.window());
        if tokens < window * FULL_PERCENT / 100 {
            return;
        }
        let (fixed, bytes) = (self.models.gauge.fixed_bytes, size::of_items(history.items()));
        // When the prompt and tools fill the window by themselves, compacting would gain nothing.
        if estimate(fixed) > window / 2 && estimate(bytes) < window / 8 {
            return;
        }
        let window_bytes = ((fixed + bytes) as f64 * window as f64 / tokens as f64) as usize;
        self.compact_into(window_bytes.saturating_sub(fixed)).await;
    }

    /// Says whether the history shrank. Servers need not have the window that their model has, so
    /// the size that overflowed becomes the window from here on.
    pub(super) async fn compact_after_overflow(&mut self) -> bool {
        let history = self.recorder.conversation().history();
        let tokens = self.models.gauge.tokens(history);
        let room =
            size::of_items(history.items()).min(self.models.window() as usize * BYTES_PER_TOKEN);
        if plan::plan(history.items(), room).is_none() {
            return false;
        }
        self.models.narrow_window(tokens.max(self.models.gauge.accepted).max(MIN_WINDOW));
        self.compact_into(room).await
    }

    /// Says whether there was enough to compact.
    pub(super) async fn compact_now(&mut self) -> bool {
        let bytes = size::of_items(self.recorder.conversation().history().items());
        self.compact_into(bytes.min(self.models.window() as usize * BYTES_PER_TOKEN)).await
    }

    async fn compact_into(&mut self, room: usize) -> bool {
        let history = self.recorder.conversation().history();
        let Some(plan::Plan { cut, result_limit }) = plan::plan(history.items(), room) else {
            return false;
        };
        let tokens_before = self.models.gauge.tokens(history);
        let head = match &history.items()[..cut] {
            [Item::Prompt(only)] if result_limit.is_some() => only.clone(),
            dropped => {
                let limit = (room / 8).max(MIN_SUMMARY_CHARS);
                let digest = plan::transcript(dropped, limit);
                // Half of the window, even for text of two bytes a token.
                let transcript = plan::transcript(dropped, self.models.window() as usize);
                let summary = self.summarise(transcript, limit).await.unwrap_or(digest);
                let conversation = self.recorder.conversation();
                let kept = &conversation.history().items()[cut..];
                plan::head(conversation.requests(), kept, &summary, room)
            }
        };
        let keep = self.recorder.conversation().history().items().len() - cut;
        self.recorder.record(Entry::Compaction(Compaction { head, keep, result_limit }));
        self.models.gauge.reset();
        let tokens_after = self.models.gauge.tokens(self.recorder.conversation().history());
        let content = format!(
            "Compacted the conversation from about {tokens_before} tokens to {tokens_after}"
        );
        let metadata = Details::Compacted { tokens_before, tokens_after };
        self.context.events.system(Subtype::Compacted, &content, Some(metadata));
        true
    }

    /// `None` if no model gives one: the run then goes on with excerpts, rather than stop.
    async fn summarise(&mut self, transcript: String, limit: usize) -> Option<String> {
        let words = (limit / 8).min(2_000);
        let system =
            format!("{} Use at most {words} words.", include_str!("summarise.md").trim_end());
        let setup = self.models.internal_setup(&system);
        let mut request = History::default();
        request.push(Item::Prompt(Prompt::text(format!(
            "<transcript>\n{transcript}</transcript>\n\nSummarise this transcript."
        ))));
        self.models.forget_failures();
        let asked = self.models.ask(Request::Internal(&setup, &request), &mut self.recorder).await;
        let warn = |failure: &_| {
            self.context
                .events
                .warn(&format!("No summary could be had, so excerpts stand in for it: {failure}"))
        };
        let reply = asked.inspect_err(warn).ok()?;
        let summary = reply.text();
        self.recorder.record(Entry::Spend { origin: reply.origin, usage: reply.usage });
        Some(text::abridge(summary.trim(), limit).into_owned())
            .filter(|summary| !summary.is_empty())
    }
}
