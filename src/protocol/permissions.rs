//! Permission modes and rules, as `agent.yaml` and the SDK spell them.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::IntoStaticStr;

use super::{Result, covers_tool, key_letters};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[derive(IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum PermissionMode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    BypassPermissions,
}

impl PermissionMode {
    pub const ALL: [Self; 4] =
        [Self::Default, Self::AcceptEdits, Self::Plan, Self::BypassPermissions];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// In any letter case, with or without `_` and `-`.
    pub fn parse(written: &str) -> Result<Self> {
        let is_meant = |mode: &Self| key_letters(mode.name()).eq(key_letters(written.trim()));
        let modes = Self::ALL.map(Self::name).join(", ");
        let mode = Self::ALL.into_iter().find(is_meant);
        mode.ok_or_else(|| format!("there is no mode \"{written}\". The modes are {modes}").into())
    }

    /// Whether it lets some changes through unasked.
    pub fn allows(self) -> bool {
        matches!(self, Self::AcceptEdits | Self::BypassPermissions)
    }
}

/// Rules such as `cli(npm test *)`, `write(src/**)` or a tool's name. Deny wins, then ask, then allow.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "PermissionRules", optional_fields))]
#[serde(default, deny_unknown_fields, expecting = "a map with `mode`, `allow`, `ask` or `deny`")]
pub struct Permissions {
    /// For calls that no rule matches. With a mode, changes that it does not allow need approval.
    #[serde(deserialize_with = "mode")]
    #[schemars(with = "Option<PermissionMode>")]
    #[cfg_attr(test, ts(as = "Option<PermissionMode>"))]
    pub mode: Option<PermissionMode>,
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub allow: Vec<String>,
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub ask: Vec<String>,
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub deny: Vec<String>,
}

fn mode<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PermissionMode>, D::Error> {
    let written = Option::<String>::deserialize(input)?;
    written.as_deref().map(PermissionMode::parse).transpose().map_err(serde::de::Error::custom)
}

impl Permissions {
    pub fn is_empty(&self) -> bool {
        self.mode.is_none() && self.allow.is_empty() && self.ask.is_empty() && self.deny.is_empty()
    }

    /// Adds the rules of `other`. This one's mode wins.
    pub fn join(&mut self, other: &Self) {
        self.mode = self.mode.or(other.mode);
        self.allow.extend_from_slice(&other.allow);
        self.ask.extend_from_slice(&other.ask);
        self.deny.extend_from_slice(&other.deny);
    }

    /// Removes all that lets a call through, and names it.
    pub fn take_allowances(&mut self) -> Vec<String> {
        let mode = self.mode.filter(|mode| mode.allows());
        // Without a mode nothing would ask, which is looser still.
        self.mode = if mode.is_some() { Some(PermissionMode::Default) } else { self.mode };
        let rules = self.allow.drain(..).map(|rule| format!("the rule to allow {rule}"));
        mode.map(|mode| format!("the mode {}", mode.name())).into_iter().chain(rules).collect()
    }

    pub fn rules(&self) -> impl Iterator<Item = &String> {
        self.allow.iter().chain(&self.ask).chain(&self.deny)
    }
}

/// A rule's tool, and what is in its parentheses.
pub fn split_rule(rule: &str) -> Result<(&str, Option<&str>)> {
    let (tool, rest) = rule.split_once('(').map_or((rule, None), |(tool, rest)| (tool, Some(rest)));
    let (tool, argument) =
        (tool.trim(), rest.map(|rest| rest.trim_end().strip_suffix(')').map(unquoted)));
    let is_for = |tools: &[&str]| tools.iter().any(|it| covers_tool(tool, it));
    let is_about_files = is_for(&["read", "write", "edit"]);
    let takes_argument = is_about_files || is_for(&["cli", "web_fetch"]);
    match argument {
        _ if tool.is_empty() || tool.contains(char::is_whitespace) => Err(format!(
            "the rule \"{rule}\" does not start with a tool's name. Write it as cli(npm test *)"
        ).into()),
        Some(None) => Err(format!("the rule \"{rule}\" lacks its closing parenthesis").into()),
        None | Some(Some("" | "*")) => Ok((tool, None)),
        Some(Some(host))
            if host.contains('/') && !tool.contains('*') && covers_tool(tool, "web_fetch") =>
        {
            Err(format!("the rule \"{rule}\" must name a host alone, as web_fetch(docs.rs) does").into())
        }
        Some(Some(pattern)) if is_about_files && let Err(error) = globset::Glob::new(pattern) => {
            Err(format!("the rule \"{rule}\" has a bad pattern: {}", error.kind()).into())
        }
        Some(argument) if takes_argument => Ok((tool, argument)),
        Some(_) => Err(format!(
            "the rule \"{rule}\" has an argument, which only cli, read, write, edit and web_fetch take"
        ).into()),
    }
}

fn unquoted(argument: &str) -> &str {
    let argument = argument.trim();
    let inside = |quote| {
        argument.strip_prefix(quote)?.strip_suffix(quote).filter(|it: &&str| !it.contains(quote))
    };
    inside('"').or(inside('\'')).unwrap_or(argument)
}
