//! The tools of one session: unique by name, in the order offered.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Schema, Tool};
use crate::protocol::{Object, ToolSpec};

pub struct Toolbox {
    offered: Vec<Offered>,
    places: HashMap<String, usize>,
}

pub struct Offered {
    pub tool: Box<dyn Tool>,
    /// Compiled at the first call, since most tools of most sessions are never called.
    schema: OnceLock<Option<Schema>>,
}

impl Toolbox {
    /// A later tool replaces an earlier one of its name.
    pub fn new(tools: impl IntoIterator<Item = Box<dyn Tool>>) -> Self {
        let mut toolbox = Self { offered: Vec::new(), places: HashMap::new() };
        for tool in tools {
            let end = toolbox.offered.len();
            let place = *toolbox.places.entry(tool.spec().name.clone()).or_insert(end);
            let offered = Offered { tool, schema: OnceLock::new() };
            match toolbox.offered.get_mut(place) {
                Some(earlier) => *earlier = offered,
                None => toolbox.offered.push(offered),
            }
        }
        toolbox
    }

    pub fn find(&self, name: &str) -> Option<&Offered> {
        self.places.get(name).map(|place| &self.offered[*place])
    }

    pub fn names(&self) -> Vec<&str> {
        self.offered.iter().map(|offered| offered.tool.spec().name.as_str()).collect()
    }

    pub fn specs(&self) -> Arc<[ToolSpec]> {
        self.offered.iter().map(|offered| offered.tool.spec().clone()).collect()
    }
}

impl Offered {
    /// `warn` hears, once, of a schema that is not valid.
    pub fn check(&self, args: &Object, warn: impl FnOnce(String)) -> Result<(), String> {
        let spec = self.tool.spec();
        let schema = self.schema.get_or_init(|| {
            let written = Value::from(spec.parameters.clone());
            Schema::new(&written).map(Some).unwrap_or_else(|cause| {
                warn(format!("The schema of tool \"{}\" is not valid ({cause}), so its arguments are only partly checked", spec.name));
                Schema::salvage(&written)
            })
        });
        let checked = schema.as_ref().map_or(Ok(()), |schema| schema.check(&args.clone().into()));
        checked.map_err(|cause| super::invalid_arguments(&spec.name, cause))
    }
}
