//! `gitagent validate`: each problem with its file, line and fix. It runs nothing, fetches nothing
//! and needs no key.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Inspect;
use crate::agent::{
    Agent, Definition, Finding, Findings, Root, Severity, Site, SubAgent, ToolNames,
};
use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::mcp;
use crate::memory::{self, Excerpt, Layers};
use crate::model::{Model, Role};
use crate::source::{Problem, Source};
use crate::{schedule, workflow};

pub(super) fn run(args: &Inspect, screen: &Screen, mut env: Env) -> Result<(), Stop> {
    let without_folder = env.clone();
    let home = args.common.enter_to_read(&mut env, screen);
    let loaded = args.load_from(home, &env, &without_folder)?;
    let dir = loaded.dir();
    let mut findings = Findings::default();
    check(
        loaded.agent,
        Site { dir: &dir, home: &loaded.home, env: &env, environment: None },
        None,
        &mut findings,
    );
    check_memory(&Source::Folder(dir.clone()), &loaded.home, &mut findings);
    check_schedules(dir, &env, &mut findings);

    let secrets = env.secrets();
    let errors = findings.0.iter().filter(|finding| finding.severity >= Severity::Error).count();
    let rows = findings.0.iter().map(|Finding { severity, problem, fix }| {
        let severity = if *severity >= Severity::Error { "error" } else { "warning" };
        (&problem.file, problem.line.unwrap_or(1), severity, secrets.mask(&problem.cause), fix)
    });
    if args.common.json {
        let rows = rows.map(|(file, line, severity, message, fix)| {
            json!({
                "file": file, "line": line, "severity": severity, "message": message, "fix": fix,
            })
        });
        screen.out(&format!(
            "{:#}\n",
            json!({ "valid": errors == 0, "problems": rows.collect::<Value>() })
        ));
    } else {
        rows.for_each(|(file, line, severity, message, fix)| {
            screen.out(&format!("{file}:{line}: {severity}: {message}\n  Fix: {fix}\n"))
        });
        let count = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        screen.out(&match findings.0.len() {
            0 => "No problems found.\n".into(),
            all => format!("{}, {}\n", count(errors, "error"), count(all - errors, "warning")),
        });
    }
    if errors == 0 { Ok(()) } else { Err(Stop::Reported) }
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
    site: Site,
    parent: Option<Parent>,
    findings: &mut Findings,
) {
    let depth = parent.as_ref().map_or(0, |parent| parent.depth + 1);
    let Some(mut agent) = findings.or_note(Severity::Fatal, loaded) else { return };
    findings.0.append(&mut agent.findings.0);
    let root = Root::own(Source::Folder(site.dir.into()), site.dir, site.home);
    let at = |needle: &str, cause: String| root.problem("agent.yaml", needle, cause);

    let models = &agent.manifest.model;
    if depth == 0
        && models.preferred.is_none()
        && agent.config.model_override.is_none()
        && agent.remotes.iter().all(|remote| remote.cached.is_some())
    {
        findings.add(
            Severity::Advice,
            at("model", "no model is set, so each run must name one".into()),
            "Set model.preferred; `gitagent models` lists them.",
        );
    }
    let roles = std::iter::once(Role::Preferred).chain(std::iter::repeat(Role::Fallback));
    for (spec, role) in models
        .preferred
        .iter()
        .chain(&models.fallback)
        .zip(roles)
        .filter(|(spec, _)| *spec != "inherit")
    {
        if let Err(error) = Model::resolve(spec, role, site.env) {
            findings.add(
                Severity::Warning,
                at(spec, error.to_string()),
                "Write it as provider:id, or provider:id@base-url.",
            );
        }
    }
    for problem in mcp::declared(&agent.manifest_json["mcp_servers"], &Value::Null).problems {
        findings.add(
            Severity::Error,
            at("mcp_servers", problem),
            "Give the server a `command:` with `args:`, or a `url:`.",
        );
    }
    // A sub-agent also has its parent's skills, and an unfetched source may bring any part.
    let is_whole = depth == 0 && agent.remotes.iter().all(|remote| remote.cached.is_some());
    check_workflows(&agent, is_whole, site.home, findings);
    if let Some(router) = agent.delegation.router.as_ref().filter(|_| is_whole)
        && !agent.sub_agents.iter().any(|sub_agent| sub_agent.is_called(router))
    {
        let cause = format!("`router` names the sub-agent \"{router}\", which does not exist");
        findings.add(Severity::Warning, at("router:", cause), "Create it, or correct the name.");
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
        findings.add(Severity::Advice, problem, "Run `gitagent update`.");
    }
    let tools = check_tool_names(&agent, parent.as_ref(), findings);
    for sub_agent in agent.sub_agents.iter().filter(|_| depth < Agent::MAX_DEPTH) {
        if let Definition::Folder(dir) = &sub_agent.definition {
            let site = Site { dir, ..site };
            let parent = Some(Parent { depth, sub_agent, tools: &tools });
            check(Agent::load(Source::Folder(dir.clone()), site), site, parent, findings);
        }
    }
}

