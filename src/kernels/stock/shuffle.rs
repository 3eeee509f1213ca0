//! A shuffle as reshapes and permutes.

use burn::backend::Backend;

use crate::kernels::{Operand, digit::Digit};

/// The highest rank that every backend reshapes to.
const MAX_RANK: usize = 6;

/// The shuffled elements, in no particular shape.
pub(super) fn run<B: Backend>(mut x: Operand<B>, digits: &[Digit]) -> Operand<B> {
    // For each digit of `x`, its position in the output.
    let mut order: Vec<usize> = (0..digits.len()).collect();
    order.sort_by_key(|&digit| digits[digit].from.rank());
    let size = |group: &[usize]| group.iter().map(|&digit| digits[digit].len).product::<usize>();
    let position =
        |order: &[usize], digit| order.iter().position(|&d| d == digit).expect("a permutation");

    // Bring leading digits into place one by one, until one permute can do the rest.
    let placed = digits.len().saturating_sub(MAX_RANK - 1);
    for digit in 0..placed {
        let at = position(&order, digit);
        if at != digit {
            let groups = [&order[..digit], &order[digit..at], &order[at..=at], &order[at + 1..]];
            x = x.reshape(groups.map(size)).permute(&[0, 2, 1, 3]);
            order[digit..=at].rotate_right(1);
        }
    }
    let (head, rest) = order.split_at(placed);
    let shape = std::iter::once(size(head)).chain(rest.iter().map(|&digit| digits[digit].len));
    let axes =
        std::iter::once(0).chain((placed..digits.len()).map(|digit| 1 + position(rest, digit)));
    x.reshape(shape.collect::<Vec<_>>()).permute(&axes.collect::<Vec<_>>())
}
