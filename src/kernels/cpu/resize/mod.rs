//! Resizes a tensor. A nearest resize copies each row straight from the input. The other modes take
//! a pass for each resized axis, a section at a time.

mod axes;
mod dots;
mod lines;
mod pick;
mod reach;
mod rows;
mod sections;
mod shuffles;
mod weigh;

use burn::tensor::{DType, Shape, TensorData};

use self::{axes::merged, pick::PickTable, sections::Sections, weigh::Weights};
use super::{memory::view::View, output};
use crate::{
    error::{Call, Error},
    kernels::recent::Recent,
    task::Sampling,
};

pub(super) fn run(
    call: Call,
    x: &View,
    samplings: &[Option<Sampling>],
    shape: &Shape,
) -> Result<TensorData, Error> {
    // The last axis has other tables than the rest, and they depend on the elements' width.
    static PICKS: Recent<(Sampling, Option<usize>), PickTable> = Recent::new();
    static SINGLES: Recent<(Sampling, bool), Weights<f32>> = Recent::new();
    static DOUBLES: Recent<(Sampling, bool), Weights<f64>> = Recent::new();
    if samplings.iter().flatten().all(Sampling::picks) {
        let axes = merged(x, samplings, |sampling, is_last| {
            let width = is_last.then_some(x.dtype.size());
            PICKS.get((sampling, width), || PickTable::new(call, &sampling, width))
        })?;
        output::new(call, shape, x.dtype, &mut |out| pick::run(x, &axes, out))
    } else if x.dtype == DType::F64 {
        let axes = merged(x, samplings, |sampling, is_last| {
            DOUBLES.get((sampling, is_last), || Weights::new(call, &sampling, is_last))
        })?;
        output::new(call, shape, x.dtype, &mut |out| Sections::new(call, x, &axes).write(out))
    } else {
        let axes = merged(x, samplings, |sampling, is_last| {
            SINGLES.get((sampling, is_last), || Weights::new(call, &sampling, is_last))
        })?;
        output::new(call, shape, x.dtype, &mut |out| Sections::new(call, x, &axes).write(out))
    }
}
