//! Adds the gradient of one axis's borders to its interior's.
//!
//! What both sides give an element is summed in f64 with its own gradient, and then stored once.

use std::ops::Range;

use super::{
    arithmetic::{Element, Exact, without_overflow},
    line::{self, BorderSide, Line, extreme, middles},
};
use crate::{
    error::{Call, Error},
    kernels::cpu::{memory::view::View, pull::locate},
    layout::Source,
    task::{BorderFill, BorderFormula, Statistic},
};

/// The gradient of one side's border, which goes to the elements that the border was computed from.
/// They lie within `takers`.
struct SideGradient<'a> {
    side: BorderSide<'a>,
    takers: Range<usize>,
    rule: Taken,
}

/// Which of the takers get how much.
enum Taken {
    /// A mean or a ramp: each gets this.
    All(f64),
    /// A maximum or a minimum: each that ties with `best` gets `share`.
    Ties { best: f64, share: f64 },
    /// A median: each of two positions gets `half`.
    Middles { positions: [usize; 2], half: f64 },
    /// An odd reflection: each gets its mirror images' gradients. The element at this side's edge
    /// also gets `near`, and the one at the other edge `far`.
    Images { skip: usize, near: f64, far: f64 },
}

/// `forward` is the forward pass's result, of type `T`, for an order statistic.
pub(super) fn run<T: Element<Exact = f64>, A: Element<Exact = f64>>(
    call: Call,
    border: &BorderFill,
    shape: &[usize],
    forward: Option<&View>,
    grads: &mut [A],
) -> Result<(), Error> {
    let saved = forward.map(|y| {
        let others = (0..shape.len()).filter(|&axis| axis != border.axis);
        let lines = Source::view(y.offset, others.map(|axis| (shape[axis], y.strides[axis])));
        (y.elements::<T>(), lines, y.strides[border.axis])
    });
    line::for_each(call, border, shape, grads, |mut line, index, list| {
        let saved = saved.as_ref().map(|(values, lines, stride)| {
            (values, lines.offset + locate(&lines.axes, index), stride)
        });
        let value = |p: usize| {
            let (values, first, stride) = saved.expect("an order statistic saves its result");
            values[(first + p as isize * stride) as usize]
        };
        let mut sides = BorderSide::each(border).map(|side| share(side, &line, value, list));
        let shares = [sides.next(), sides.next()];
        drop(sides);
        // The two sides' takers may overlap, and each is stored once.
        let mut done = 0;
        for takers in shares.iter().flatten().map(|share| share.takers.clone()) {
            for p in takers.start.max(done)..takers.end {
                let given = shares.iter().flatten().filter(|share| share.takers.contains(&p));
                let given = given.map(|share| share.to(p, &line, value));
                line.set(p, given.fold(line.get(p).exact(), |sum, share| sum + share));
            }
            done = takers.end;
        }
    })
}

/// Sums one side's border in `line`. `value` reads the forward pass's result, and `list` is room for a
/// median's window.
fn share<'a, T: Element<Exact = f64>, A: Element<Exact = f64>>(
    side: BorderSide<'a>,
    line: &Line<A>,
    value: impl Fn(usize) -> T + Copy,
    list: &mut Vec<T>,
) -> SideGradient<'a> {
    let (border, width) = (side.border, side.width());
    // The border's gradients, each times its weight, over a divisor.
    let total = |weight: &dyn Fn(usize) -> usize, divisor: usize| {
        let weights = || {
            (0..width)
                .map(|distance| (distance, weight(distance)))
                .filter(|&(_, weight)| weight > 0)
        };
        without_overflow(|scale| {
            let grads = weights().map(|(distance, weight)| {
                line.get(side.outside(distance)).exact() * scale * weight as f64
            });
            grads.sum::<f64>() / divisor as f64
        })
    };
    let (reach, rule) = match border.formula {
        BorderFormula::Constant(_) => unreachable!("a constant has no gradient"),
        BorderFormula::Ramp(_) => (1, Taken::All(total(&|distance| width - 1 - distance, width))),
        BorderFormula::Odd { skip } => {
            let term = |distance| border.odd_term(skip, distance);
            let near = total(
                &|distance| term(distance).drift + 2 * usize::from(term(distance).mirrored),
                1,
            );
            let far = -total(&|distance| term(distance).drift, 1);
            (border.kept.min(width + skip), Taken::Images { skip, near, far })
        }
        BorderFormula::Statistic(statistic, lengths) => {
            let (len, window) = (lengths[side.index], side.window(lengths[side.index]));
            let rule = match statistic {
                Statistic::Mean => Taken::All(total(&|_| 1, len)),
                Statistic::Median => Taken::Middles {
                    positions: middles(window, value, list),
                    half: total(&|_| 1, 2),
                },
                Statistic::Maximum | Statistic::Minimum => {
                    let values = window.map(|p| value(p).exact());
                    let best = extreme(values.clone(), statistic);
                    let ties = values.filter(|value| value.order(best).is_eq()).count();
                    Taken::Ties { best, share: total(&|_| 1, ties) }
                }
            };
            (len, rule)
        }
    };
    SideGradient { side, takers: side.window(reach), rule }
}

impl SideGradient<'_> {
    /// What the element at `p`, one of the takers, gets.
    fn to<T: Element<Exact = f64>, A: Element<Exact = f64>>(
        &self,
        p: usize,
        line: &Line<A>,
        value: impl Fn(usize) -> T,
    ) -> f64 {
        let given = |takes: bool, share: f64| if takes { share } else { -0.0 };
        match self.rule {
            Taken::All(share) => share,
            Taken::Ties { best, share } => given(value(p).exact().order(best).is_eq(), share),
            Taken::Middles { positions, half } => {
                given(p == positions[0], half) + given(p == positions[1], half)
            }
            Taken::Images { skip, near, far } => {
                let (side, last) = (self.side, self.side.border.kept - 1);
                let (i, span) = (p.abs_diff(side.inside(0)), last + 1 - skip);
                let image = |turn: usize| {
                    let (sign, offset) =
                        if turn.is_multiple_of(2) { (-1.0, i) } else { (1.0, last - i) };
                    let distance = turn * span + offset.checked_sub(skip)?;
                    (distance < side.width())
                        .then(|| sign * line.get(side.outside(distance)).exact())
                };
                let images: f64 = (0..side.width().div_ceil(span)).filter_map(image).sum();
                images + given(i == 0, near) + given(i == last, far)
            }
        }
    }
}
