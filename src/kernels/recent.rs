//! Keeps the tables that were used last, since a model resizes to the same sizes at every step.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use crate::error::Error;

/// Enough for a model's tables, forward and backward.
const MOST_TABLES: usize = 128;
const MOST_BYTES: usize = 32 << 20;

/// Tables as `T`, which is a shared handle, each with its key and its bytes. The latest is first.
pub(crate) struct Recent<K, T>(Mutex<VecDeque<(K, T, usize)>>);

impl<K: PartialEq, T: Clone> Recent<K, T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// The table with this key. If it is not here, `make` gives it and its bytes.
    pub fn get(
        &self,
        key: K,
        make: impl FnOnce() -> Result<(T, usize), Error>,
    ) -> Result<T, Error> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut entries = lock();
            let found = entries.iter().position(|(other, ..)| *other == key);
            if let Some(entry) = found.and_then(|index| entries.remove(index)) {
                entries.push_front(entry);
                return Ok(entries[0].1.clone());
            }
        }
        let (table, bytes) = make()?;
        if bytes <= MOST_BYTES {
            let mut entries = lock();
            entries.push_front((key, table.clone(), bytes));
            let mut total = 0;
            let fits = |(.., bytes): &&(K, T, usize)| {
                total += bytes;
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

    /// Whether a table of this many bytes had to be made.
    fn misses(recent: &Recent<usize, ()>, bytes: usize) -> bool {
        let mut missed = false;
        let make = || {
            missed = true;
            Ok(((), bytes))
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
