//! The `compliance` key, in 2.0's spelling and OpenGAP's, and the checks on its settings.

use serde_json::Value;

use super::findings::{Findings, Severity};
use super::inheritance::ManifestFile;
use super::manifest::{ComplianceSettings, Manifest};
use crate::files::yaml::{Loose, lenient};
use crate::protocol::ComplianceRule;

#[derive(Debug, Default, Clone)]
pub struct Compliance {
    /// Every call that changes something needs a person's approval.
    pub human_in_the_loop: bool,
    pub audit_logging: bool,
    pub retention_days: Option<u32>,
    pub warnings: Vec<ComplianceRule>,
    /// For the prompt.
    pub(super) frameworks: Vec<String>,
    pub(super) checks: Vec<String>,
}

impl Compliance {
    /// A `compliance` key that cannot be read is fatal.
    pub(super) fn load(own: &ManifestFile, manifest: &Manifest, findings: &mut Findings) -> Self {
        let root = &own.root;
        let mut compliance = match manifest.compliance.0.clone() {
            Ok(written) => Self::evaluate(written, &mut |needle, cause, fix| {
                findings.warn(own.problem(needle, cause), fix)
            }),
            Err(error) => {
                let problem = own.problem("compliance", format!("compliance: {error}"));
                let fix = "Correct the key: the agent does not run without its rules.";
                findings.add(Severity::Fatal, problem, fix);
                Self::default()
            }
        };
        if matches!(root.find("compliance"), Ok(Some(_))) {
            let mut read =
                |stem| findings.or_skip(root.yaml_at(stem)).flatten().unwrap_or_default().1;
            let (map, schedule) =
                (read("compliance/regulatory-map"), read("compliance/validation-schedule"));
            let frameworks = map.field(&["frameworks"]).named();
            compliance.frameworks = frameworks.into_iter().filter_map(|(name, _)| name).collect();
            compliance.checks =
                schedule.field(&["checks"]).items().iter().filter_map(describe_check).collect();
        }
        compliance
    }

    fn evaluate(written: ComplianceSettings, warn: &mut dyn FnMut(&str, String, &str)) -> Self {
        let plain = |text: &str| Value::from(text).word().unwrap_or_default();
        let risk = plain(&written.risk_level.or(written.risk_tier).unwrap_or_default());
        if !["", "low", "medium", "standard", "high", "critical"].contains(&risk.as_str()) {
            let cause = format!("there is no risk level \"{risk}\"");
            warn("risk_", cause, "Use low, medium, high or critical.");
        }
        let (mut always, mut is_supervised) = (false, false);
        let prose = written.supervision.prose.map(|prose| format!("supervision: {prose}"));
        let levels = [written.human_in_the_loop, written.supervision.human_in_the_loop, prose];
        for word in levels.into_iter().flatten() {
            match (plain(&word).as_str(), lenient::truth(&plain(&word))) {
                ("none" | "never", _) | (_, Some(false)) => {}
                ("conditional" | "advisory", _) => is_supervised = true,
                ("always", _) | (_, Some(true)) => always = true,
                _ => {
                    always = true;
                    let cause = format!(
                        "\"{word}\" is not a level of supervision, so every change asks first"
                    );
                    let fix = "Set `human_in_the_loop:` to always, conditional, advisory or none.";
                    warn(word.split(':').next().unwrap_or(&word), cause, fix);
                }
            }
        }
        let records = written.recordkeeping.as_ref();
        let audit_logging = records.is_some_and(|records| records.audit_logging == Some(true));
        let period = records.and_then(|records| records.retention_period.as_deref());
        if let Some(period) = period.filter(|period| days(period).is_none()) {
            let cause = format!("\"{period}\" is not a period, so no record is pruned");
            warn("retention_period", cause, "Write it as 30d, 6m or 7y.");
        }
        let written_days = records.and_then(|records| records.retention_days);
        let retention_days = written_days.or(period.and_then(days)).filter(|days| *days > 0);

        let is_risky = risk == "high" || risk == "critical";
        let frameworks = [written.regulatory_frameworks, written.frameworks];
        let classes =
            [&written.data_classification, written.data_governance.field(&["data_classification"])];
        let is_classified = classes.iter().any(|value| !value.is_null() && *value != "");
        let rules = [
            (
                is_risky && !always && !is_supervised,
                "high_risk_hitl",
                "A high-risk agent should have a human in the loop",
                "Set `human_in_the_loop: true`.",
            ),
            (
                risk == "critical" && !audit_logging,
                "critical_audit",
                "A critical-risk agent must keep an audit log",
                "Set `recordkeeping.audit_logging: true`.",
            ),
            (
                frameworks.iter().any(|list| !list.named().is_empty()) && records.is_none(),
                "regulatory_recordkeeping",
                "An agent under regulatory frameworks should keep records",
                "Add `recordkeeping:`.",
            ),
            (
                is_risky && written.review.is_null(),
                "high_risk_review",
                "A high-risk agent should have a review process",
                "Add `review:`.",
            ),
            (
                audit_logging && retention_days.is_none(),
                "audit_retention",
                "Audit logging should have a retention period",
                "Set `recordkeeping.retention_days`.",
            ),
            (
                frameworks.iter().any(|list| !list.is_null()) && !is_classified,
                "data_classification",
                "An agent under regulatory frameworks should classify its data",
                "Set `data_classification`.",
            ),
        ];
        let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
        let warnings = broken.map(|(_, rule, message, fix)| {
            let severity = if rule == "critical_audit" { "error" } else { "warning" };
            ComplianceRule { rule, message, severity, fix }
        });
        let warnings = warnings.collect();
        Self {
            human_in_the_loop: always,
            audit_logging,
            retention_days,
            warnings,
            ..Self::default()
        }
    }

    /// The violated rule that stops the agent from running, if there is one.
    pub fn blocking_violation(&self) -> Option<&ComplianceRule> {
        self.warnings.iter().find(|warning| warning.severity == "error")
    }
}

/// Rounds up, since records must be kept at least this long.
fn days(period: &str) -> Option<u32> {
    let (count, unit) =
        period.split_at(period.find(|c: char| !c.is_ascii_digit()).unwrap_or(period.len()));
    let length = match unit.trim().to_ascii_lowercase().trim_end_matches('s') {
        "" | "d" | "day" => 1.0,
        "w" | "week" => 7.0,
        "m" | "month" => 31.0,
        "y" | "year" => 365.25,
        _ => return None,
    };
    Some((f64::from(count.parse::<u32>().ok()?) * length).ceil() as u32)
}

fn describe_check(check: &Value) -> Option<String> {
    let text = |key| check.field(&[key]).text();
    let frequency =
        text("frequency").map(|frequency| format!(" ({frequency})")).unwrap_or_default();
    let description =
        text("description").map(|description| format!(": {description}")).unwrap_or_default();
    Some(format!("{}{frequency}{description}", text("name")?))
}
