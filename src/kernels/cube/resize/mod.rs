//! Resizes two axes in a launch. Where their taps are many, it takes a launch for each axis.
//!
//! The shader is the same either way: the axis that waits gets a table that copies. So the sizes
//! decide how many launches there are, but never which shader.

mod index;
mod pick;
mod tap_table;
mod weigh;

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;

use self::tap_table::TapTable;
use super::support::launch::real;
use crate::{
    error::{Call, Error},
    task::{Kernel, Sampling},
};

/// The most taps of two axes, multiplied, for one launch. With more, the second launch costs less
/// than the loads that it saves.
const MOST_TAPS_TOGETHER: usize = 36;

/// Whether a table, or a result between two launches, might not fit a buffer of `max_bytes`.
pub(super) fn needs_host(
    kernel: &Kernel,
    samplings: &[Option<Sampling>],
    dtype: DType,
    max_bytes: u64,
) -> bool {
    let tables = samplings.iter().flatten().map(|sampling| TapTable::most_bytes(sampling, dtype));
    let width = if picks(samplings) { dtype.size() } else { real(dtype).size() };
    let between = kernel.input.num_elements().max(kernel.output.num_elements()) as u64;
    tables.chain([between * width as u64]).any(|bytes| bytes > max_bytes)
}

fn picks(samplings: &[Option<Sampling>]) -> bool {
    samplings.iter().flatten().all(Sampling::picks)
}

pub(super) fn run(
    call: Call,
    mut x: CubeTensor,
    samplings: &[Option<Sampling>],
) -> Result<CubeTensor, Error> {
    let (dtype, picks) = (x.dtype, picks(samplings));
    let launches = schedule(call, samplings, if picks { DType::F32 } else { real(dtype) })?;
    for (turn, launch) in launches.iter().enumerate() {
        let mut shape: Shape = x.meta.shape().clone();
        launch
            .iter()
            .filter_map(|(axis, table)| Some((axis.as_ref()?, table)))
            .for_each(|(&axis, table)| shape[axis] = table.outputs);
        // A half float is rounded once, by the last launch.
        let stored = if turn + 1 == launches.len() { dtype } else { real(dtype) };
        x = if picks {
            pick::run(&x, launch, &shape)
        } else {
            weigh::run(&x, launch, &shape, stored)
        };
    }
    Ok(x)
}

/// The launches, each with the table of an earlier axis and that of a later one. An axis that has
/// no partner is paired with `None`, which stands for an axis of length 1.
fn schedule(
    call: Call,
    samplings: &[Option<Sampling>],
    real: DType,
) -> Result<Vec<index::AxisPair>, Error> {
    let copy = |len: usize| TapTable::copy(call, len, real);
    let mut launches = Vec::new();
    for axes in Sampling::in_order(samplings).chunks(2) {
        let [(first, one), rest @ ..] = axes else { unreachable!("a chunk is not empty") };
        let ones = TapTable::stages(call, one, real)?;
        let Some((second, other)) = rest.first() else {
            let unit = copy(1)?;
            launches
                .extend(ones.iter().map(|one| [(None, unit.clone()), (Some(*first), one.clone())]));
            continue;
        };
        let others = TapTable::stages(call, other, real)?;
        let mut launch = |one: &TapTable, other: &TapTable| {
            let mut pair = [(Some(*first), one.clone()), (Some(*second), other.clone())];
            pair.sort_by_key(|(axis, _)| *axis);
            launches.push(pair);
        };
        match (&ones[..], &others[..]) {
            ([one], [other]) if one.turns * other.turns <= MOST_TAPS_TOGETHER => launch(one, other),
            _ => {
                let (waiting, done) = (copy(other.input())?, copy(one.output())?);
                ones.iter().for_each(|one| launch(one, &waiting));
                others.iter().for_each(|other| launch(&done, other));
            }
        }
    }
    Ok(launches)
}
