//! Checks each op on sequences, describes its kernel, and runs it.
//!
//! To a kernel, the first two axes of a padded batch are one. A reshape, which moves nothing, takes
//! them apart after a pad and joins them before a pack.

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata},
    tensor::Shape,
};

use super::{
    argument::{GivenLengths, Sequences},
    ends::Ends,
};
use crate::{
    dispatch::{Operand, route},
    error::{Call, Error, ensure},
    ops::{
        lengths::{Lengths, Spans},
        pattern::Reduce,
        side::Side,
        stack::{StackOptions, has_fixed_length, stack},
    },
    task::{AxisMap, Extra, Kernel, Move, Rule, SequenceRule, Task},
};

/// `pad_packed`, whose result must have this rank.
pub(super) fn pad(
    x: Operand<Dispatch>,
    sequences: Sequences,
    options: &StackOptions,
    rank: usize,
) -> Result<(DispatchTensor, Lengths), Error> {
    let (packed, dtype, device) = (x.shape(), x.dtype(), x.device());
    let call = Call::new("pad_packed", &packed);
    let mut ends = Ends::new(call, sequences.given, &device)?;
    if !has_fixed_length(call, options, packed.len())? {
        ends =
            ends.read(call, "fix the length with `StackOptions::with_dims([0]).with_size(..)`")?;
    }
    check_packed(call, &ends, sequences.total)?;

    // Each sequence is an item of a stack. One whose length only the device knows counts as empty.
    let count = ends.count();
    let listed = if let Ends::Listed(lengths) = &ends { &lengths[..] } else { &[] };
    let item =
        |index: usize| with_first(listed.get(index).map_or(0, |&len| len as usize), &packed[1..]);
    let mut stack = stack(call, (0..listed.len().max(1)).map(item), dtype, options)?;
    let lens = std::iter::once(count).chain(stack.output[1..].iter().copied());
    stack.output =
        call.output_shape(lens.map(|len| len as i128), format_args!("{count} lengths"))?;
    call.check_rank(&stack.output, rank)?;
    let places = (0..count).flat_map(|index| stack.place(&item(index)));
    let known = Spans::collect(call.op, &stack.output, places)?;

    let (size, before) = (stack.output[1], stack.before);
    let rule = SequenceRule { count, size, before, fill: Some(stack.fill) };
    let mut maps = stack.maps(&item(0)).to_vec();
    maps[0] = AxisMap::new(packed[0], count * size, Rule::Sequences(rule));
    let rows = with_first(count * size, &stack.output[2..]);
    let mut kernel = Kernel::new(call.op, packed.clone(), rows.clone(), Task::of_maps(maps));
    let table = ends.table(call, &mut kernel, packed[0], (dtype, &device))?;
    let spans = match table.as_ref() {
        Extra::RunEnds(ends) => Spans::Packed {
            ends: Box::new(ends.clone().int()),
            total: packed[0],
            before,
            item: stack.place(&with_first(0, &packed[1..])).into_vec(),
        },
        _ => known,
    };
    let apart = Kernel::new(call.op, rows, stack.output, Task::Reshape);
    let batch = route::unary(&apart, route::run(&kernel, x, table)).into_any();
    let lengths = Lengths::new(call.op, &batch, spans);
    Ok((batch, lengths))
}

