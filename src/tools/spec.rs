//! Builds the spec that the model is sent for a tool, and reads the arguments of a call.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::protocol::{Object, Result, ToolSpec};

/// The schema of a flat argument struct, whose fields' doc comments are sent as descriptions. It has
/// only keywords that every provider accepts: an optional argument is left out of `required`
/// instead of allowing null.
pub fn parameters<Args: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Args>().to_value();
    let properties = schema["properties"].as_object_mut().into_iter().flat_map(Object::values_mut);
    for property in properties.filter_map(Value::as_object_mut) {
        property.retain(|keyword, _| keyword != "format" && keyword != "default");
        if let Some(Value::Array(types)) = property.get("type")
            && let Some(kind) = types.iter().find(|kind| *kind != "null").cloned()
        {
            property["type"] = kind;
        }
    }
    let required = schema.get("required").cloned().unwrap_or_else(|| json!([]));
    json!({ "properties": schema["properties"], "required": required })
}

pub fn spec_of<Args: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    spec(name, description, parameters::<Args>())
}

/// Adds `type` and `properties` to `schema` if it lacks them, since providers require both.
pub fn spec(name: &str, description: &str, schema: Value) -> ToolSpec {
    let mut parameters = match schema {
        Value::Object(schema) => schema,
        _ => Object::new(),
    };
    parameters.entry("type").or_insert_with(|| "object".into());
    parameters.entry("properties").or_insert_with(|| Object::new().into());
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters.into() }
}

/// The model's arguments have passed the schema by now, but a hook's replacements have not.
pub fn arguments<T: DeserializeOwned>(tool: &str, args: Object) -> Result<T> {
    serde_json::from_value(args.into()).map_err(|error| invalid_arguments(tool, error).into())
}

pub fn invalid_arguments(tool: &str, cause: impl std::fmt::Display) -> String {
    format!("Validation failed for tool \"{tool}\": {cause}")
}
