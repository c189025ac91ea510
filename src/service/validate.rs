//! Finds each problem of an agent, with its file, line and fix.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Inspected, Service};
use crate::agent::{
    Agent, Definition, Finding, Findings, LoadContext, Root, Severity, Skill, SubAgent, ToolNames,
};
use crate::env::Env;
use crate::eval::Cases;
use crate::folders::AgentHome;
use crate::mcp;
use crate::memory::{self, Excerpt, Layers};
use crate::model::{Model, Role};
use crate::protocol;
use crate::source::{Problem, Source};
use crate::{schedule, workflow};

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Validation {
    /// No problem is an error.
    pub valid: bool,
    pub problems: Vec<ValidationProblem>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ValidationProblem {
    pub file: String,
    pub line: usize,
    #[cfg_attr(test, ts(type = r#""error" | "warning""#))]
    pub severity: &'static str,
    pub message: String,
    pub fix: String,
}

impl Service {
    pub fn validate(&self) -> protocol::Result<Validation> {
        let env = &self.whole_env;
        let Inspected { agent, folders, .. } = self.inspect(env)?;
        let mut findings = Findings::default();
        let cases = Cases::load(folders.home.files_dir(), &folders.workspace);
        check_cases(cases, agent.as_ref().ok(), folders.home.files_dir(), &mut findings);
        check(agent, LoadContext::of(&folders.home, env), None, &mut findings);
        if let Some((_, written)) = folders.workspace_servers() {
            findings.or_note(Severity::Error, written);
        }
        check_memory(&folders.home, &mut findings);
        check_schedules(&folders.home, env, &mut findings);

        let valid = findings.0.iter().all(|finding| finding.severity < Severity::Error);
        let problems =
            findings.0.into_iter().map(|Finding { severity, problem, fix }| ValidationProblem {
                severity: if severity >= Severity::Error { "error" } else { "warning" },
                line: problem.line.unwrap_or(1),
                message: self.mask(&problem.cause),
                file: problem.file,
                fix,
            });
        Ok(Validation { valid, problems: problems.collect() })
    }
}

/// What a sub-agent gets from the agents above it.
struct Parent<'a> {
    depth: usize,
    sub_agent: &'a SubAgent,
    tools: &'a KnownTools,
}

#[derive(Default, Clone)]
struct KnownTools {
    names: Vec<String>,
    has_servers: bool,
    /// A plugin's module, or a source that is not fetched, may add a tool of any name.
    is_incomplete: bool,
}

