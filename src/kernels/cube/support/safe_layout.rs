//! The layouts that Burn's own kernels read correctly. No result may have another.
//!
//! A reduction in Burn 0.22 (cubek-reduce 0.3) loads vectors across the reduced axis. To size them
//! it lists the input's and the output's axes by stride, and multiplies the lengths of those that
//! stand at the same place in both lists, where only a common beginning would do. Along the reduced
//! axis, it checks only the smallest other stride for alignment.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use smallvec::SmallVec;

use super::launch;
use crate::layout::{Strides, strides};

/// The most elements in any runtime's vector. A cast keeps the layout, so the dtype is no help.
const MOST_LANES: usize = 32;

#[derive(Clone, Copy)]
struct Dim {
    len: usize,
    stride: usize,
}

type Dims = SmallVec<[Dim; 8]>;

/// These strides as a result should have them, unless Burn would misread that result, or the
/// result of an elementwise op on it.
pub(crate) fn safe_strides(shape: &[usize], strides: &[isize]) -> Option<Strides> {
    let strides = unit_strides(shape, strides);
    if strides == strides::contiguous(shape) {
        return Some(strides);
    }
    // An elementwise op keeps the order of the axes and closes any gaps, but not of a broadcast.
    let mut dense = strides.clone();
    if !strides.contains(&0) {
        let mut size = 1;
        for &axis in strides::memory_order(&strides).iter().rev() {
            (dense[axis], size) = (size, size * shape[axis] as isize);
        }
    }
    let safe = is_reduced_correctly(shape, &strides)
        && (dense == strides || is_reduced_correctly(shape, &dense));
    safe.then_some(strides)
}

/// The memory of `x` under another shape and strides.
pub(crate) fn with_layout(mut x: CubeTensor, shape: &Shape, strides: &[isize]) -> CubeTensor {
    *x.meta.shape_mut() = shape.clone();
    *x.meta.strides_mut() = strides.iter().map(|&stride| stride as usize).collect();
    x
}

/// `x`, with the strides that [`safe_strides`] gives its axes of length 1.
pub(crate) fn with_unit_strides(x: CubeTensor) -> CubeTensor {
    if !x.meta.shape().contains(&1) {
        return x;
    }
    let shape = x.meta.shape().clone();
    let strides = unit_strides(&shape, &launch::strides(&x));
    with_layout(x, &shape, &strides)
}

/// An axis of length 1 may have any stride, but Burn sorts it in among the others. Here it gets a
/// place that Burn's elementwise ops keep. In a permuted tensor that is never the fastest: Burn's
/// fusion, working in place on such a tensor, miscomputes the block's other results.
fn unit_strides(shape: &[usize], strides: &[isize]) -> Strides {
    let moving = || (0..shape.len()).filter(|&axis| shape[axis] > 1 && strides[axis] != 0);
    let extent = |from: usize| {
        let later = moving().filter(|&axis| axis >= from);
        later.map(|axis| strides[axis] * shape[axis] as isize).max().unwrap_or(1)
    };
    let permuted = !moving().rev().map(|axis| strides[axis]).is_sorted();
    let fastest = moving().map(|axis| strides[axis]).min();
    let stride = |axis: usize| match shape[axis] {
        1 if permuted => {
            let earlier = moving().rev().filter(|&other| other < axis);
            let tied = earlier.map(|other| strides[other]).find(|&stride| Some(stride) != fastest);
            tied.unwrap_or_else(|| extent(0))
        }
        1 => extent(axis),
        _ => strides[axis],
    };
    (0..shape.len()).map(stride).collect()
}

fn is_reduced_correctly(shape: &[usize], strides: &[isize]) -> bool {
    let axes: Dims =
        shape.iter().zip(strides).map(|(&len, &stride)| Dim { len, stride: stride as _ }).collect();
    if (0..axes.len()).any(|reduced| is_misread(&axes, reduced)) {
        return false;
    }
    // To reduce several axes, Burn folds a run of them that memory holds together into a first one.
    let mut order = strides::memory_order(strides);
    order.retain(|axis| shape[*axis] > 1);
    (0..order.len()).all(|first| {
        let mut len = 1;
        for last in first..order.len() {
            let Dim { len: inner, stride } = axes[order[last]];
            if last > first && axes[order[last - 1]].stride != stride * inner {
                break;
            }
            len *= inner;
            let rest = (0..axes.len()).filter(|axis| !order[first..=last].contains(axis));
            let folded: Dims =
                [Dim { len, stride }].into_iter().chain(rest.map(|a| axes[a])).collect();
            if is_misread(&folded, 0) {
                return false;
            }
        }
        true
    })
}

