//! An agent's definition, read from a [`Source`] into values that never change, and the system
//! prompt made of them. Loading writes nothing and runs nothing.

mod config;
mod manifest;
mod prompt;

use serde_json::Value;

pub use config::Config;
pub use manifest::Manifest;
pub use prompt::{MemoryView, Surroundings};

use crate::source::{Problem, Source};

/// In the order in which they enter the prompt.
const DOCUMENTS: [&str; 4] = ["SOUL.md", "RULES.md", "DUTIES.md", "AGENTS.md"];
const MAX_DOCUMENT_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub struct Agent {
    pub manifest: Manifest,
    /// All of `agent.yaml`, as `manifest()` returns it.
    pub manifest_json: Value,
    /// False for the default agent, which stands in where a folder has no `agent.yaml`.
    pub has_manifest: bool,
    pub config: Config,
    documents: Vec<String>,
    /// Parts that could not be used. The rest runs.
    pub warnings: Vec<Problem>,
}

impl Agent {
    /// `folder_name` names an agent that does not name itself. `environment` picks a file of
    /// `config/`.
    pub fn load(
        source: &Source,
        folder_name: &str,
        environment: Option<&str>,
    ) -> Result<Self, Problem> {
        let path = source.find_yaml("agent")?;
        let document = path.as_deref().map(|path| source.yaml(path)).transpose()?;
        let (manifest, manifest_json) =
            Manifest::complete(document.unwrap_or_default(), folder_name);
        let mut warnings = Vec::new();
        let documents =
            DOCUMENTS.iter().filter_map(|name| prose(source, name, &mut warnings)).collect();
        Ok(Self {
            manifest,
            manifest_json,
            has_manifest: path.is_some(),
            config: Config::load(source, environment)?,
            documents,
            warnings,
        })
    }
}

fn prose(source: &Source, name: &str, warnings: &mut Vec<Problem>) -> Option<String> {
    let read = source.text(name, MAX_DOCUMENT_BYTES);
    let (path, decoded) = read.map_err(|problem| warnings.push(problem)).ok()??;
    if decoded.lossy {
        warnings.push(Problem::not_utf8(&path));
    }
    Some(decoded.text.trim().to_owned())
}
