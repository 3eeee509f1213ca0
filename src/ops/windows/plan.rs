//! Turns windows into one move, which `windows` pulls and `overlap_add` pushes.
//!
//! The move's source is the tensor that the windows slide over, and its maps are the padding. Its
//! target holds the windows. In their *plain* layout each axis counts the windows' positions, and
//! the taps follow as new last axes. A pattern only gives those axes other places in the target.

use burn::tensor::{DType, Shape};
use smallvec::SmallVec;

use super::{
    options::Windows,
    slide::{Slide, Slides},
};
use crate::{
    error::{Call, Error, ensure},
    ops::{
        pad::{Border, moving_edge},
        pattern::{Rearrangement, Reduce},
        plan::Plan,
    },
    task::{AxisMap, Density, Edge, Kernel, Move, Origin, Padding, Place, Reducer, SubAxis, Task},
};

impl Plan {
    /// Plans [`windows`](super::WindowsExt::windows) for an input of this shape and dtype, or with
    /// a pattern [`windows_as`](super::WindowsExt::windows_as).
    pub fn windows(
        shape: impl Into<Shape>,
        dtype: DType,
        windows: &Windows,
        pattern: Option<&str>,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let op = if pattern.is_some() { "windows_as" } else { "windows" };
        let call = Call::new(op, &shape).check_input()?;
        ensure!(call, !matches!(dtype, DType::QFloat(_)), "dtype {dtype:?} must be dequantized");
        let axes = windows.axes_in(call, shape.len())?.into_iter().enumerate();
        let slides = axes.map(|(i, axis)| windows.slide(call, i, axis, shape[axis]));
        let slides: Slides = slides.collect::<Result<_, _>>()?;

        let maps = maps(call, &shape, &slides, |slide| edge(call, dtype, slide))?;
        let plain = plain_shape(call, windows, &shape, &slides)?;
        let Rearrangement { sub_axes, output } = match pattern {
            Some(pattern) => Rearrangement::new(op, pattern, &[], &plain)?,
            None => Rearrangement::identity(plain),
        };
        let task = pull(moved(maps, &slides, sub_axes.into_iter()));
        Ok(Self::of_kernel(dense(Kernel::new(op, shape, output, task))).for_dtype(dtype))
    }

    /// Plans [`overlap_add`](super::WindowsExt::overlap_add) for an input of this shape and dtype,
    /// or with a pattern [`overlap_add_from`](super::WindowsExt::overlap_add_from).
    pub fn overlap_add(
        shape: impl Into<Shape>,
        dtype: DType,
        pattern: Option<&str>,
        windows: &Windows,
        output_size: &[usize],
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let op = if pattern.is_some() { "overlap_add_from" } else { "overlap_add" };
        let call = Call::new(op, &shape).check_input()?;
        let reducer = reducer(call, windows, dtype)?;
        let slides_for = |plain_rank| output_slides(call, windows, plain_rank, output_size);
        let Rearrangement { sub_axes, output: plain } = match pattern {
            Some(pattern) => Rearrangement::with_output_lengths(op, pattern, &shape, |rank| {
                Ok(known_lengths(rank, &slides_for(rank)?))
            })?,
            None => Rearrangement::identity(shape.clone()),
        };
        let slides = slides_for(plain.len())?;
        let output = output_shape(call, &plain, &slides)?;

        // A constant is the border whose places belong to no element, so a push drops them.
        let maps = maps(call, &output, &slides, |_| Ok(Edge::Constant([0; 2])))?;
        let from_plain = sub_axes.into_iter().map(|s| SubAxis::new(s.len, s.to, s.from));
        let moved = moved(maps, &slides, from_plain);
        // Windows that lie side by side need no sums.
        let task = match moved.inverse(&shape) {
            Some(inverse) => pull(inverse),
            None => Task::Push(moved, reducer),
        };
        Ok(Self::of_kernel(dense(Kernel::new(op, shape, output, task))).for_dtype(dtype))
    }
}

