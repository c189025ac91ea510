//! A server's prompt as a slash command.

use std::sync::Arc;

use rmcp::model::GetPromptRequestParams;
use serde::Serialize;
use serde_json::Value;

use super::client::ServerClient;
use super::content;
use crate::env::Secrets;
use crate::files::text;
use crate::files::yaml::is_near_key;
use crate::protocol::{Object, Prompt, Result, bail};
use crate::workspace::Workspace;

const MAX_DESCRIPTION_CHARS: usize = 500;

/// A prompt of an MCP server. A message that starts with `/<name>` is replaced by it.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "McpPrompt"))]
pub struct PromptCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    pub arguments: Vec<PromptArgument>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "McpPromptArgument"))]
pub struct PromptArgument {
    pub name: String,
    pub description: String,
    pub required: bool,
}

#[derive(Clone)]
pub struct ServerPrompt {
    pub command: PromptCommand,
    pub(super) name_on_server: String,
    pub(super) client: Arc<ServerClient>,
}

impl ServerPrompt {
    /// Reads an entry of the server's list. `None` if it has no name.
    pub(super) fn read(entry: &Value, client: &Arc<ServerClient>, masks: &Secrets) -> Option<Self> {
        let named = |entry: &Value| {
            let name = entry["name"].as_str().filter(|name| !name.is_empty())?;
            let about = entry["description"].as_str().or(entry["title"].as_str());
            let about = text::one_line(&masks.mask(about.unwrap_or_default()));
            Some((name.to_owned(), text::head(&about, MAX_DESCRIPTION_CHARS).to_owned()))
        };
        let arguments = entry["arguments"].as_array().into_iter().flatten().filter_map(|it| {
            let (name, description) = named(it)?;
            Some(PromptArgument { name, description, required: it["required"] == true })
        });
        let (name, description) = named(entry)?;
        let command =
            PromptCommand { name: name.clone(), description, arguments: arguments.collect() };
        Some(Self { command, name_on_server: name, client: client.clone() })
    }

    /// Gets the prompt from the server. `typed` is what followed the command.
    pub async fn expand(&self, typed: &str, workspace: &Workspace) -> Result<Prompt> {
        let (arguments, rest) = self.command.parse(typed)?;
        let params = GetPromptRequestParams::new(&self.name_on_server).with_arguments(arguments);
        let get =
            self.client.ask(workspace, |server| async move { server.get_prompt(params).await });
        let messages = get.await?.messages;
        if messages.is_empty() {
            bail!("MCP server {:?} gave no message for /{}", self.client.name(), self.command.name);
        }
        let output = content::of_prompt(&messages, &workspace.secrets);
        let content = format!("{}\n\n{rest}", output.text).trim_end().to_owned();
        Ok(Prompt { content, images: output.images, id: None })
    }
}

impl PromptCommand {
    /// What follows the command, if `line` starts with it.
    pub fn arguments_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let rest = line.trim().strip_prefix('/')?.strip_prefix(&self.name)?;
        (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
    }

    /// Fails if `line` starts with a misspelling of this command.
    pub fn refuse_near_miss(&self, line: &str) -> Result<()> {
        let Self { name, .. } = self;
        let word = line.split_whitespace().next().and_then(|it| it.strip_prefix('/'));
        if let Some(word) = word.filter(|it| !it.contains('/') && is_near_key(it, name)) {
            bail!(
                NotFound,
                "There is no command /{word}, so nothing was sent. Did you mean /{name}?"
            );
        }
        Ok(())
    }

    /// Such as `/notes__review <file> [style]`.
    pub fn usage(&self) -> String {
        let arguments = self.arguments.iter().map(|PromptArgument { name, required, .. }| {
            if *required { format!(" <{name}>") } else { format!(" [{name}]") }
        });
        text::one_line(&format!("/{}{}", self.name, String::from_iter(arguments)))
    }

    /// Each word is `name=value`, or the value of the next argument that has none. The last of
    /// those takes all the rest. Also gives the text that no argument took.
    fn parse<'a>(&self, mut rest: &'a str) -> Result<(Object, &'a str)> {
        let mut values = Object::new();
        while !rest.is_empty() {
            let open: Vec<_> =
                self.arguments.iter().filter(|it| !values.contains_key(&it.name)).collect();
            let Some(next) = open.first() else { break };
            let named = open
                .iter()
                .find_map(|it| Some((it, rest.strip_prefix(&it.name)?.strip_prefix('=')?)));
            if named.is_none() {
                refuse_misspelt_name(rest, &open)?;
            }
            let (argument, (value, after)) = match (named, first_word(rest)) {
                (Some((argument, after)), _) => (argument, first_word(after)),
                (None, (_, after)) if open.len() == 1 && !after.is_empty() => (next, (rest, "")),
                (None, split) => (next, split),
            };
            values.insert(argument.name.clone(), value.into());
            rest = after.trim_start();
        }
        let missing =
            self.arguments.iter().find(|it| it.required && !values.contains_key(&it.name));
        if let Some(name) = missing.map(|it| text::one_line(&it.name)) {
            bail!(Usage, "The argument {name} is missing. Usage: {}", self.usage());
        }
        Ok((values, rest))
    }
}

/// Fails if `typed` starts with `name=` for nearly the name of one of these. Any two very short
/// names are near each other, so those do not count.
fn refuse_misspelt_name(typed: &str, arguments: &[&PromptArgument]) -> Result<()> {
    let is_name =
        |it: &&str| it.len() > 2 && it.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    if let Some(written) = typed.split_once('=').map(|(name, _)| name).filter(is_name)
        && let Some(meant) = arguments.iter().find(|it| is_near_key(written, &it.name))
    {
        let meant = text::one_line(&meant.name);
        bail!(
            Usage,
            "There is no argument {written}. Did you mean {meant}? If it is a value, put it in quotes."
        );
    }
    Ok(())
}

/// The first word, or what a pair of quotes holds, and the text after it.
fn first_word(text: &str) -> (&str, &str) {
    let quoted =
        ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    let quoted = quoted.filter(|(_, after)| after.chars().next().is_none_or(char::is_whitespace));
    quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""))
}
