//! The lines of a contiguous tensor along a padded axis, and the statistics of their windows.

use std::{cmp::Ordering, ops::Range, sync::OnceLock};

use super::arithmetic::{Element, Exact};
use crate::{
    error::{Call, Error},
    kernels::cpu::memory::threads,
    task::{BorderFill, BorderFormula, Statistic},
};

/// The elements along the padded axis, borders included, at one index of each other axis.
pub(super) struct Line<'a, T> {
    /// From the line's first element on.
    values: &'a mut [T],
    stride: usize,
}

impl<T: Element> Line<'_, T> {
    pub fn get(&self, p: usize) -> T {
        self.values[p * self.stride]
    }

    pub fn set(&mut self, p: usize, value: T::Exact) {
        self.values[p * self.stride] = T::rounded(value);
    }
}

/// Calls `work` on each line, with its index and an empty list that has room for a median's window.
pub(super) fn for_each<T: Element, Listed>(
    call: Call,
    border: &BorderFill,
    shape: &[usize],
    values: &mut [T],
    work: impl Fn(Line<T>, usize, &mut Vec<Listed>) + Sync,
) -> Result<(), Error> {
    let stride: usize = shape[border.axis + 1..].iter().product();
    let listed = match border.formula {
        BorderFormula::Statistic(Statistic::Median, [before, after]) => before.max(after),
        _ => 0,
    };
    // The lines at one index of the axes before theirs are interleaved, so one thread takes them all.
    let (interleaved, refused) = (border.len() * stride, OnceLock::new());
    threads::for_each_chunk(values, interleaved, size_of_val(values), |start, values| {
        let mut list = match call.reserve(listed) {
            Ok(list) => list,
            Err(error) => return drop(refused.set(error)),
        };
        for (values, first) in
            values.chunks_mut(interleaved).zip((start / border.len()..).step_by(stride))
        {
            for line in 0..stride {
                work(Line { values: &mut values[line..], stride }, first + line, &mut list);
            }
        }
    });
    refused.into_inner().map_or(Ok(()), Err)
}

/// One side of a border. Indices count from its edge: inward, or outward in the border.
#[derive(Clone, Copy)]
pub(super) struct BorderSide<'a> {
    pub border: &'a BorderFill,
    /// 0 for the side before the kept elements, and 1 for the side after.
    pub index: usize,
}

impl<'a> BorderSide<'a> {
    /// The sides that have any width.
    pub fn each(border: &'a BorderFill) -> impl Iterator<Item = Self> {
        (0..2).map(move |index| Self { border, index }).filter(|side| side.width() > 0)
    }

    pub fn width(self) -> usize {
        self.border.widths[self.index]
    }

    /// The position of the kept element that is `i` steps in from this side.
    pub fn inside(self, i: usize) -> usize {
        self.border.widths[0] + if self.index == 0 { i } else { self.border.kept - 1 - i }
    }

    /// The position of the border element that is `distance` steps out from the first.
    pub fn outside(self, distance: usize) -> usize {
        let before = self.border.widths[0];
        if self.index == 0 { before - 1 - distance } else { before + self.border.kept + distance }
    }

    /// The positions of the `len` elements next to the border, in the line's order.
    pub fn window(self, len: usize) -> Range<usize> {
        let start = self.inside(0).min(self.inside(len - 1));
        start..start + len
    }
}

/// The window's maximum or minimum, or NaN if it holds one.
pub(super) fn extreme<N: Exact>(window: impl Iterator<Item = N>, statistic: Statistic) -> N {
    let better = if statistic == Statistic::Maximum { Ordering::Greater } else { Ordering::Less };
    let pick = |best: N, value: N| {
        if !best.is_nan() && (value.is_nan() || value.order(best) == better) { value } else { best }
    };
    window.reduce(pick).expect("a window is not empty")
}

/// The positions of the two middle elements of a stable sort, which may be one. `list` holds the
/// window's values meanwhile, at their own width.
pub(super) fn middles<T: Element>(
    window: Range<usize>,
    get: impl Fn(usize) -> T,
    list: &mut Vec<T>,
) -> [usize; 2] {
    list.clear();
    list.extend(window.clone().map(&get));
    let order = |a: &T, b: &T| a.exact().order(b.exact());
    [(window.len() - 1) / 2, window.len() / 2].map(|rank| {
        let (lower, &mut middle, _) = list.select_nth_unstable_by(rank, order);
        let earlier = lower.iter().filter(|value| order(value, &middle).is_eq()).count();
        let mut ties = window.clone().filter(|&p| order(&get(p), &middle).is_eq());
        ties.nth(earlier).expect("the list holds the window")
    })
}
