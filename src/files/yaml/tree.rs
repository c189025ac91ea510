//! YAML as a JSON tree, built under a budget so that aliases cannot multiply it.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Value};

use super::YamlError;

pub const MAX_BYTES: u64 = 1 << 20;

const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// Roughly what a node weighs in memory, before its text.
const NODE_BYTES: usize = 64;
/// Brackets times bytes.
const MAX_UNCHECKED_WORK: usize = 1 << 27;

pub(super) fn build(text: &str) -> Result<Value, YamlError> {
    crate::files::check_size(text.len() as u64, MAX_BYTES)
        .map_err(|error| YamlError { line: None, cause: error.to_string() })?;
    check_nesting(text)?;
    let mut pass = Pass::default();
    let mut value = Node(&pass).deserialize(serde_yaml::Deserializer::from_str(text))?;
    // `version: 1.10` reads as a number, and would come out as 1.1. A second pass asks for its text.
    if !pass.float_versions.borrow().is_empty() {
        pass = Pass { as_text: pass.float_versions.take(), ..Pass::default() };
        value = Node(&pass).deserialize(serde_yaml::Deserializer::from_str(text))?;
    }
    Ok(value)
}

/// Every number and boolean is the text that was typed for it.
pub(super) fn build_as_typed(text: &str) -> Result<Value, YamlError> {
    let pass = Pass::default();
    Node(&pass).deserialize(serde_yaml::Deserializer::from_str(text))?;
    let pass = Pass { as_text: pass.scalars.take(), ..Pass::default() };
    Ok(Node(&pass).deserialize(serde_yaml::Deserializer::from_str(text))?)
}

/// libyaml takes quadratic time on nested brackets, and checks the depth only after reading the whole
/// text. So a text with many brackets first goes through saphyr, which checks as it reads.
fn check_nesting(text: &str) -> Result<(), YamlError> {
    let brackets = memchr::memchr2_iter(b'[', b'{', text.as_bytes()).count();
    if brackets < 256 {
        return Ok(());
    }
    // saphyr refuses some texts that libyaml accepts. After such an error the depth of the rest is
    // unknown, so the error counts only if libyaml could be slow.
    let may_be_slow = brackets.saturating_mul(text.len()) > MAX_UNCHECKED_WORK;
    match saphyr_parser::Parser::new_from_str(text).find_map(Result::err) {
        Some(error) if may_be_slow || error.info().contains("recursion limit") => {
            Err(YamlError { line: Some(error.marker().line()), cause: error.info().into() })
        }
        _ => Ok(()),
    }
}

#[derive(Default)]
struct Pass {
    spent: Cell<usize>,
    /// How many values have been read. The sets below identify a value by this count.
    count: Cell<usize>,
    float_versions: RefCell<HashSet<usize>>,
    /// The numbers and booleans.
    scalars: RefCell<HashSet<usize>>,
    as_text: HashSet<usize>,
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Pass);

impl Node<'_> {
    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.0.spent.set(self.0.spent.get() + bytes);
        if self.0.spent.get() > MAX_EXPANDED_BYTES {
            let limit = MAX_EXPANDED_BYTES >> 20;
            return Err(E::custom(format!("expands past the limit of {limit} MB")));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        self.spend(NODE_BYTES)?;
        let place = self.0.count.replace(self.0.count.get() + 1);
        if self.0.as_text.contains(&place) {
            return input.deserialize_str(self);
        }
        let value = input.deserialize_any(self)?;
        if value.is_number() || value.is_boolean() {
            self.0.scalars.borrow_mut().insert(place);
        }
        Ok(value)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        // JSON has no `.inf` or `.nan`. As null, a limit with such a value would count as absent.
        Ok(if value.is_finite() { value.into() } else { value.to_string().into() })
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    /// A tagged value, such as `!secret x`, reads as the value.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        tagged.variant::<String>()?.1.newtype_variant_seed(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = input.next_key_seed(Key { node: self, siblings: &map })? {
            let place = self.0.count.get();
            let value = input.next_value_seed(self)?;
            if value.is_f64() && matches!(key.as_str(), "version" | "spec_version" | "name" | "id")
            {
                self.0.float_versions.borrow_mut().insert(place);
            }
            map.insert(key, value);
        }
        let Some(merged) = map.shift_remove("<<") else { return Ok(map.into()) };
        let sources = match merged {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        for source in sources {
            let Value::Object(source) = source else {
                return Err(A::Error::custom("`<<` takes a map or a list of maps"));
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(map.into())
    }
}

/// Checks for a duplicate while the key is read, so that the error has the key's own line.
struct Key<'a> {
    node: Node<'a>,
    siblings: &'a Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = String;

    fn deserialize<D: serde::Deserializer<'de>>(self, input: D) -> Result<String, D::Error> {
        input.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain key (quote a value that starts with `{`)")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        self.node.spend(NODE_BYTES + key.len())?;
        if self.siblings.contains_key(key) {
            return Err(E::custom(format!("duplicate key `{key}`")));
        }
        Ok(key.to_owned())
    }
}
