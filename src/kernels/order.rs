//! Runs a kernel with its axes in the order in which its input lies in memory.
//!
//! A convolution on a GPU returns its channels last in memory, and the next one wants them so. A
//! contiguous result in between would cost two transpositions. In the input's order it costs none.

use std::cmp::Reverse;

use burn::backend::Backend;
use smallvec::SmallVec;

use super::{
    AxisMap, Kernel, Operand, Rule, Task,
    digit::{Digit, Place, in_output_order},
};

/// The axes, from the slowest in memory to the fastest.
pub(super) struct Order(SmallVec<[usize; 8]>);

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
            Task::Shuffle(_) | Task::AddSlice(_) | Task::AddInto(_) => true,
            // The order of the mapped axes decides a corner's constant, and how a sum rounds.
            Task::Gather(maps) | Task::GatherSum(maps) => {
                maps.len() == strides.len()
                    && order.0.iter().filter(|&&axis| maps[axis].rule != Rule::Keep).is_sorted()
            }
            _ => false,
        };
        (same_values && !order.0.is_sorted()).then_some(order)
    }

    /// Has `launch` run the kernel on permuted operands, and permutes its result back.
    pub fn run<B: Backend>(
        &self,
        kernel: &Kernel,
        x: Operand<B>,
        second: Option<Operand<B>>,
        launch: impl FnOnce(&Kernel, Operand<B>, Option<Operand<B>>) -> Operand<B>,
    ) -> Operand<B> {
        let order = &self.0;
        let mut back = order.clone();
        order.iter().enumerate().for_each(|(place, &axis)| back[axis] = place);
        let maps = |maps: &[AxisMap]| order.iter().map(|&axis| maps[axis]).collect();
        let place = |place: Place| Place::new(back[place.axis], place.step);
        let digit = |digit: &Digit| Digit::new(digit.len, place(digit.from), place(digit.to));
        let addend = |second: Option<Operand<B>>| second.map(|second| second.permute(order));
        let (task, second) = match &kernel.task {
            Task::Shuffle(digits) => {
                (Task::Shuffle(in_output_order(digits.iter().map(digit).collect())), second)
            }
            Task::Gather(old) => (Task::Gather(maps(old)), second),
            Task::GatherSum(old) => (Task::GatherSum(maps(old)), second),
            Task::AddSlice(old) => (Task::AddSlice(maps(old)), addend(second)),
            Task::AddInto(old) => (Task::AddInto(maps(old)), addend(second)),
            task => unreachable!("{task:?} has no order"),
        };
        let [input, output] = [&kernel.input, &kernel.output]
            .map(|shape| order.iter().map(|&axis| shape[axis]).collect());
        launch(&Kernel::new(kernel.op, input, output, task), x.permute(order), second)
            .permute(&back)
    }
}

#[cfg(all(test, feature = "flex"))]
mod tests {
    use burn::tensor::{DType, TensorData};
    use burn_flex::{Flex, FlexTensor};

    use crate::{
        Border,
        backend::{PadOps, PadPlan},
    };

    fn padded_strides(stored: [usize; 3], axes: [usize; 3]) -> Vec<isize> {
        let x = FlexTensor::from_data(TensorData::full(stored, 1f32)).permute(&axes);
        let plan = PadPlan::new([2, 3, 4], DType::F32, [(1, 1); 2], Border::Edge).unwrap();
        Flex::float_pad_with(x, &plan).layout().strides().to_vec()
    }

    #[test]
    fn channels_stay_last_in_memory() {
        assert_eq!(padded_strides([3, 4, 2], [2, 0, 1]), [1, 12, 2]);
    }

    #[test]
    fn whole_rows_give_a_contiguous_result() {
        assert_eq!(padded_strides([3, 2, 4], [1, 0, 2]), [30, 6, 1]);
    }
}
