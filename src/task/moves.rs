//! The one description of how elements move between two tensors.

use burn::tensor::DType;
use smallvec::SmallVec;

use super::{
    axis_map::{AxisMap, Rule},
    number::Number,
    sub_axis::{Place, Reducer, SubAxis},
};

/// Says which element of a *source* tensor each element of a *target* tensor meets.
///
/// A pull reads the source and writes the target. A push goes the other way, and reduces the
/// elements that meet. So each is the gradient of the other.
///
/// There are two stages. First each axis of the source is sliced, padded or repeated by its map.
/// Then the mapped axes are cut into sub-axes, which take their places in the target:
///
/// | Op | Maps | Sub-axes |
/// | --- | --- | --- |
/// | A pad, a repeat, a shift | As the op says | One for each axis |
/// | A pattern, `depth_to_space` | All keep | One for each name |
/// | Sliding windows | The padding | Two on an axis: the window's position, and the tap within it |
///
/// An index on a mapped axis is the sum of `index * from.step` over the sub-axes on it. Windows of 3
/// taps with stride 2 have a position with step 2 and a tap with step 1, so tap 2 of window 0 and
/// tap 0 of window 1 meet the same element. A pattern may split the position or the tap further;
/// see [`Move::counters`].
#[derive(Clone, Debug)]
pub(crate) struct Move {
    /// One for each axis of the source.
    pub maps: Vec<AxisMap>,
    /// From the slowest in the target to the fastest. Together they count through it once.
    pub sub_axes: Vec<SubAxis>,
    /// Every layer asks for [`only_regroups`](Self::only_regroups), so it is worked out once.
    only_regroups: bool,
}

/// Sub-axes that count together like the digits of a number, the fastest first. Together they take
/// [`len`](Self::len) even steps along a mapped axis.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counter(pub SmallVec<[SubAxis; 2]>);

impl Counter {
    pub fn len(&self) -> usize {
        self.0.iter().map(|digit| digit.len).product()
    }

    /// How far one count moves along the mapped axis.
    pub fn step(&self) -> usize {
        self.0.first().map_or(1, |digit| digit.from.step)
    }
}

impl Move {
    /// `sub_axes` may come in any order.
    pub fn new(maps: Vec<AxisMap>, mut sub_axes: Vec<SubAxis>) -> Self {
        // A sub-axis of length 1 matters only if it is all of a mapped axis, which may be a constant.
        let is_whole = |map: &AxisMap| map.output == 1 && !map.is_keep();
        sub_axes.retain(|s| s.len != 1 || s.from != Place::ABSENT && is_whole(&maps[s.from.axis]));
        sub_axes.sort_unstable_by_key(|sub_axis| sub_axis.to.rank());
        let mut moved = Self { maps, sub_axes, only_regroups: false };
        moved.only_regroups =
            moved.keeps_axes() && (0..moved.maps.len()).all(|axis| moved.is_regrouped(axis));
        moved
    }

    /// Maps each axis, and leaves it in its place.
    pub fn of_maps(maps: Vec<AxisMap>) -> Self {
        let sub_axes = maps.iter().enumerate().map(|(axis, map)| {
            let place = Place::new(axis, 1);
            SubAxis::new(map.output, place, place)
        });
        let sub_axes = sub_axes.collect();
        Self::new(maps, sub_axes)
    }

    /// Regroups a source of this shape, and maps no axis.
    pub fn of_sub_axes(source: &[usize], sub_axes: Vec<SubAxis>) -> Self {
        Self::new(source.iter().copied().map(AxisMap::keep).collect(), sub_axes)
    }

    /// The same move into a target that has one axis.
    pub fn flattened(mut self) -> Self {
        let mut step = 1;
        for sub_axis in self.sub_axes.iter_mut().rev() {
            sub_axis.to = Place::new(0, step);
            step *= sub_axis.len.max(1);
        }
        self
    }

    /// Whether every map keeps its axis as it is.
    pub fn keeps_axes(&self) -> bool {
        self.maps.iter().all(AxisMap::is_keep)
    }

    /// Whether a map goes in runs.
    pub fn has_runs(&self) -> bool {
        self.maps.iter().any(|map| matches!(map.rule, Rule::Runs { .. }))
    }

    /// What a push of this dtype gives an element that has no terms.
    ///
    /// The mean of an empty run or axis is NaN, but that of an element under no window is 0. A
    /// maximum starts from the least value there is, and a minimum from the greatest.
    pub fn of_no_terms(&self, reducer: Reducer, dtype: DType) -> Number {
        let [least, greatest] = Number::extremes(dtype);
        let has_windows = || !self.has_runs() && self.repeats().next().is_none();
        match reducer {
            Reducer::Sum => Number::Int(0),
            Reducer::Mean if has_windows() => Number::Int(0),
            Reducer::Mean => Number::Float(f64::NAN),
            Reducer::Maximum => least,
            Reducer::Minimum => greatest,
        }
    }

    /// Whether the move is a pattern's: it maps no axis, and its sub-axes partition each.
    pub fn only_regroups(&self) -> bool {
        self.only_regroups
    }

    /// Whether this axis is treated as a pattern's: it is kept, and its sub-axes partition it.
    pub fn is_regrouped(&self, axis: usize) -> bool {
        self.maps[axis].is_keep() && (self.is_whole(axis) || self.is_partitioned(axis))
    }

