//! Rewrites tool schemas into a form that every API accepts. A rewritten schema is never stricter
//! than the original, which the session still uses to validate arguments.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::body::object;
use super::format::RequestContext;
use crate::model::names::wire_name;
use crate::protocol::{Call, Object, ToolSpec};

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MAX_KEY: usize = 64;

/// Each tool as an object with its schema under `field`, passed through `wrap`. `None` for no
/// tools, since servers refuse an empty list.
pub fn tools(
    context: &RequestContext,
    field: &str,
    wrap: impl Fn(Value) -> Value,
) -> Option<Vec<Value>> {
    let is_xai = context.model.info.provider == "xai";
    let tools = context.setup.tools.iter().map(|tool| {
        let mut schema = tool.parameters.tree();
        fit_root(&mut schema);
        visit(&mut schema, &mut |schema| {
            fit(schema, is_xai);
            if context.params.renames_properties {
                rename_properties(schema);
            }
        });
        let description = Some(&*tool.description).filter(|text| !text.trim().is_empty());
        let name = wire_name(&tool.name).into();
        wrap(object([("name", name), ("description", description.into()), (field, schema.into())]))
    });
    Some(tools.collect::<Vec<_>>()).filter(|tools| !tools.is_empty())
}

/// The root must be a plain object, so the properties of its branches move up.
fn fit_root(schema: &mut Object) {
    let mut branches = Vec::new();
    for key in COMBINERS {
        if let Some(Value::Array(list)) = schema.shift_remove(key) {
            branches.extend(list);
        }
    }
    branches.extend(schema.shift_remove("$ref").map(|target| json!({ "$ref": target })));
    for key in ["enum", "not"] {
        schema.shift_remove(key);
    }
    schema.insert("type".into(), "object".into());
    if !branches.is_empty() || !schema.get("properties").is_some_and(Value::is_object) {
        let properties = merged_properties(&schema.clone().into(), &branches);
        schema.insert("properties".into(), properties.into());
    }
}

fn merged_properties(root: &Value, branches: &[Value]) -> Object {
    let as_object = |value: Option<&Value>| value.and_then(Value::as_object).cloned();
    let mut properties = as_object(root.get("properties")).unwrap_or_default();
    let mut lifted = Object::new();
    let (mut targets, mut choices) = (HashSet::new(), HashSet::new());
    for branch in
        branches.iter().filter(|it| it["$ref"].as_str().is_none_or(|to| targets.insert(to)))
    {
        let target = branch["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        for (name, property) in
            target.unwrap_or(branch)["properties"].as_object().into_iter().flatten()
        {
            if let Value::Array(list) = lifted.entry(name).or_insert(json!([]))
                && choices.insert((name, property.to_string()))
            {
                list.push(property.clone());
            }
        }
    }
    for (name, mut list) in lifted {
        let property =
            if list.get(1).is_some() { json!({ "anyOf": list }) } else { list[0].take() };
        properties.entry(name).or_insert(property);
    }
    properties
}

fn fit(schema: &mut Object, is_xai: bool) {
    schema.shift_remove("$schema");
    if is_xai && schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.shift_remove("additionalProperties");
    }
    update_old_keywords(schema);
    let is_array = match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == "array"),
        name => name.is_some_and(|name| name == "array"),
    };
    // OpenAI and Gemini refuse an array without `items`.
    if is_array && !schema.contains_key("items") {
        schema.insert("items".into(), json!({}));
    }
    // Gemini refuses a required name that is no property.
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for name in required.iter().filter_map(Value::as_str) {
            properties.entry(name).or_insert_with(|| json!({}));
        }
    }
}

/// Rewrites the forms of earlier drafts of JSON Schema, which servers of draft 2020-12 refuse.
fn update_old_keywords(schema: &mut Object) {
    if let Some(Value::Array(list)) = schema.get_mut("items") {
        let list = std::mem::take(list);
        schema.shift_remove("additionalItems");
        schema.insert("items".into(), json!({}));
        if !list.is_empty() {
            schema.insert("prefixItems".into(), list.into());
        }
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(&Value::Bool(is_exclusive)) = schema.get(exclusive) {
            schema.shift_remove(exclusive);
            if is_exclusive && let Some(number) = schema.shift_remove(bound) {
                schema.insert(exclusive.into(), number);
            }
        }
    }
    if schema.get("required").is_some_and(|names| !names.is_array()) {
        schema.shift_remove("required");
    }
}

