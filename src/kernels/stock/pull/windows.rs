//! Windows as a list of indices, which stock ops can select or add by.

use crate::task::{Move, Place, SubAxis};

/// A move whose windows have been laid side by side, so that the rest is a plain regrouping.
pub(crate) struct SideBySide {
    /// Each axis that has windows, with the indices of the mapped axis that they hold in turn.
    pub lists: Vec<(usize, Vec<i64>)>,
    /// The move's sub-axes, with their places in those lists.
    pub sub_axes: Vec<SubAxis>,
}

impl SideBySide {
    pub fn new(moved: &Move) -> Self {
        let (mut lists, mut sub_axes) = (Vec::new(), moved.sub_axes.clone());
        sub_axes.retain(|sub_axis| sub_axis.len != 1);
        for axis in (0..moved.maps.len()).filter(|&axis| !moved.is_partitioned(axis)) {
            let mut list = vec![0];
            let along = |s: &&mut SubAxis| s.from.axis == axis && s.from != Place::ABSENT;
            for SubAxis { len, from, .. } in sub_axes.iter_mut().rev().filter(along) {
                let step = std::mem::replace(&mut from.step, list.len()) as i64;
                let starts = (0..*len as i64).map(|index| index * step);
                list = starts.flat_map(|start| list.iter().map(move |at| start + at)).collect();
            }
            lists.push((axis, list));
        }
        Self { lists, sub_axes }
    }
}
