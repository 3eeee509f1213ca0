//! Adds a slice of one tensor to another.

use burn::backend::{Backend, TensorMetadata};

use crate::{
    kernels::stock::support::{link, safe_to_fuse, slice_of, sliced},
    operand::Operand,
    task::AxisMap,
};

/// `a + b[maps]`
pub(crate) fn slice_of_addend<B: Backend>(
    a: Operand<B>,
    b: Operand<B>,
    maps: &[AxisMap],
) -> Operand<B> {
    add(a, safe_to_fuse(sliced(b, maps)))
}

/// `a[maps] += b`
pub(crate) fn into_slice<B: Backend>(a: Operand<B>, b: Operand<B>, maps: &[AxisMap]) -> Operand<B> {
    if b.shape().contains(&0) {
        return link(a, b);
    }
    let slices: Vec<_> = maps.iter().map(slice_of).collect();
    match (add(safe_to_fuse(a.clone().slice(&slices)), safe_to_fuse(b)), a) {
        (sum, Operand::Float(a)) => Operand::Float(B::float_slice_assign(a, &slices, sum.float())),
        (sum, a) => Operand::Int(B::int_slice_assign(a.int(), &slices, sum.int())),
    }
}

fn add<B: Backend>(a: Operand<B>, b: Operand<B>) -> Operand<B> {
    match a {
        Operand::Float(a) => Operand::Float(B::float_add(a, b.float())),
        a => Operand::Int(B::int_add(a.int(), b.int())),
    }
}