fn check_tool_names(agent: &Agent, parent: Option<&Parent>, findings: &mut Findings) -> KnownTools {
    let mut known = parent.map(|parent| parent.tools.clone()).unwrap_or_default();
    let declared = agent.tools.iter().chain(agent.plugins.iter().flat_map(|plugin| &plugin.tools));
    known.names.extend(declared.map(|tool| tool.name.clone()));
    known.has_servers |= !agent.manifest_json["mcp_servers"].is_null();
    known.is_incomplete |= agent.plugins.iter().any(|plugin| plugin.entry.is_some())
        || agent.remotes.iter().any(|remote| remote.cached.is_none());
    if !known.is_incomplete {
        let tools = ToolNames::new(known.names.iter().map(String::as_str), known.has_servers);
        let own_limits = parent.iter().flat_map(|parent| parent.sub_agent.limits.check(&tools));
        for problem in agent.check_tool_names(&tools).into_iter().chain(own_limits) {
            let fix = "Use a tool's name. docs/tools.md lists the built-in ones.";
            findings.add(Severity::Warning, problem, fix);
        }
    }
    known
}

fn check_workflows(agent: &Agent, is_whole: bool, home: &Path, findings: &mut Findings) {
    let root = Root::own(Source::Folder(home.into()), home, home);
    for workflow in agent.workflows.iter().filter(|workflow| !workflow.steps.is_empty()) {
        let file = &workflow.file_path;
        match workflow::Definition::parse(&workflow.definition) {
            Err(cause) => findings.add(
                Severity::Advice,
                Problem::new(file, cause),
                "Correct it, if `gitagent workflow run` is to run this file.",
            ),
            Ok(definition) if is_whole => {
                for (name, cause) in definition.lacking_in(agent) {
                    let problem = root.problem(file, &format!(" {name}"), cause);
                    findings.add(Severity::Warning, problem, "Create it, or correct the name.");
                }
            }
            Ok(_) => {}
        }
    }
}

fn check_memory(source: &Source, home: &Path, findings: &mut Findings) {
    let Some(layers) = findings.or_skip(Layers::load(source)) else { return };
    let excerpt = Excerpt::read(source, home, layers.working(), memory::MAX_PROMPT_BYTES);
    if let Some(problem) = findings.or_skip(excerpt).and_then(|it| it.outgrown(layers.working())) {
        let fix = "Ask the agent to condense its memory, or move entries to another layer.";
        findings.add(Severity::Warning, problem, fix);
    }
}

fn check_schedules(dir: PathBuf, env: &Env, findings: &mut Findings) {
    let root = Root::own(Source::Folder(dir.clone()), &dir, &dir);
    let schedule::Listing { found, problems } = schedule::Store::new(dir).list();
    let zone = schedule::local_zone(env, |_| {});
    let unusable = found.iter().filter(|it| it.schedule.enabled).filter_map(|found| {
        let cause = schedule::Alarm::set(&found.schedule, &zone, Timestamp::now()).err()?;
        let key = match &found.schedule.timezone {
            Some(zone) if cause.contains(zone) => zone,
            _ if found.schedule.moment().is_some() => "runAt",
            _ => "cron",
        };
        Some(root.problem(&found.file, key, cause))
    });
    for problem in problems.into_iter().chain(unusable) {
        let fix = "Correct it; `gitagent schedule list` shows what will run.";
        findings.add(Severity::Warning, problem, fix);
    }
}
