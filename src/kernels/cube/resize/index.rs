//! How a unit finds its outputs on the two resized axes, and its place on the others.

use std::ops::Range;

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::tap_table::TapTable;
use crate::{
    kernels::cube::support::{
        launch::{Indices, is_aligned, strides},
        walk::{Lens, lens},
    },
    layout::{Axis, Space},
};

/// The axes that a launch resizes, the earlier first, with their tables. `None` is an axis of
/// length 1 just before the other.
pub(super) type AxisPair = [(Option<usize>, TapTable); 2];

/// The result's axes, the fastest first, with the input's strides. The slowest is always a kept one.
#[derive(CubeType, CubeLaunch)]
pub(super) struct ResizeIndex {
    lens: Lens,
    strides: Sequence<usize>,
    /// Which of the axes is the earlier resized one, and which the later.
    #[cube(comptime)]
    outer: usize,
    #[cube(comptime)]
    inner: usize,
}

/// An element of the result.
#[derive(CubeType)]
pub(super) struct Located {
    /// Its index on the slowest axis.
    pub item: usize,
    /// Its offset in the input along the other kept axes.
    pub offset: usize,
    /// Its indices on the resized axes.
    pub outer: usize,
    pub inner: usize,
}

#[cube]
impl ResizeIndex {
    pub fn locate(&self, position: usize) -> Located {
        let indices = self.lens.split(position);
        let slowest = comptime![self.strides.len() - 1];
        let mut offset = 0usize;
        #[unroll]
        for axis in 0..slowest {
            if comptime![axis != self.outer && axis != self.inner] {
                offset += indices[axis] * self.strides[axis];
            }
        }
        Located {
            item: indices[slowest],
            offset,
            outer: indices[comptime![self.outer]],
            inner: indices[comptime![self.inner]],
        }
    }

    pub fn item_stride(&self) -> usize {
        self.strides[comptime![self.strides.len() - 1]]
    }

    pub fn outer_stride(&self) -> usize {
        self.strides[comptime![self.outer]]
    }

    pub fn inner_stride(&self) -> usize {
        self.strides[comptime![self.inner]]
    }
}

/// [`ResizeIndex`] on the host, with the slowest axis first.
pub(super) struct ResizeIndexBuilder {
    axes: Vec<Axis<1>>,
    resized: [usize; 2],
    /// The elements that are loaded as one. Lengths and strides count such groups.
    pub group: usize,
}

impl ResizeIndexBuilder {
    /// Elements are loaded in the first of `groups` that a kept last axis allows, or else singly.
    pub fn new(x: &CubeTensor, pair: &AxisPair, groups: &[usize]) -> Self {
        let (shape, strides) = (x.meta.shape(), strides(x));
        let kept = |axes: Range<usize>| {
            Space::new([0], Space::axes(&shape[axes.clone()], [&strides[axes]])).axes
        };
        let resized = |(axis, table): &(Option<usize>, TapTable)| {
            let stride = axis.filter(|&axis| shape[axis] > 1).map_or(0, |axis| strides[axis]);
            Axis { len: table.outputs, strides: [stride] }
        };
        let inner = pair[1].0.expect("the later axis is a real one");
        let outer = pair[0].0.unwrap_or(inner);
        let moving = |axis: &Axis<1>| axis.len > 1;

        let mut axes = kept(0..outer).to_vec();
        if !moving(&axes[0]) {
            axes[0].strides = [0];
        }
        let first = axes.len();
        axes.push(resized(&pair[0]));
        axes.extend(kept((outer + 1).min(inner)..inner).into_iter().filter(moving));
        let second = axes.len();
        axes.push(resized(&pair[1]));
        axes.extend(kept(inner + 1..shape.len()).into_iter().filter(moving));

        let (last, others) = axes.split_last_mut().expect("there are three axes or more");
        let adjacent = others.len() > second && last.strides == [1] && is_aligned(x);
        let divides = |&group: &usize| {
            let mut strides = others.iter().map(|axis| axis.strides[0] as usize);
            last.len.is_multiple_of(group) && strides.all(|stride| stride.is_multiple_of(group))
        };
        let group = groups.iter().copied().find(divides).filter(|_| adjacent).unwrap_or(1);
        last.len /= group;
        others.iter_mut().for_each(|axis| axis.strides[0] /= group as isize);
        Self { axes, resized: [first, second], group }
    }

    /// The length of the slowest axis.
    pub fn items(&self) -> usize {
        self.axes[0].len
    }

    /// The groups in one item of the result.
    pub fn item_len(&self) -> usize {
        self.axes[1..].iter().map(|axis| axis.len).product()
    }

    pub fn build(&self, indices: Indices) -> ResizeIndexLaunch {
        let strides = self.axes.iter().rev().map(|axis| indices.wrap(axis.strides[0])).collect();
        let [outer, inner] = self.resized.map(|axis| self.axes.len() - 1 - axis);
        ResizeIndexLaunch::new(lens(self.axes.iter().map(|axis| axis.len)), strides, outer, inner)
    }
}
