//! The same tensor in different memory layouts. Gaps hold NaN, so that a stray read shows.

use burn::tensor::{DType, Device, Slice};

use crate::{reference::indices, support::tensor::Any};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Contiguous,
    /// The axes in reverse order.
    Permuted,
    /// Axis 1 last.
    ChannelsLast,
    Offset,
    Stepped,
    Flipped,
    /// Every axis but the last is flipped.
    UpsideDown,
    /// The last axis has stride 0.
    Broadcast,
    /// Rows are further apart than they are long.
    Pitched,
}

use Layout::*;

pub const LAYOUTS: [Layout; 9] =
    [Contiguous, Permuted, ChannelsLast, Offset, Stepped, Flipped, UpsideDown, Broadcast, Pitched];

impl Layout {
    /// The tensor with these values. For a broadcast they are first made equal along each row.
    pub fn build(self, values: &mut [f64], shape: &[usize], dtype: DType, device: &Device) -> Any {
        let (rank, row) = (shape.len(), shape[shape.len() - 1]);
        if values.is_empty() || self == Contiguous {
            return Any::new(values, shape, dtype, device);
        }
        if self == Broadcast {
            values.chunks_mut(row).for_each(|row| row.fill(row[0]));
        }
        let gap = if dtype.is_float() { f64::NAN } else { 113.0 };
        // A tensor of shape `stored` with each value at `place(axis, index)` along each axis.
        let store =
            |stored: Vec<usize>, order: &[usize], place: &dyn Fn(usize, &[usize]) -> usize| {
                let mut memory = vec![gap; stored.iter().product()];
                for (index, &value) in indices(shape).zip(values.iter()) {
                    memory[order
                        .iter()
                        .zip(&stored)
                        .fold(0, |flat, (&axis, len)| flat * len + place(axis, &index))] = value;
                }
                Any::new(&memory, &stored, dtype, device)
            };
        let axes: Vec<_> = (0..rank).collect();
        let last = |axis| usize::from(axis == rank - 1);
        let each = |f: &dyn Fn(usize, usize) -> usize| {
            axes.iter().map(|&axis| f(axis, shape[axis])).collect()
        };
        match self {
            Permuted | ChannelsLast => {
                let mut order = axes.clone();
                if self == Permuted {
                    order.reverse()
                } else {
                    order[1.min(rank - 1)..].rotate_left(1)
                }
                let back: Vec<_> =
                    axes.iter().map(|axis| order.iter().position(|o| o == axis).unwrap()).collect();
                store(order.iter().map(|&axis| shape[axis]).collect(), &order, &|axis, i| i[axis])
                    .permute(&back)
            }
            Offset => {
                let margin = |axis| usize::from(axis == 0 || axis == rank - 1);
                let slices: Vec<_> =
                    axes.iter().map(|&a| Slice::from(margin(a)..margin(a) + shape[a])).collect();
                store(each(&|axis, len| len + 2 * margin(axis)), &axes, &|axis, i| {
                    i[axis] + margin(axis)
                })
                .slice(&slices)
            }
            Stepped => {
                let step = |axis| 1 + last(axis);
                let slices: Vec<_> = axes
                    .iter()
                    .map(|&a| Slice::new(0, Some((shape[a] * step(a)) as isize), step(a) as isize))
                    .collect();
                store(each(&|axis, len| len * step(axis)), &axes, &|axis, i| i[axis] * step(axis))
                    .slice(&slices)
            }
            Flipped | UpsideDown => {
                let flipped = &axes[..(rank - usize::from(self == UpsideDown)).max(1)];
                let place = |axis, i: &[usize]| match flipped.contains(&axis) {
                    true => shape[axis] - 1 - i[axis],
                    false => i[axis],
                };
                store(shape.to_vec(), &axes, &place).flip(flipped)
            }
            Broadcast => store(
                each(&|axis, len| if axis == rank - 1 { 1 } else { len }),
                &axes,
                &|axis, i| i[axis] * (1 - last(axis)),
            )
            .expand(shape),
            // Unlike a slice, an unfold is a view on a GPU whatever the alignment.
            Pitched => {
                let padded =
                    store(each(&|axis, len| len + 3 * last(axis)), &axes, &|axis, i| i[axis]);
                padded
                    .reshape([values.len() / row * (row + 3)])
                    .unfold(0, row, row + 3)
                    .reshape(shape)
            }
            Contiguous => unreachable!(),
        }
    }
}
