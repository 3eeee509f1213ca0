//! The numbers of a config.
//!
//! A user may keep a config inside a tagged or untagged enum, or under `flatten`. There serde first
//! copies the input into a buffer, which cannot give an `i128`. With serde_json's
//! `arbitrary_precision`, which any crate in a build may turn on, the buffer also holds each float
//! as a map. So a text format is asked for whatever it has, and not for a type.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serializer,
    de::{Error, MapAccess, Unexpected, Visitor, value::MapAccessDeserializer},
};

use crate::task::Number;

/// Writes a value that may be an integer or a float.
///
/// A binary format could not be told which of the two to read, so it gets the value's text. So
/// does a float that JSON lacks: `"nan"`, `"inf"` or `"-inf"`.
pub(crate) fn write_fill<S: Serializer>(fill: Number, serializer: S) -> Result<S::Ok, S::Error> {
    match (fill, serializer.is_human_readable()) {
        (Number::Int(value), true) if value < 0 => serializer.serialize_i64(value as i64),
        (Number::Int(value), true) => serializer.serialize_u64(value as u64),
        (Number::Int(value), false) => serializer.serialize_str(&value.to_string()),
        (Number::Float(value), true) if value.is_finite() => serializer.serialize_f64(value),
        (Number::Float(value), _) => serializer.serialize_str(&float_text(value)),
    }
}

/// Reads what [`write_fill`] wrote, or a bool.
pub(crate) fn read_fill<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
    let visitor = NumberVisitor { takes_bools: true };
    match deserializer.is_human_readable() {
        true => deserializer.deserialize_any(visitor),
        // MessagePack hands over what it has, whatever is asked for. So the files that hold a fill
        // as a number open too.
        false => deserializer.deserialize_str(visitor),
    }
}

/// For `serialize_with`. JSON would write a float that it lacks as `null`, which reads as `None`.
pub(crate) fn write_optional<S: Serializer>(
    value: &Option<f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) if !value.is_finite() && serializer.is_human_readable() => {
            serializer.serialize_some(&float_text(*value))
        }
        Some(value) => serializer.serialize_some(value),
        None => serializer.serialize_none(),
    }
}

/// The shortest text that reads back as this float, and never as an integer.
fn float_text(value: f64) -> String {
    format!("{value:?}").to_lowercase()
}

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
    deserializer.deserialize_any(NumberVisitor { takes_bools: false })
}

/// For `deserialize_with`: a number.
pub(crate) fn one<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    Stored<T>: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Stored::deserialize(deserializer)?.0)
}

/// For `deserialize_with`: an optional number.
pub(crate) fn optional<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    Stored<T>: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Option::deserialize(deserializer)?.map(|Stored(value)| value))
}

/// For `deserialize_with`: a list of numbers.
pub(crate) fn list<'de, T, D>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    Stored<T>: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Stored(value)| value).collect())
}

/// An `i128` or an `f64` that can be read from serde's buffer too.
#[derive(Clone)]
pub(crate) struct Stored<T>(pub T);

impl<'de> Deserialize<'de> for Stored<i128> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i128::deserialize(deserializer).map(Self);
        }
        match number(deserializer)? {
            Number::Int(value) => Ok(Self(value)),
            // serde_json rounds an integer beyond 64 bits, which is too wide for a tensor either way.
            Number::Float(value) if value.is_finite() && value.abs() >= i64::MAX as f64 => {
                Ok(Self(value as i128))
            }
            Number::Float(value) => {
                Err(Error::invalid_type(Unexpected::Float(value), &"an integer"))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Stored<f64> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return f64::deserialize(deserializer).map(Self);
        }
        Ok(Self(match number(deserializer)? {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        }))
    }
}

struct NumberVisitor {
    takes_bools: bool,
}

impl<'de> Visitor<'de> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Number, E> {
        match self.takes_bools {
            true => Ok(Number::Int(value.into())),
            false => Err(Error::invalid_type(Unexpected::Bool(value), &self)),
        }
    }

    fn visit_i64<E>(self, value: i64) -> Result<Number, E> {
        Ok(Number::Int(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Number, E> {
        Ok(Number::Int(value.into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Number, E> {
        Ok(Number::Int(value))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Number, E> {
        Ok(value.try_into().map_or(Number::Float(value as f64), Number::Int))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Number, E> {
        Ok(Number::Float(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Number, E> {
        match (text.parse(), text.parse::<f64>()) {
            (Ok(value), _) => Ok(Number::Int(value)),
            // `1e999` parses as infinity too, which is not what it says.
            (_, Ok(value)) if value.is_finite() || text == float_text(value) => {
                Ok(Number::Float(value))
            }
            _ => Err(Error::invalid_value(Unexpected::Str(text), &self)),
        }
    }

    /// How MessagePack writes an `i128`. serde's buffer calls every format human-readable.
    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Number, E> {
        let invalid = |_| Error::invalid_type(Unexpected::Bytes(bytes), &self);
        bytes.try_into().map(i128::from_be_bytes).map(Number::Int).map_err(invalid)
    }

    /// How `arbitrary_precision` hands over a number's text.
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Number, A::Error> {
        let number = serde_json::Number::deserialize(MapAccessDeserializer::new(map))?;
        let value = number.as_i128().map(Number::Int).or(number.as_f64().map(Number::Float));
        value.ok_or_else(|| Error::custom(format_args!("{number} is out of range")))
    }
}
