//! The user's `providerOptions` and `headers`, which go into requests as they are.

use serde_json::Value;
use url::Url;

use super::resolve::Model;
use crate::protocol::Object;

#[derive(Clone)]
pub struct Overrides {
    recipient: Recipient,
    pub(super) body: Object,
    pub(super) headers: Vec<(String, String)>,
}

/// A provider's name and the origin of its address. Headers may hold a key, so the same name at
/// another address does not get them.
type Recipient = (String, Option<url::Origin>);

fn recipient(Model { info, .. }: &Model) -> Recipient {
    (info.provider.clone(), Url::parse(&info.base_url).ok().map(|url| url.origin()))
}

impl Overrides {
    /// For every model that the provider of `model` serves.
    pub fn new(model: &Model, body: Object, headers: Vec<(String, String)>) -> Self {
        Self { recipient: recipient(model), body, headers }
    }

    pub(super) fn apply_to(&self, model: &Model) -> bool {
        self.recipient == recipient(model)
    }
}

/// JSON Merge Patch: objects merge key by key, null removes a key, and anything else replaces.
pub(super) fn merge(target: &mut Value, patch: &Object) {
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Object::new(),
    };
    for (key, value) in patch {
        match value {
            Value::Null => drop(fields.shift_remove(key)),
            Value::Object(inner) => merge(fields.entry(key).or_insert(Value::Null), inner),
            value => drop(fields.insert(key.clone(), value.clone())),
        }
    }
    *target = fields.into();
}
