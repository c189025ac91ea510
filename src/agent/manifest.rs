//! The keys of `agent.yaml` that act. Any other key is legal and carried.

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::root::Root;
use super::schema::{Number, OrString, Strings};
use crate::files::yaml::{self, Document, Loose, is_same_key, lenient};
use crate::protocol::Constraints;
use crate::source::Problem;

const KEYS: [&str; 25] = [
    "name",
    "version",
    "description",
    "model",
    "preferred",
    "fallback",
    "constraints",
    "temperature",
    "max_tokens",
    "top_p",
    "top_k",
    "stop_sequences",
    "runtime",
    "max_turns",
    "timeout",
    "budget_usd",
    "tools",
    "skills",
    "extends",
    "dependencies",
    "agents",
    "delegation",
    "plugins",
    "mcp_servers",
    "compliance",
];
/// Each entry of these is looked for on disk, and among the others.
const LISTS: [&str; 4] = ["tools", "agents", "plugins", "dependencies"];
const MAX_ENTRIES: usize = 1_000;
const DEFAULT_MAX_TURNS: u32 = 200;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `name:` and `model:`")]
pub struct Manifest {
    #[serde(deserialize_with = "lenient::or_default")]
    #[schemars(with = "Number")]
    pub spec_version: String,
    /// Default: the folder's name.
    #[serde(deserialize_with = "lenient::or_default")]
    #[schemars(with = "Number")]
    pub name: String,
    #[serde(deserialize_with = "lenient::or_default")]
    #[schemars(with = "Number")]
    pub version: String,
    #[serde(deserialize_with = "lenient::or_default")]
    #[schemars(with = "Option<String>")]
    pub description: String,
    #[serde(deserialize_with = "lenient::map_or_string")]
    #[schemars(with = "Option<OrString<Models>>")]
    pub model: Models,
    #[serde(deserialize_with = "lenient::or_default")]
    #[schemars(with = "Option<Runtime>")]
    pub runtime: Runtime,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Models {
    /// `provider:id`, or `provider:id@base-url`.
    #[serde(alias = "default", deserialize_with = "lenient::text")]
    pub preferred: Option<String>,
    /// Tried in order when the model before fails.
    #[serde(deserialize_with = "lenient::strings")]
    #[schemars(with = "Strings")]
    pub fallback: Vec<String>,
    #[serde(deserialize_with = "lenient::or_default")]
    #[schemars(with = "Option<WrittenConstraints>")]
    constraints: WrittenConstraints,
}

impl From<String> for Models {
    fn from(preferred: String) -> Self {
        Self { preferred: Some(preferred), ..Self::default() }
    }
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `temperature:`")]
#[schemars(rename = "Constraints")]
struct WrittenConstraints {
    #[serde(deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    temperature: Option<f64>,
    #[serde(alias = "maxTokens", deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    max_tokens: Option<NonZeroU32>,
    #[serde(alias = "topP", deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    top_p: Option<f64>,
    #[serde(alias = "topK", deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    top_k: Option<u32>,
    #[serde(alias = "stopSequences", deserialize_with = "lenient::strings")]
    #[schemars(with = "Strings")]
    stop_sequences: Vec<String>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of keys such as `max_turns:`")]
pub struct Runtime {
    /// The most model replies for one prompt. Default: 200.
    #[serde(alias = "maxTurns", deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    max_turns: Option<NonZeroU32>,
    /// Seconds that a command or a declarative tool may run. Default: 120.
    #[serde(deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    timeout: Option<f64>,
    #[serde(deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    temperature: Option<f64>,
    /// No request is made once a session has spent this much.
    #[serde(deserialize_with = "lenient::number")]
    #[schemars(with = "Number")]
    pub budget_usd: Option<f64>,
}

impl Manifest {
    /// Keys that act are taken however they are spelt, as in `Model:` or `max-turns:`.
    pub(super) fn read(root: &Root, file: &str) -> Result<Document<Self>, Problem> {
        let mut document: Document<Self> = root.typed_yaml(file)?;
        if let Some(key) =
            LISTS.iter().find(|key| document.whole.field(&[key]).named().len() > MAX_ENTRIES)
        {
            return Err(root.problem(
                file,
                key,
                format!("`{key}` is past the limit of {MAX_ENTRIES} entries"),
            ));
        }
        if respell(&mut document.whole) {
            document.known = yaml::from_tree(&document.whole)
                .map_err(|error| Problem::in_yaml(&root.show(file), error))?;
        }
        Ok(document)
    }

    pub fn max_turns(&self) -> u32 {
        self.runtime.max_turns.map_or(DEFAULT_MAX_TURNS, NonZeroU32::get)
    }

    /// How long a command may run, unless its call says otherwise.
    pub fn timeout(&self) -> Duration {
        lenient::time_limit(self.runtime.timeout).unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn constraints(&self) -> Constraints {
        let written = &self.model.constraints;
        Constraints {
            temperature: written.temperature.or(self.runtime.temperature),
            max_tokens: written.max_tokens.map(NonZeroU32::get),
            top_p: written.top_p,
            top_k: written.top_k,
            stop_sequences: Some(written.stop_sequences.clone()).filter(|stops| !stops.is_empty()),
        }
    }

    /// Fills in defaults, and gives the whole file the shape that the `AgentManifest` type promises.
    pub(super) fn complete(document: Document<Self>, folder_name: &str) -> (Self, Value) {
        let Document { known: mut manifest, whole: mut json } = document;
        for (field, default) in [
            (&mut manifest.spec_version, "0.1.0"),
            (&mut manifest.name, folder_name),
            (&mut manifest.version, "0.1.0"),
        ] {
            if field.trim().is_empty() {
                default.clone_into(field);
            }
        }
        if !json.is_object() {
            json = json!({});
        }
        json["spec_version"] = json!(manifest.spec_version);
        json["name"] = json!(manifest.name);
        json["version"] = json!(manifest.version);
        json["description"] = json!(manifest.description);
        for key in ["model", "runtime"] {
            if !json[key].is_object() {
                json[key] = json!({});
            }
        }
        json["model"]["preferred"] = json!(manifest.model.preferred.as_deref().unwrap_or(""));
        json["model"]["fallback"] = json!(manifest.model.fallback);
        json["runtime"]["max_turns"] = json!(manifest.max_turns());
        if json["tools"].is_null() {
            json["tools"] = json!([]);
        }
        (manifest, json)
    }
}

/// Says whether any key changed.
fn respell(tree: &mut Value) -> bool {
    let Value::Object(keys) = tree else { return false };
    let proper = |key: &String| {
        KEYS.into_iter().find(|known| is_same_key(known, key) && !keys.contains_key(*known))
    };
    let changes: Vec<_> = keys.keys().filter_map(|key| Some((key.clone(), proper(key)?))).collect();
    for (written, proper) in &changes {
        let value = keys.shift_remove(written).unwrap_or_default();
        keys.insert((*proper).into(), value);
    }
    let inner = keys
        .iter_mut()
        .filter(|(key, _)| ["model", "constraints", "runtime"].contains(&key.as_str()));
    inner.fold(!changes.is_empty(), |has_changed, (_, value)| respell(value) || has_changed)
}