    /// Whether each mapped axis is an axis of the target, in the same place.
    pub fn only_maps(&self) -> bool {
        let stays = |s: &SubAxis| s.from == s.to && s.from.step == 1;
        self.sub_axes.iter().all(stays) && (0..self.maps.len()).all(|axis| self.is_whole(axis))
    }

    /// The sub-axes that lie on this axis of the source, in the target's order.
    pub fn along(&self, axis: usize) -> impl Iterator<Item = &SubAxis> + Clone {
        self.sub_axes.iter().filter(move |s| s.from.axis == axis && s.from != Place::ABSENT)
    }

    /// The sub-axes along which the target repeats the source.
    pub fn repeats(&self) -> impl Iterator<Item = &SubAxis> + Clone {
        self.sub_axes.iter().filter(|s| s.from == Place::ABSENT)
    }

    /// Whether this mapped axis goes into the target in one piece.
    pub fn is_whole(&self, axis: usize) -> bool {
        let (mut along, len) = (self.along(axis), self.maps[axis].output);
        match (along.next(), along.next()) {
            (None, _) => len == 1,
            (Some(only), None) => only.len == len && (only.from.step == 1 || len == 1),
            (Some(_), Some(_)) => false,
        }
    }

    /// Whether the sub-axes on this mapped axis reach each of its indices once. Windows do so only
    /// if they lie side by side, with no gap and no tail.
    pub fn is_partitioned(&self, axis: usize) -> bool {
        let [first, second] = self.counters(axis);
        second.0.is_empty() && first.len() == self.maps[axis].output && first.step() == 1
    }

    /// Whether no map but a slice, which is a stride, is shared between sub-axes. Each sub-axis then
    /// adds an offset of its own, whatever the others' indices are.
    pub fn is_separable(&self) -> bool {
        (0..self.maps.len()).all(|axis| !self.shares_map(axis))
    }

    /// Whether this axis keeps the move from being [separable](Self::is_separable).
    pub fn shares_map(&self, axis: usize) -> bool {
        !matches!(self.maps[axis].rule, Rule::Keep | Rule::Slice { .. }) && !self.is_whole(axis)
    }

    /// The sub-axes on this axis, as the counter with the smaller step and the one with the larger.
    /// For windows these are the taps and the positions. For any other op the second is empty.
    pub fn counters(&self, axis: usize) -> [Counter; 2] {
        let mut digits: SmallVec<[SubAxis; 4]> = self.along(axis).copied().collect();
        digits.retain(|digit| digit.len != 1);
        digits.sort_unstable_by_key(|digit| (digit.from.step, digit.len != 0));
        let mut counters: [Counter; 2] = Default::default();
        for digit in digits {
            let carries_on = |counter: &Counter| {
                let last = counter.0.last();
                last.is_none_or(|last| last.from.step * last.len.max(1) == digit.from.step)
            };
            let counter = counters.iter_mut().find(|counter| carries_on(counter));
            counter.expect("an axis has a position and a tap at most").0.push(digit);
        }
        counters
    }

    /// The move that pulls each element back from a target of this shape, with zeros around, if no
    /// element of the source is met twice.
    pub fn inverse(&self, target: &[usize]) -> Option<Self> {
        if self.only_maps() && target.len() == self.maps.len() {
            let maps = self.maps.iter().map(AxisMap::inverse).collect::<Option<_>>()?;
            return Some(Self::of_maps(maps));
        }
        let regroups = self.only_regroups() && self.repeats().next().is_none();
        let back = |s: &SubAxis| SubAxis::new(s.len, s.to, s.from);
        regroups.then(|| Self::of_sub_axes(target, self.sub_axes.iter().map(back).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A move of one axis of length 12, whose sub-axes have these lengths and steps.
    fn on_one_axis(sub_axes: &[(usize, usize)]) -> Move {
        let sub_axis = |(axis, &(len, step)): (usize, &(usize, usize))| {
            SubAxis::new(len, Place::new(0, step), Place::new(axis, 1))
        };
        Move::of_sub_axes(&[12], sub_axes.iter().enumerate().map(sub_axis).collect())
    }

    #[test]
    fn positions_and_taps_are_found_however_they_are_split() {
        let counters = |sub_axes| on_one_axis(sub_axes).counters(0).map(|c| (c.len(), c.step()));
        assert_eq!(counters(&[(5, 2), (4, 1)]), [(4, 1), (5, 2)]);
        assert_eq!(
            counters(&[(2, 4), (2, 2), (3, 2), (2, 1)]).map(|c| c.0).iter().product::<usize>(),
            24
        );
        assert_eq!(counters(&[(3, 4), (4, 1)]), [(12, 1), (1, 1)]);
    }

    #[test]
    fn only_a_move_that_meets_each_element_once_is_inverted() {
        assert!(on_one_axis(&[(3, 4), (4, 1)]).inverse(&[3, 4]).is_some());
        assert!(on_one_axis(&[(5, 2), (4, 1)]).inverse(&[5, 4]).is_none());
        assert!(on_one_axis(&[(2, 5), (5, 1)]).inverse(&[2, 5]).is_none());
    }
}
