//! The pattern of einops' `pack`, and what its `*` stands for in each item.

use burn::tensor::Shape;

use crate::{
    error::{Call, Error, ensure},
    ops::{
        args::{Integer, fits},
        pattern::names_around_star,
    },
    task::Parts,
};

pub(super) const PACK: &str = "pack";
const UNPACK: &str = "unpack";

/// How tensors were packed: a pattern, and for each tensor the lengths that its `*` stands for.
///
/// [`pack`](crate::pack) returns one. Make your own to unpack a tensor that was never packed, such as
/// the output of a detector's head.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Packing, prelude::*};
///
/// let head = Tensor::<2>::ones([10, 89], &Device::default());
/// let packing = Packing::new("b *", [&[][..], &[2, 2], &[-1]]);
/// let (score, corners, classes): (Tensor<1>, Tensor<3>, Tensor<2>) = head.unpack(&packing);
/// assert_eq!((score.dims(), corners.dims(), classes.dims()), ([10], [10, 2, 2], [10, 84]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    pattern: String,
    shapes: Vec<Vec<i128>>,
}

impl Packing {
    /// One of all the lengths may be -1, which stands for whatever the others leave. Nothing is
    /// checked until a tensor is unpacked.
    pub fn new<I: Integer>(pattern: &str, shapes: impl IntoIterator<Item: AsRef<[I]>>) -> Self {
        let widened = |shape: &[I]| shape.iter().map(|len| len.widen()).collect();
        let shapes = shapes.into_iter().map(|shape| widened(shape.as_ref())).collect();
        Self { pattern: pattern.into(), shapes }
    }

    /// The same shapes under another pattern, for a tensor that has since gained or lost axes: what
    /// was packed as `b * d` is `b *` once each token has become a score.
    pub fn with_pattern(self, pattern: &str) -> Self {
        Self { pattern: pattern.into(), ..self }
    }

    /// Packs one or more items of these shapes.
    pub(super) fn of(shapes: Vec<Shape>, pattern: &str) -> Result<(Self, Parts), Error> {
        let call = Call::new(PACK, &[]);
        let [before, after] = names_around_star(call, pattern)?;
        let (named, first) = (before.len() + after.len(), &shapes[0]);
        let (mut starred, mut ends, mut total) = (Vec::new(), Vec::new(), 0usize);
        for (index, shape) in shapes.iter().enumerate() {
            let shape = &shape[..];
            ensure!(
                call,
                shape.len() >= named,
                "pattern {pattern:?} names {named} axes, and item {index} has shape {shape:?}"
            );
            let named_lens = |shape| {
                let [before, _, after] = around_star(shape, before.len(), after.len());
                before.iter().chain(after)
            };
            let lens = named_lens(shape).zip(named_lens(first));
            for (name, (len, wanted)) in before.iter().chain(&after).zip(lens) {
                ensure!(
                    call,
                    len == wanted,
                    "pattern {pattern:?}: `{name}` has length {len} in item {index}, whose shape \
                     is {shape:?}, and {wanted} in item 0"
                );
            }
            let [_, star, _] = around_star(shape, before.len(), after.len());
            total = total.saturating_add(star.iter().product());
            starred.push(star);
            ends.push(total);
        }
        let [outer, _, inner] = around_star(first, before.len(), after.len());
        let lens = outer.iter().chain([&total]).chain(inner).map(|&len| len as i128);
        let whole = call.output_shape(lens, format_args!("{} items", shapes.len()))?;
        let packing = Self::new(pattern, starred);
        Ok((packing, Parts::ranges(PACK, whole, shapes, before.len(), ends)))
    }

    /// Unpacks a tensor of this shape.
    pub(super) fn parts(&self, whole: Shape) -> Result<Parts, Error> {
        let (call, pattern) = (Call::new(UNPACK, &whole), &self.pattern);
        let [before, after] = names_around_star(call, pattern)?.map(|names| names.len());
        let rank = before + 1 + after;
        ensure!(call, whole.len() == rank, "pattern {pattern:?} is for a tensor of rank {rank}");
        let (unknown, [outer, _, inner]) =
            (self.unknown_length(call, whole[before])?, around_star(&whole, before, after));
        let (mut shapes, mut ends, mut total) = (Vec::new(), Vec::new(), 0);
        for (index, lens) in self.shapes.iter().enumerate() {
            let known = |&len: &i128| usize::try_from(len).unwrap_or(usize::MAX);
            let star = lens.iter().map(|len| if *len == -1 { unknown } else { known(len) });
            let mut shape: Shape =
                outer.iter().copied().chain(star.clone()).chain(inner.iter().copied()).collect();
            if !fits(&shape) {
                return Err(call.too_large(format_args!("shape {index}, {lens:?}, overflows")));
            }
            // Burn has no tensor of rank 0, so a part with no axes gets shape `[1]`.
            if shape.is_empty() {
                shape.push(1);
            }
            total += star.product::<usize>();
            shapes.push(shape);
            ends.push(total);
        }
        Ok(Parts::ranges(UNPACK, whole, shapes, before, ends))
    }

    /// Checks that the shapes add up to an axis of this length, and gives the length that a -1 among
    /// them stands for.
    fn unknown_length(&self, call: Call, len: usize) -> Result<usize, Error> {
        ensure!(call, !self.shapes.is_empty(), "the list of shapes is empty");
        // The elements of the shapes that are known, and the index and the known factor of the other.
        let (mut total, mut open) = (0i128, None);
        for (index, shape) in self.shapes.iter().enumerate() {
            let valid = shape.iter().all(|&len| len >= -1);
            ensure!(call, valid, "shape {index}, {shape:?}, has a negative length");
            let size = shape.iter().fold(1i128, |size, len| size.saturating_mul(len.abs()));
            match shape.iter().filter(|&&len| len == -1).count() {
                0 => total = total.saturating_add(size),
                1 if open.is_none() => open = Some((index, size)),
                _ => {
                    return Err(
                        call.invalid(format_args!("shape {index}, {shape:?}, has a second -1"))
                    );
                }
            }
        }
        let left = len as i128 - total;
        let Some((index, size)) = open else {
            ensure!(
                call,
                left == 0,
                "the shapes sum to {total}, and the `*` axis has length {len}"
            );
            return Ok(0);
        };
        ensure!(
            call,
            left >= 0 && size > 0 && left % size == 0,
            "no length for the -1 in shape {index}, {:?}, fills the `*` axis of length {len}, of \
             which the other shapes take {total}",
            self.shapes[index]
        );
        Ok((left / size) as usize)
    }
}

/// The first `before` lengths of a shape, those in the middle, and the last `after`.
fn around_star(shape: &[usize], before: usize, after: usize) -> [&[usize]; 3] {
    let (rest, last) = shape.split_at(shape.len() - after);
    [&rest[..before], &rest[before..], last]
}
