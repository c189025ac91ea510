//! Keys of `agent.yaml` that have no effect. A run warns of those that are misspelt, misplaced or
//! meant as a limit. Only `validate` names the rest.

use serde_json::{Value, json};

use super::findings::{Findings, Severity};
use super::limits::Limits;
use super::lineage::Generation;
use super::root::{YAML, stem};
use crate::files::yaml::{Loose, is_near_key, is_same_key, snake_case};
use crate::protocol::HookKind;

/// The maps of the manifest, each with the keys that Gitagent reads. Keys are space-separated.
const MAPS: [(&[&str], &str); 7] = [
    (
        &[],
        "spec_version name version description model runtime tools skills extends dependencies \
         agents delegation plugins mcp_servers compliance",
    ),
    (&["model"], "preferred default fallback constraints"),
    (&["model", "constraints"], "temperature max_tokens top_p top_k stop_sequences"),
    (&["runtime"], "max_turns timeout budget_usd temperature"),
    (
        &["compliance"],
        "risk_level risk_tier human_in_the_loop supervision recordkeeping review frameworks \
         regulatory_frameworks data_classification data_governance",
    ),
    (&["compliance", "supervision"], "human_in_the_loop"),
    (&["compliance", "recordkeeping"], "audit_logging retention_days retention_period"),
];
/// They describe the agent to people, so nobody expects an effect.
const DESCRIPTIVE: &str =
    "$schema author authors license homepage repository keywords tags metadata";
/// OpenGAP's keys under `compliance` that are statements for an auditor.
const STATEMENTS: &str = "model_risk communications vendor_management segregation_of_duties \
    financial_governance designated_supervisor review_cadence escalation_triggers \
    override_capability kill_switch log_format log_contents immutable";
/// Safeguards, each with the map that it belongs in.
const SAFEGUARDS: [(&str, &str); 4] = [
    ("human_in_the_loop", "compliance"),
    ("audit_logging", "compliance.recordkeeping"),
    ("max_turns", "runtime"),
    ("budget_usd", "runtime"),
];
const LIMIT_WORDS: &str = "allow allowed allowlist approval approvals blocked blocklist budget \
    confirm confirmation denied deny denylist disallow disallowed forbidden guardrails human limit \
    limits max permission permissions readonly restrictions sandbox tools";

fn is_among(keys: &str, key: &str) -> bool {
    keys.split(' ').any(|known| is_same_key(known, key))
}

/// For a key that nothing reads: whether its author probably meant it to restrict something.
pub fn looks_like_a_limit(key: &str) -> bool {
    is_same_key(key, "read_only") || snake_case(key).split('_').any(|it| is_among(LIMIT_WORDS, it))
}

/// `is_sub_agent`: the manifest's [`Limits`] are obeyed.
pub(super) fn check(generation: &Generation, is_sub_agent: bool, findings: &mut Findings) {
    let manifest = &generation.manifest;
    let mut note = |severity, key: &str, cause: String, fix: &str| {
        // What is merely unused in a parent is its own author's concern.
        if severity > Severity::Advice || generation.root.is_own() {
            findings.add(severity, generation.problem(key, cause), fix);
        }
    };
    for (path, known) in MAPS {
        let map = path.iter().fold(manifest, |map, key| map.field(&[key]));
        for (key, value) in map.as_object().into_iter().flatten() {
            let is_limit = is_sub_agent && path.is_empty() && Limits::has_key(key);
            if is_among(known, key) || is_among(DESCRIPTIVE, key) || is_limit {
                continue;
            }
            if let Some(meant) = intended_key(key, known) {
                let cause = format!("`{key}` has no effect here; did you mean `{meant}`?");
                note(Severity::Warning, key, cause, &format!("Write it as `{meant}`."));
                continue;
            }
            let name = [path, &[key.as_str()]].concat().join(".");
            let cause = format!("`{name}` has no effect");
            let is_safeguard = path.first() == Some(&"compliance") || looks_like_a_limit(key);
            if is_same_key(key, "hooks") && holds_guard(value) {
                note(Severity::Warning, key, cause, "Move the hooks to hooks/hooks.yaml.");
            } else if is_safeguard && !is_among(STATEMENTS, key) {
                let fix = "Remove it. docs/permissions.md lists the ways to limit an agent.";
                note(Severity::Warning, key, cause, fix);
            } else if !value.is_null() {
                note(Severity::Advice, key, cause, "Remove it, unless another program reads it.");
            }
        }
    }
    if !is_sub_agent && reads_as_allowlist(manifest.field(&["tools"])) {
        let cause = "`tools` is not an allowlist, so every tool is offered";
        let fix = "To narrow the tools, pass --allowed-tools (in the SDK, allowedTools).";
        note(Severity::Advice, "tools", cause.into(), fix);
    }
}

fn intended_key(key: &str, known: &str) -> Option<String> {
    // `human_in_loop` lacks a whole word, which is more than a slip of the fingers.
    let is_near =
        |meant: &str| is_near_key(key, meant) || is_near_key(key, &meant.replace("the_", ""));
    let misspelt = known.split(' ').find(|meant| is_near(meant)).map(str::to_owned);
    let misplaced = SAFEGUARDS.iter().find(|(meant, _)| is_near(meant));
    misspelt.or(misplaced.map(|(meant, map)| format!("{map}.{meant}")))
}

fn holds_guard(hooks: &Value) -> bool {
    let mut events = hooks.as_object().into_iter().flat_map(|map| map.keys());
    events.any(|event| HookKind::parse(event) == Some(HookKind::PreToolUse))
}

/// False for the list that a scaffold writes, and for one of tool files, which loads them.
fn reads_as_allowlist(tools: &Value) -> bool {
    let is_file = |item: &Value| {
        let path = item.field(&["path", "source"]).text().or(item.text());
        path.is_some_and(|path| stem(&path, YAML).is_some())
    };
    !tools.is_null()
        && *tools != json!(["cli", "read", "write", "memory"])
        && (tools.items().is_empty() || !tools.items().iter().all(is_file))
}
