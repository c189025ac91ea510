//! What a person can change between prompts: the model, and how much of the conversation it gets.

use tokio_util::sync::CancellationToken;

use super::models::{Lineup, Wanted};
use super::{Event, Outcome, Session};
use crate::journal::{Compaction, Entry};

impl Session {
    /// The agent's fallbacks stay behind the new model. A refusal changes nothing.
    pub(super) fn switch_model(&mut self, spec: &str) -> Outcome {
        let report = self.lineup_for(spec.trim()).map(|lineup| {
            let model = lineup.first().label();
            self.outlet
                .event(Event::Switched { model: model.clone(), unpriced: lineup.unpriced() });
            self.heritage.iter().for_each(|heritage| heritage.set_models(lineup.specs()));
            self.models.replace(lineup);
            self.note_turn();
            format!("The model is now {model}.")
        });
        self.report_control(report)
    }

    fn lineup_for(&self, spec: &str) -> Result<Lineup, String> {
        if self.agent.config.model_override.is_some() {
            return Err(
                "model_override in config/ fixes this agent's model. Change it there.".into()
            );
        }
        let (budget_usd, env) = (self.budget_usd, &self.workspace.env);
        let resolve = |fallback| {
            let wanted = Wanted { preferred: spec, fallback, budget_usd, needs_key: true };
            // What is wrong with a fallback was said when the session opened.
            Lineup::resolve(wanted, env, &mut |_| {})
        };
        // By itself first, so that no fallback stands in for a model that lacks its key.
        resolve(&[])?;
        resolve(&self.agent.manifest.model.fallback)
    }

    pub(super) async fn compact_on_request(&mut self, cancel: &CancellationToken) -> Outcome {
        if let Some(budget) = self.budget_usd.filter(|budget| self.recorder.spent_usd() >= *budget)
        {
            let cause = format!("The budget of ${budget} is spent, and a summary takes a request.");
            return self.report_control(Err(cause));
        }
        match cancel.run_until_cancelled(Box::pin(self.compact_now())).await {
            // The `compacted` message has said it all.
            Some(true) => self.report_control(Ok(String::new())),
            Some(false) => self.report_control(Ok("There is too little to compact.".into())),
            None => Outcome::Interrupted,
        }
    }

    /// The session goes on, with its workspace, its journal and what it has spent.
    pub(super) fn clear(&mut self) -> Outcome {
        self.recorder.record(Entry::Compaction(Compaction::clearing()));
        self.gauge.reset();
        self.report_control(Ok("The conversation starts afresh.".into()))
    }

    fn report_control(&self, report: Result<String, String>) -> Outcome {
        self.outlet.event(Event::Report(report.map_err(|cause| self.outlet.masked(&cause))));
        Outcome::Ready
    }
}
