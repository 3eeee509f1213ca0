//! Windows and their overlap-add in stock ops.

use burn::{
    backend::{
        Dispatch,
        ops::{FloatTensorOps, ModuleOps},
    },
    tensor::{DType, Device, IndexingUpdateOp, Slice, ops::UnfoldOptions},
};
use burn_shapeops::{Border, Reduce};

use crate::{
    stock::{self, Form, indices, unary},
    stock_patterns::{self, Step},
    support::{
        pattern::Pattern,
        tensor::Any,
        windows::{Slide, Sliding},
    },
};

/// The backward pass of Burn's `unfold` fills a tensor for each window. With more windows than this
/// it takes seconds, and is far from the fastest form.
const MOST_UNFOLDED_WINDOWS: usize = 256;
/// With more taps than this, a slice for each is far from the fastest form.
const MOST_SLICED_TAPS: usize = 16;

pub fn forms<'a>(
    call: &'a Sliding,
    shape: &'a [usize],
    dtype: DType,
    device: &Device,
) -> Vec<Form<'a>> {
    match &call.output_size {
        None => windows(call, shape, dtype, device),
        Some(_) if !dtype.is_float() => Vec::new(),
        Some(size) => overlap_add(call, shape, size, dtype, device),
    }
}

/// Each way to pad, followed by each way to cut the windows, and by the pattern.
fn windows<'a>(
    call: &'a Sliding,
    shape: &'a [usize],
    dtype: DType,
    device: &Device,
) -> Vec<Form<'a>> {
    let (rank, plain) = (shape.len(), call.plain_shape(shape));
    let (mut widths, mut borders) = (vec![(0, 0); rank], vec![Border::Edge; rank]);
    for slide in &call.slides {
        widths[slide.axis(rank)] = (slide.padding.0 as i64, slide.padding.1 as i64);
        borders[slide.axis(rank)] = slide.border;
    }
    // Each way to pad is quick beside the windows, so the first stands for all.
    let pad = || stock::pad(&widths, &borders, shape, dtype, device).swap_remove(0);
    let most = |count: fn(&Slide, usize) -> usize| {
        call.slides.iter().map(|slide| count(slide, shape[slide.axis(rank)])).max().unwrap_or(0)
    };
    let mut cuts: Vec<Cut> = vec![selected];
    if !device.is_autodiff() || most(Slide::positions) <= MOST_UNFOLDED_WINDOWS {
        cuts.push(unfolded);
    }
    if most(|slide, _| slide.size) <= MOST_SLICED_TAPS {
        cuts.push(sliced);
    }
    let form = |cut: Cut| {
        let axes = call.slides.iter().map(|slide| (slide, slide.axis(rank)));
        let steps: Vec<_> =
            axes.map(|(slide, axis)| cut(*slide, axis, plain[axis], device)).collect();
        let (pad, arrange) = (pad(), rearrange(call.pattern.as_ref(), &plain));
        unary(move |x| arrange(steps.iter().fold(pad(x, None), |x, step| step(x))))
    };
    let mut forms: Vec<_> = cuts.into_iter().map(form).collect();
    if let Some((size, options)) = columns(call, rank, dtype) {
        forms.push(unary(move |x| Any(Dispatch::unfold4d(x.0, size, options.clone()))));
    }
    forms
}

/// Makes the step that cuts this many windows along an axis, and puts their taps last.
type Cut = fn(Slide, usize, usize, &Device) -> Step;

/// Burn's `unfold`, which is a view.
fn unfolded(slide: Slide, axis: usize, _: usize, _: &Device) -> Step {
    Box::new(move |x| {
        let x = x.unfold(axis, slide.span(), slide.stride);
        let last = x.shape().len() - 1;
        if slide.dilation == 1 { x } else { every(x, last, 0, slide.size, slide.dilation) }
    })
}

/// One `select` of every tap of every window.
fn selected(slide: Slide, axis: usize, positions: usize, device: &Device) -> Step {
    let sources = tap_indices(slide, positions, device);
    Box::new(move |x| {
        let mut shape = x.shape().to_vec();
        shape.splice(axis..=axis, [positions, slide.size]);
        let mut order: Vec<_> = (0..shape.len()).collect();
        order[axis + 1..].rotate_left(1);
        x.select(axis, &sources).reshape(shape).permute(&order)
    })
}

/// A slice for each tap, and a `cat` of them.
fn sliced(slide: Slide, axis: usize, positions: usize, _: &Device) -> Step {
    Box::new(move |x| {
        let rank = x.shape().len();
        let taps = (0..slide.size).map(|tap| {
            let tap = every(x.clone(), axis, tap * slide.dilation, positions, slide.stride);
            let shape = [&[1], &tap.shape()[..]].concat();
            tap.reshape(shape)
        });
        Any::cat(taps.collect(), 0).permute(&Vec::from_iter((1..=rank).chain([0])))
    })
}

