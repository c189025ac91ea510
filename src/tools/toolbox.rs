//! The tools of one session: unique by name, in the order offered.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::convert::{normalise_keys, only};
use super::tool_search::{self, TOOL_SEARCH};
use super::{Access, Schema, Tool};
use crate::files::text;
use crate::files::yaml::is_same_key;
use crate::protocol::{Call, Flaw, History, Object, Result, ToolSpec, bail, covers_tool};

/// Arguments in which models explain a call. No tool would act differently for them.
const EXPLANATION_KEYS: [&str; 7] =
    ["description", "explanation", "justification", "reason", "reasoning", "comment", "thought"];
/// What some models put before a tool's name.
const NAMESPACES: [&str; 3] = ["functions.", "default_api.", "default_api:"];
const MAX_LISTED_CHARS: usize = 4_000;

type Tools = Vec<Arc<dyn Tool>>;

#[derive(Default)]
pub struct Toolbox {
    /// Includes tools that a later one replaces, which return if that one is removed.
    all: Vec<RegisteredTool>,
    /// The part of `all` that may change during the session.
    live: Range<usize>,
    /// Indexes into `all`.
    order: Vec<usize>,
    /// Indexes into `order`.
    places: HashMap<String, usize>,
    /// The indexes into `all` of the tools that the model is told of.
    listed: Vec<usize>,
    may_search: bool,
    /// Set while the tools of servers are too many to list. It has those that are listed anyway,
    /// and the last of `all` is then `tool_search`.
    found: Option<HashSet<String>>,
}

pub struct RegisteredTool {
    pub tool: Arc<dyn Tool>,
    /// Compiled at the first call, since most tools of most sessions are never called.
    rules: OnceLock<ArgumentRules>,
}

struct ArgumentRules {
    /// `None` if no part of the tool's schema is valid.
    schema: Option<Schema>,
    /// The arguments that the schema lists.
    names: Vec<String>,
}

impl Toolbox {
    /// The three lists in order, of which [`Self::replace_live`] can change the middle one. A later
    /// tool replaces an earlier one of its name. Unless it `may_search`, it lists any number of tools.
    pub fn new(before: Tools, live: Tools, after: Tools, may_search: bool) -> Self {
        let changing = before.len()..before.len() + live.len();
        let all = before.into_iter().chain(live).chain(after).map(RegisteredTool::new).collect();
        let mut toolbox = Self { all, live: changing, may_search, ..Self::default() };
        toolbox.arrange();
        toolbox
    }

    pub fn replace_live(&mut self, tools: Tools) {
        let live = self.live.start..self.live.start + tools.len();
        self.all
            .splice(mem::replace(&mut self.live, live), tools.into_iter().map(RegisteredTool::new));
        self.arrange();
    }

    fn arrange(&mut self) {
        if self.found.take().is_some() {
            self.all.pop();
        }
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
        let offered = self.order.iter().map(|index| &self.all[*index].tool);
        let served: Tools = offered.filter(|tool| tool.server().is_some()).cloned().collect();
        if self.may_search
            && served.len() > tool_search::MAX_LISTED
            && self.find(TOOL_SEARCH).is_none()
        {
            self.places.insert(TOOL_SEARCH.into(), self.order.len());
            self.order.push(self.all.len());
            self.all.push(RegisteredTool::new(Arc::new(tool_search::tool_search(served))));
            self.found = Some(HashSet::new());
        }
        self.relist();
    }

    /// Lists the tools that this conversation has found, and says whether the list has changed.
    pub fn list_found(&mut self, history: &History) -> bool {
        if self.found.is_none() {
            return false;
        }
        let is_served = |name: &str| self.find(name).is_some_and(|it| it.tool.server().is_some());
        let found = Some(tool_search::found_in(history, is_served));
        mem::replace(&mut self.found, found) != self.found && self.relist()
    }

    /// Asks each tool whether it is listed now, and says whether that has changed.
    pub fn relist(&mut self) -> bool {
        let is_listed = |tool: &dyn Tool| match self.found.as_ref().zip(tool.server()) {
            Some((found, _)) => found.contains(&tool.spec().name),
            None => tool.is_listed(),
        };
        let listed = self.order.iter().copied().filter(|index| is_listed(&*self.all[*index].tool));
        let listed = listed.collect();
        mem::replace(&mut self.listed, listed) != self.listed
    }

