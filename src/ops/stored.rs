//! Reads the numbers of a config, wherever serde has put them.
//!
//! Inside a tagged or untagged enum, and under `flatten`, serde first buffers the input. That
//! buffer cannot give an `i128`. With serde_json's `arbitrary_precision`, which any crate in a build
//! may turn on, it also holds each float as a map. So a format that describes itself is asked for
//! whatever it has. The others, such as bincode, must be told the type.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Unexpected, Visitor, value::MapAccessDeserializer},
};

use crate::task::Number;

/// A number of any type, or the name of a float that JSON lacks.
pub(crate) fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
    deserializer.deserialize_any(AnyNumber)
}

/// For `deserialize_with`, on a field that was written as it is.
pub(crate) fn one<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    Stored<T>: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Stored::deserialize(deserializer)?.0)
}

/// As [`one`], for an `Option`.
pub(crate) fn optional<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    Stored<T>: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Option::deserialize(deserializer)?.map(|Stored(value)| value))
}

/// As [`one`], for a list.
pub(crate) fn list<'de, T, D>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    Stored<T>: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Stored(value)| value).collect())
}

/// An `i128` or an `f64` that can be read from serde's buffer too.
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

struct AnyNumber;

impl<'de> Visitor<'de> for AnyNumber {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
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

    fn visit_str<E: Error>(self, name: &str) -> Result<Number, E> {
        match name {
            "nan" => Ok(Number::Float(f64::NAN)),
            "inf" => Ok(Number::Float(f64::INFINITY)),
            "-inf" => Ok(Number::Float(f64::NEG_INFINITY)),
            _ => Err(Error::invalid_value(Unexpected::Str(name), &self)),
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
