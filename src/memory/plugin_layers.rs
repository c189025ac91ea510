//! `.gitagent/plugin-layers.json`: the layers that plugins' code has registered in this folder.
//! The `memory` commands run no plugin, so this is how they learn of those layers.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::layers::inside;
use super::{Layer, MAX_BYTES};
use crate::files::{self, StateDir};

const FILE: &str = "plugin-layers.json";
const VERSION: u32 = 1;

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct PluginLayers {
    version: u32,
    /// For each plugin whose code has run, the name of each layer by its path. A layer that the
    /// plugin no longer registers stays listed, since its file still holds entries.
    plugins: BTreeMap<String, BTreeMap<String, String>>,
}

impl PluginLayers {
    /// A list that cannot be read counts as empty: the next session writes it again.
    pub fn read(state: &StateDir) -> Self {
        let read = files::read_json::<Self>(&state.join(FILE), MAX_BYTES);
        read.filter(|it| it.version == VERSION).unwrap_or_default()
    }

    pub fn note(state: &StateDir, plugin: &str, layers: &[Layer]) -> io::Result<()> {
        let old = Self::read(state);
        let mut new = Self { version: VERSION, ..old.clone() };
        let layers = layers.iter().map(|layer| (layer.path.clone(), layer.name.clone()));
        new.plugins.entry(plugin.to_owned()).or_default().extend(layers);
        if new != old {
            state.ensure()?;
            files::replace(&state.join(FILE), &serde_json::to_vec(&new)?)?;
        }
        Ok(())
    }

    pub fn has_run(&self, plugin: &str) -> bool {
        self.plugins.contains_key(plugin)
    }

    pub fn layers(&self) -> Vec<Layer> {
        let written = self.plugins.values().flatten();
        written.filter_map(|(path, name)| Some(Layer::plain(name, inside(path).ok()?))).collect()
    }
}