/// The checks of `windows` that need no input, for the module `op`.
pub(crate) fn check_windows(op: &'static str, windows: &Windows) -> Result<(), Error> {
    let call = Call::new(op, &[]);
    windows.check(call)?;
    // The dtype is not known yet, and f64 refuses no fill.
    windows.borders.iter().try_for_each(|border| moving_border(call, DType::F64, border).map(drop))
}

/// The checks of `overlap_add` that need no input, for the module `op`.
pub(crate) fn check_overlap_add(
    op: &'static str,
    windows: &Windows,
    output_size: &[usize],
) -> Result<(), Error> {
    let call = Call::new(op, &[]);
    windows.check(call)?;
    reducer(call, windows, DType::F64)?;
    output_slides(call, windows, 2 * windows.axes(), output_size).map(drop)
}

fn moving_border(call: Call, dtype: DType, border: &Border) -> Result<Edge, Error> {
    moving_edge(call, dtype, border)?.ok_or_else(|| {
        call.invalid(format_args!("border {border:?} computes its values; apply it with pad_with"))
    })
}

fn edge(call: Call, dtype: DType, slide: &Slide) -> Result<Edge, Error> {
    let Slide { axis, len, border, .. } = slide;
    ensure!(
        call,
        *len > 0 || matches!(border, Border::Constant(..)),
        "border {border:?} cannot extend axis {axis}, since it is empty"
    );
    moving_border(call, dtype, border)
}

fn reducer(call: Call, windows: &Windows, dtype: DType) -> Result<Reducer, Error> {
    ensure!(
        call,
        dtype.is_float() || dtype.is_int() || dtype.is_uint(),
        "dtype {dtype:?} has no sum"
    );
    match windows.reduction {
        Reduce::Sum => Ok(Reducer::Sum),
        Reduce::Mean if dtype.is_float() => Ok(Reducer::Mean),
        Reduce::Mean => {
            Err(call.invalid(format_args!("Mean needs floats, and the input is {dtype:?}")))
        }
        other @ (Reduce::Max | Reduce::Min) => {
            Err(call.invalid(format_args!("the reduction is {other:?}, and must be Sum or Mean")))
        }
    }
}

/// The windows on the result of an `overlap_add`, whose plain windows have this rank.
fn output_slides(
    call: Call,
    windows: &Windows,
    plain_rank: usize,
    output_size: &[usize],
) -> Result<Slides, Error> {
    let (size, count) = (&windows.size, windows.axes());
    ensure!(
        call,
        output_size.len() == count,
        "output_size {output_size:?} must have as many entries as size {size:?}"
    );
    ensure!(
        call,
        plain_rank >= 2 * count,
        "windows of size {size:?} need {count} axes of positions and {count} of taps, not rank {plain_rank}"
    );
    let axes = windows.axes_in(call, plain_rank - count)?.into_iter().enumerate();
    axes.map(|(i, axis)| windows.slide(call, i, axis, output_size[i])).collect()
}

/// For each axis of the plain windows, its length if the windows decide it.
fn known_lengths(plain_rank: usize, slides: &[Slide]) -> Vec<Option<usize>> {
    let mut lengths = vec![None; plain_rank - slides.len()];
    slides.iter().for_each(|slide| lengths[slide.axis] = Some(slide.positions));
    lengths.extend(slides.iter().map(|slide| Some(slide.taps)));
    lengths
}

/// The shape of the plain windows on a tensor of shape `source`.
fn plain_shape(
    call: Call,
    windows: &Windows,
    source: &[usize],
    slides: &[Slide],
) -> Result<Shape, Error> {
    let known = known_lengths(source.len() + slides.len(), slides);
    let lens =
        known.iter().enumerate().map(|(axis, len)| len.unwrap_or_else(|| source[axis]) as i128);
    let axes: SmallVec<[usize; 3]> = slides.iter().map(|slide| slide.axis).collect();
    call.output_shape(lens, format_args!("size {:?} on axes {axes:?}", windows.size))
}

