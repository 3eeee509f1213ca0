//! The image ops: each element is scaled and shifted by its channel's mean and std.
//!
//! `arithmetic` has the formula, for one row. What is left is to find the rows. Where the input can
//! be read in the output's order, `in_order` does that. Pixels that become planes go through `planes`,
//! which writes all planes side by side so that each pixel is fetched once.

mod arithmetic;
mod in_order;
mod picker;
mod pieces;
mod planes;

use burn::tensor::DType;

use self::{in_order::InOrder, planes::ToPlanes};
use super::memory::{
    buffer::{Writer, Written},
    view::View,
};
use super::prepare::Slabs;
use crate::task::{Affine, Arrangement, HostImages};

/// Evaluates `$body` with `$real` as the type that a map between these dtypes computes in.
macro_rules! with_real {
    ($dtypes:expr, $real:ident => $body:expr) => {
        if $dtypes.contains(&DType::F64) {
            type $real = f64;
            $body
        } else {
            type $real = f32;
            $body
        }
    };
}

/// Maps `x` to a tensor of this shape.
pub(super) fn run<'a>(affine: &Affine, x: &View, shape: &[usize], out: Writer<'a>) -> Written<'a> {
    with_real!([x.dtype, affine.dtype], A => match affine.arrangement {
        Arrangement::Planes => ToPlanes::<A>::new(affine, x.dtype, shape[shape.len() - 3]).of_tensor(x, out),
        Arrangement::Same { .. } | Arrangement::Pixels => InOrder::<A>::with(affine, x.dtype, shape, |map| map.run(x, shape, out)),
    })
}

/// Maps a contiguous tensor in place.
pub(super) fn in_place(affine: &Affine, shape: &[usize], x: &mut [u8]) {
    with_real!([affine.dtype], A => InOrder::<A>::with(affine, affine.dtype, shape, |map| map.in_place(x)))
}

pub(super) fn from_images<'a>(
    affine: &Affine,
    images: &HostImages,
    slabs: &Slabs,
    planes: usize,
    out: Writer<'a>,
) -> Written<'a> {
    with_real!([affine.dtype], A => ToPlanes::<A>::new(affine, images.sample, planes).of_images(images, slabs, out))
}
