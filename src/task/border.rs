//! The pad modes that compute their border.

use super::{axis_map::AxisMap, number::Number};

/// A pad with at least one border that is computed.
#[derive(Clone, Debug)]
pub(crate) struct ComputedPad {
    /// Give the result its size, with zeros where a border is still to be computed. A border that
    /// only moves elements commutes with the others, so all of those are done here.
    pub maps: Vec<AxisMap>,
    /// Overwrite those zeros, axis by axis. An adjoint goes through them last to first, adds each
    /// border's gradient to the interior's, and leaves the maps' adjoint to crop the border.
    pub borders: Vec<BorderFill>,
}

/// Fills the `widths` on both sides of the `kept` elements of `axis`, on every line along it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BorderFill {
    pub axis: usize,
    pub widths: [usize; 2],
    pub kept: usize,
    pub formula: BorderFormula,
}

/// Pairs hold the side before, then the side after.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BorderFormula {
    Constant([Number; 2]),
    /// Odd reflection. The mirror image skips `skip` elements: 1 for reflect, 0 for symmetric.
    Odd {
        skip: usize,
    },
    Ramp([Number; 2]),
    /// A statistic of this many elements next to the border.
    Statistic(Statistic, [usize; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Maximum,
    Minimum,
    Mean,
    Median,
}

/// One element of an odd reflection: `x[index]`, or `2 * near - x[index]` if `mirrored`, plus
/// `drift * (near - far)`. `near` and `far` are the edge elements, and `index` counts from `near`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OddTerm {
    pub index: usize,
    pub mirrored: bool,
    pub drift: usize,
}

impl ComputedPad {
    /// Whether the gradient depends on the values.
    pub fn depends_on_order(&self) -> bool {
        self.borders.iter().any(BorderFill::depends_on_order)
    }

    /// The borders that have a gradient, in the order in which an adjoint takes them.
    pub fn backwards(&self) -> impl Iterator<Item = &BorderFill> {
        let is_constant = |fill: &BorderFill| matches!(fill.formula, BorderFormula::Constant(_));
        self.borders.iter().rev().filter(move |fill| !is_constant(fill))
    }
}

impl BorderFill {
    pub fn len(&self) -> usize {
        self.widths[0] + self.kept + self.widths[1]
    }

    /// Whether the gradient depends on the values.
    pub fn depends_on_order(&self) -> bool {
        matches!(self.formula, BorderFormula::Statistic(statistic, _) if statistic != Statistic::Mean)
    }

    /// The element that lies `distance` past the first of the border.
    pub fn odd_term(&self, skip: usize, distance: usize) -> OddTerm {
        let span = self.kept - skip;
        let (turns, offset) = (distance / span, distance % span + skip);
        let mirrored = turns.is_multiple_of(2);
        OddTerm {
            index: if mirrored { offset } else { self.kept - 1 - offset },
            mirrored,
            drift: turns.next_multiple_of(2),
        }
    }
}