/// The shape that plain windows of this shape add up to, if they are the ones that `slides` give.
fn output_shape(call: Call, plain: &[usize], slides: &[Slide]) -> Result<Shape, Error> {
    let (positions, taps) = plain.split_at(plain.len() - slides.len());
    let mut output: Shape = positions.into();
    for (slide, &taps) in slides.iter().zip(taps) {
        let Slide { axis, len, .. } = *slide;
        ensure!(
            call,
            taps == slide.taps,
            "the windows have size {} on axis {axis}, and the input has {taps} taps",
            slide.taps
        );
        ensure!(
            call,
            positions[axis] == slide.positions,
            "output size {len} on axis {axis} has {} windows, and the input has {}",
            slide.positions,
            positions[axis]
        );
        output[axis] = len;
    }
    let axes: SmallVec<[usize; 3]> = slides.iter().map(|slide| slide.axis).collect();
    let lens = output.iter().map(|&len| len as i128);
    call.output_shape(lens, format_args!("the output size on axes {axes:?}"))
}

/// The maps that pad a tensor of shape `source`, with what `edge` gives for each axis.
fn maps(
    call: Call,
    source: &[usize],
    slides: &[Slide],
    edge: impl Fn(&Slide) -> Result<Edge, Error>,
) -> Result<Vec<AxisMap>, Error> {
    let mut maps: Vec<_> = source.iter().copied().map(AxisMap::keep).collect();
    for slide in slides {
        let padding = Padding::new(slide.before, slide.len, edge(slide)?);
        let map = AxisMap::pad(slide.len, slide.padded, 0, padding);
        maps[slide.axis] =
            if slide.positions == 1 && slide.taps == 1 { first_of(map) } else { map };
    }
    // The padded tensor is never stored, but kernels count through it.
    call.output_shape(maps.iter().map(|map| map.output as i128), "the padding")?;
    Ok(maps)
}

/// The map whose one output is the first of `map`. A move has no sub-axis for a single tap of a
/// single window, so there the map alone must say what is read.
fn first_of(map: AxisMap) -> AxisMap {
    match map.segments(0..1, &[]).next().expect("a window fits").origin {
        Origin::Read { index, .. } => AxisMap::slice(map.input, &(index..index + 1).into()),
        Origin::Fill(bits) => {
            AxisMap::pad(map.input, 1, 0, Padding::new(1, 0, Edge::Constant([bits; 2])))
        }
    }
}

/// The move of these windows. `layout` leads from their plain layout to the target.
fn moved(maps: Vec<AxisMap>, slides: &[Slide], layout: impl Iterator<Item = SubAxis>) -> Move {
    // Where each axis of the plain layout lies on the padded source.
    let mut places: SmallVec<[Place; 8]> =
        (0..maps.len()).map(|axis| Place::new(axis, 1)).collect();
    slides.iter().for_each(|slide| places[slide.axis].step = slide.stride);
    places.extend(slides.iter().map(|slide| Place::new(slide.axis, slide.dilation)));

    let on_source = |sub_axis: SubAxis| {
        let Place { axis, step } = places[sub_axis.from.axis];
        SubAxis { from: Place::new(axis, step * sub_axis.from.step), ..sub_axis }
    };
    let mut sub_axes: Vec<_> = layout.filter(|sub_axis| sub_axis.len != 1).map(on_source).collect();
    // A mapped axis of length 1 keeps a sub-axis, since it may be a constant. Any place will do.
    let single = slides.iter().filter(|slide| maps[slide.axis].output == 1);
    sub_axes
        .extend(single.map(|slide| SubAxis::new(1, Place::new(slide.axis, 1), Place::new(0, 1))));
    Move::new(maps, sub_axes)
}

/// The pull of a move, or a reshape if that leaves the elements in their order.
fn pull(moved: Move) -> Task {
    match moved.only_regroups() && moved.sub_axes.is_sorted_by_key(|s| s.from.rank()) {
        true => Task::Reshape,
        false => Task::Pull(moved),
    }
}

/// Asks for a contiguous result. Some windows could be a strided view of the input, but they are
/// promised as a plain tensor, which a matrix product can read as it is.
fn dense(kernel: Kernel) -> Kernel {
    Kernel { density: Density::Kept, ..kernel }
}
