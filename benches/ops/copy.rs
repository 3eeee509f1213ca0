//! The plain copy that the ops are measured against.

#[allow(dead_code, reason = "the copy needs a part of it")]
#[path = "../../src/kernels/cpu/memory/buffer.rs"]
mod buffer;
#[cfg(feature = "cube")]
#[path = "gpu_copy.rs"]
mod gpu;
#[allow(unused, reason = "the copy needs a part of it")]
#[path = "../../src/kernels/cpu/memory/offsets.rs"]
mod offsets;
#[allow(unused, reason = "its tests are not built here")]
#[path = "../../src/kernels/cpu/memory/pages.rs"]
mod pages;
#[cfg(feature = "rayon")]
#[allow(unused, reason = "its tests are not built here")]
#[path = "../../src/kernels/cpu/memory/pool.rs"]
mod pool;
#[allow(dead_code, reason = "the copy needs a part of it")]
#[path = "../../src/kernels/cpu/memory/prefetch.rs"]
mod prefetch;
#[allow(dead_code, reason = "the copy needs a part of it")]
#[path = "../../src/kernels/cpu/memory/threads.rs"]
mod threads;

use std::{
    any::Any,
    rc::Rc,
    sync::atomic::{Ordering::SeqCst, compiler_fence},
};

use burn::tensor::Device;

use self::buffer::{Writer, Written};

/// Copies the buffer with this index to a fresh one.
pub type Way = Box<dyn Fn(usize) -> Box<dyn Any>>;

pub fn is_gpu(device: &Device) -> bool {
    match device.as_dispatch() {
        #[cfg(feature = "cube")]
        burn::backend::DispatchDevice::Cube(_) => true,
        _ => false,
    }
}

/// The ways to copy buffers of these sizes. On a GPU, `sets` sources take turns.
#[cfg_attr(not(feature = "cube"), allow(unused_variables))]
pub fn ways(device: &Device, sizes: &[usize], sets: usize) -> Vec<Way> {
    #[cfg(feature = "cube")]
    if let burn::backend::DispatchDevice::Cube(device) = device.as_dispatch() {
        return vec![gpu::way(device.client(), sizes, sets)];
    }
    type Copy = for<'a> fn(&[u8], Writer<'a>) -> Written<'a>;
    let alone: Copy = |from, mut to| {
        to.copy(from);
        to.finish()
    };
    let like_our_kernels: Copy =
        |from, to| to.in_parts(64, from.len(), |part, to| to.copy(&from[part]));
    // On some processors `memcpy` is ten times slower where the two buffers lie alike in their pages.
    let in_vectors: Copy = |from, to| {
        to.in_parts(64, from.len(), |part, to| {
            let (lines, rest) = from[part].as_chunks::<64>();
            // Without the fence, the loop would be made a call to `memcpy`.
            to.extend(lines.len(), |i| {
                compiler_fence(SeqCst);
                lines[i]
            });
            to.copy(rest);
        })
    };
    let one_part_each: Copy = |from, to| {
        let part = from.len().div_ceil(rayon::current_num_threads()).max(1);
        to.in_parts(part, usize::MAX, |part, to| to.copy(&from[part]))
    };
    let sources: Rc<Vec<_>> = Rc::new(sizes.iter().map(|&size| vec![1u8; size]).collect());
    let way = |copy: Copy| -> Way {
        let sources = sources.clone();
        Box::new(move |index| {
            let from: &[u8] = &sources[index];
            let room = Vec::<u8>::with_capacity(from.len());
            Box::new(buffer::filled(room, from.len(), &mut |to| copy(from, to)))
        })
    };
    [alone, like_our_kernels, in_vectors, one_part_each].map(way).into()
}
