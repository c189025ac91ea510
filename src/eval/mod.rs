//! Tests an agent, compares two versions of it, and finds the commit that broke it. A *case* is a
//! file in `evals/`, a *version* is the agent at a commit or in its folder, and a *run* is one
//! session of a version on a case, with its checks.

mod agent_files;
mod bisect;
mod case;
mod checks;
mod conversation;
mod diff;
mod from_session;
mod harness;
mod improve;
mod judge;
mod output;
mod report;
mod run;
mod runner;
mod settings;
pub mod stats;
mod store;
mod suite;
mod transcript;
mod version;

pub use bisect::{BisectReport, Candidate, SkippedCommit, bisect};
pub use case::{ASSERTION_TYPES, CASE_KEYS, Case, CaseInfo, Cases};
pub use diff::{CaseDiff, DiffReport, diff};
pub use from_session::{AddedCase, add_case};
pub use harness::{Harness, Observer, Progress};
pub use improve::{ImproveReport, Proposal, improve};
pub use output::{Formats, words};
pub use report::{CaseReport, CheckResult, EvalReport, Run, Spending, Status, VersionInfo};
pub use settings::Settings;
pub use store::{HistoryPoint, Store};
pub use suite::run_cases;
