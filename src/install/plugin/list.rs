//! The plugins in all three places, and whether each one loads.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::entries::Entries;
use super::{Plugins, SCOPES, Scope, read_manifest};
use crate::source::Source;

#[derive(Debug, Default, Serialize)]
pub struct Listing {
    /// Its key in `agent.yaml`, or else its folder's name.
    pub name: String,
    pub id: Option<String>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub scope: Option<Scope>,
    pub path: Option<PathBuf>,
    pub state: State,
    pub problem: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Enabled,
    /// Switched off, or not named in `agent.yaml`.
    Disabled,
    /// An earlier place has a plugin of its name.
    Shadowed,
    Invalid,
    /// Named in `agent.yaml`, and in no place.
    #[default]
    Missing,
}

impl Plugins<'_> {
    /// Sorted by name, then by place. A folder that is no agent still has the global plugins.
    pub fn list(self) -> Result<Vec<Listing>, String> {
        let manifest = Source::Folder(self.agent_dir.to_owned()).find_yaml("agent");
        let entries = (manifest != Ok(None)).then(|| Entries::read(self.agent_dir)).transpose()?;
        let mut named = Vec::new();
        if let Some(entries) = &entries {
            for name in entries.names() {
                let is_enabled = entries.entry(name)?.enabled != Some(false);
                named.push((name, self.installed_name(name, entries), is_enabled));
            }
        }

        let mut listings: Vec<Listing> = Vec::new();
        for scope in SCOPES {
            for (folder, path) in self.folders(scope)? {
                let entry = named.iter().find(|(name, installed, _)| {
                    folder == if scope == Scope::Installed { installed } else { *name }
                });
                let name = entry.map_or(folder, |(name, ..)| (*name).to_owned());
                let state = match entry {
                    _ if listings.iter().any(|earlier| earlier.name == name) => State::Shadowed,
                    Some((.., true)) => State::Enabled,
                    _ => State::Disabled,
                };
                listings.push(describe(name, scope, path, state));
            }
        }
        for (name, ..) in named {
            if listings.iter().all(|listing| listing.name != name) {
                listings.push(Listing { name: name.to_owned(), ..Listing::default() });
            }
        }
        listings.sort_by(|first, second| first.name.cmp(&second.name));
        Ok(listings)
    }

    fn folders(self, scope: Scope) -> Result<Vec<(String, PathBuf)>, String> {
        let place = self.place(scope);
        if scope != Scope::Global && self.is_global(&place) {
            return Ok(Vec::new());
        }
        let names = Source::Folder(place.clone()).list("");
        let names = names.map_err(|problem| format!("{} {}", place.display(), problem.cause))?;
        let folders = names.into_iter().map(|name| (name.clone(), place.join(name)));
        Ok(folders.filter(|(name, path)| !name.starts_with('.') && path.is_dir()).collect())
    }
}

fn describe(name: String, scope: Scope, path: PathBuf, state: State) -> Listing {
    let manifest = read_manifest(&path);
    let text = |key| manifest.as_ref().ok()?.get(key).and_then(Value::as_str).map(str::to_owned);
    Listing {
        name,
        id: text("id"),
        version: text("version"),
        description: text("description"),
        scope: Some(scope),
        path: Some(path),
        state: if manifest.is_ok() { state } else { State::Invalid },
        problem: manifest.err(),
    }
}
