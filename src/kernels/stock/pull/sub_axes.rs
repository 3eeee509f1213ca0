//! A move's sub-axes, as reshapes, permutes and expands.

use burn::backend::{Backend, TensorMetadata};

use crate::{
    kernels::stock::support::MAX_RANK,
    operand::Operand,
    task::{Place, SubAxis},
};

/// The elements in the order in which the sub-axes are listed, in no particular shape.
pub(crate) fn run<B: Backend>(x: Operand<B>, sub_axes: &[SubAxis]) -> Operand<B> {
    let moved: Vec<_> = sub_axes.iter().copied().filter(|s| !is_repeated(s)).collect();
    repeat(permute(x, &moved), sub_axes)
}

fn is_repeated(sub_axis: &SubAxis) -> bool {
    sub_axis.from == Place::ABSENT
}

/// Puts all the sub-axes of `x` into the order in which they are listed.
fn permute<B: Backend>(mut x: Operand<B>, sub_axes: &[SubAxis]) -> Operand<B> {
    let (lens, mut order) = blocks(sub_axes);
    let size = |group: &[usize]| group.iter().map(|&block| lens[block]).product::<usize>();
    let position =
        |order: &[usize], block| order.iter().position(|&b| b == block).expect("a permutation");

    // Bring leading blocks into place one by one, until one permute can do the rest.
    let placed = lens.len().saturating_sub(MAX_RANK - 1);
    for block in 0..placed {
        let at = position(&order, block);
        if at != block {
            let groups = [&order[..block], &order[block..at], &order[at..=at], &order[at + 1..]];
            x = x.reshape(groups.map(size)).permute(&[0, 2, 1, 3]);
            order[block..=at].rotate_right(1);
        }
    }
    if order.is_sorted() {
        return x;
    }
    let (head, rest) = order.split_at(placed);
    let shape = std::iter::once(size(head)).chain(rest.iter().map(|&block| lens[block]));
    let axes = std::iter::once(0).chain((placed..lens.len()).map(|b| 1 + position(rest, b)));
    x.reshape(shape.collect::<Vec<_>>()).permute(&axes.collect::<Vec<_>>())
}

/// Joins the sub-axes that stay neighbours. Returns the lengths of these blocks in the output's
/// order, and their positions there in the input's order.
fn blocks(sub_axes: &[SubAxis]) -> (Vec<usize>, Vec<usize>) {
    let place = |s: &SubAxis| sub_axes.iter().filter(|t| t.from.rank() < s.from.rank()).count();
    let blocks: Vec<_> = sub_axes.chunk_by(|a, b| place(a) + 1 == place(b)).collect();
    let mut order: Vec<_> = (0..blocks.len()).collect();
    order.sort_by_key(|&block| blocks[block][0].from.rank());
    (blocks.into_iter().map(elements).collect(), order)
}

/// Expands `x`, which has the other sub-axes in order, along those that are repeated.
fn repeat<B: Backend>(mut x: Operand<B>, sub_axes: &[SubAxis]) -> Operand<B> {
    let (mut outer, mut inner) = (x.shape().num_elements(), 1);
    for run in sub_axes.chunk_by(|a, b| is_repeated(a) == is_repeated(b)).rev() {
        let len = elements(run);
        match is_repeated(&run[0]) {
            true => x = x.reshape([outer, 1, inner]).expand([outer, len, inner]),
            false => outer /= len,
        }
        inner *= len;
    }
    x
}

fn elements(sub_axes: &[SubAxis]) -> usize {
    sub_axes.iter().map(|sub_axis| sub_axis.len).product()
}
