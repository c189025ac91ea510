//! What makes a session a test: it runs a copy of the agent in folders that are thrown away, and
//! its tools are mocked or kept from reaching outside.

mod budget;
mod mock;

use std::sync::Arc;

use parking_lot::Mutex;

pub use budget::Budget;
pub use mock::{Mock, MockedCall, json_contains};

use crate::files::yaml::is_near_key;
use crate::folders::Folders;
use crate::protocol::{Error, ErrorKind, Object, Result, covers_tool};
use crate::tools::Tool;

pub struct TestRun {
    pub folders: Folders,
    pub mocks: Vec<Mock>,
    /// The names of the tools and MCP servers that may reach outside.
    pub allowed: Vec<String>,
    /// The tools that the test's checks name.
    pub expected: Vec<String>,
    pub budget: Arc<Budget>,
    /// Set if there should be a sandbox and there is none. Only mocks then answer calls.
    pub refusal: Option<Error>,
    /// Nothing of the agent is used but its model, as for a judge.
    pub is_model_only: bool,
    pub record: Mutex<TestRecord>,
}

/// What happened in a test's session and in those of its sub-agents.
#[derive(Default)]
pub struct TestRecord {
    pub calls: Vec<RecordedCall>,
    /// What the test's author should know, such as that a call was refused.
    pub notes: Vec<String>,
    /// Why the run says nothing about the agent.
    pub fault: Option<Error>,
    /// The mocks' answers that have been given, by mock and by answer.
    answered: Vec<(usize, usize)>,
}

#[derive(Debug, Clone)]
pub struct RecordedCall {
    pub name: String,
    pub args: Object,
    pub is_error: bool,
}

impl TestRun {
    pub fn new(folders: Folders, budget: Arc<Budget>) -> Self {
        let (mocks, allowed, expected, record) = Default::default();
        Self {
            folders,
            mocks,
            allowed,
            expected,
            budget,
            refusal: None,
            is_model_only: false,
            record,
        }
    }

    /// The result of a call that is not to be made: a mock's answer, or a refusal.
    pub(super) fn intercept(&self, tool: &dyn Tool, args: &Object) -> Option<Result<String>> {
        let name = &tool.spec().name;
        if let Some(index) = self.mock_of(name) {
            return Some(self.answer(index, args));
        }
        if tool.reaches_outside() && !self.lets_out(tool) {
            self.note(format!(
                "A call of {name} was refused, since it reaches outside. Mock it, or list it under `allow`."
            ));
            return Some(Err(format!("Tool \"{name}\" is not available now.").into()));
        }
        let refusal = self.refusal.clone()?;
        self.record.lock().fault.get_or_insert(refusal);
        Some(Err(format!("Tool \"{name}\" was refused: there is no sandbox.").into()))
    }

    /// Whether a call of this tool would really go outside.
    pub(super) fn lets_out(&self, tool: &dyn Tool) -> bool {
        let name = &tool.spec().name;
        let covers = |it: &String| covers_tool(it, name) || covers_tool(&format!("{it}__*"), name);
        tool.reaches_outside() && self.mock_of(name).is_none() && self.allowed.iter().any(covers)
    }

    pub(super) fn allows_server(&self, server: &str) -> bool {
        self.allowed.iter().any(|name| is_of_server(&format!("{name}__"), server))
    }

    /// Tools for the mocks that stand for none of `tools`: those of the `skipped` servers, and those
    /// that describe themselves.
    pub(super) fn stand_ins(&self, tools: &[&str], skipped: &[String]) -> Vec<Arc<dyn Tool>> {
        for server in skipped {
            if !self.mocks.iter().any(|mock| is_of_server(&mock.tool, server)) {
                self.note(format!(
                    "The MCP server {server} was not started. Mock its tools, or list it under `allow`."
                ));
            }
        }
        let has_no_tool = |mock: &&Mock| !tools.iter().any(|tool| covers_tool(&mock.tool, tool));
        let stands_in = |mock: &&Mock| {
            mock.description.is_some() || skipped.iter().any(|it| is_of_server(&mock.tool, it))
        };
        self.mocks.iter().filter(has_no_tool).filter(stands_in).map(Mock::stand_in).collect()
    }

    /// Fails for a misspelt mock, since the real tool would run in its place.
    pub(super) fn check_mocks(&self, tools: &[&str]) -> Result<()> {
        for Mock { tool: name, .. } in &self.mocks {
            if tools.iter().any(|tool| covers_tool(name, tool)) {
                continue;
            }
            if let Some(meant) = tools.iter().find(|tool| is_near_key(name, tool)) {
                let cause = format!("The mock {name} matches no tool; did you mean {meant}?");
                return Err(ErrorKind::Usage.error(cause));
            }
            self.note(format!(
                "The mock {name} matches no tool of this agent. With a `description`, it is offered as one."
            ));
        }
        // A check that a misspelt tool is not used could never fail.
        for name in
            self.expected.iter().filter(|it| !tools.iter().any(|tool| covers_tool(it, tool)))
        {
            if let Some(meant) = tools.iter().find(|tool| is_near_key(name, tool)) {
                let cause =
                    format!("An assertion names {name}, which is no tool; did you mean {meant}?");
                return Err(ErrorKind::Usage.error(cause));
            }
        }
        Ok(())
    }

    pub(super) fn note(&self, note: String) {
        let notes = &mut self.record.lock().notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    fn mock_of(&self, tool: &str) -> Option<usize> {
        let exact = self.mocks.iter().position(|mock| mock.tool == tool);
        exact.or_else(|| self.mocks.iter().position(|mock| covers_tool(&mock.tool, tool)))
    }

    /// The first answer for these arguments that has not been given, else the last.
    fn answer(&self, index: usize, args: &Object) -> Result<String> {
        let Mock { tool, calls, .. } = &self.mocks[index];
        let mut fitting = calls.iter().enumerate().filter(|(_, call)| call.fits(args));
        let chosen = {
            let answered = &mut self.record.lock().answered;
            let fresh = fitting.clone().find(|(place, _)| !answered.contains(&(index, *place)));
            answered.extend(fresh.map(|(place, _)| (index, place)));
            fresh.or(fitting.next_back())
        };
        let Some((_, call)) = chosen else {
            self.note(format!("The mock {tool} has no answer for the arguments of a call."));
            return Err("There is no result for these arguments.".into());
        };
        call.result.clone().map_err(Into::into)
    }
}

fn is_of_server(tool: &str, server: &str) -> bool {
    let tool = tool.strip_prefix("mcp__").unwrap_or(tool);
    covers_tool(&format!("{server}__*"), tool)
}
