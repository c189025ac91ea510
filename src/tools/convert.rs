//! Converts arguments that fail their schema, where exactly one conversion passes, such as `"2"`
//! for a number. Only the places that the validator complains about are touched.

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, JsonTypeSet, ValidationError, Validator};
use serde_json::Value;

use crate::files::yaml::is_same_key;
use crate::protocol::Object;

/// A list that was sent as text can hold values that need converting too.
const MAX_PASSES: usize = 4;
/// A longer run of digits may not survive as a float.
const MAX_FLOAT_CHARS: usize = 15;

pub(super) fn convert_values(validator: &Validator, args: &mut Value) {
    for _ in 0..MAX_PASSES {
        let mut fixes = Vec::new();
        validator.iter_errors(args).for_each(|error| find_fixes(&error, &mut fixes));
        if fixes.is_empty() {
            return;
        }
        fixes.into_iter().for_each(|fix| fix.apply(args));
    }
}

/// Renames `replaceAll` to `replace_all` and the like, unless both are given.
pub(super) fn normalise_keys(names: &[String], args: &mut Object) {
    for name in names {
        let is_spelling = |key: &&String| !names.contains(key) && is_same_key(key, name);
        if !args.contains_key(name)
            && let Some(key) = only(args.keys().filter(is_spelling)).cloned()
            && let Some(value) = args.shift_remove(&key)
        {
            args.insert(name.clone(), value);
        }
    }
}

/// The item, if there is exactly one.
pub(super) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

struct Fix {
    /// A JSON pointer.
    place: String,
    /// `None` leaves the property out.
    value: Option<Value>,
}

impl Fix {
    fn apply(self, args: &mut Value) {
        let Some((parent, key)) = self.place.rsplit_once('/') else { return };
        if let Some(value) = self.value {
            if let Some(old) = args.pointer_mut(&self.place) {
                *old = value;
            }
        } else if let Some(Value::Object(object)) = args.pointer_mut(parent) {
            object.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
        }
    }
}

fn find_fixes(error: &ValidationError, fixes: &mut Vec<Fix>) {
    let place = error.instance_path().as_str();
    let value = error.instance().as_ref();
    if value.is_object() || value.is_array() {
        // Among alternatives, only a single one of the right type tells us what the parts should be.
        let has_its_type = |errors: &&Vec<ValidationError>| {
            !errors.iter().any(|error| {
                matches!(error.kind(), Kind::Type { .. }) && error.instance_path().as_str() == place
            })
        };
        if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind()
            && let Some(errors) = only(context.iter().filter(has_its_type))
        {
            errors.iter().for_each(|error| find_fixes(error, fixes));
        }
        return;
    }
    let mut candidates = Vec::new();
    add_candidates(error, value, &mut candidates);
    candidates.dedup();
    let is_blank = matches!(value.as_str(), Some("" | "null"))
        && matches!(error.kind(), Kind::Type { .. } | Kind::Enum { .. });
    if value.is_null() || (is_blank && candidates.is_empty()) {
        fixes.push(Fix { place: place.into(), value: None });
    } else if let Some(candidate) = only(candidates.into_iter()) {
        fixes.push(Fix { place: place.into(), value: Some(candidate) });
    }
}

/// Adds what `value` could mean that the failed rule would accept.
fn add_candidates(error: &ValidationError, value: &Value, candidates: &mut Vec<Value>) {
    match error.kind() {
        Kind::Type { kind } => {
            let wanted = match kind {
                TypeKind::Single(one) => JsonTypeSet::empty().insert(*one),
                TypeKind::Multiple(several) => *several,
            };
            candidates.extend(other_types(value).into_iter().filter(|it| has_type(it, wanted)));
        }
        Kind::Enum { options } => {
            let others = other_types(value);
            let is_meant = |option: &&Value| match option.as_str().zip(value.as_str()) {
                Some((option, value)) => option.eq_ignore_ascii_case(value),
                None => others.contains(option),
            };
            candidates.extend(options.as_array().into_iter().flatten().filter(is_meant).cloned());
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            context.iter().flatten().for_each(|error| add_candidates(error, value, candidates));
        }
        _ => {}
    }
}

/// The same value in other types. A fraction is not converted to text, since `1.10` arrives as `1.1`.
fn other_types(value: &Value) -> Vec<Value> {
    match value {
        Value::String(text) => parse(text.trim()).into_iter().collect(),
        Value::Bool(flag) => vec![flag.to_string().into()],
        Value::Number(number) if !number.is_f64() => {
            let flag = number.as_u64().filter(|it| *it <= 1).map(|it| Value::Bool(it == 1));
            flag.into_iter().chain([Value::from(number.to_string())]).collect()
        }
        _ => Vec::new(),
    }
}

fn parse(text: &str) -> Option<Value> {
    if let Some(flag) = [true, false].iter().find(|it| text.eq_ignore_ascii_case(&it.to_string())) {
        return Some(Value::Bool(*flag));
    }
    let value: Value = serde_json::from_str(text).ok()?;
    let is_rounded = value.is_f64() && text.len() > MAX_FLOAT_CHARS;
    (!is_rounded).then_some(value)
}

fn has_type(value: &Value, wanted: JsonTypeSet) -> bool {
    let is_integer = value.is_number() && !value.is_f64();
    wanted.contains(value.into()) || (is_integer && wanted.contains(JsonType::Integer))
}