fn check(
    loaded: Result<Agent, Problem>,
    site: LoadContext,
    parent: Option<Parent>,
    findings: &mut Findings,
) {
    let depth = parent.as_ref().map_or(0, |parent| parent.depth + 1);
    let Some(mut agent) = findings.or_note(Severity::Fatal, loaded) else { return };
    findings.0.append(&mut agent.findings.0);
    let root = Root::own(Source::Folder(site.dir.into()), site.dir, site.workspace);
    let file = root.find_yaml("agent").ok().flatten().unwrap_or_else(|| "agent.yaml".into());
    let at = |needle: &str, cause: String| root.problem(&file, needle, cause);
    agent.library.report_misplaced(findings);

    let models = &agent.manifest.model;
    // A sub-agent also has its parent's skills, and an unfetched source may bring any part.
    let is_whole = depth == 0 && is_all_fetched(&agent);
    if is_whole && models.preferred.is_none() && agent.config.model_override.is_none() {
        let problem = at("model", "no model is set, so a run takes any whose key is set".into());
        findings.advise(problem, "Set model.preferred; `gitagent models` lists them.");
    }
    let preferred = models.preferred.iter().map(|spec| (spec, Role::Preferred));
    for (spec, role) in preferred.chain(models.fallback.iter().map(|spec| (spec, Role::Fallback))) {
        if spec != "inherit"
            && let Err(error) = Model::resolve(spec, role, site.env)
        {
            let fix = "Write it as provider:id, or provider:id@base-url.";
            findings.warn(at(spec, error.to_string()), fix);
        }
    }
    let problems = mcp::declared(&agent.manifest.mcp_servers, &Value::Null).problems;
    let manifest = root.source.text(&file, 1 << 20);
    let manifest = manifest.ok().flatten().map(|(_, decoded)| decoded.text).unwrap_or_default();
    for mcp::EntryProblem { name, message, fix } in problems {
        let mut problem = at("mcp_servers", message);
        problem.line = problem.line.map(|line| entry_line(&manifest, line, &name).unwrap_or(line));
        findings.error(problem, fix);
    }
    check_workflows(&agent, is_whole, site.workspace, findings);
    if let Some(router) = agent.delegation.router.as_ref().filter(|_| is_whole)
        && !agent.sub_agents.iter().any(|sub_agent| sub_agent.is_called(router))
    {
        let cause = format!("`router` names the sub-agent \"{router}\", which does not exist");
        findings.warn(at("router:", cause), "Create it, or correct the name.");
    }
    for warning in &agent.compliance.warnings {
        let severity =
            if warning.severity == "error" { Severity::Fatal } else { Severity::Warning };
        findings.add(
            severity,
            at("compliance", format!("{} ({})", warning.message, warning.rule)),
            warning.fix,
        );
    }
    for remote in agent.remotes.iter().filter(|remote| remote.cached.is_none()) {
        let problem = Problem {
            cause: format!("{} is not fetched, so it was not checked", remote.mention.cause),
            ..remote.mention.clone()
        };
        findings.advise(problem, "Run `gitagent update`.");
    }
    let tools = check_tool_names(&agent, parent.as_ref(), findings);
    for sub_agent in agent.sub_agents.iter().filter(|_| depth < Agent::MAX_DEPTH) {
        if let Definition::Folder(dir) = &sub_agent.definition {
            let site = LoadContext { dir, ..site };
            let parent = Some(Parent { depth, sub_agent, tools: &tools });
            check(Agent::load(Source::Folder(dir.clone()), site), site, parent, findings);
        }
    }
}

fn is_all_fetched(agent: &Agent) -> bool {
    agent.remotes.iter().all(|remote| remote.cached.is_some())
}

/// The line of the entry of that name, in the map or list that is under line `heading`.
fn entry_line(yaml: &str, heading: usize, name: &str) -> Option<usize> {
    let lines = yaml.lines().zip(1..).skip(heading);
    let block = lines.take_while(|(line, _)| !line.starts_with(char::is_alphabetic));
    let named = block.filter(|(line, _)| {
        let (key, value) = line.split_once(':').unwrap_or_default();
        let value = value.split(" #").next().unwrap_or_default();
        let [key, value] = [key, value].map(|it| it.trim_matches([' ', '-', '"', '\'']));
        !name.is_empty() && (key == name || (key == "name" && value == name))
    });
    // A field of another entry may have the same name, but is indented further.
    named.min_by_key(|(line, _)| line.len() - line.trim_start().len()).map(|(_, number)| number)
}

fn check_tool_names(agent: &Agent, parent: Option<&Parent>, findings: &mut Findings) -> KnownTools {
    let mut known = parent.map(|parent| parent.tools.clone()).unwrap_or_default();
    known.names.extend(agent.all_tools().map(|tool| tool.name.clone()));
    known.has_servers |= !agent.manifest.mcp_servers.is_null();
    known.is_incomplete |=
        agent.plugins.iter().any(|plugin| plugin.entry.is_some()) || !is_all_fetched(agent);
    if !known.is_incomplete {
        let tools = ToolNames::new(known.names.iter().map(String::as_str), known.has_servers);
        let own_limits = parent.iter().flat_map(|parent| parent.sub_agent.limits.check(&tools));
        for problem in agent.check_tool_names(&tools).into_iter().chain(own_limits) {
            let fix = "Use a tool's name. docs/tools.md lists the built-in ones.";
            findings.warn(problem, fix);
        }
    }
    known
}

