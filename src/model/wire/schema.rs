//! Tool definitions in a form that every API takes. A fitted schema only ever allows more than the
//! real one, against which the session checks the arguments.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Context;
use super::turns::without_nulls;
use crate::model::handover::wire_name;
use crate::protocol::Object;

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Each tool as an object with its schema under `field`, passed through `wrap`. `None` for no
/// tools, since servers refuse an empty list.
pub fn tools(context: &Context, field: &str, wrap: impl Fn(Value) -> Value) -> Option<Vec<Value>> {
    let is_xai = context.model.info.provider == "xai";
    let tools = context.setup.tools.iter().map(|tool| {
        let mut schema = tool.parameters.tree();
        fit_root(&mut schema);
        fit(&mut schema, is_xai);
        let mut described = without_nulls(json!({
            "name": wire_name(&tool.name),
            "description": Some(&tool.description).filter(|text| !text.trim().is_empty()),
        }));
        // `json!` would copy it.
        described[field] = schema.into();
        wrap(described)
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
    for (key, value) in schema {
        let children: Vec<_> = match (key.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => named.values_mut().collect(),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(list)) => {
                list.iter_mut().collect()
            }
            ("items" | "additionalProperties", child) => vec![child],
            _ => continue,
        };
        for child in children.into_iter().filter_map(Value::as_object_mut) {
            fit(child, is_xai);
        }
    }
}
