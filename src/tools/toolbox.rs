//! The tools of one session: unique by name, in the order offered.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Schema, Tool};
use crate::protocol::{Object, ToolSpec};

type Tools = Vec<Box<dyn Tool>>;

pub struct Toolbox {
    /// Also those that a later one replaces, which come back if that one goes.
    all: Vec<Offered>,
    /// The part of `all` that may change during the session.
    live: Range<usize>,
    /// Indexes into `all`.
    order: Vec<usize>,
    /// Indexes into `order`.
    places: HashMap<String, usize>,
}

pub struct Offered {
    pub tool: Box<dyn Tool>,
    /// Compiled at the first call, since most tools of most sessions are never called.
    schema: OnceLock<Option<Schema>>,
}

impl Toolbox {
    /// The three lists in order, of which [`Self::replace_live`] can change the middle one. A later
    /// tool replaces an earlier one of its name.
    pub fn with_live(before: Tools, live: Tools, after: Tools) -> Self {
        let mut toolbox = Self {
            live: before.len()..before.len() + live.len(),
            all: before.into_iter().chain(live).chain(after).map(Offered::new).collect(),
            order: Vec::new(),
            places: HashMap::new(),
        };
        toolbox.arrange();
        toolbox
    }

    /// The new specs, if they differ from those that the model has been told.
    pub fn replace_live(&mut self, tools: Tools) -> Option<Arc<[ToolSpec]>> {
        let told = self.specs();
        let live = self.live.start..self.live.start + tools.len();
        self.all.splice(mem::replace(&mut self.live, live), tools.into_iter().map(Offered::new));
        self.arrange();
        Some(self.specs()).filter(|specs| *specs != told)
    }

    fn arrange(&mut self) {
        self.order.clear();
        self.places.clear();
        for (index, offered) in self.all.iter().enumerate() {
            let name = offered.tool.spec().name.clone();
            let place = *self.places.entry(name).or_insert(self.order.len());
            match self.order.get_mut(place) {
                Some(earlier) => *earlier = index,
                None => self.order.push(index),
            }
        }
    }

    pub fn find(&self, name: &str) -> Option<&Offered> {
        self.places.get(name).map(|place| &self.all[self.order[*place]])
    }

    pub fn names(&self) -> Vec<&str> {
        self.offered().map(|spec| spec.name.as_str()).collect()
    }

    pub fn specs(&self) -> Arc<[ToolSpec]> {
        self.offered().cloned().collect()
    }

    fn offered(&self) -> impl Iterator<Item = &ToolSpec> {
        self.order.iter().map(|index| self.all[*index].tool.spec())
    }
}

impl Offered {
    fn new(tool: Box<dyn Tool>) -> Self {
        Self { tool, schema: OnceLock::new() }
    }

    /// `warn` hears, once, of a schema that is not valid.
    pub fn check(&self, args: &Object, warn: impl FnOnce(String)) -> Result<(), String> {
        let spec = self.tool.spec();
        let schema = self.schema.get_or_init(|| {
            let written = Value::from(spec.parameters.tree());
            Schema::new(&written).map(Some).unwrap_or_else(|cause| {
                warn(format!("The schema of tool \"{}\" is not valid ({cause}), so its arguments are only partly checked", spec.name));
                Schema::salvage(&written)
            })
        });
        let checked = schema.as_ref().map_or(Ok(()), |schema| schema.check(&args.clone().into()));
        checked.map_err(|cause| super::invalid_arguments(&spec.name, cause))
    }
}
