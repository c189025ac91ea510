//! Continues a reply that the server paused. Anthropic pauses a long run of web searches, and goes
//! on when it is sent the reply so far.

use super::Client;
use crate::model::api::Api;
use crate::model::failure::Failure;
use crate::model::reply_builder::Listener;
use crate::protocol::{History, Item, Reply, StopReason, Usage};

const MAX_PAUSES: usize = 10;

impl Client {
    pub(super) async fn send_until_finished(
        &mut self,
        history: &History,
        on: Listener<'_>,
    ) -> Result<Reply, Failure> {
        let mut reply = self.send_with_adaptations(history, on).await?;
        let mut pauses = 0;
        while self.plan.model.api == Api::Messages
            && reply.stop == StopReason::ToolUse
            && reply.calls().next().is_none()
        {
            pauses += 1;
            if pauses > MAX_PAUSES {
                let cause = format!("the reply was paused {pauses} times without finishing.");
                return Err(Failure { usage: reply.usage, ..Failure::permanent(cause) });
            }
            let mut longer = history.clone();
            longer.push(Item::Reply(reply.clone()));
            // The unfinished reply gets encoded, so the next request must encode the history afresh.
            (self.encoded, self.seen.1) = (None, usize::MAX);
            let rest = self.send_with_adaptations(&longer, on).await;
            let rest = rest.map_err(|it| Failure { usage: sum(reply.usage, it.usage), ..it })?;
            reply.parts.extend(rest.parts);
            (reply.stop, reply.usage) = (rest.stop, sum(reply.usage, rest.usage));
        }
        Ok(reply)
    }
}

/// `total_tokens` counts the prompt once, since it measures how full the context is.
fn sum(first: Usage, second: Usage) -> Usage {
    let prompt = |usage: Usage| usage.total_tokens.saturating_sub(usage.output_tokens);
    let mut both = first;
    both.add(&second);
    let total_tokens = prompt(first).max(prompt(second)).saturating_add(both.output_tokens);
    Usage { total_tokens, cost_unknown: first.cost_unknown, ..both }
}
