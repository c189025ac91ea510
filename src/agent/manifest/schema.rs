//! Types that describe, for the JSON Schema of `agent.yaml`, the forms that a value may take.

#![expect(dead_code, reason = "these types are described, never built")]

use std::collections::BTreeMap;

use schemars::JsonSchema;

#[derive(JsonSchema)]
pub(super) struct Reference {
    name: Option<String>,
    path: Option<String>,
    source: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum OrString<T> {
    Whole(T),
    Short(String),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum Named<T> {
    Map(BTreeMap<String, Option<T>>),
    List(Vec<OrString<T>>),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum Scalar<T> {
    Plain(T),
    Quoted(Option<String>),
}

pub(super) type Number = Scalar<f64>;
pub(super) type Flag = Scalar<bool>;
pub(super) type Strings = Option<OrString<Vec<String>>>;
