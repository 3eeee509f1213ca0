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
    /// A list of this length that there was no memory to copy. `From` cannot fail, so the plan
    /// reports the error.
    TooMany(usize),
}

impl Counts {
    fn from_list<I: Integer>(counts: &[I]) -> Self {
        match counts {
            [count] => (*count).into(),
            _ => {
                let mut list = Vec::new();
                if list.try_reserve_exact(counts.len()).is_err() {
                    return Self(CountList::TooMany(counts.len()));
                }
                list.extend(counts.iter().map(|count| count.widen()));
                Self(CountList::Each(list))
            }
        }
    }
}

impl<I: Integer> From<I> for Counts {
    fn from(count: I) -> Self {
        Self(CountList::All(count.widen()))
    }
}

from_lists!(Counts, I, [I: Integer]);