/// Whether a reduction along one axis loads vectors whose elements are not the ones that it wants.
fn is_misread(axes: &[Dim], reduced: usize) -> bool {
    let Dim { len, stride } = axes[reduced];
    let others = || (0..axes.len()).filter(|&axis| axis != reduced).map(|axis| axes[axis]);
    let widest_dividing = |a: usize, b: usize| 1usize << (a | b | MOST_LANES).trailing_zeros();
    if stride == 1 {
        let least = others().map(|axis| axis.stride).filter(|&stride| stride != 0).min();
        let lanes = widest_dividing(len, least.unwrap_or(0));
        return others().any(|axis| axis.len > 1 && !axis.stride.is_multiple_of(lanes));
    }
    let faster = axes.iter().filter(|axis| axis.stride < stride).map(|axis| axis.len);
    if stride != faster.product::<usize>() {
        return false;
    }
    let mut output: SmallVec<[usize; 8]> = axes.iter().map(|axis| axis.len).collect();
    output[reduced] = 1;
    let output = strides::contiguous(&output);
    let fastest_first = |stride: &dyn Fn(usize) -> usize| {
        let mut order: SmallVec<[usize; 8]> = (0..axes.len()).collect();
        order.sort_by_key(|&axis| stride(axis));
        order.into_iter()
    };
    let input = fastest_first(&|axis| axes[axis].stride).take_while(|&axis| axis != reduced);
    let output = fastest_first(&|axis| output[axis] as usize).filter(|&axis| axis != reduced);
    let shared = input.zip(output).filter(|(a, b)| a == b).map(|(axis, _)| axes[axis].len);
    let lanes = widest_dividing(shared.product(), stride);

    // The output's elements follow each other in the input for this long.
    let mut run = 1;
    let mut outer = others().rev().filter(|axis| axis.len > 1).peekable();
    while let Some(axis) = outer.next_if(|axis| axis.stride == run) {
        run *= axis.len;
    }
    !run.is_multiple_of(lanes) || outer.any(|axis| !axis.stride.is_multiple_of(lanes))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The safe strides of a dense tensor whose axes lie in this order, the slowest first.
    fn dense(shape: &[usize], order: &[usize]) -> Option<Vec<isize>> {
        let stored: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
        let stored = strides::contiguous(&stored);
        let strides: Vec<_> = strides::inverse(order).iter().map(|&place| stored[place]).collect();
        safe_strides(shape, &strides).map(|strides| strides.to_vec())
    }

    #[test]
    fn channels_last_is_kept_unless_a_unit_axis_is_misread() {
        assert_eq!(dense(&[2, 8, 4, 6], &[0, 2, 3, 1]).unwrap(), [192, 1, 48, 8]);
        assert_eq!(dense(&[1, 8, 4, 6], &[0, 2, 3, 1]).unwrap(), [192, 1, 48, 8]);
        assert!(dense(&[2, 8, 4, 4, 4], &[0, 2, 3, 4, 1]).is_some());
        assert!(dense(&[2, 8, 16], &[0, 2, 1]).is_some());
        assert_eq!(dense(&[2, 8, 1, 6], &[0, 2, 3, 1]), None);
    }

    #[test]
    fn an_axis_that_keeps_its_place_among_moved_ones_is_misread_if_it_is_even() {
        assert_eq!(dense(&[2, 8, 4, 14], &[0, 1, 3, 2]), None);
        assert!(dense(&[2, 7, 4, 14], &[0, 1, 3, 2]).is_some());
        assert!(dense(&[2, 8, 12, 64], &[0, 2, 1, 3]).is_some());
    }

    #[test]
    fn unit_axes_alone_do_not_make_a_layout() {
        assert_eq!(dense(&[4, 1, 8, 1], &[3, 0, 2, 1]).unwrap(), [8, 8, 1, 1]);
    }

    #[test]
    fn every_stride_must_suit_the_vectors_along_a_row() {
        assert!(safe_strides(&[2, 3, 4], &[40, 8, 1]).is_some());
        assert_eq!(safe_strides(&[2, 3, 4], &[41, 8, 1]), None);
    }
}
