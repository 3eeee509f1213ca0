//! Small constant tensors that stay on the device between calls.
//!
//! An upload costs more than most launches, and cannot be recorded in a graph.
//! A graph's warm-up run leaves its tables here. The graph then guards the memory pages that it
//! reads, so a replay is safe even after they have left the cache.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use burn::{
    backend::{DeviceId, DeviceOps},
    tensor::{DType, Shape, StreamId, TensorData},
};
use burn_cubecl::tensor::CubeTensor;
use cubecl::server::Handle;

use crate::{
    error::{Call, OrPanic},
    task::{AxisMap, Origin},
};

/// A cache's bounds: enough for a model's tables, forward and backward, on several streams.
const MOST_TABLES: usize = 128;
const MOST_BYTES: usize = 16 << 20;

/// What a table holds, in a form that is quick to compare.
#[derive(PartialEq)]
pub(crate) enum Content {
    /// The bits of each value, as an f64.
    Floats(Vec<u64>),
    Integers(Arc<Vec<i64>>),
    /// The table itself. Comparing it with a clone of the same `Arc` reads no word.
    Words(Arc<Vec<u32>>),
    /// The index that each output of a map reads, given its run ends.
    Sources(AxisMap, Arc<Vec<i64>>),
}

impl Content {
    pub fn floats(values: impl IntoIterator<Item = f64>) -> Self {
        Self::Floats(values.into_iter().map(f64::to_bits).collect())
    }
}

#[derive(PartialEq)]
pub(crate) struct Table {
    pub dtype: DType,
    pub shape: Shape,
    pub content: Content,
}

impl Table {
    /// This table's buffer, on the device of `x`.
    pub fn beside(self, x: &CubeTensor) -> Handle {
        static BUFFERS: Cache<Handle> = Cache::new();
        let upload = |data: TensorData| {
            let buffer = x.client.create(data.into_bytes());
            // While a graph is recorded, or if memory runs out, the buffer holds only an error.
            if x.client.check([&buffer]).is_ok() { Ok(buffer) } else { Err(buffer) }
        };
        BUFFERS.get(self, x.device.id(), x.client.is_capturing(), upload)
    }

    fn bytes(&self) -> usize {
        self.shape.num_elements() * self.dtype.size()
    }

    fn data(&self) -> TensorData {
        let (shape, len) = (self.shape.clone(), self.shape.num_elements());
        let indices = || Call::new("repeat_interleave", &[]).reserve::<u32>(len).or_panic();
        let data = match &self.content {
            Content::Floats(bits) => {
                TensorData::new(bits.iter().map(|&bits| f64::from_bits(bits)).collect(), shape)
            }
            Content::Words(words) => TensorData::new(words.to_vec(), shape),
            Content::Integers(values) if self.dtype == DType::U32 => {
                let mut narrow = indices();
                narrow.extend(values.iter().map(|&value| value as u32));
                TensorData::new(narrow, shape)
            }
            Content::Integers(values) => TensorData::new(values.to_vec(), shape),
            Content::Sources(map, ends) => {
                let mut sources = indices();
                for segment in map.segments(0..len, ends) {
                    let Origin::Read { index, step } = segment.origin else {
                        unreachable!("a fill has no source")
                    };
                    let source = |i| index.wrapping_add_signed(i as isize * step) as u32;
                    sources.extend((0..segment.len).map(source));
                }
                TensorData::new(sources, shape)
            }
        };
        data.convert_dtype(self.dtype)
    }
}

#[derive(PartialEq)]
struct Key {
    device: DeviceId,
    /// A buffer from another stream would make this one wait for it.
    stream: StreamId,
    table: Table,
}

/// Tables as `T`, which is a shared handle. The most recently used is first.
struct Cache<T>(Mutex<VecDeque<(Key, T)>>);

impl<T: Clone> Cache<T> {
    const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// The table on this device, uploaded only if it is not here. While `capturing`, nothing is
    /// dropped, since the recorded run needs all that the warm-up run uploaded. What a failed
    /// upload gives is passed on, so that the device reports the failure, but is not kept.
    fn get(
        &self,
        table: Table,
        device: DeviceId,
        capturing: bool,
        upload: impl FnOnce(TensorData) -> Result<T, T>,
    ) -> T {
        let key = Key { device, stream: StreamId::current(), table };
        // Uploading or dropping a table can wait for the device, so neither holds the lock.
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut entries = lock();
            let found = entries.iter().position(|(other, _)| *other == key);
            if let Some(entry) = found.and_then(|index| entries.remove(index)) {
                entries.push_front(entry);
                return entries[0].1.clone();
            }
        }
        let uploaded = match upload(key.table.data()) {
            Ok(uploaded) => uploaded,
            Err(failed) => return failed,
        };
        if capturing {
            lock().push_front((key, uploaded.clone()));
        } else if key.table.bytes() <= MOST_BYTES {
            let mut entries = lock();
            entries.push_front((key, uploaded.clone()));
            let mut bytes = 0;
            let fits = |(key, _): &&(Key, T)| {
                bytes += key.table.bytes();
                bytes <= MOST_BYTES
            };
            let kept = entries.iter().take(MOST_TABLES).take_while(fits).count();
            let dropped = entries.split_off(kept);
            drop(entries);
            drop(dropped);
        }
        uploaded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a table of `len` bytes had to be uploaded.
    fn misses(cache: &Cache<()>, len: usize, capturing: bool) -> bool {
        let content = Content::floats(vec![1.0; len]);
        let table = Table { dtype: DType::U8, shape: [len].into(), content };
        let mut missed = false;
        cache.get(table, DeviceId::new(0, 0), capturing, |_| {
            missed = true;
            Ok(())
        });
        missed
    }

    #[test]
    fn the_least_recently_used_table_goes_first() {
        let cache = Cache::new();
        assert!((1..=MOST_TABLES).all(|len| misses(&cache, len, false)));
        assert!(!misses(&cache, 1, false));
        assert!(misses(&cache, 1000, false));
        assert!(!misses(&cache, 1, false) && misses(&cache, 2, false));
        assert!(misses(&cache, MOST_BYTES, false) && misses(&cache, 1, false));
    }

    #[test]
    fn a_capture_keeps_every_table() {
        let cache = Cache::new();
        let lens = || (1..2 * MOST_TABLES).chain([MOST_BYTES + 1]);
        assert!(lens().all(|len| misses(&cache, len, true)));
        assert!(lens().all(|len| !misses(&cache, len, true)));
    }
}
