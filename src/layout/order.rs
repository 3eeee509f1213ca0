//! Runs a kernel with its axes in the order in which its input lies in memory.
//!
//! A convolution on a GPU returns its channels last in memory, and the next one wants them so. A
//! contiguous result in between would cost two transpositions. In the input's order it costs none.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::strides;
use crate::task::{Affine, Arrangement, AxisMap, Kernel, Move, Place, SubAxis, Task};

/// The axes, from the slowest in memory to the fastest.
pub(crate) struct Order(pub SmallVec<[usize; 8]>);

impl Order {
    /// The order of an input with these strides, if its last axis is not the fastest and the
    /// kernel gives the same values in that order.
    #[inline]
    pub fn new(kernel: &Kernel, strides: &[isize]) -> Option<Self> {
        // Other axes take no room in memory, and stay where they are.
        let moving = || (0..strides.len()).filter(|&a| kernel.input[a] > 1 && strides[a] != 0);
        let last = strides[moving().next_back()?].unsigned_abs();
        if moving().all(|axis| strides[axis].unsigned_abs() >= last)
            || kernel.output.len() != strides.len()
        {
            return None;
        }
        let mut sorted: SmallVec<[usize; 8]> = moving().collect();
        sorted.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
        let mut order = Self((0..strides.len()).collect());
        moving().zip(sorted).for_each(|(place, axis)| order.0[place] = axis);
        // A result's axis of length 1 must not be the fastest. If Burn's fusion works in place on
        // such a tensor, it miscomputes the block's other results.
        let fastest = order.0.iter().rposition(|&axis| kernel.output[axis] > 1)?;
        order.0[fastest..].rotate_left(1);
        let same_values = match &kernel.task {
            Task::AddSlice(_) | Task::AddInto(_) => true,
            // The order of the mapped axes decides which constant a corner gets.
            Task::Pull(Move { maps, .. }) => {
                let mut constants = maps.iter().flat_map(AxisMap::constants).flatten();
                let alike = constants.next().is_none_or(|first| constants.all(|c| c == first));
                (alike || order.keeps_mapped_axes(maps)) && order.keeps_items_first(maps)
            }
            // It also decides how a sum rounds.
            Task::Push(moved, _) => {
                moved.only_maps()
                    && order.keeps_mapped_axes(&moved.maps)
                    && order.keeps_items_first(&moved.maps)
            }
            // Only its last bits depend on the order, and a transposition would cost more than it.
            Task::Resize(_) => true,
            Task::Affine(affine) => matches!(affine.arrangement, Arrangement::Same { .. }),
            Task::Reshape
            | Task::Spread(..)
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Pad(_)
            | Task::PadAdjoint(_) => false,
        };
        (same_values && !order.0.is_sorted()).then_some(order)
    }

    /// Whether the axes that have a map stay in their order.
    fn keeps_mapped_axes(&self, maps: &[AxisMap]) -> bool {
        self.0.iter().filter(|&&axis| !maps[axis].is_keep()).is_sorted()
    }

    /// Whether axis 0 stays first, if a table has a row for each of its indices.
    fn keeps_items_first(&self, maps: &[AxisMap]) -> bool {
        self.0[0] == 0 || !maps.iter().any(AxisMap::is_per_item)
    }

    /// The permutation that takes a result in this order back to the kernel's.
    pub fn back(&self) -> SmallVec<[usize; 8]> {
        strides::inverse(&self.0)
    }

    /// The kernel for an input, and an addend, that are permuted to this order.
    pub fn permuted(&self, kernel: &Kernel) -> Kernel {
        let (order, back) = (&self.0, self.back());
        let maps = |maps: &[AxisMap]| order.iter().map(|&axis| maps[axis]).collect();
        let place = |place: Place| match place {
            Place::ABSENT => place,
            Place { axis, step } => Place::new(back[axis], step),
        };
        let moved = |old: &Move| {
            let sub_axis = |s: &SubAxis| SubAxis::new(s.len, place(s.from), place(s.to));
            Move::new(maps(&old.maps), old.sub_axes.iter().map(sub_axis).collect())
        };
        let task = match &kernel.task {
            Task::Pull(old) => Task::Pull(moved(old)),
            Task::Push(old, reducer) => Task::Push(moved(old), *reducer),
            Task::AddSlice(old) => Task::AddSlice(maps(old)),
            Task::AddInto(old) => Task::AddInto(maps(old)),
            Task::Resize(old) => Task::Resize(order.iter().map(|&axis| old[axis]).collect()),
            Task::Affine(affine) => {
                let axis = back[affine.channel_axis(order.len())];
                Task::Affine(Affine { arrangement: Arrangement::Same { axis }, ..affine.clone() })
            }
            Task::Reshape
            | Task::Spread(..)
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Pad(_)
            | Task::PadAdjoint(_) => unreachable!("{:?} has no order", kernel.task),
        };
        let [input, output] = [&kernel.input, &kernel.output]
            .map(|shape| order.iter().map(|&axis| shape[axis]).collect());
        Kernel { input, output, task, run_ends: kernel.run_ends.clone(), ..*kernel }
    }
}
