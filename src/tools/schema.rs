//! Checks a value against a JSON Schema, and says what is wrong in words that a model can act on.

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::files::text;
use crate::protocol::Result;

const MAX_ERRORS: usize = 8;
const MAX_ERROR_CHARS: usize = 400;

pub struct Schema(Validator);

impl Schema {
    pub fn new(schema: &Value) -> Result<Self> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| {
            match error.instance_path().as_str() {
                "" => error.to_string(),
                place => format!("{error}, at {place}"),
            }
            .into()
        })
    }

    /// Also checks `format`, which is otherwise only a note. `None` if the schema is invalid.
    pub fn with_formats(schema: &Value) -> Option<Self> {
        jsonschema::options().should_validate_formats(true).build(schema).ok().map(Self)
    }

    /// Builds a schema from the valid parts of an invalid one. Hand-written schemas often
    /// have a mistake, such as `required: true` on a property, that models ignore.
    pub fn from_valid_parts(schema: &Value) -> Option<Self> {
        let is_sound = |part: &Value| jsonschema::validator_for(part).is_ok();
        let mut sound = json!({ "properties": {} });
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let choices = [property.clone(), json!({ "type": property["type"] })];
            sound["properties"][name] = choices.into_iter().find(is_sound).unwrap_or(json!({}));
        }
        if is_sound(&json!({ "required": schema["required"] })) {
            sound["required"] = schema["required"].clone();
        }
        Self::new(&sound).ok()
    }

    /// Like [`Self::check`], but first converts the parts of `value` that fail the schema, where
    /// exactly one conversion passes.
    pub(super) fn fit(&self, value: &mut Value) -> Result<()> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        super::convert::convert_values(&self.0, value);
        self.check(value)
    }

    pub fn check(&self, value: &Value) -> Result<()> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let errors = self.0.iter_errors(value).take(MAX_ERRORS).map(|error| {
            let cause = text::one_line(&text::abridge(&error.to_string(), MAX_ERROR_CHARS));
            match error.instance_path().as_str().trim_start_matches('/') {
                "" => cause,
                place => format!("{place}: {cause}"),
            }
        });
        Err(errors.collect::<Vec<_>>().join("; ").into())
    }
}
