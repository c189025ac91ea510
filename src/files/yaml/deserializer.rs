//! Deserialises a YAML tree into types by the rules of `lenient.rs`, so that the types need no
//! attributes for spelling:
//!
//! - A struct's keys match in any letter case, with or without `_` and `-`.
//! - A key with an empty value is absent. An `Option<String>` is also trimmed.
//! - Numbers and flags may be quoted, and any scalar can be text. No number may be negative.
//! - A scalar stands for a list of one, and a list's empty items are dropped.
//! - A string stands for a whole struct if one of its fields has the alias `=`.

use std::cell::RefCell;
use std::fmt;
use std::num::NonZeroU32;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer,
    Unexpected, Visitor,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lenient::Loose;

const SHORTHAND: &str = "=";

/// A map that was read as a struct. Any key in it other than `keys` was ignored.
#[derive(Debug, Clone)]
pub struct KnownKeys {
    pub path: Vec<&'static str>,
    pub keys: Vec<&'static str>,
}

/// Also lists the maps that are reached through struct fields alone, outer ones first.
pub(super) fn deserialize<T: DeserializeOwned>(tree: &Value) -> Result<(T, Vec<KnownKeys>), Error> {
    let known = RefCell::default();
    let read = T::deserialize(Reader { value: tree, trims: false, log: Some((&known, vec![])) })?;
    Ok((read, known.into_inner()))
}

#[derive(Debug, Clone)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

#[derive(Debug, thiserror::Error)]
pub(super) struct Error {
    /// From the value that is being read down to the one at fault.
    pub path: Vec<Step>,
    cause: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.path.iter().enumerate() {
            match step {
                Step::Key(key) => write!(f, "{}{key}", if depth == 0 { "" } else { "." })?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, "{}{}", if self.path.is_empty() { "" } else { ": " }, self.cause)
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self { path: Vec::new(), cause: cause.to_string() }
    }
}

/// A whole number of at least 1. Unlike `NonZeroU32`, its error is worded for users.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Count(pub NonZeroU32);

impl Count {
    pub fn get(self) -> u32 {
        self.0.get()
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let count = whole_number(&value).and_then(NonZeroU32::new);
        count.map(Self).ok_or_else(|| not_a_number(&value, "a whole number, 1 or more"))
    }
}

fn whole_number(value: &Value) -> Option<u32> {
    value.number().filter(|number| f64::from(*number as u32) == *number).map(|it| it as u32)
}

fn not_a_number<E: de::Error>(value: &Value, expected: &str) -> E {
    match value.text() {
        Some(text) => E::invalid_value(Unexpected::Other(&text), &expected),
        None => wrong_type(value, &expected),
    }
}

fn wrong_type<E: de::Error>(value: &Value, expected: &dyn de::Expected) -> E {
    let found = match value {
        Value::Array(_) => Unexpected::Seq,
        Value::Object(_) => Unexpected::Map,
        Value::String(text) => Unexpected::Str(text),
        other => Unexpected::Other(&format!("`{other}`")),
    };
    E::invalid_type(found, expected)
}

struct Reader<'a> {
    value: &'a Value,
    trims: bool,
    /// Where to list structs, and this value's path. `None` inside a list or a free-form map.
    log: Option<(&'a RefCell<Vec<KnownKeys>>, Vec<&'static str>)>,
}

impl<'a> Reader<'a> {
    fn new(value: &'a Value) -> Self {
        Self { value, trims: false, log: None }
    }

    fn is_blank(&self) -> bool {
        self.value.is_null() || self.value.as_str().is_some_and(|text| text.trim().is_empty())
    }

    fn items(self) -> impl Iterator<Item = (Step, Self)> {
        let items = self.value.items().iter().enumerate();
        items.map(|(index, item)| (Step::Index(index), Self::new(item)))
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Array(_) => visitor.visit_seq(Children::new(self.items())),
            Value::Object(map) => {
                let entries = map.iter().map(|(key, it)| (Step::Key(key.clone()), Self::new(it)));
                visitor.visit_map(Children::new(entries))
            }
            scalar => scalar.clone().deserialize_any(visitor).map_err(Error::custom),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.is_blank() {
            true => visitor.visit_none(),
            false => visitor.visit_some(Self { trims: true, ..self }),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Array(_) | Value::Object(_) => Err(wrong_type(self.value, &visitor)),
            Value::String(text) if !self.trims => visitor.visit_str(text),
            scalar => visitor.visit_string(scalar.text().unwrap_or_default()),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.value.flag().ok_or_else(|| match self.value.text() {
            Some(word) => Error::custom(format!("expected true or false, not `{word}`")),
            None => wrong_type(self.value, &"true or false"),
        })?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let invalid = || not_a_number(self.value, "a whole number, 0 or more");
        visitor.visit_u32(whole_number(self.value).ok_or_else(invalid)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = self.value.number().filter(|number| *number >= 0.0);
        visitor.visit_f64(number.ok_or_else(|| not_a_number(self.value, "a number, 0 or more"))?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_object() {
            return Err(wrong_type(self.value, &"a list"));
        }
        // White space is kept, since it can be a stop sequence.
        let items = self.items().filter(|(_, item)| !item.value.is_null() && item.value != "");
        visitor.visit_seq(Children::new(items))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !self.value.is_object() && !self.is_blank() {
            return match (fields.contains(&SHORTHAND), self.value) {
                (true, Value::String(_)) => {
                    let entry = (Step::Key(SHORTHAND.into()), self);
                    visitor.visit_map(Children::new(std::iter::once(entry)))
                }
                (true, other) => Err(wrong_type(other, &"a string or a map")),
                (false, other) => Err(wrong_type(other, &visitor)),
            };
        }
        let keys = fields.iter().copied().filter(|key| *key != SHORTHAND);
        if let Some((log, path)) = &self.log {
            log.borrow_mut().push(KnownKeys { path: path.clone(), keys: keys.clone().collect() });
        }
        let entries = keys.filter_map(|key| {
            let value = Some(self.value.field(&[key])).filter(|value| !value.is_null())?;
            let log = self.log.as_ref().map(|(log, path)| (*log, [&path[..], &[key]].concat()));
            Some((Step::Key(key.into()), Reader { log, ..Reader::new(value) }))
        });
        visitor.visit_map(Children::new(entries))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u64 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map enum identifier ignored_any
    }
}

/// The items of a list or the entries of a map. Adds a child's key or index to its error.
struct Children<'a, I> {
    rest: I,
    /// The entry whose key has just been read.
    current: Option<(Step, Reader<'a>)>,
}

impl<'a, I: Iterator<Item = (Step, Reader<'a>)>> Children<'a, I> {
    fn new(rest: I) -> Self {
        Self { rest, current: None }
    }
}

fn read_child<'de, S: DeserializeSeed<'de>>(
    seed: S,
    (step, child): (Step, Reader),
) -> Result<S::Value, Error> {
    seed.deserialize(child).map_err(|mut error| {
        error.path.insert(0, step);
        error
    })
}

impl<'de, 'a, I: Iterator<Item = (Step, Reader<'a>)>> de::SeqAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.rest.next().map(|item| read_child(seed, item)).transpose()
    }
}

impl<'de, 'a, I: Iterator<Item = (Step, Reader<'a>)>> de::MapAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self.rest.next();
        let Some((Step::Key(key), _)) = &self.current else { return Ok(None) };
        seed.deserialize(key.as_str().into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        read_child(seed, self.current.take().ok_or_else(|| Error::custom("a value has no key"))?)
    }
}
