//! What a debug build does to turn a kernel's slip into a wrong value. A release build does none.

use cubecl::{prelude::*, server::Handle};

const CHECKED: bool = cfg!(debug_assertions);
/// In every dtype, this byte repeated is a large number.
const POISON: u8 = 0x71;
/// Larger outputs are not poisoned, so that a debug build can still train a model.
const MOST_POISONED: usize = 1 << 20;

/// A buffer for a kernel to fill. It is poisoned, so that what the kernel leaves out does not hold
/// an earlier result.
pub(crate) fn fresh(client: &Client, bytes: usize) -> Handle {
    // The poison is uploaded, which a graph cannot record.
    match CHECKED && (1..=MOST_POISONED).contains(&bytes) && !client.is_capturing() {
        true => client.create_from_slice(&vec![POISON; bytes]),
        false => client.empty(bytes),
    }
}

/// Whether the tests have asked for 64-bit indices on tensors of any size.
pub(crate) fn wants_wide_indices() -> bool {
    CHECKED && std::env::var_os("SHAPEOPS_WIDE_INDICES").is_some()
}

/// `buffer[index]`, or poison past the buffer's end.
#[cube]
pub(crate) fn read<T: CubePrimitive>(buffer: &[T], index: usize) -> T {
    if comptime![CHECKED] {
        let len = buffer.len();
        select(index < len, buffer[min(index, len - 1)], T::cast_from(comptime![POISON as u32]))
    } else {
        buffer[index]
    }
}

/// Ends the unit, with its output still poisoned, unless `index` is below `len`. This catches a
/// read whose value is dropped. It is not for a kernel with barriers.
#[cube]
#[allow(clippy::collapsible_if, reason = "only the outer condition is known at compile time")]
pub(crate) fn check_index(index: usize, len: usize) {
    if comptime![CHECKED] {
        if index >= len {
            terminate!();
        }
    }
}
