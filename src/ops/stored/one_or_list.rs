//! A list for which a single value may stand, as in `"mean": 0.5`.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{
        Error, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use super::number::Stored;

/// serde's `untagged` would read the same, but its error does not say which value was wrong.
#[derive(Clone, Debug)]
pub(crate) enum OneOrList<T> {
    One(T),
    List(Vec<T>),
}

impl<T> OneOrList<T> {
    /// The list, or the one value `len` times.
    pub fn into_each(self, len: usize) -> Vec<T>
    where
        T: Clone,
    {
        match self {
            Self::One(value) => vec![value; len],
            Self::List(values) => values,
        }
    }

    pub fn into_list(self) -> Vec<T> {
        match self {
            Self::One(value) => vec![value],
            Self::List(values) => values,
        }
    }
}

/// For `deserialize_with`: a list of floats, or one float.
pub(crate) fn floats<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    let values = OneOrList::deserialize(deserializer)?.into_list();
    Ok(values.into_iter().map(|Stored(value)| value).collect())
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(OneOrListVisitor(PhantomData)),
            false => Vec::deserialize(deserializer).map(Self::List),
        }
    }
}

struct OneOrListVisitor<T>(PhantomData<T>);

/// Methods of a visitor that hand a single value on to `T`.
macro_rules! visit_one {
    ($($method:ident($ty:ty)),*) => {$(
        fn $method<E: Error>(self, value: $ty) -> Result<Self::Value, E> {
            T::deserialize(value.into_deserializer()).map(OneOrList::One)
        }
    )*};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrListVisitor<T> {
    type Value = OneOrList<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one value or a list")
    }

    visit_one!(visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(OneOrList::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(OneOrList::List)
    }
}
