//! What a pull reads, where sub-axes may share a map.

use crate::{
    layout::{MappedAxis, Source, Strides},
    task::{Move, Place, Rule, SubAxis},
};

/// A [`Source`], and the mapped axes that it cannot hold because several of its axes share them, as
/// the position and the tap of a window share its padding.
#[derive(Clone)]
pub(crate) struct Reads {
    pub source: Source,
    pub shared: Vec<SharedAxis>,
}

#[derive(Clone)]
pub(crate) struct SharedAxis {
    pub axis: MappedAxis,
    /// How far each of the source's axes moves along this one.
    pub steps: Strides,
}

impl From<Source> for Reads {
    fn from(source: Source) -> Self {
        Self { source, shared: Vec::new() }
    }
}

impl Reads {
    /// What a pull reads from an input with these strides.
    pub fn new(strides: &[isize], moved: &Move) -> Self {
        if moved.is_separable() {
            return Source::new(0, strides, moved).into();
        }
        let is_padded = |&axis: &usize| matches!(moved.maps[axis].rule, Rule::Pad { .. });
        Self::sharing(strides, moved, &(0..strides.len()).filter(is_padded).collect::<Vec<_>>())
    }

    /// The same, with these axes as the shared ones. The others must be kept or sliced.
    pub fn sharing(strides: &[isize], moved: &Move, shared: &[usize]) -> Self {
        let mut source = Source::view(0, []);
        // Each map as a source has it, which moves the first element into the offset.
        let axes = moved.maps.iter().zip(strides).map(|(map, &stride)| {
            let alone = Source::gather(0, &[stride], &[*map]);
            source.offset += alone.offset;
            alone.axes.first().copied().unwrap_or(MappedAxis::direct(1, 0))
        });
        let axes: Vec<_> = axes.collect();
        let is_shared = |s: &SubAxis| s.from != Place::ABSENT && shared.contains(&s.from.axis);
        let mut places = Vec::new();
        for stretch in moved.sub_axes.chunk_by(|a, b| !is_shared(a) && !is_shared(b)) {
            if is_shared(&stretch[0]) {
                source.axes.push(MappedAxis::direct(stretch[0].len, 0));
                places.push(stretch[0].from);
            } else {
                let axis = |s: &SubAxis| (s.len, axes[s.from.axis].stride * s.from.step as isize);
                source.axes.extend(Source::view(0, stretch.iter().map(axis)).axes);
                places.resize(source.axes.len(), Place::ABSENT);
            }
        }
        let shared = shared.iter().map(|&axis| {
            let step = |place: &Place| if place.axis == axis { place.step as isize } else { 0 };
            SharedAxis { axis: axes[axis], steps: places.iter().map(step).collect() }
        });
        Self { shared: shared.collect(), source }
    }

    /// The same reads in groups of `factor` elements, if all those are contiguous and aligned.
    pub fn grouped(&self, factor: usize) -> Option<Self> {
        let mut grouped = self.clone();
        let along_row = |shared: &SharedAxis| shared.steps.last().is_some_and(|&step| step != 0);
        let row = grouped.shared.iter().position(along_row);
        let whole =
            |value: &mut isize| (*value % factor as isize == 0).then(|| *value /= factor as isize);
        for (index, shared) in grouped.shared.iter_mut().enumerate() {
            if Some(index) != row {
                whole(&mut shared.axis.stride)?;
                continue;
            }
            // The rows run along this axis, so its map and its steps count in groups too.
            let mut alone = Source::view(0, []);
            alone.axes.push(shared.axis);
            shared.axis = alone.grouped(factor)?.axes[0];
            let (last, outer) = shared.steps.split_last_mut()?;
            (*last == 1).then_some(())?;
            outer.iter_mut().try_for_each(whole)?;
            grouped.source.axes.last_mut()?.stride = 1;
        }
        grouped.source = grouped.source.grouped(factor)?;
        if row.is_some() {
            grouped.source.axes.last_mut()?.stride = 0;
        }
        Some(grouped)
    }
}
