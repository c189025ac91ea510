//! Lists the local, global and installed plugins, and whether each one loads.

use std::path::PathBuf;

use serde::Serialize;

use super::entries::Entry;
use super::{Plugins, SCOPES, Scope, read_manifest};
use crate::agent::{Agent, LoadContext};
use crate::files::is_same_folder;
use crate::files::yaml::Loose;
use crate::protocol::Result;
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
    /// A plugin of the same name in an earlier scope is loaded instead.
    Shadowed,
    /// It cannot load, and `problem` says why.
    Invalid,
    /// Named in `agent.yaml`, but not found.
    #[default]
    Missing,
}

impl Plugins<'_> {
    /// Sorted by name, then by place. A folder that is no agent still has the global plugins.
    pub fn list(self) -> Result<Vec<Listing>> {
        let dir = &self.home.dir;
        let context = LoadContext::of(self.home, self.env);
        let agent = Agent::load(Source::Folder(dir.into()), context)?;
        let entries = Entry::all_in(agent.manifest_json.field(&["plugins"]));

        let mut found = Vec::new();
        for scope in SCOPES {
            found.extend(self.folders(scope)?.into_iter().map(|(name, path)| (name, scope, path)));
        }
        for entry in &entries {
            let installed =
                self.folder_of(Scope::Installed).join(self.installed_name(&entry.name, &entries));
            if let Some((name, ..)) = found.iter_mut().find(|(.., path)| *path == installed) {
                name.clone_from(&entry.name);
            }
        }
        // A parent's own plugins are in none of the three places.
        for plugin in &agent.plugins {
            if !found.iter().any(|(.., path)| is_same_folder(path, &plugin.root.dir)) {
                found.insert(0, (plugin.key.clone(), Scope::Local, plugin.root.dir.clone()));
            }
        }

        let mut listings: Vec<Listing> = Vec::new();
        for (name, scope, path) in found {
            let state = if listings.iter().any(|earlier| earlier.name == name) {
                State::Shadowed
            } else if agent.plugins.iter().any(|plugin| plugin.key == name) {
                State::Enabled
            } else if entries.iter().any(|entry| entry.name == name && entry.is_enabled) {
                State::Invalid
            } else {
                State::Disabled
            };
            let mut listing = describe(name, scope, path, state);
            if state == State::Invalid {
                listing.problem.get_or_insert_with(|| why_left_out(&agent, &listing.name));
            }
            listings.push(listing);
        }
        for Entry { name, .. } in entries {
            if listings.iter().all(|listing| listing.name != name) {
                listings.push(Listing { name, ..Listing::default() });
            }
        }
        listings.sort_by(|first, second| first.name.cmp(&second.name));
        Ok(listings)
    }

    fn folders(self, scope: Scope) -> Result<Vec<(String, PathBuf)>> {
        let place = self.folder_of(scope);
        if scope != Scope::Global && self.is_global(&place) {
            return Ok(Vec::new());
        }
        let names = Source::Folder(place.clone()).list("");
        let names = names.map_err(|problem| format!("{} {}", place.display(), problem.cause))?;
        let folders = names.into_iter().map(|name| (name.clone(), place.join(name)));
        Ok(folders.filter(|(name, path)| !name.starts_with('.') && path.is_dir()).collect())
    }
}

fn why_left_out(agent: &Agent, name: &str) -> String {
    let cause = agent.findings.warnings().find(|text| text.contains(&format!("plugin \"{name}\"")));
    cause.unwrap_or("the copy is of another source or version; run `gitagent update`".into())
}

fn describe(name: String, scope: Scope, path: PathBuf, state: State) -> Listing {
    let manifest = read_manifest(&path);
    let text = |key| manifest.as_ref().ok()?.field(&[key]).text();
    Listing {
        name,
        id: text("id"),
        version: text("version"),
        description: text("description"),
        scope: Some(scope),
        path: Some(path),
        state: if manifest.is_ok() { state } else { State::Invalid },
        problem: manifest.err().map(String::from),
    }
}
