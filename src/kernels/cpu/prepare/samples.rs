//! Working memory that a thread keeps from one slab to the next.

use crate::{
    error::{Call, Error},
    kernels::cpu::memory::buffer::LINE,
};

/// Bytes that begin on a cache line, so that they are aligned for any sample and any vector.
#[derive(Default)]
pub(super) struct Samples(Vec<u8>);

impl Samples {
    /// The first `len` bytes, with whatever they held last.
    pub fn take(&mut self, call: Call, len: usize) -> Result<&mut [u8], Error> {
        let room = len.saturating_add(LINE);
        if self.0.len() < room {
            self.0 = Vec::new();
            self.0 = call.reserve(room)?;
            self.0.resize(room, 0);
        }
        let start = self.start();
        Ok(&mut self.0[start..][..len])
    }

    /// All that has been taken, which must be something.
    #[cfg(feature = "cube")]
    pub fn bytes(&self) -> &[u8] {
        &self.0[self.start()..][..self.0.len() - LINE]
    }

    fn start(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() % LINE
    }
}
