//! Reads the fields of a stored config, in any of serde's formats.
//!
//! A text format such as JSON can be asked for whatever comes next, so there a user may write one
//! number where a list is due. A binary format such as postcard must be told each type, so there
//! every field has one fixed form.

mod number;
mod one_or_list;

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserializer,
    de::{Error, MapAccess, Visitor},
};

pub(crate) use self::{
    number::{Stored, list, one, optional, read_fill, write_fill, write_optional},
    one_or_list::{OneOrList, floats},
};

/// Reads the sizes of a pattern, and refuses a name that is given twice. A plain map would keep
/// the last one.
pub(crate) fn sizes<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, usize>, D::Error> {
    struct SizesVisitor;

    impl<'de> Visitor<'de> for SizesVisitor {
        type Value = BTreeMap<String, usize>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map from names to lengths")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut sizes = BTreeMap::new();
            while let Some((name, len)) = map.next_entry::<String, usize>()? {
                if sizes.contains_key(&name) {
                    return Err(Error::custom(format_args!("`{name}` has two sizes")));
                }
                sizes.insert(name, len);
            }
            Ok(sizes)
        }
    }

    deserializer.deserialize_map(SizesVisitor)
}
