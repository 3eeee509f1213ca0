//! Windows, element by element.

use burn::tensor::DType;
use burn_shapeops::{Border, Reduce};

use crate::{
    patterns,
    reference::{self, Array, indices, linear},
    support::{op::Op, windows::Sliding},
};

pub fn apply(call: &Sliding, x: Array, dtype: DType) -> Array {
    match (&call.output_size, &call.pattern) {
        (None, None) => windows(call, x, dtype),
        (None, Some(pattern)) => patterns::reference::apply(pattern, &windows(call, x, dtype)),
        (Some(size), None) => overlap_add(call, &x, size),
        (Some(size), Some(_)) => {
            overlap_add(call, &patterns::reference::apply(&call.sized_pattern().unwrap(), &x), size)
        }
    }
}

/// The index in the padded tensor of an index into the plain windows.
fn padded_index(call: &Sliding, mut index: Vec<usize>) -> Vec<usize> {
    let taps = index.split_off(index.len() - call.slides.len());
    for (slide, tap) in call.slides.iter().zip(taps) {
        let axis = slide.axis(index.len());
        index[axis] = index[axis] * slide.stride + tap * slide.dilation;
    }
    index
}

fn windows(call: &Sliding, x: Array, dtype: DType) -> Array {
    let (rank, plain) = (x.shape.len(), call.plain_shape(&x.shape));
    let (mut widths, mut borders) = (vec![(0, 0); rank], vec![Border::Edge; rank]);
    for slide in &call.slides {
        widths[slide.axis(rank)] = (slide.padding.0 as i64, slide.padding.1 as i64);
        borders[slide.axis(rank)] = slide.border;
    }
    let padded = reference::apply(&Op::Pad { widths, borders }, x, None, dtype);
    Array::from_fn(plain, |index| padded.at(&padded_index(call, index)))
}

fn overlap_add(call: &Sliding, plain: &Array, size: &[usize]) -> Array {
    let rank = plain.shape.len() - call.slides.len();
    let (mut shape, mut before) = (plain.shape[..rank].to_vec(), vec![0; rank]);
    for (slide, &len) in call.slides.iter().zip(size) {
        (shape[slide.axis(rank)], before[slide.axis(rank)]) = (len, slide.padding.0);
    }
    let mut y = Array { shape, terms: Vec::new() };
    let mut taps = vec![Vec::new(); y.shape.iter().product()];
    for (index, term) in indices(&plain.shape).zip(&plain.terms) {
        let padded = padded_index(call, index);
        let inside =
            |axis: usize| padded[axis].checked_sub(before[axis]).filter(|&i| i < y.shape[axis]);
        if let Some(index) = (0..rank).map(inside).collect::<Option<Vec<_>>>() {
            taps[y.flat(&index)].push(term);
        }
    }
    for taps in taps {
        let shares = if call.reduction == Reduce::Mean { taps.len() } else { 1 };
        y.terms.push(linear(taps.into_iter().map(|term| (1.0 / shares as f64, term))));
    }
    y
}
