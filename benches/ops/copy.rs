//! The plain copy that the ops are measured against.

#[allow(dead_code, reason = "the copy needs a part of it")]
#[path = "../../src/kernels/cpu/buffer.rs"]
mod buffer;
#[cfg(feature = "wgpu")]
#[path = "gpu_copy.rs"]
mod gpu;
#[allow(dead_code, reason = "the copy needs a part of it")]
#[path = "../../src/kernels/cpu/threads.rs"]
mod threads;

use std::{any::Any, mem::MaybeUninit, rc::Rc};

use burn::tensor::Device;
use rayon::prelude::*;

/// Copies the buffer with this index to a fresh one.
pub type Way = Box<dyn Fn(usize) -> Box<dyn Any>>;

pub fn is_gpu(device: &Device) -> bool {
    match device.as_dispatch() {
        #[cfg(feature = "wgpu")]
        burn::backend::DispatchDevice::Cube(_) => true,
        _ => false,
    }
}

/// The ways to copy buffers of these sizes. On a GPU, `sets` sources take turns.
#[cfg_attr(not(feature = "wgpu"), allow(unused_variables))]
pub fn ways(device: &Device, sizes: &[usize], sets: usize) -> Vec<Way> {
    #[cfg(feature = "wgpu")]
    if let burn::backend::DispatchDevice::Cube(device) = device.as_dispatch() {
        return vec![gpu::way(device.client(), sizes, sets)];
    }
    type Copy = fn(&[u8], &mut [MaybeUninit<u8>]);
    let alone: Copy = |from, to| {
        to.write_copy_of_slice(from);
    };
    let like_our_kernels: Copy = |from, to| {
        threads::for_each_chunk(to, 64, |start, to| {
            to.write_copy_of_slice(&from[start..][..to.len()]);
        });
    };
    let one_part_each: Copy = |from, to| {
        let part = from.len().div_ceil(rayon::current_num_threads()).max(1);
        to.par_chunks_mut(part).zip(from.par_chunks(part)).for_each(|(to, from)| {
            to.write_copy_of_slice(from);
        });
    };
    let sources: Rc<Vec<_>> = Rc::new(sizes.iter().map(|&size| vec![1u8; size]).collect());
    let way = |copy: Copy| -> Way {
        let sources = sources.clone();
        Box::new(move |index| {
            let from: &[u8] = &sources[index];
            // SAFETY: each way copies all of `from`, which is as long as the buffer.
            Box::new(unsafe { buffer::filled::<u8>(from.len(), |to| copy(from, to)) })
        })
    };
    [alone, like_our_kernels, one_part_each].map(way).into()
}
