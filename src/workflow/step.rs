//! Builds a step's prompt or tool call, and reads its outputs from the answer.

use serde_json::{Value, json};

use super::definition::{Step, Work};
use super::progress::StepResult;
use super::template::{as_text, fill, fill_command};
use crate::files::text;
use crate::protocol::{Object, Result, bail};
use crate::session::parse_json_answer;

/// Limits on the earlier steps' results that are included in a prompt.
const MAX_EARLIER_STEPS: usize = 10;
const MAX_EARLIER_CHARS: usize = 20_000;

/// A step with its expressions filled in.
pub(super) enum Task {
    Prompt(String),
    Call { name: String, args: Object },
}

impl Task {
    pub fn of(step: &Step, scope: &Value, earlier: &[StepResult]) -> Result<Self> {
        let inputs = fill(&step.inputs, scope)?;
        let (skill, agent) = match &step.work {
            Work::Tool(name) => {
                let mut args = match inputs {
                    Value::Object(args) => args,
                    Value::Null => Object::new(),
                    _ => bail!("the `inputs` of a tool must be a map"),
                };
                args.retain(|_, value| !value.is_null());
                if let Some(command) = step.inputs["command"].as_str().filter(|_| name == "cli") {
                    args.insert("command".into(), fill_command(command, scope)?.into());
                }
                return Ok(Self::Call { name: name.clone(), args });
            }
            Work::Gate => {
                return Ok(Self::Prompt(as_text(&fill(&step.text.as_str().into(), scope)?)));
            }
            Work::Prompt { skill, agent } => (skill, agent),
        };

        let mut text = as_text(&fill(&step.text.as_str().into(), scope)?);
        let inputs =
            if inputs.is_null() && !step.text.contains("{{") { &scope["inputs"] } else { &inputs };
        if !inputs.is_null() && *inputs != json!({}) {
            text += &format!("\n\nInputs:\n{inputs:#}");
        }
        let is_relevant = |other: &&StepResult| {
            !other.output.is_empty()
                && (step.depends_on.is_empty() || step.depends_on.contains(&other.id))
        };
        let relevant: Vec<_> = earlier.iter().filter(is_relevant).collect();
        for StepResult { id, output, .. } in
            &relevant[relevant.len().saturating_sub(MAX_EARLIER_STEPS)..]
        {
            text += &format!(
                "\n\n<result step=\"{id}\">\n{}\n</result>",
                text::abridge(output, MAX_EARLIER_CHARS)
            );
        }
        if !step.outputs.is_empty() {
            text += &format!(
                "\n\nAnswer with a JSON object that has these keys: {}",
                Value::from(step.outputs.clone())
            );
        }
        // A value at the start of the text must not be able to name a skill.
        let text = match skill {
            Some(skill) => format!("/skill:{skill} {text}"),
            None if text.trim_start().starts_with("/skill:")
                && !step.text.starts_with("/skill:") =>
            {
                format!("Task: {text}")
            }
            None => text,
        };
        let Some(agent) = agent else { return Ok(Self::Prompt(text)) };
        let args = [("agent".into(), json!(agent)), ("task".into(), json!(text))];
        Ok(Self::Call { name: "delegate".into(), args: Object::from_iter(args) })
    }

    /// What a person is shown before they approve it.
    pub fn describe(&self) -> String {
        match self {
            Self::Prompt(text) => text.clone(),
            Self::Call { name, args } => format!("{name} {:#}", Value::from(args.clone())),
        }
    }
}

/// The keys of a JSON answer. A step's only output may also be the answer itself.
pub(super) fn read_outputs(step: &Step, answer: &str) -> Result<Object> {
    let parsed = parse_json_answer(answer).ok();
    let mut outputs = parsed.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
    match step.outputs.keys().find(|name| !outputs.contains_key(*name)) {
        Some(name) if step.outputs.len() > 1 => {
            bail!("its answer is not a JSON object with the output \"{name}\"");
        }
        Some(name) => drop(outputs.insert(name.clone(), parsed.unwrap_or_else(|| answer.into()))),
        None => {}
    }
    Ok(outputs)
}
