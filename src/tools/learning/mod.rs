//! The tools with which an agent finds its skills, tracks tasks, and turns good ones into skills.

mod keywords;
mod learner;
mod routine;
mod search;
mod skill_file;
mod tasks;
mod tracker;

pub use learner::skill_learner;
pub use search::skill_search;
pub use tasks::{Task, Tasks};
pub use tracker::task_tracker;

use super::Context;
use crate::agent::{Library, Skill};
use crate::protocol::Result;

/// A parameter that only some actions need.
fn required<'a>(value: &'a Option<String>, parameter: &str, action: &str) -> Result<&'a str> {
    let given = value.as_deref().filter(|text| !text.trim().is_empty());
    given.ok_or_else(|| format!("{parameter} is required for {action} action").into())
}

/// Rounds half up to two places. The epsilon keeps 0.955, stored as 0.95499…, from rounding down.
fn rounded(value: f64) -> f64 {
    (value * 100.0 + 1e-9).round() / 100.0
}

/// The skills as they are now, without any that their author or a sandbox keeps from the model.
fn skills(library: &Library, context: &Context) -> Vec<Skill> {
    let mut skills = library.all();
    skills.retain(|skill| {
        !skill.is_user_only && context.workspace.check_host_read(&skill.file_path).is_ok()
    });
    skills
}
