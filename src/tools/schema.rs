//! Checks a value against a JSON Schema, and says what is wrong in words that a model can act on.

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::files::text;

const MAX_COMPLAINTS: usize = 8;
const MAX_COMPLAINT_CHARS: usize = 400;

pub struct Schema(Validator);

impl Schema {
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| {
            match error.instance_path().as_str() {
                "" => error.to_string(),
                place => format!("{error}, at {place}"),
            }
        })
    }

    /// The parts of an invalid object schema that still make sense. Hand-written schemas often
    /// have a slip, such as `required: true` on a property, that models read past.
    pub fn salvage(schema: &Value) -> Option<Self> {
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

    pub(super) fn fits(&self, value: &Value) -> bool {
        self.0.is_valid(value)
    }

    /// Converts the parts of `value` that miss the schema and have one plain reading that fits.
    pub(super) fn convert(&self, value: &mut Value) {
        super::convert::convert_values(&self.0, value);
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.fits(value) {
            return Ok(());
        }
        let complaints = self.0.iter_errors(value).take(MAX_COMPLAINTS).map(|error| {
            let cause = text::one_line(&text::abridge(&error.to_string(), MAX_COMPLAINT_CHARS));
            match error.instance_path().as_str().trim_start_matches('/') {
                "" => cause,
                place => format!("{place}: {cause}"),
            }
        });
        Err(complaints.collect::<Vec<_>>().join("; "))
    }
}