    pub fn find(&self, name: &str) -> Option<&RegisteredTool> {
        self.places.get(name).map(|place| &self.all[self.order[*place]])
    }

    /// Corrects obvious mistakes in `call`'s name and arguments, and finds its tool. The error
    /// says why the call cannot run. `warn` is called once for a tool whose schema is not valid.
    pub fn resolve_call(
        &self,
        call: &mut Call,
        warn: impl FnOnce(String),
    ) -> Result<&RegisteredTool> {
        let found = self.find(&call.name).or_else(|| self.find_misspelt(&call.name));
        let offered = found.ok_or_else(|| self.describe_missing(&call.name))?;
        call.name.clone_from(&offered.tool.spec().name);
        let fitted = match &call.flaw {
            None => offered.check_arguments(&mut call.args, warn),
            Some(Flaw::CutOff) => Err("the arguments were cut off, so it was not run. Make the call smaller, for example by writing a file in parts.".into()),
            Some(Flaw::NotAnObject(cause)) => {
                Err(format!("the arguments are not a JSON object ({cause})").into())
            }
        };
        fitted.map(|()| offered).map_err(|cause| super::invalid_arguments(&call.name, cause).into())
    }

    fn find_misspelt(&self, written: &str) -> Option<&RegisteredTool> {
        let bare = NAMESPACES.iter().find_map(|it| written.strip_prefix(it)).unwrap_or(written);
        let is_meant = |name: &&str| is_same_key(bare, name) || covers_tool(bare, name);
        self.find(bare).or_else(|| self.find(only(self.names().into_iter().filter(is_meant))?))
    }

    fn describe_missing(&self, written: &str) -> String {
        let names = self.names().join(", ");
        if names.is_empty() {
            return format!("Tool {written} not found. This session has no tools.");
        }
        let names = text::abridge(&names, MAX_LISTED_CHARS);
        format!("Tool {written} not found. The tools are: {names}")
    }

    pub fn names(&self) -> Vec<&str> {
        self.offered().map(|spec| spec.name.as_str()).collect()
    }

    pub fn specs(&self) -> Arc<[ToolSpec]> {
        self.offered().cloned().collect()
    }

    fn offered(&self) -> impl Iterator<Item = &ToolSpec> {
        self.listed.iter().map(|index| self.all[*index].tool.spec())
    }
}

impl RegisteredTool {
    fn new(tool: Arc<dyn Tool>) -> Self {
        Self { tool, rules: OnceLock::new() }
    }

    fn check_arguments(&self, args: &mut Object, warn: impl FnOnce(String)) -> Result<()> {
        let ArgumentRules { schema, names } =
            self.rules.get_or_init(|| ArgumentRules::new(self.tool.spec(), warn));
        if !self.tool.forwards_arguments() {
            normalise_keys(names, args);
            if self.tool.access(args) != Access::ReadOnly {
                check_all_listed(names, args)?;
            }
        }
        let Some(schema) = schema else { return Ok(()) };
        let mut value = Value::Object(mem::take(args));
        let checked = schema.fit(&mut value);
        if let Value::Object(converted) = value {
            *args = converted;
        }
        checked
    }
}

impl ArgumentRules {
    fn new(spec: &ToolSpec, warn: impl FnOnce(String)) -> Self {
        let written = Value::from(spec.parameters.tree());
        let schema = Schema::new(&written).map(Some).unwrap_or_else(|cause| {
            warn(format!("The schema of tool \"{}\" is not valid ({cause}), so its arguments are only partly checked", spec.name));
            Schema::from_valid_parts(&written)
        });
        let names = written["properties"].as_object().into_iter().flat_map(Object::keys);
        Self { schema, names: names.cloned().collect() }
    }
}

/// Refuses unknown arguments: ignoring one such as `append` or `cwd` would change what the call does.
fn check_all_listed(names: &[String], args: &Object) -> Result<()> {
    let unknown = args.iter().filter(|(key, value)| {
        !names.contains(key) && !value.is_null() && !EXPLANATION_KEYS.contains(&key.as_str())
    });
    let unknown: Vec<_> = unknown.map(|(key, _)| format!("\"{key}\"")).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let (unknown, names) = (unknown.join(" or "), names.join(", "));
    let unknown = text::abridge(&unknown, MAX_LISTED_CHARS);
    bail!("it has no argument {unknown}, so it was not run. Its arguments are: {names}")
}
