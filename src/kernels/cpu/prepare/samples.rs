//! Working memory that a thread keeps from one slab to the next.

use crate::error::{Call, Error};

/// Bytes that are aligned for any sample.
#[derive(Default)]
pub(super) struct Samples(Vec<u16>);

impl Samples {
    /// The first `len` bytes, with whatever they held last.
    pub fn take(&mut self, call: Call, len: usize) -> Result<&mut [u8], Error> {
        let words = len.div_ceil(2);
        if self.0.len() < words {
            self.0 = Vec::new();
            self.0 = call.reserve(words)?;
            self.0.resize(words, 0);
        }
        Ok(&mut bytemuck::cast_slice_mut(&mut self.0)[..len])
    }

    #[cfg(feature = "cube")]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}