fn check_workflows(agent: &Agent, is_whole: bool, home: &Path, findings: &mut Findings) {
    let root = Root::at(home);
    for workflow in agent.workflows.iter().filter(|workflow| !workflow.steps.is_empty()) {
        let file = &workflow.file_path;
        match workflow::Definition::parse(&workflow.definition) {
            Err(cause) => findings.advise(
                Problem::new(file, cause),
                "Correct it, if `gitagent workflow run` is to run this file.",
            ),
            Ok(definition) if is_whole => {
                for (name, cause) in definition.missing_references(agent) {
                    let problem = root.problem(file, &format!(" {name}"), cause);
                    findings.warn(problem, "Create it, or correct the name.");
                }
            }
            Ok(_) => {}
        }
    }
}

/// A misspelt name would make an assertion with `not-` pass whatever the agent does.
fn check_cases(cases: Cases, agent: Option<&Agent>, dir: &Path, findings: &mut Findings) {
    for (_, problem) in cases.problems {
        findings.error(problem, "Correct the case. docs/evals.md describes its keys.");
    }
    let Some(agent) = agent.filter(|agent| is_all_fetched(agent)) else { return };
    let has_all_tools = agent.plugins.iter().all(|plugin| plugin.entry.is_none())
        && agent.sub_agents.iter().all(|it| matches!(it.definition, Definition::Instructions(_)));
    let tools = ToolNames::new(
        agent.all_tools().map(|tool| &*tool.name),
        !agent.manifest.mcp_servers.is_null(),
    );
    let root = Root::at(dir);
    for case in &cases.found {
        let of_tools = case.tool_names().into_iter().filter(|_| has_all_tools);
        let of_tools = of_tools.filter_map(|name| Some((name, tools.check(name)?)));
        let is_known = |name: &str| {
            let mut names = agent.skills.iter().flat_map(Skill::names);
            names.any(|it| protocol::matches_pattern(&name.to_lowercase(), &it))
        };
        let of_skills = case.skill_names().filter(|name| !is_known(name));
        let of_skills =
            of_skills.map(|name| (name.as_str(), format!("there is no skill \"{name}\"")));
        for (name, cause) in of_tools.chain(of_skills) {
            findings.warn(root.problem(&case.file, name, cause), "Correct the name.");
        }
    }
}

fn check_memory(home: &AgentHome, findings: &mut Findings) {
    let Some(layers) = findings.or_skip(Layers::load(&Source::Folder(home.files_dir().into())))
    else {
        return;
    };
    let excerpt = Excerpt::read(home, layers.working(), memory::MAX_PROMPT_BYTES);
    if let Some(problem) = findings.or_skip(excerpt).and_then(|it| it.outgrown(layers.working())) {
        let fix = "Ask the agent to condense its memory, or move entries to another layer.";
        findings.warn(problem, fix);
    }
}

fn check_schedules(home: &AgentHome, env: &Env, findings: &mut Findings) {
    let root = Root::at(home.files_dir());
    let schedule::Listing { found, problems } = schedule::Store::new(home).list();
    let zone = schedule::local_zone(env, |_| {});
    let unusable = found.iter().filter(|it| it.schedule.enabled).filter_map(|found| {
        let cause = schedule::Timer::set(&found.schedule, &zone, Timestamp::now()).err()?;
        let key = match &found.schedule.timezone {
            Some(zone) if schedule::named_zone(zone).is_err() => zone,
            _ if found.schedule.fixed_time().is_some() => "runAt",
            _ => "cron",
        };
        Some(root.problem(&found.file, key, cause))
    });
    for problem in problems.into_iter().chain(unusable) {
        let fix = "Correct it; `gitagent schedule list` shows what will run.";
        findings.warn(problem, fix);
    }
}
