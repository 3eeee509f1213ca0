//! Computes one axis's borders from its interior.

use super::{
    arithmetic::{Element, Exact},
    line::{self, BorderSide, Line, extreme, middles},
};
use crate::{
    error::{Call, Error},
    task::{BorderFill, BorderFormula, Statistic},
};

pub(super) fn run<T: Element>(
    call: Call,
    border: &BorderFill,
    shape: &[usize],
    values: &mut [T],
) -> Result<(), Error> {
    line::for_each(call, border, shape, values, |mut line, _, list| {
        BorderSide::each(border).for_each(|side| fill(side, &mut line, list));
    })
}

fn fill<T: Element>(side: BorderSide, line: &mut Line<T>, list: &mut Vec<T>) {
    let (border, width) = (side.border, side.width());
    let inside = |line: &Line<T>, i| line.get(side.inside(i)).exact();
    let value = match border.formula {
        BorderFormula::Constant(values) => Exact::from_number(values[side.index]),
        BorderFormula::Ramp(ends) => {
            let (end, edge) = (Exact::from_number(ends[side.index]), inside(line, 0));
            for distance in 0..width {
                line.set(
                    side.outside(distance),
                    Exact::ramp(end, edge, width - 1 - distance, width),
                );
            }
            return;
        }
        BorderFormula::Odd { skip } => {
            let (near, far) = (inside(line, 0), inside(line, border.kept - 1));
            for distance in 0..width {
                let term = border.odd_term(skip, distance);
                line.set(
                    side.outside(distance),
                    Exact::odd(term, inside(line, term.index), near, far),
                );
            }
            return;
        }
        BorderFormula::Statistic(statistic, lengths) => {
            let (window, exact) = (side.window(lengths[side.index]), |p| line.get(p).exact());
            match statistic {
                Statistic::Maximum | Statistic::Minimum => extreme(window.map(exact), statistic),
                Statistic::Mean => Exact::mean(window.map(exact)),
                Statistic::Median => {
                    window.clone().map(exact).find(|value| value.is_nan()).unwrap_or_else(|| {
                        Exact::mean(middles(window, |p| line.get(p), list).into_iter().map(exact))
                    })
                }
            }
        }
    };
    (0..width).for_each(|distance| line.set(side.outside(distance), value));
}