/// The `count` elements along `axis` that are `step` apart, from `first` on.
fn every(x: Any, axis: usize, first: usize, count: usize, step: usize) -> Any {
    let mut slices: Vec<_> = x.shape().iter().map(|&len| Slice::from(0..len)).collect();
    let end = first + (count - 1) * step + 1;
    slices[axis] = Slice::new(first as isize, Some(end as isize), step as isize);
    x.slice(&slices)
}

/// The index on the padded axis of each tap of each window.
fn tap_indices(slide: Slide, positions: usize, device: &Device) -> Any {
    let taps =
        |position| (0..slide.size).map(move |tap| position * slide.stride + tap * slide.dilation);
    indices((0..positions).flat_map(taps), device)
}

fn rearrange(pattern: Option<&Pattern>, shape: &[usize]) -> Step {
    match pattern {
        Some(pattern) => stock_patterns::forms(pattern, shape).swap_remove(0),
        None => Box::new(|x| x),
    }
}

/// The arguments of `unfold4d` or `fold4d`, if the call on a tensor of this rank is one of those.
fn columns(call: &Sliding, rank: usize, dtype: DType) -> Option<([usize; 2], UnfoldOptions)> {
    let slides: [Slide; 2] = call.slides[..].try_into().ok()?;
    let sides = call.pattern.as_ref()?.text.split("->").map(str::trim);
    let fits = rank == 4
        && dtype.is_float()
        && sides.filter(|side| ["b c h w i j", "b (c i j) (h w)"].contains(side)).count() == 2
        && slides.map(|slide| slide.axis(rank)) == [2, 3]
        && slides.iter().all(|s| s.padding.0 == s.padding.1 && s.border == Border::constant(0));
    let [stride, padding, dilation] =
        [slides.map(|s| s.stride), slides.map(|s| s.padding.0), slides.map(|s| s.dilation)];
    fits.then(|| (slides.map(|s| s.size), UnfoldOptions::new(stride, padding, dilation)))
}

/// A `select_assign` that adds into zeros for each axis, and `fold4d`. A mean divides by counts made ahead.
fn overlap_add<'a>(
    call: &'a Sliding,
    shape: &[usize],
    size: &'a [usize],
    dtype: DType,
    device: &Device,
) -> Vec<Form<'a>> {
    let pattern = call.sized_pattern();
    let plain = pattern.as_ref().map_or_else(|| shape.to_vec(), |p| p.axes(shape).output());
    let rank = plain.len() - size.len();
    let add_up = || {
        // The last axis holds the taps of the last windows, so those go first.
        let axes = call.slides.iter().zip(size).rev();
        let steps: Vec<_> =
            axes.map(|(slide, &len)| added(*slide, slide.axis(rank), len, device)).collect();
        move |x| steps.iter().fold(x, |x, step| step(x))
    };
    let (arrange, add) = (rearrange(pattern.as_ref(), shape), add_up());
    let mut forms = vec![unary(move |x| add(arrange(x)))];
    if let Some((taps, options)) = columns(call, rank, dtype) {
        forms.push(unary(move |x| {
            Any(Dispatch::fold4d(x.0, [size[0], size[1]], taps, options.clone()))
        }));
    }
    if call.reduction == Reduce::Sum {
        return forms;
    }
    let slides_along = |axis| call.slides.iter().any(|slide| slide.axis(rank) == axis);
    let one_item: Vec<_> =
        (0..plain.len()).map(|a| if a >= rank || slides_along(a) { plain[a] } else { 1 }).collect();
    let ones = Dispatch::float_ones(one_item.into(), device.as_dispatch(), dtype.into());
    let counts = Dispatch::float_clamp_min(add_up()(Any(ones)).0, 1.into());
    let divided = |sum: Form<'a>| {
        let counts = counts.clone();
        unary(move |x| Any(Dispatch::float_div(sum(x, None).0, counts.clone())))
    };
    forms.into_iter().map(divided).collect()
}

/// Adds up the windows along `axis`, whose taps are the last axis, into `len` elements.
fn added(slide: Slide, axis: usize, len: usize, device: &Device) -> Step {
    let targets = tap_indices(slide, slide.positions(len), device);
    Box::new(move |x| {
        let mut shape = x.shape().to_vec();
        let mut order: Vec<_> = (0..shape.len()).collect();
        order[axis + 1..].rotate_right(1);
        shape[axis] *= shape.pop().expect("the taps");
        let taps = x.permute(&order).reshape(&shape[..]);
        shape[axis] = slide.padded(len);
        let zeros =
            Dispatch::float_zeros(shape.into(), taps.device().as_dispatch(), taps.dtype().into());
        let sums = Dispatch::float_select_assign(
            zeros,
            axis,
            targets.0.clone(),
            taps.0,
            IndexingUpdateOp::Add,
        );
        every(Any(sums), axis, slide.padding.0, len, 1)
    })
}
