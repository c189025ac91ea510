//! Readers for `deserialize_with` that take a value in the ways that people type it.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

/// A key with no value is as good as absent.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// Trimmed text; blank is absent.
pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// A number, quoted or not; blank is absent.
pub fn number<'de, D: Deserializer<'de>, T: Number>(input: D) -> Result<Option<T>, D::Error> {
    input.deserialize_any(NumberVisitor(PhantomData))
}

/// A time limit. 0 or less sets none, and one too long to count never ends.
pub fn time_limit(seconds: Option<f64>) -> Option<Duration> {
    let seconds = seconds.filter(|seconds| *seconds > 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub trait Number: FromStr {
    const EXPECTED: &str;

    fn is_valid(&self) -> bool {
        true
    }
}

impl Number for u32 {
    const EXPECTED: &str = "a whole number, 0 or more";
}

impl Number for std::num::NonZeroU32 {
    const EXPECTED: &str = "a whole number, 1 or more";
}

impl Number for f64 {
    const EXPECTED: &str = "a number, 0 or more";

    fn is_valid(&self) -> bool {
        self.is_finite() && *self >= 0.0
    }
}

struct NumberVisitor<T>(PhantomData<T>);

impl<T: Number> Visitor<'_> for NumberVisitor<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_unit<E>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Option<T>, E> {
        match value.trim() {
            "" => Ok(None),
            text => match text.parse().ok().filter(T::is_valid) {
                Some(number) => Ok(Some(number)),
                None => Err(E::invalid_value(Unexpected::Other(text), &self)),
            },
        }
    }
}

/// True or false, in any of the words that people use; blank is absent.
pub fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<Option<bool>, D::Error> {
    let word = text(input)?;
    let meaning = word.map(|word| {
        truth(&word)
            .ok_or_else(|| D::Error::custom(format!("expected true or false, not `{word}`")))
    });
    meaning.transpose()
}

pub fn truth(word: &str) -> Option<bool> {
    match word.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// A list of strings, or one string for a list of one. Empty items are dropped.
pub fn strings<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    struct Strings;
    impl<'de> Visitor<'de> for Strings {
        type Value = Vec<Option<String>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of strings")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
            Ok(vec![Some(value.to_owned())])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
            Deserialize::deserialize(SeqAccessDeserializer::new(items))
        }
    }
    let items = input.deserialize_any(Strings)?;
    Ok(items.into_iter().flatten().filter(|item| !item.is_empty()).collect())
}

/// A map, or one string that stands for its main key.
pub fn map_or_string<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + From<String>,
{
    struct Either<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de> + Default + From<String>> Visitor<'de> for Either<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string or a map")
        }

        fn visit_unit<E>(self) -> Result<T, E> {
            Ok(T::default())
        }

        fn visit_str<E>(self, value: &str) -> Result<T, E> {
            Ok(match value.trim() {
                "" => T::default(),
                value => value.to_owned().into(),
            })
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(map))
        }
    }
    input.deserialize_any(Either(PhantomData))
}
