//! The types of the values in `agent.yaml`. Their doc comments become the descriptions in the
//! published schema. The alias `=` marks the field that a lone string sets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::schema::{Flag, Number, OrString, Strings};
use crate::files::yaml::{self, Count, Loose};
use crate::protocol::{Effort, Object, Result};

/// A section whose error is reported by the code that uses it, so that the rest still loads.
#[derive(Debug, Clone)]
pub struct Fallible<T>(pub Result<T>);

impl<T: Default> Default for Fallible<T> {
    fn default() -> Self {
        Self(Ok(T::default()))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Fallible<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(input).map_err(|error| error.to_string().into())))
    }
}

/// An entry of a section that is either a map by name or a list of items with a `name`.
#[derive(Debug, Clone)]
pub struct Entry<T> {
    pub name: Option<String>,
    pub value: Result<T>,
    pub written: Value,
}

/// What an [`Entry`] means when its value is not a map.
pub trait ShortForm: DeserializeOwned + Default {
    fn from_short_form(_: &Value) -> Self {
        Self::default()
    }
}

pub fn entries<'de, D: Deserializer<'de>, T: ShortForm>(
    input: D,
) -> Result<Vec<Entry<T>>, D::Error> {
    let read = |(name, written): (_, &Value)| {
        let value = match written {
            Value::Object(_) => yaml::from_tree(written).map_err(|error| error.cause),
            short => Ok(T::from_short_form(short)),
        };
        Entry { name, value: value.map_err(Into::into), written: written.clone() }
    };
    Ok(Value::deserialize(input)?.named().into_iter().map(read).collect())
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Models {
    /// `provider:id`, or `provider:id@base-url`.
    #[serde(alias = "default", alias = "=")]
    pub preferred: Option<String>,
    /// Tried in order when the model before fails.
    #[schemars(with = "Strings")]
    pub fallback: Vec<String>,
    #[schemars(with = "Option<WrittenConstraints>")]
    pub constraints: WrittenConstraints,
    /// Merged into the body of each request to the preferred model's provider.
    #[schemars(with = "Option<Object>")]
    pub provider_options: Object,
    /// Sent with each request to the preferred model's provider. A value may use `${VAR}`.
    #[schemars(with = "Option<BTreeMap<String, Number>>")]
    pub headers: BTreeMap<String, String>,
    /// Lets the model use its provider's own web search.
    #[schemars(with = "Flag")]
    pub web_search: Option<bool>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `temperature:`")]
#[schemars(rename = "Constraints")]
pub struct WrittenConstraints {
    #[schemars(with = "Number")]
    pub temperature: Option<f64>,
    #[schemars(with = "Number")]
    pub max_tokens: Option<Count>,
    #[schemars(with = "Number")]
    pub top_p: Option<f64>,
    #[schemars(with = "Number")]
    pub top_k: Option<u32>,
    #[schemars(with = "Strings")]
    pub stop_sequences: Vec<String>,
    pub effort: Option<Effort>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `max_turns:`")]
pub struct Runtime {
    /// The most model replies for one prompt. Default: 200.
    #[schemars(with = "Number")]
    pub max_turns: Option<Count>,
    /// Seconds that a command or a declarative tool may run. Default: 120.
    #[schemars(with = "Number")]
    pub timeout: Option<f64>,
    #[schemars(with = "Number")]
    pub temperature: Option<f64>,
    /// No request is made once a session has spent this much.
    #[schemars(with = "Number")]
    pub budget_usd: Option<f64>,
}

/// An item of `tools:` or `skills:`. One that is neither text nor a map is empty.
#[derive(Debug, Clone)]
pub struct Reference {
    pub name: Option<String>,
    /// Its `path` or `source`, or the item itself if that is text.
    pub path: Option<String>,
}

/// Never fails, since other runtimes give these keys other shapes.
pub fn references<'de, D: Deserializer<'de>, T: From<Vec<Reference>>>(
    input: D,
) -> Result<T, D::Error> {
    let read = |item: &Value| Reference {
        name: item.field(&["name"]).text(),
        path: item.field(&["path", "source"]).text().or(item.text()),
    };
    Ok(Value::deserialize(input)?.items().iter().map(read).collect::<Vec<_>>().into())
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dependency {
    pub name: Option<String>,
    /// A git URL, a folder, or `npm:<installed package>`.
    #[serde(alias = "path")]
    pub source: Option<String>,
    /// A branch, tag, commit, or range such as `^1.0.0`.
    #[schemars(with = "Number")]
    pub version: Option<String>,
    /// `skills`, `tools`, `knowledge`, `workflows`, `agents` or `examples` joins that folder.
    /// Under any other path its files can be read, and its skills and tools load.
    pub mount: Option<String>,
}

impl ShortForm for Dependency {
    fn from_short_form(source: &Value) -> Self {
        Self { source: source.text(), ..Self::default() }
    }
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `enabled:`")]
#[schemars(rename = "Plugin")]
pub struct PluginEntry {
    /// Default: true.
    #[schemars(with = "Flag")]
    pub enabled: Option<bool>,
    /// A git URL to install it from.
    pub source: Option<String>,
    /// A branch, tag, commit or range.
    #[schemars(with = "Number")]
    pub version: Option<String>,
    /// Values for the keys that the plugin declares. `${VAR}` comes from the environment.
    pub config: Option<Object>,
}

impl ShortForm for PluginEntry {
    fn from_short_form(enabled: &Value) -> Self {
        Self { enabled: enabled.flag(), ..Self::default() }
    }
}

/// What a parent sets for one sub-agent.
#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SubAgentSettings {
    /// Its folder or file, if that is not under `agents/`.
    #[serde(alias = "source")]
    pub path: Option<String>,
    pub description: Option<String>,
    /// Its model. Default: its own, else the parent's.
    #[schemars(with = "Option<OrString<Models>>")]
    pub model: Models,
    #[schemars(with = "Option<OrString<Delegation>>")]
    pub delegation: Delegation,
}

impl ShortForm for SubAgentSettings {}

/// What a parent sets for one sub-agent.
#[derive(JsonSchema)]
#[schemars(rename = "SubAgent")]
#[expect(dead_code, reason = "only for the schema: `Limits` reads these keys")]
pub struct SubAgentSchema {
    #[schemars(flatten)]
    settings: SubAgentSettings,
    /// The only tools that it is offered. An empty list means none.
    tools: Strings,
    /// Tools that it is never offered.
    disallowed_tools: Strings,
    /// With `plan`, it can change nothing.
    permission_mode: Option<String>,
    /// The most model replies for one task.
    max_turns: Option<Number>,
}

/// When work is handed to sub-agents.
#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Delegation {
    /// `auto` (default): the model decides. `explicit`: only when the user names the sub-agent.
    /// `router`: the sub-agent in `router` chooses.
    #[serde(alias = "=")]
    pub mode: Option<String>,
    pub router: Option<String>,
    /// The kinds of request that are for it.
    #[schemars(with = "Strings")]
    pub triggers: Vec<String>,
}

impl Delegation {
    pub fn is(&self, mode: &str) -> bool {
        self.mode.as_deref().unwrap_or("auto").eq_ignore_ascii_case(mode)
    }
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `risk_level:`")]
#[schemars(rename = "Compliance")]
pub struct ComplianceSettings {
    /// `low`, `medium`, `high` or `critical`.
    pub risk_level: Option<String>,
    /// OpenGAP's name for `risk_level`, with `standard` for `medium`.
    pub risk_tier: Option<String>,
    /// If true, every tool call that changes something asks first.
    #[schemars(with = "Flag")]
    pub human_in_the_loop: Option<String>,
    #[schemars(with = "Option<OrString<Supervision>>")]
    pub supervision: Supervision,
    pub data_classification: Value,
    pub data_governance: Value,
    #[schemars(with = "Strings")]
    pub regulatory_frameworks: Value,
    pub frameworks: Value,
    pub recordkeeping: Option<Recordkeeping>,
    /// Only its presence counts.
    pub review: Value,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Supervision {
    /// `always` asks before every change. With `conditional`, `advisory` or `none`, only tools
    /// that have `requires_confirmation` ask.
    #[schemars(with = "Flag")]
    pub human_in_the_loop: Option<String>,
    #[serde(rename = "=")]
    #[schemars(skip)]
    pub prose: Option<String>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `audit_logging:`")]
pub struct Recordkeeping {
    /// Writes `.gitagent/audit.jsonl`.
    #[schemars(with = "Flag")]
    pub audit_logging: Option<bool>,
    /// Older audit records are pruned.
    #[schemars(with = "Number")]
    pub retention_days: Option<u32>,
    /// The same as `30d`, `6m` or `7y`.
    pub retention_period: Option<String>,
}
