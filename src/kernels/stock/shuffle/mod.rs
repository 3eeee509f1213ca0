//! A shuffle as reshapes and permutes.

use burn::backend::Backend;

use crate::{kernels::stock::operand::Operand, task::SubAxis};

/// The highest rank that every backend reshapes to.
const MAX_RANK: usize = 6;

/// The shuffled elements, in no particular shape.
pub(super) fn run<B: Backend>(mut x: Operand<B>, sub_axes: &[SubAxis]) -> Operand<B> {
    // For each sub-axis of `x`, its position in the output.
    let mut order: Vec<usize> = (0..sub_axes.len()).collect();
    order.sort_by_key(|&sub_axis| sub_axes[sub_axis].from.rank());
    let size =
        |group: &[usize]| group.iter().map(|&sub_axis| sub_axes[sub_axis].len).product::<usize>();
    let position = |order: &[usize], sub_axis| {
        order.iter().position(|&d| d == sub_axis).expect("a permutation")
    };

    // Bring leading sub-axes into place one by one, until one permute can do the rest.
    let placed = sub_axes.len().saturating_sub(MAX_RANK - 1);
    for sub_axis in 0..placed {
        let at = position(&order, sub_axis);
        if at != sub_axis {
            let groups =
                [&order[..sub_axis], &order[sub_axis..at], &order[at..=at], &order[at + 1..]];
            x = x.reshape(groups.map(size)).permute(&[0, 2, 1, 3]);
            order[sub_axis..=at].rotate_right(1);
        }
    }
    let (head, rest) = order.split_at(placed);
    let shape =
        std::iter::once(size(head)).chain(rest.iter().map(|&sub_axis| sub_axes[sub_axis].len));
    let axes = std::iter::once(0)
        .chain((placed..sub_axes.len()).map(|sub_axis| 1 + position(rest, sub_axis)));
    x.reshape(shape.collect::<Vec<_>>()).permute(&axes.collect::<Vec<_>>())
}