/// Calls `each` on a schema, and then on every schema inside it.
fn visit(schema: &mut Object, each: &mut dyn FnMut(&mut Object)) {
    each(schema);
    for (key, value) in schema {
        let children: Vec<_> = match (key.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => named.values_mut().collect(),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(list)) => {
                list.iter_mut().collect()
            }
            ("items" | "additionalProperties" | "contains" | "then" | "else", child) => vec![child],
            _ => continue,
        };
        for child in children.into_iter().filter_map(Value::as_object_mut) {
            visit(child, each);
        }
    }
}

/// The name that Claude is given for a property, if it would refuse the real one.
fn wire_key(key: &str) -> Option<String> {
    let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    (!is_plain || !(1..=MAX_KEY).contains(&key.len())).then(|| wire_name(key))
}

fn rename_properties(schema: &mut Object) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties")
        && properties.keys().any(|key| wire_key(key).is_some())
    {
        for (key, mut property) in std::mem::take(properties) {
            let renamed = wire_key(&key);
            if let (Some(_), Value::Object(fields)) = (&renamed, &mut property) {
                // Keep the original name as the title, since the new name may be less descriptive.
                fields.entry("title").or_insert_with(|| key.as_str().into());
            }
            properties.insert(renamed.unwrap_or(key), property);
        }
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(renamed) = name.as_str().and_then(wire_key) {
            *name = renamed.into();
        }
    }
    if let Some(Value::String(target)) = schema.get_mut("$ref") {
        let mut steps: Vec<_> = target.split('/').map(String::from).collect();
        for at in 1..steps.len() {
            let key = percent_decode_str(&steps[at]).decode_utf8_lossy();
            let renamed = wire_key(&key.replace("~1", "/").replace("~0", "~"));
            if let Some(renamed) = renamed.filter(|_| steps[at - 1] == "properties") {
                steps[at] = renamed;
            }
        }
        *target = steps.join("/");
    }
}

/// Renames a past call's arguments to the names in the rewritten schema.
pub fn use_wire_keys(call: &mut Call, tools: &[ToolSpec]) {
    let names = renamed_keys(&call.name, tools).into_iter().collect();
    rename_keys(&mut call.args, &names);
}

/// Renames a new call's arguments back to the names that the tool expects.
pub fn use_real_keys(call: &mut Call, tools: &[ToolSpec]) {
    let pairs = renamed_keys(&call.name, tools).into_iter();
    rename_keys(&mut call.args, &pairs.map(|(real, wire)| (wire, real)).collect());
}

/// Each real name with the one that replaces it, at any depth of the tool's schema.
fn renamed_keys(name: &str, tools: &[ToolSpec]) -> Vec<(String, String)> {
    let Some(tool) = tools.iter().find(|tool| tool.name == name) else { return Vec::new() };
    let mut pairs = Vec::new();
    visit(&mut tool.parameters.tree(), &mut |schema| {
        let properties = schema.get("properties").and_then(Value::as_object);
        let required = schema.get("required").and_then(Value::as_array);
        let keys = properties.into_iter().flat_map(Object::keys).map(String::as_str);
        let keys = keys.chain(required.into_iter().flatten().filter_map(Value::as_str));
        pairs.extend(keys.filter_map(|key| Some((key.to_owned(), wire_key(key)?))));
    });
    pairs
}

fn rename_keys(object: &mut Object, names: &HashMap<String, String>) {
    fn descend(value: &mut Value, names: &HashMap<String, String>) {
        match value {
            Value::Object(object) => rename_keys(object, names),
            Value::Array(items) => items.iter_mut().for_each(|item| descend(item, names)),
            _ => {}
        }
    }
    if names.is_empty() {
        return;
    }
    for (key, mut value) in std::mem::take(object) {
        descend(&mut value, names);
        object.insert(names.get(&key).cloned().unwrap_or(key), value);
    }
}
