//! A workflow file as steps that can run: a SkillFlow of 2.0, or OpenGAP's form.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::files::yaml::{Loose, is_same_key};
use crate::protocol::{Error, Hint, Object, Result, bail};

const APPROVAL_GATE: &str = "__approval_gate__";
const MAX_STEPS: usize = 1_000;
const MAX_ATTEMPTS: u32 = 20;
/// Control-flow keys that are not supported. Ignoring one would change the workflow's meaning, so
/// they are refused.
const CONTROL_KEYS: [&str; 14] = [
    "on_success",
    "on_failure",
    "on_error",
    "then",
    "else",
    "next",
    "goto",
    "parallel",
    "loop",
    "for_each",
    "while",
    "until",
    "switch",
    "branches",
];
/// Also refused, even when `false`, since that asks for the step to be skipped.
const CONDITION_KEYS: [&str; 2] = ["if", "when"];
/// Keys with which other runtimes restrict a step. Ignoring one would allow too much, so they are
/// refused.
const LIMIT_KEYS: [&str; 6] =
    ["allowed_tools", "disallowed_tools", "permission_mode", "permissions", "read_only", "sandbox"];

pub struct Definition {
    inputs: Vec<(String, Value)>,
    /// In an order in which each follows those that it depends on.
    pub(super) steps: Vec<Step>,
    /// Each output's name and expression.
    pub(super) outputs: Object,
    pub(super) on_failure: OnFailure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnFailure {
    Abort,
    Skip,
    /// Asks a person whether to go on without the step.
    Escalate,
}

pub(super) struct Step {
    pub id: String,
    pub work: Work,
    /// The prompt, or the question of an approval gate.
    pub text: String,
    pub inputs: Value,
    /// Names with their JSON Schemas.
    pub outputs: Object,
    pub depends_on: Vec<String>,
    pub conditions: Vec<String>,
    pub attempts: u32,
    pub backoff: Backoff,
    pub requires_approval: bool,
    /// The step as written, to detect that it has changed since it ran and must run again.
    pub written: Value,
}

pub(super) enum Work {
    Gate,
    Prompt { skill: Option<String>, agent: Option<String> },
    Tool(String),
}

#[derive(Clone, Copy)]
pub(super) enum Backoff {
    Fixed(Duration),
    Linear,
    Exponential,
}

impl Definition {
    pub fn parse(file: &Value) -> Result<Self> {
        refuse_control(file, "the workflow")?;
        let policy =
            file.field(&["error_handling"]).field(&["on_step_failure"]).text().unwrap_or_default();
        let (on_failure, attempts) = match policy.to_ascii_lowercase().as_str() {
            "" | "abort" => (OnFailure::Abort, 1),
            "retry" => (OnFailure::Abort, 3),
            "skip" => (OnFailure::Skip, 1),
            "escalate" => (OnFailure::Escalate, 1),
            other => {
                bail!("`on_step_failure` is \"{other}\"; use abort, skip, retry or escalate");
            }
        };
        let written = file.field(&["steps"]).named();
        if written.is_empty() || written.len() > MAX_STEPS {
            bail!("a workflow needs 1 to {MAX_STEPS} `steps`");
        }
        let steps = written.into_iter().enumerate().map(|(index, (id, step))| {
            let id = id.filter(|_| step.is_object());
            Step::parse(id.unwrap_or_else(|| format!("step-{}", index + 1)), step, attempts)
        });
        let outputs = named(file, &["outputs"]).filter_map(|(name, output)| {
            let expression = [output.field(&["value", "source", "from"]), output]
                .into_iter()
                .find(|text| text.as_str().is_some_and(|text| text.contains("{{")));
            Some((name, expression?.clone()))
        });
        Ok(Self {
            inputs: named(file, &["inputs"]).map(|(name, it)| (name, it.clone())).collect(),
            steps: in_order(steps.collect::<Result<_, _>>()?)?,
            outputs: outputs.collect(),
            on_failure,
        })
    }

    /// A Markdown workflow is one prompt.
    pub fn from_markdown(text: &str) -> Result<Self> {
        let mut definition =
            Self::parse(&json!({ "steps": [{ "prompt": "Follow this workflow." }] }))?;
        definition.steps[0].written = text.into();
        definition.inputs = vec![("workflow".into(), json!({ "default": text }))];
        definition.steps[0].text += "\n\n{{ inputs.workflow }}";
        Ok(definition)
    }

