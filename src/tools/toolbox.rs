//! The tools of one session: unique by name, in the order offered.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::convert::{is_same_word, only, respell_keys};
use super::{Access, Schema, Tool};
use crate::files::text;
use crate::protocol::{Call, Flaw, Object, ToolSpec, covers_tool};

/// Arguments in which models explain a call. No tool would act differently for them.
const REMARKS: [&str; 7] =
    ["description", "explanation", "justification", "reason", "reasoning", "comment", "thought"];
/// What some models put before a tool's name.
const NAMESPACES: [&str; 3] = ["functions.", "default_api.", "default_api:"];
const MAX_LISTED_CHARS: usize = 4_000;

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
    rules: OnceLock<Rules>,
}

struct Rules {
    /// `None` if no part of the tool's schema is valid.
    schema: Option<Schema>,
    /// The arguments that the schema lists.
    names: Vec<String>,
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

    /// Gives `call` the name and the arguments that it plainly means, and finds its tool. The error
    /// says why the call cannot run. `warn` hears, once, of a schema that is not valid.
    pub fn interpret(
        &self,
        call: &mut Call,
        warn: impl FnOnce(String),
    ) -> Result<&Offered, String> {
        let found = self.find(&call.name).or_else(|| self.find_misspelt(&call.name));
        let offered = found.ok_or_else(|| self.describe_missing(&call.name))?;
        call.name.clone_from(&offered.tool.spec().name);
        let fitted = match &call.flaw {
            None => offered.fit(&mut call.args, warn),
            Some(Flaw::CutOff) => Err("the arguments were cut off, so it was not run. Make the call smaller, for example by writing a file in parts.".into()),
            Some(Flaw::NotAnObject(cause)) => {
                Err(format!("the arguments are not a JSON object ({cause})"))
            }
        };
        fitted.map(|()| offered).map_err(|cause| super::invalid_arguments(&call.name, cause))
    }

    fn find_misspelt(&self, written: &str) -> Option<&Offered> {
        let bare = NAMESPACES.iter().find_map(|it| written.strip_prefix(it)).unwrap_or(written);
        let is_meant = |name: &&str| is_same_word(bare, name) || covers_tool(bare, name);
        self.find(bare).or_else(|| self.find(only(self.names().into_iter().filter(is_meant))?))
    }

    fn describe_missing(&self, written: &str) -> String {
        let names = self.names().join(", ");
        if names.is_empty() {
            return format!("Tool {written} not found. This session has no tools.");
        }
        format!(
            "Tool {written} not found. The tools are: {}",
            text::abridge(&names, MAX_LISTED_CHARS)
        )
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
        Self { tool, rules: OnceLock::new() }
    }

    fn fit(&self, args: &mut Object, warn: impl FnOnce(String)) -> Result<(), String> {
        let Rules { schema, names } = self.rules.get_or_init(|| Rules::new(self.tool.spec(), warn));
        if !self.tool.forwards_arguments() {
            respell_keys(names, args);
            if self.tool.access(args) != Access::ReadOnly {
                check_all_listed(names, args)?;
            }
        }
        let Some(schema) = schema else { return Ok(()) };
        let mut value = Value::Object(mem::take(args));
        let mut checked = Ok(());
        if !schema.fits(&value) {
            schema.convert(&mut value);
            checked = schema.check(&value);
        }
        if let Value::Object(converted) = value {
            *args = converted;
        }
        checked
    }
}

impl Rules {
    fn new(spec: &ToolSpec, warn: impl FnOnce(String)) -> Self {
        let written = Value::from(spec.parameters.tree());
        let schema = Schema::new(&written).map(Some).unwrap_or_else(|cause| {
            warn(format!("The schema of tool \"{}\" is not valid ({cause}), so its arguments are only partly checked", spec.name));
            Schema::salvage(&written)
        });
        let names = written["properties"].as_object().into_iter().flat_map(Object::keys);
        Self { schema, names: names.cloned().collect() }
    }
}

/// To run without an argument such as `append` or `cwd` would do something that was not asked for.
fn check_all_listed(names: &[String], args: &Object) -> Result<(), String> {
    let unknown = args.iter().filter(|(key, value)| {
        !names.contains(key) && !value.is_null() && !REMARKS.contains(&key.as_str())
    });
    let unknown: Vec<_> = unknown.map(|(key, _)| format!("\"{key}\"")).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    Err(format!(
        "it has no argument {}, so it was not run. Its arguments are: {}",
        text::abridge(&unknown.join(" or "), MAX_LISTED_CHARS),
        names.join(", ")
    ))
}