/// `pack_padded`, whose result must have this rank.
pub(super) fn pack(
    x: Operand<Dispatch>,
    sequences: Sequences,
    rank: usize,
) -> Result<DispatchTensor, Error> {
    let (batch, dtype, device) = (x.shape(), x.dtype(), x.device());
    let call = Call::new("pack_padded", &batch);
    ensure!(call, batch.len() >= 2, "a batch needs an axis of items and one along each sequence");
    let (count, size) = (batch[0], batch[1]);
    let side = match (&sequences.given, sequences.side) {
        (GivenLengths::Batch(lengths), side) => lengths.side_in(call, side)?,
        (_, side) => side.unwrap_or_default(),
    };
    let mut ends = Ends::new(call, sequences.given, &device)?;
    ensure!(call, ends.count() == count, "got {} lengths for {count} items", ends.count());
    if matches!(ends, Ends::Unscanned(_)) && sequences.total.is_none() {
        ends = ends.read(call, "give their sum with `Sequences::with_total`")?;
    }
    let sum = ends.total(call, (size, 1))?;
    let total = sequences.total.or(sum).expect("the lengths were read");
    ensure!(call, total >= 0, "the total {total} is negative");
    let sum = sum.unwrap_or(total);
    ensure!(call, sum == total, "the lengths sum to {sum}, and the total is given as {total}");
    let lens = std::iter::once(total).chain(call.lens().skip(2));
    let packed = call.output_shape(lens, format_args!("a total of {total}"))?;
    call.check_rank(&packed, rank)?;

    let rule = SequenceRule { count, size, before: side == Side::Before, fill: None };
    let map = AxisMap::new(count * size, packed[0], Rule::Sequences(rule));
    let mut kernel = Kernel::along(call.op, with_first(count * size, &batch[2..]), 0, map);
    let joined = Kernel::new(call.op, batch.clone(), kernel.input.clone(), Task::Reshape);
    route::check_fallback::<Dispatch>(&joined, dtype, &device)?;
    let table = ends.table(call, &mut kernel, packed[0], (dtype, &device))?;
    Ok(route::run(&kernel, route::unary(&joined, x), table).into_any())
}

/// `segment_reduce`. It is a push, and the other direction of a repeat with a count for each row.
pub(super) fn reduce(
    x: Operand<Dispatch>,
    sequences: Sequences,
    reduce: Reduce,
) -> Result<DispatchTensor, Error> {
    let (packed, dtype, device) = (x.shape(), x.dtype(), x.device());
    let call = Call::new("segment_reduce", &packed);
    if let Some(needed) = reduce.needs(dtype) {
        return Err(
            call.invalid(format_args!("{reduce:?} needs {needed}, and the input is {dtype:?}"))
        );
    }
    let ends = Ends::new(call, sequences.given, &device)?;
    check_packed(call, &ends, sequences.total)?;
    let (count, total) = (ends.count(), packed[0]);
    let lens = std::iter::once(count as i128).chain(call.lens().skip(1));
    let reduced = call.output_shape(lens, format_args!("{count} lengths"))?;

    let longest = match &ends {
        Ends::Listed(lengths) => lengths.iter().max().map_or(0, |&len| len as usize),
        Ends::Unscanned(_) | Ends::Scanned(..) => total,
    };
    let mut maps: Vec<_> = packed.iter().copied().map(AxisMap::keep).collect();
    maps[0] = AxisMap::new(count, total, Rule::Runs { longest, per_item: false });
    let task = Task::Push(Move::of_maps(maps), reduce.reducer());
    let mut kernel = Kernel::new(call.op, packed.clone(), reduced, task);
    let table = ends.table(call, &mut kernel, total, (dtype, &device))?;
    Ok(route::run(&kernel, x, table).into_any())
}

/// Checks what the host knows of the sequences against axis 0 of the packed input.
fn check_packed(call: Call, ends: &Ends, given: Option<i128>) -> Result<(), Error> {
    let rows = call.shape[0];
    let sum = ends.total(call, (rows, 0))?.or((ends.count() == 0).then_some(0));
    for (what, total) in [("the lengths sum to", sum), ("the total is given as", given)] {
        let total = total.unwrap_or(rows as i128);
        ensure!(call, total == rows as i128, "{what} {total}, and axis 0 has length {rows}");
    }
    Ok(())
}

fn with_first(len: usize, rest: &[usize]) -> Shape {
    std::iter::once(len).chain(rest.iter().copied()).collect()
}
