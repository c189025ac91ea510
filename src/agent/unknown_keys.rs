//! Keys of `agent.yaml` that have no effect. A run warns of those that are misspelt, misplaced or
//! meant as a limit. Only `validate` names the rest.

use serde_json::Value;

use super::findings::{Findings, Severity};
use super::inheritance::ManifestFile;
use super::limits::{Limits, looks_like_a_limit};
use super::manifest::Reference;
use crate::files::yaml::{Document, KnownKeys, Loose, is_near_key, is_same_key};
use crate::protocol::HookKind;
use crate::source::path::{YAML, has_extension};

/// They describe the agent to people, so nobody expects an effect.
const DESCRIPTIVE: &str =
    "$schema author authors license homepage repository keywords tags metadata";
/// OpenGAP's keys under `compliance` that are statements for an auditor.
const STATEMENTS: &str = "model_risk communications vendor_management segregation_of_duties \
    financial_governance designated_supervisor review_cadence escalation_triggers \
    override_capability kill_switch log_format log_contents immutable";
/// Safeguards, each with the map that it belongs in.
const SAFEGUARDS: [(&str, &str); 6] = [
    ("deny", "permissions"),
    ("ask", "permissions"),
    ("human_in_the_loop", "compliance"),
    ("audit_logging", "compliance.recordkeeping"),
    ("max_turns", "runtime"),
    ("budget_usd", "runtime"),
];
fn is_among(keys: &str, key: &str) -> bool {
    keys.split(' ').any(|known| is_same_key(known, key))
}

/// `is_sub_agent`: the manifest's [`Limits`] are obeyed.
pub(super) fn check(member: &ManifestFile, is_sub_agent: bool, findings: &mut Findings) {
    let Document { known: manifest, whole, known_keys } = &member.document;
    let mut note = |severity, key: &str, cause: String, fix: &str| {
        // A parent's harmless unused keys are not reported, since this author cannot fix them.
        if severity > Severity::Advice || member.root.is_own() {
            findings.add(severity, member.problem(key, cause), fix);
        }
    };
    for KnownKeys { path, keys: known } in known_keys.iter().filter(|it| it.path != ["delegation"])
    {
        let map = path.iter().fold(whole, |map, key| map.field(&[key]));
        for (key, value) in map.as_object().into_iter().flatten() {
            let is_limit = is_sub_agent && path.is_empty() && Limits::has_key(key);
            let is_known = known.iter().any(|known| is_same_key(known, key));
            if is_known || is_among(DESCRIPTIVE, key) || is_limit {
                continue;
            }
            if let Some(meant) = intended_key(key, known) {
                let cause = format!("`{key}` has no effect here; did you mean `{meant}`?");
                // The run would lack a rule that was meant.
                let is_misplaced_rule = !value.is_null() && is_among("deny ask", key);
                let is_rule =
                    path == &["permissions"] || meant == "permissions" || is_misplaced_rule;
                let severity = if is_rule { Severity::Fatal } else { Severity::Warning };
                note(severity, key, cause, &format!("Write it as `{meant}`."));
                continue;
            }
            let name = [&path[..], &[key.as_str()]].concat().join(".");
            let cause = format!("`{name}` has no effect");
            let is_safeguard = path.first() == Some(&"compliance") || looks_like_a_limit(key);
            if is_same_key(key, "hooks") && has_guard(value) {
                note(Severity::Warning, key, cause, "Move the hooks to hooks/hooks.yaml.");
            } else if is_safeguard && !is_among(STATEMENTS, key) {
                let fix = "Remove it. docs/permissions.md lists the ways to limit an agent.";
                note(Severity::Warning, key, cause, fix);
            } else if !value.is_null() {
                note(Severity::Advice, key, cause, "Remove it, unless another program reads it.");
            }
        }
    }
    if !is_sub_agent && manifest.tools.as_deref().is_some_and(looks_like_an_allowlist) {
        let cause = "`tools` is not an allowlist, so every tool is offered";
        let fix = "To keep a tool from running, name it under `permissions.deny`.";
        note(Severity::Advice, "tools", cause.into(), fix);
    }
}

fn intended_key(key: &str, known: &[&str]) -> Option<String> {
    // `human_in_loop` lacks a whole word, which is too far off to count as a typo.
    let is_near =
        |meant: &str| is_near_key(key, meant) || is_near_key(key, &meant.replace("the_", ""));
    let misspelt = known.iter().copied().find(|meant| is_near(meant)).map(str::to_owned);
    let misplaced = SAFEGUARDS.iter().find(|(meant, _)| is_near(meant));
    misspelt.or(misplaced.map(|(meant, map)| format!("{map}.{meant}")))
}

fn has_guard(hooks: &Value) -> bool {
    let mut events = hooks.as_object().into_iter().flat_map(|map| map.keys());
    events.any(|event| HookKind::parse(event) == Some(HookKind::PreToolUse))
}

/// False for the list that `init` writes, and for a list of tool files, which loads them.
fn looks_like_an_allowlist(tools: &[Reference]) -> bool {
    let paths = || tools.iter().map(|tool| tool.path.as_deref().unwrap_or_default());
    !paths().eq(["cli", "read", "write", "memory"])
        && (tools.is_empty() || !paths().all(|path| has_extension(path, YAML)))
}
