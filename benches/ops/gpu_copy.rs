//! A device-to-device copy with 16-byte accesses.

use std::cell::Cell;

use cubecl::{calculate_cube_count_elemwise, client::Client, prelude::*};

use super::Way;

#[cube(launch_unchecked)]
fn copy_kernel(input: &[Vector<u32, Const<4>>], output: &mut [Vector<u32, Const<4>>], len: usize) {
    if ABSOLUTE_POS < len {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS];
    }
}

pub fn way(client: Client, sizes: &[usize], sets: usize) -> Way {
    let lens: Vec<_> = sizes.iter().map(|size| size.div_ceil(16).max(1)).collect();
    let set =
        |_| lens.iter().map(|len| client.create_from_slice(&vec![1; 16 * len])).collect::<Vec<_>>();
    let (sources, turn): (Vec<_>, _) = ((0..sets).map(set).collect(), Cell::new(0));
    Box::new(move |index| {
        turn.set(turn.get() + usize::from(index == 0));
        let (from, len) = (sources[turn.get() % sets][index].clone(), lens[index]);
        let (to, dim) = (client.empty(16 * len), CubeDim::new_1d(256));
        let count = calculate_cube_count_elemwise(&client, len, dim);
        // SAFETY: both buffers hold `len` vectors, and each unit checks its position against that.
        unsafe {
            let [input, output] =
                [from, to.clone()].map(|handle| BufferArg::from_raw_parts(handle, len));
            copy_kernel::launch_unchecked(&client, count, dim, input, output, len);
        }
        Box::new(to)
    })
}
