//! Counts that the host knows.

use crate::ops::args::{Integer, from_lists};

/// How often to repeat: one integer for all elements, or a list with one for each.
///
/// ```
/// use burn_shapeops::Counts;
///
/// assert_eq!(Counts::from([2]), Counts::from(2));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts(pub(super) CountList);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum CountList {
    All(i128),
    Each(Vec<i128>),
}

impl Counts {
    fn from_list<I: Integer>(counts: &[I]) -> Self {
        match counts {
            [count] => (*count).into(),
            _ => Self(CountList::Each(counts.iter().map(|count| count.widen()).collect())),
        }
    }
}

impl<I: Integer> From<I> for Counts {
    fn from(count: I) -> Self {
        Self(CountList::All(count.widen()))
    }
}

from_lists!(Counts, I, [I: Integer]);
