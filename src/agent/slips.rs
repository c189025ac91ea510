//! Keys of `agent.yaml` that are misspelt or misplaced. Other unknown keys are the author's own.

use serde_json::Value;

use super::findings::{Findings, Severity};
use super::root::Root;
use crate::files::yaml::{Loose, is_near_key, snake_case};

/// Maps, each with those of its keys that would be missed.
const MAPS: [(&[&str], &[&str]); 6] = [
    (
        &[],
        &[
            "runtime",
            "plugins",
            "extends",
            "dependencies",
            "compliance",
            "delegation",
            "mcp_servers",
        ],
    ),
    (&["model"], &["preferred", "fallback", "constraints"]),
    (&["runtime"], &["max_turns", "timeout", "budget_usd"]),
    (&["compliance"], &["risk_level", "human_in_the_loop", "supervision", "recordkeeping"]),
    (&["compliance", "supervision"], &["human_in_the_loop"]),
    (&["compliance", "recordkeeping"], &["audit_logging", "retention_days"]),
];

/// Safeguards, each with the map that it belongs in.
const SAFEGUARDS: [(&str, &str); 2] =
    [("human_in_the_loop", "compliance"), ("audit_logging", "compliance.recordkeeping")];

pub(super) fn check(root: &Root, file: &str, manifest: &Value, findings: &mut Findings) {
    for (path, known) in MAPS {
        let map = path.iter().fold(manifest, |map, key| map.field(&[key]));
        for written in map.as_object().into_iter().flat_map(|map| map.keys()) {
            let key = snake_case(written);
            if known.contains(&key.as_str()) {
                continue;
            }
            let misspelt = known.iter().find(|it| is_near_key(&key, it)).map(|it| (*it).to_owned());
            let misplaced = SAFEGUARDS.iter().find(|(it, _)| is_near_key(&key, it));
            if let Some(meant) = misspelt.or(misplaced.map(|(it, map)| format!("{map}.{it}"))) {
                let cause = format!("`{written}` has no effect here; did you mean `{meant}`?");
                let problem = root.problem(file, written, cause);
                findings.add(Severity::Warning, problem, format!("Write it as `{meant}`."));
            }
        }
    }
}