    /// The skills and sub-agents that steps name and `agent` lacks, each with a message.
    pub fn missing_references(&self, agent: &Agent) -> Vec<(&str, String)> {
        let lacks = self.steps.iter().filter_map(|step| {
            let Work::Prompt { skill, agent: sub_agent } = &step.work else { return None };
            // A sub-agent may have its own skills, so then the skill is not checked.
            let name = sub_agent.as_ref().or(skill.as_ref())?;
            let (kind, exists) = match sub_agent {
                Some(_) => ("sub-agent", agent.sub_agents.iter().any(|it| it.is_called(name))),
                None => ("skill", agent.skills.iter().any(|it| it.is_called(name))),
            };
            let id = &step.id;
            let cause = format!("step \"{id}\" names the {kind} \"{name}\", which does not exist");
            (!exists).then_some((name.as_str(), cause))
        });
        lacks.collect()
    }

    /// The values for a run, from `name=text` pairs and the defaults.
    pub fn inputs(&self, given: &[(String, String)]) -> Result<Object> {
        let mut values: Object =
            given.iter().map(|(name, text)| (name.clone(), json!(text))).collect();
        let known: Vec<_> = self.inputs.iter().map(|(name, _)| name.as_str()).collect();
        if let Some(name) =
            values.keys().find(|it| !known.is_empty() && !known.contains(&it.as_str()))
        {
            let known = known.join(", ");
            bail!("there is no input \"{name}\"; there are: {known}");
        }
        for (name, input) in &self.inputs {
            let kind = json_type(input).unwrap_or("string");
            let value = match (values.get(name).and_then(Value::as_str), input.get("default")) {
                (Some(text), _) => typed(text, kind)
                    .ok_or_else(|| format!("the input \"{name}\" must be of type {kind}"))?,
                (None, Some(default)) => default.clone(),
                (None, None) if input.field(&["required"]).flag() == Some(false) => Value::Null,
                (None, None) => {
                    let missing = Error::from(format!("the input \"{name}\" is required"));
                    return Err(missing.with_hint(Hint::GiveInput));
                }
            };
            values.insert(name.clone(), value);
        }
        values.sort_keys();
        Ok(values)
    }
}

impl Step {
    fn parse(id: String, written: &Value, default_attempts: u32) -> Result<Self> {
        let whose = format!("step \"{id}\"");
        refuse_control(written, &whose)?;
        let unsupported =
            |what| format!("{whose} has {what}, which `workflow run` does not follow");
        if !written.field(&["steps"]).is_null() {
            return Err(unsupported("`steps` of its own").into());
        }
        let conditions = written.field(&["conditions", "condition"]);
        if conditions.items().iter().any(|condition| condition.text().is_none()) {
            return Err(unsupported("`conditions` that are not expressions").into());
        }
        let field = |key| written.field(&[key]).text();
        let work = match (field("skill"), field("tool"), field("agent")) {
            (Some(skill), ..) if skill == APPROVAL_GATE => Work::Gate,
            (None, Some(tool), None) => Work::Tool(tool),
            (skill, _, agent) => Work::Prompt { skill, agent },
        };
        let mut parts = Vec::from_iter(field("prompt"));
        if parts.is_empty() {
            parts.extend(
                [written.text(), field("action"), field("description")].into_iter().flatten(),
            );
        }
        if parts.is_empty() {
            parts.push(format!("Carry out the step \"{id}\"."));
        }
        if let (Work::Prompt { .. }, Some(tool)) = (&work, field("tool")) {
            parts.push(format!("Use the tool `{tool}`."));
        }
        let outputs = named(written, &["outputs", "output"]).map(|(name, output)| {
            (name, json_type(output).map_or(json!({}), |kind| json!({ "type": kind })))
        });
        let retry = written.field(&["retry"]);
        let attempts = retry
            .field(&["max_attempts"])
            .number()
            .or(retry.number())
            .map_or(default_attempts, |count| count as u32);
        let backoff = retry.field(&["backoff"]).word().unwrap_or_default();
        let backoff = Backoff::parse(&backoff).ok_or_else(|| {
            let forms = "exponential, linear, fixed or a time such as 5s";
            format!("{whose} has the backoff \"{backoff}\"; use {forms}")
        })?;
        let approval = [written.field(&["compliance"]), written].map(|holder| {
            holder.field(&["requires_approval", "require_approval", "requires_confirmation"])
        });
        Ok(Self {
            work,
            text: parts.join("\n\n"),
            inputs: written.field(&["inputs", "input", "with"]).clone(),
            outputs: outputs.collect(),
            depends_on: written.field(&["depends_on", "depend_on"]).texts(),
            conditions: conditions.texts(),
            attempts: attempts.clamp(1, MAX_ATTEMPTS),
            backoff,
            requires_approval: approval
                .iter()
                .any(|value| !value.is_null() && value.flag() != Some(false)),
            written: written.clone(),
            id,
        })
    }
}

impl Backoff {
    fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "" | "exponential" => Self::Exponential,
            "linear" => Self::Linear,
            "none" => Self::Fixed(Duration::ZERO),
            "fixed" | "constant" => Self::Fixed(Duration::from_secs(1)),
            time => Self::Fixed(duration(time)?),
        })
    }

    /// The wait after this many failed attempts.
    pub fn after(self, failures: u32) -> Duration {
        match self {
            Self::Fixed(pause) => pause,
            Self::Linear => Duration::from_secs(failures.into()),
            Self::Exponential => Duration::from_secs((1 << (failures - 1)).min(60)),
        }
    }
}

