//! Checks the sizes that an axis is cut into.

use burn::tensor::Shape;

use crate::{
    error::{Call, Error, ensure},
    task::Parts,
};

const OP: &str = "split_sizes";

pub(super) fn parts(
    whole: Shape,
    dim: isize,
    sizes: impl ExactSizeIterator<Item = i128>,
) -> Result<Parts, Error> {
    let call = Call::new(OP, &whole);
    let axis = call.axis(dim)?;
    ensure!(call, sizes.len() > 0, "the list of sizes is empty");
    let (ends, total) = call.running_total("size", sizes)?;
    let len = whole[axis];
    ensure!(call, total == len as i128, "the sizes sum to {total}, and dim {dim} has length {len}");
    let ends: Vec<_> = ends.into_iter().map(|end| end as usize).collect();
    let mut shapes = call.reserve(ends.len())?;
    shapes.extend((0..ends.len()).map(|index| {
        let mut shape = whole.clone();
        shape[axis] = Parts::range(&ends, index).len();
        shape
    }));
    Ok(Parts::ranges(OP, whole, shapes, axis, ends))
}
