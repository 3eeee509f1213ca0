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

/// Makes a contiguous tensor of these values and this shape.
type Upload<'a, T> = &'a dyn Fn(&[T], &[usize]) -> Any;

/// The tensor with these values whose axes lie in memory in this order, the slowest first.
pub fn permuted<T: Copy>(values: &[T], shape: &[usize], order: &[usize], upload: Upload<T>) -> Any {
    let stored: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let back: Vec<_> =
        (0..order.len()).map(|a| order.iter().position(|&o| o == a).unwrap()).collect();
    let flat =
        |index: Vec<usize>| back.iter().zip(shape).fold(0, |flat, (&a, len)| flat * len + index[a]);
    upload(&indices(&stored).map(|index| values[flat(index)]).collect::<Vec<_>>(), &stored)
        .permute(&back)
}

impl Layout {
    /// The tensor with these values. For a broadcast they are first made equal along each row.
    pub fn build(self, values: &mut [f64], shape: &[usize], dtype: DType, device: &Device) -> Any {
        let gap = if dtype.is_float() { f64::NAN } else { 113.0 };
        self.arrange(values, gap, shape, &|values, shape| Any::new(values, shape, dtype, device))
    }

    /// [`build`](Self::build), for values of any type.
    pub fn arrange<T: Copy>(
        self,
        values: &mut [T],
        gap: T,
        shape: &[usize],
        upload: Upload<T>,
    ) -> Any {
        let (rank, row) = (shape.len(), shape[shape.len() - 1]);
        if values.is_empty() || self == Contiguous {
            return upload(values, shape);
        }
        if self == Broadcast {
            values.chunks_mut(row).for_each(|row| row.fill(row[0]));
        }
        // A tensor of shape `stored` with each value at `place(axis, index)` along each axis.
        let store = |stored: Vec<usize>, place: &dyn Fn(usize, &[usize]) -> usize| {
            let mut memory = vec![gap; stored.iter().product()];
            for (index, &value) in indices(shape).zip(values.iter()) {
                memory[(0..rank).fold(0, |flat, axis| flat * stored[axis] + place(axis, &index))] =
                    value;
            }
            upload(&memory, &stored)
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
                permuted(values, shape, &order, upload)
            }
            Offset => {
                let margin = |axis| usize::from(axis == 0 || axis == rank - 1);
                let slices: Vec<_> =
                    axes.iter().map(|&a| Slice::from(margin(a)..margin(a) + shape[a])).collect();
                store(each(&|axis, len| len + 2 * margin(axis)), &|axis, i| i[axis] + margin(axis))
                    .slice(&slices)
            }
            Stepped => {
                let step = |axis| 1 + last(axis);
                let slices: Vec<_> = axes
                    .iter()
                    .map(|&a| Slice::new(0, Some((shape[a] * step(a)) as isize), step(a) as isize))
                    .collect();
                store(each(&|axis, len| len * step(axis)), &|axis, i| i[axis] * step(axis))
                    .slice(&slices)
            }
            Flipped | UpsideDown => {
                let flipped = &axes[..(rank - usize::from(self == UpsideDown)).max(1)];
                let place = |axis, i: &[usize]| match flipped.contains(&axis) {
                    true => shape[axis] - 1 - i[axis],
                    false => i[axis],
                };
                store(shape.to_vec(), &place).flip(flipped)
            }
            Broadcast => {
                store(each(&|axis, len| if axis == rank - 1 { 1 } else { len }), &|axis, i| {
                    i[axis] * (1 - last(axis))
                })
                .expand(shape)
            }
            // Unlike a slice, an unfold is a view on a GPU whatever the alignment.
            Pitched => {
                let padded = store(each(&|axis, len| len + 3 * last(axis)), &|axis, i| i[axis]);
                padded
                    .reshape([values.len() / row * (row + 3)])
                    .unfold(0, row, row + 3)
                    .reshape(shape)
            }
            Contiguous => unreachable!(),
        }
    }
}
