//! Puts a server's form to the user, one field to a question. Nothing is sent without a last yes,
//! since a closed terminal also gives empty answers, which would take every default.

use std::sync::Arc;

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Value, json};

use super::server::parse_url;
use crate::env::Secrets;
use crate::files::text;
use crate::files::yaml::lenient;
use crate::host::{Host, Request};
use crate::protocol::{Object, Result, bail};
use crate::tools::Schema;

const MAX_FIELDS: usize = 50;
const MAX_ATTEMPTS: usize = 3;
const MAX_TEXT_CHARS: usize = 2_000;

/// Whoever answers the questions of a session's servers.
pub struct Person {
    host: Arc<dyn Host>,
    secrets: Secrets,
    /// Held for a whole form, so that the fields of two do not alternate.
    turn: tokio::sync::Mutex<()>,
}

impl Person {
    pub fn new(host: Arc<dyn Host>, secrets: Secrets) -> Self {
        Self { host, secrets, turn: Default::default() }
    }

    pub(super) async fn elicit(&self, server: &str, request: ElicitRequestParams) -> ElicitResult {
        let _turn = self.turn.lock().await;
        let request = json!(request);
        let heading = format!("MCP server {server:?} asks: {}", self.quote(&request["message"]));
        let answered = match request["url"].as_str() {
            Some(url) => self.visit(&heading, url).await,
            None => self.fill(heading, &request["requestedSchema"]).await,
        };
        answered.ok().flatten().unwrap_or_else(|| ElicitResult::new(ElicitationAction::Decline))
    }

    /// The address is only shown. The user opens it, or does not.
    async fn visit(&self, heading: &str, url: &str) -> Result<Option<ElicitResult>> {
        let url = parse_url(url)?;
        let question = format!("{heading}\nIt wants you to open {url}\nWill you? [y/N]");
        Ok(self.confirm(question).await?.then(|| ElicitResult::new(ElicitationAction::Accept)))
    }

    /// `None` if the user declines.
    async fn fill(&self, heading: String, form: &Value) -> Result<Option<ElicitResult>> {
        let fields = form["properties"].as_object().cloned().unwrap_or_default();
        if fields.len() > MAX_FIELDS {
            return Ok(None);
        }
        let (mut lead, mut content) = (heading + "\n", Object::new());
        for (name, field) in fields {
            let is_required =
                form["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
            let question = self.describe(&name, &field, is_required);
            match self.field(std::mem::take(&mut lead), &question, &field).await? {
                Some(value) => drop(content.insert(name, value)),
                None if is_required => return Ok(None),
                None => {}
            }
        }
        let content = Value::from(content);
        let question = match content == json!({}) {
            true => format!("{lead}Agree? [y/N]"),
            false => format!("Send {content}? [y/N]"),
        };
        let accepted = ElicitResult::new(ElicitationAction::Accept).with_content(content);
        Ok(self.confirm(question).await?.then_some(accepted))
    }

    async fn field(
        &self,
        mut lead: String,
        question: &str,
        field: &Value,
    ) -> Result<Option<Value>> {
        for _ in 0..MAX_ATTEMPTS {
            let answer = self.ask(lead + question).await?;
            if answer.trim().is_empty() {
                return Ok(field.get("default").cloned());
            }
            let value = convert(answer.trim(), field);
            match Schema::with_formats(field).map_or(Ok(()), |schema| schema.check(&value)) {
                Ok(()) => return Ok(Some(value)),
                Err(cause) => lead = format!("That does not fit: {cause}\n"),
            }
        }
        bail!("no answer fits")
    }

    fn describe(&self, name: &str, field: &Value, is_required: bool) -> String {
        let mut question = self.quote(field.get("title").unwrap_or(&json!(name)));
        question.extend(field.get("description").map(|it| format!(": {}", self.quote(it))));
        let titles = || {
            let titles: Vec<_> = choices(field).into_iter().map(|(_, title)| title).collect();
            self.quote(&titles.join(", ").into())
        };
        let kind = match field["type"].as_str().unwrap_or_default() {
            "boolean" => "yes or no".into(),
            "integer" => "a whole number".into(),
            "number" => "a number".into(),
            "array" => format!("any of {}, with commas between", titles()),
            _ if !choices(field).is_empty() => format!("one of {}", titles()),
            _ => self.quote(field.get("format").unwrap_or(&json!("text"))),
        };
        let empty = match field.get("default") {
            Some(default) => format!("Enter takes {}", self.quote(default)),
            None if is_required => "Enter declines".into(),
            None => "Enter skips it".into(),
        };
        format!("{question} ({kind}; {empty})")
    }

    /// A server's words stay on one line, so that they cannot pose as a question of ours.
    fn quote(&self, value: &Value) -> String {
        let words = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text::abridge(&text::one_line(&self.secrets.mask(&words)), MAX_TEXT_CHARS).into_owned()
    }

    async fn ask(&self, question: String) -> Result<String> {
        let text = self.secrets.mask(&question).into_owned();
        self.host.ask_for(Request::Question { text }).await
    }

    async fn confirm(&self, question: String) -> Result<bool> {
        Ok(truth(self.ask(question).await?.trim()) == Some(true))
    }
}

fn truth(answer: &str) -> Option<bool> {
    match answer {
        "y" | "Y" => Some(true),
        "n" | "N" => Some(false),
        _ => lenient::truth(answer),
    }
}

/// The values that a field allows, each with its title.
fn choices(field: &Value) -> Vec<(&str, &str)> {
    let field = field.get("items").unwrap_or(field);
    let list = |key: &str| field[key].as_array().into_iter().flatten();
    let plain = list("enum").zip(0..).map(|(value, at)| (value, &field["enumNames"][at]));
    let titled = list("oneOf").chain(list("anyOf")).map(|it| (&it["const"], &it["title"]));
    let pairs = plain.chain(titled);
    pairs
        .filter_map(|(value, title)| value.as_str().zip(title.as_str().or(value.as_str())))
        .collect()
}

/// What cannot be converted stays text, which the schema then refuses.
fn convert(answer: &str, field: &Value) -> Value {
    let choose = |word: &str| {
        let all = choices(field);
        let exact = all.iter().find(|(value, title)| [*value, *title].contains(&word));
        let close = all.iter().find(|(value, title)| {
            value.eq_ignore_ascii_case(word) || title.eq_ignore_ascii_case(word)
        });
        Value::from(exact.or(close).map_or(word, |(value, _)| value))
    };
    match field["type"].as_str().unwrap_or_default() {
        "boolean" => truth(answer).map_or_else(|| answer.into(), Value::Bool),
        "integer" | "number" => answer.parse().map_or_else(|_| answer.into(), Value::Number),
        "array" => answer.split(',').map(|word| choose(word.trim())).collect(),
        _ => choose(answer),
    }
}
