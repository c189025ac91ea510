//! What a client may ask of an eval.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;

use crate::protocol::{Result, bail};

pub(super) const MAX_RUNS: u32 = 1_000;
const MAX_JOBS: u32 = 64;

#[derive(Default, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalSettings", optional_fields))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// The names of the cases to run, in which `*` stands for any text. Default: all.
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub cases: Vec<String>,
    /// The model that judges `llm-rubric` and `trajectory:goal-success`. Default: the agent's.
    pub judge: Option<String>,
    /// How many runs go side by side. Default: 4, or 1 on Ollama.
    pub jobs: Option<NonZeroU32>,
    /// No request is made once all the runs together have cost this much.
    pub max_budget_usd: Option<f64>,
    /// The same in tokens, for a model with no price.
    pub max_budget_tokens: Option<u64>,
    /// `false` runs tools and commands on this machine, unconfined. Default: `true`.
    pub sandbox: Option<bool>,
    /// Uses no stored result.
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub fresh: bool,
    /// Runs of each case, in place of its own `repeat`. In a diff, the least on each side.
    pub repeat: Option<NonZeroU32>,
    /// The most runs of a case on each side of a comparison. Default: 40.
    pub max_runs: Option<NonZeroU32>,
    /// Takes only the Markdown instructions from the second version, and all else from the first.
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub instructions_only: bool,
    /// The most proposals. Default: 3.
    pub rounds: Option<NonZeroU32>,
    /// Writes the report to this file as JUnit XML.
    pub junit: Option<PathBuf>,
    /// Writes the report to this file as Markdown.
    pub markdown: Option<PathBuf>,
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        let is_over = |count: Option<NonZeroU32>, limit| count.is_some_and(|it| it.get() > limit);
        if is_over(self.repeat.max(self.max_runs), MAX_RUNS) {
            bail!(Usage, "The limit is {MAX_RUNS} runs of one case");
        }
        if is_over(self.jobs, MAX_JOBS) {
            bail!(Usage, "The limit is {MAX_JOBS} runs side by side");
        }
        if self.max_budget_usd.is_some_and(|usd| usd <= 0.0) || self.max_budget_tokens == Some(0) {
            bail!(Usage, "A budget must be more than 0");
        }
        Ok(())
    }
}
