//! Keeps the tables that were used last, since a model resizes to the same sizes at every step.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use crate::error::Error;

/// Enough for a model's tables, forward and backward.
const MOST_TABLES: usize = 128;
const MOST_BYTES: usize = 32 << 20;

pub(crate) trait Measured {
    /// The memory that it takes.
    fn bytes(&self) -> usize;
}

/// Tables, each with its key. The latest is first.
pub(crate) struct Recent<K, T>(Mutex<VecDeque<(K, Arc<T>)>>);

impl<K: PartialEq, T: Measured> Recent<K, T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// The table with this key. If it is not here, `make` gives it.
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<T, Error>) -> Result<Arc<T>, Error> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut entries = lock();
            let found = entries.iter().position(|(other, _)| *other == key);
            if let Some(entry) = found.and_then(|index| entries.remove(index)) {
                entries.push_front(entry);
                return Ok(entries[0].1.clone());
            }
        }
        let table = Arc::new(make()?);
        if table.bytes() <= MOST_BYTES {
            let mut entries = lock();
            entries.push_front((key, table.clone()));
            let mut total = 0;
            let fits = |(_, table): &&(K, Arc<T>)| {
                total += table.bytes();
                total <= MOST_BYTES
            };
            let kept = entries.iter().take(MOST_TABLES).take_while(fits).count();
            entries.truncate(kept);
        }
        Ok(table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Measured for usize {
        fn bytes(&self) -> usize {
            *self
        }
    }

    /// Whether a table of this many bytes had to be made.
    fn misses(recent: &Recent<usize, usize>, bytes: usize) -> bool {
        let mut missed = false;
        let make = || {
            missed = true;
            Ok(bytes)
        };
        recent.get(bytes, make).unwrap();
        missed
    }

    #[test]
    fn the_number_and_the_bytes_of_the_tables_are_bounded() {
        let recent = Recent::new();
        assert!((1..=MOST_TABLES).all(|bytes| misses(&recent, bytes)));
        assert!(!misses(&recent, 1) && misses(&recent, 1000));
        assert!(!misses(&recent, 1) && misses(&recent, 2));
        assert!(misses(&recent, MOST_BYTES + 1) && misses(&recent, MOST_BYTES + 1));
        assert!(!misses(&recent, 1));
        assert!(misses(&recent, MOST_BYTES) && misses(&recent, 1));
    }
}