/// The entries or items under one of `keys` that have a name.
fn named<'a>(holder: &'a Value, keys: &[&str]) -> impl Iterator<Item = (String, &'a Value)> {
    holder.field(keys).named().into_iter().filter_map(|(name, value)| Some((name?, value)))
}

fn duration(text: &str) -> Option<Duration> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok())
}

fn refuse_control(holder: &Value, whose: &str) -> Result<()> {
    if let Some(key) = LIMIT_KEYS
        .iter()
        .find(|key| !matches!(holder.field(&[key]), Value::Null | Value::Bool(false)))
    {
        bail!(
            "{whose} has the key `{key}`, which `workflow run` does not obey. Give the step to a sub-agent that has that limit"
        );
    }
    let is_control_key = |(key, value): &(&String, &Value)| {
        let is_in = |keys: &[&str]| keys.iter().any(|control| is_same_key(key, control));
        !value.is_null() && (is_in(&CONDITION_KEYS) || (is_in(&CONTROL_KEYS) && **value != false))
    };
    match holder.as_object().into_iter().flatten().find(is_control_key) {
        Some((key, _)) => Err(format!(
            "{whose} has the key `{key}`, which `workflow run` does not follow. Use depends_on and conditions, or ask the agent to follow the file"
        ).into()),
        None => Ok(()),
    }
}

/// From `type: number`, or the word alone.
fn json_type(declared: &Value) -> Option<&'static str> {
    let word = declared.field(&["type"]).as_str().or(declared.as_str())?;
    ["string", "number", "integer", "boolean", "array", "object"]
        .into_iter()
        .find(|kind| kind.eq_ignore_ascii_case(word))
}

fn typed(text: &str, kind: &str) -> Option<Value> {
    let parsed = serde_json::from_str::<Value>(text).ok();
    match kind {
        "string" => Some(text.into()),
        "number" => parsed.filter(Value::is_number),
        "integer" => parsed.filter(Value::is_i64),
        "boolean" => json!(text).flag().map(Value::from),
        "array" => parsed.filter(Value::is_array),
        _ => parsed.filter(Value::is_object),
    }
}

/// Sorts the steps by `depends_on`, and otherwise keeps the file's order.
fn in_order(mut waiting: Vec<Step>) -> Result<Vec<Step>> {
    let mut ids = HashSet::new();
    if let Some(step) = waiting.iter().find(|step| !ids.insert(step.id.clone())) {
        bail!("two steps have the id \"{}\"", step.id);
    }
    for step in &waiting {
        if let Some(other) = step.depends_on.iter().find(|other| !ids.contains(*other)) {
            bail!("step \"{}\" depends on \"{other}\", which is no step", step.id);
        }
    }
    let mut ordered = Vec::new();
    while let Some(ready) =
        waiting.iter().position(|step| step.depends_on.iter().all(|other| !ids.contains(other)))
    {
        ids.remove(&waiting[ready].id);
        ordered.push(waiting.remove(ready));
    }
    match waiting.iter().map(|step| step.id.as_str()).collect::<Vec<_>>().join(", ") {
        stuck if stuck.is_empty() => Ok(ordered),
        stuck => Err(format!("`depends_on` goes in a cycle among the steps {stuck}").into()),
    }
}
