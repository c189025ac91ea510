//! Most servers send a reply's text in events that differ in that one string alone. Comparing the
//! rest with the event before is several times cheaper than parsing it.

use std::borrow::Cow;

use crate::model::wire::Str;

/// An event's bytes on either side of its text.
#[derive(Default)]
pub struct Frame {
    /// Empty while there is no frame.
    before: String,
    after: String,
}

impl Frame {
    /// `string` is a slice of `event`, with its quotes.
    pub fn learn(&mut self, event: &str, string: &str) {
        let start = string.as_ptr().addr() - event.as_ptr().addr();
        event[..start].clone_into(&mut self.before);
        event[start + string.len()..].clone_into(&mut self.after);
    }

    pub fn forget(&mut self) {
        self.before.clear();
    }

    /// The text of an event that is this frame around one JSON string.
    pub fn text_in<'a>(&self, event: &'a str) -> Option<Cow<'a, str>> {
        if self.before.is_empty() {
            return None;
        }
        let string = event.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        serde_json::from_str::<Str>(string).ok().map(|text| text.0)
    }
}
