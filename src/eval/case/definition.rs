//! A case, as it is run.

use std::num::NonZeroU32;
use std::path::Path;

use serde::Serialize;

use super::assertion::{Assertion, Check};
use crate::eval::agent_files::Place;
use crate::git::FileTree;
use crate::session::Mock;
use crate::source::Source;

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub description: String,
    /// From the agent's folder.
    pub file: String,
    pub(in crate::eval) prompts: Vec<String>,
    /// If set, the workspace is a repository with one commit of these.
    pub(in crate::eval) committed: Option<FileTree>,
    pub(in crate::eval) files: FileTree,
    /// Replaces the working layer of the agent's memory.
    pub(in crate::eval) memory: Option<String>,
    pub(in crate::eval) mocks: Vec<Mock>,
    pub(in crate::eval) allowed: Vec<String>,
    pub(in crate::eval) repeat: usize,
    pub(in crate::eval) threshold: f64,
    pub(in crate::eval) max_turns: Option<NonZeroU32>,
    pub(in crate::eval) assertions: Vec<Assertion>,
    /// Changes with all that can change the result of a run.
    pub(in crate::eval) digest: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalCaseInfo"))]
pub struct CaseInfo {
    pub name: String,
    pub description: String,
    pub file: String,
}

impl Case {
    pub fn info(&self) -> CaseInfo {
        let Self { name, description, file, .. } = self;
        CaseInfo { name: name.clone(), description: description.clone(), file: file.clone() }
    }

    pub(in crate::eval) fn needs_judge(&self) -> bool {
        self.assertions.iter().any(|it| matches!(it.check, Check::Rubric(..) | Check::Goal(_)))
    }

    /// The tools that it expects the agent to have.
    pub fn tool_names(&self) -> Vec<&str> {
        let mocked = self.mocks.iter().filter(|it| it.description.is_none()).map(|it| &*it.tool);
        let checked = self.assertions.iter().flat_map(|it| match &it.check {
            Check::Trajectory(trajectory) => trajectory.tool_names(),
            _ => Vec::new(),
        });
        let is_own =
            |name: &&str| self.mocks.iter().any(|it| it.description.is_some() && it.tool == *name);
        mocked.chain(checked.filter(|name| !is_own(name))).collect()
    }

    pub fn skill_names(&self) -> impl Iterator<Item = &String> {
        self.assertions.iter().flat_map(|it| match &it.check {
            Check::SkillUsed(names) => names.as_slice(),
            _ => &[],
        })
    }
}

/// Where a case's starting files are looked for.
pub(super) struct Surroundings<'a> {
    pub source: Source,
    pub dir: &'a Path,
    pub place: Place,
    pub workspace: &'a Path,
}
