//! Finds the line of a value, which the tree does not keep.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::deserializer::Step;
use super::lenient::is_same_key;

/// The parser gives positions only in errors, so this follows `path` and fails where it ends.
pub(super) fn line_of(text: &str, path: &[Step]) -> Option<usize> {
    let error = FailAt(path).deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
    Some(error.location()?.line())
}

/// Any scalar fails too, as a visitor does by default.
struct FailAt<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [Step::Index(index), rest @ ..] = self.0 {
            (0..*index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(FailAt(rest))?;
        }
        Err(A::Error::custom("the path ends here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let [Step::Key(wanted), rest @ ..] = self.0
            && let Some(key) = entries.next_key::<String>()?
        {
            match is_same_key(&key, wanted) {
                true => entries.next_value_seed(FailAt(rest))?,
                false => entries.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Err(A::Error::custom("the path ends here"))
    }
}
