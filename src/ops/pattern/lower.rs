//! From two groupings of the same sub-axes to a task. Patterns and blocks both end here.

use smallvec::SmallVec;

use crate::task::{
    Move, Place, Reducer, SubAxis, Task,
    sub_axis::{in_output_order, invert},
};

/// A sub-axis, as a part of one of a tensor's axes.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub axis: usize,
    pub sub_axis: usize,
}

/// All the sub-axes of a tensor, from the slowest to the fastest.
pub(crate) type Members = SmallVec<[Member; 12]>;

impl Member {
    pub fn new(axis: usize, sub_axis: usize) -> Self {
        Self { axis, sub_axis }
    }
}

/// The task that regroups sub-axes of these lengths from the input's axes into the output's. It
/// repeats along a sub-axis that the input lacks, and `reducer` runs along one that the output lacks.
/// The caller has checked that no axis's length overflows.
pub(crate) fn lower(
    lens: &[usize],
    (input_shape, input): (&[usize], &[Member]),
    (output_shape, output): (&[usize], &[Member]),
    reducer: Option<Reducer>,
) -> Task {
    let sub_axes = sub_axes(lens, input, output);
    let reduces = sub_axes.last().is_some_and(|last| last.to == Place::ABSENT);
    let in_place = || {
        sub_axes.iter().all(|sub_axis| sub_axis.from != Place::ABSENT)
            && sub_axes.is_sorted_by_key(|sub_axis| sub_axis.from.rank())
    };
    match reducer {
        Some(reducer) if reduces => {
            Task::Push(Move::of_sub_axes(output_shape, invert(&sub_axes)), reducer)
        }
        _ if in_place() => Task::Reshape,
        _ => Task::Pull(Move::of_sub_axes(input_shape, sub_axes)),
    }
}

/// The sub-axes of these lengths, each with its place in the input and in the output.
pub(super) fn sub_axes(lens: &[usize], input: &[Member], output: &[Member]) -> Vec<SubAxis> {
    let unplaced = |&len: &usize| SubAxis::new(len, Place::ABSENT, Place::ABSENT);
    let mut sub_axes: Vec<_> = lens.iter().map(unplaced).collect();
    places(lens, input).for_each(|(i, place)| sub_axes[i].from = place);
    places(lens, output).for_each(|(i, place)| sub_axes[i].to = place);
    in_output_order(sub_axes)
}

/// Each member's sub-axis and place.
fn places(lens: &[usize], members: &[Member]) -> impl Iterator<Item = (usize, Place)> {
    members.iter().rev().scan(None, |next: &mut Option<Place>, member| {
        let step = next.filter(|next| next.axis == member.axis).map_or(1, |next| next.step);
        // An empty sub-axis counts as one long, since a step of 0 would mean that there is none.
        *next = Some(Place::new(member.axis, step.saturating_mul(lens[member.sub_axis].max(1))));
        Some((member.sub_axis, Place::new(member.axis, step)))
    })
}
