//! A device-to-device copy with 16-byte accesses.

use std::cell::Cell;

use cubecl::{calculate_cube_count_elemwise, client::Client, prelude::*, server::Handle};

use super::Way;

#[cube(launch_unchecked)]
fn copy_kernel(input: &[Vector<u32, Const<4>>], output: &mut [Vector<u32, Const<4>>], len: usize) {
    if ABSOLUTE_POS < len {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS];
    }
}

pub fn way(client: Client, sizes: &[usize], sets: usize) -> Way {
    // A sum's copy is larger than any of its tensors, and may not fit in one buffer.
    let most = client.properties().memory.max_page_size as usize;
    let parts = |&size: &usize| {
        let parts = size.div_ceil(most).max(1);
        let bytes = vec![1; size.div_ceil(parts).next_multiple_of(16).max(16)];
        (0..parts).map(|_| client.create_from_slice(&bytes)).collect::<Vec<_>>()
    };
    let sources: Vec<Vec<_>> = (0..sets).map(|_| sizes.iter().map(parts).collect()).collect();
    let turn = Cell::new(0);
    Box::new(move |index| {
        turn.set(turn.get() + usize::from(index == 0));
        let parts = &sources[turn.get() % sets][index];
        Box::new(parts.iter().map(|from| copy(&client, from.clone())).collect::<Vec<_>>())
    })
}

fn copy(client: &Client, from: Handle) -> Handle {
    let len = from.size_in_used() as usize / 16;
    let (to, dim) = (client.empty(16 * len), CubeDim::new_1d(256));
    let count = calculate_cube_count_elemwise(client, len, dim);
    // SAFETY: both buffers hold `len` vectors, and each unit checks its position against that.
    unsafe {
        let [input, output] =
            [from, to.clone()].map(|handle| BufferArg::from_raw_parts(handle, len));
        copy_kernel::launch_unchecked(client, count, dim, input, output, len);
    }
    to
}
