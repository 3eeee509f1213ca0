//! Lets a kernel join the elementwise ops around it, where stock ops that Burn fuses can do its job.
//!
//! A custom op ends a fusion block, which costs a chain two launches and their passes over memory.
//! But alone, our kernel is the faster, and it chooses a layout that Burn reads correctly. Burn does
//! not tell what is queued, nor take a new fuser once it runs. So two things decide:
//!
//! - An input that something else holds is written to memory whatever we do. Our kernel reads it.
//! - Any other may be the middle of a chain, and gets stock ops. Where one arithmetic op is
//!   enough, our kernel still runs unless Burn does fuse that op: see [`queue::described`].

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape},
};
use burn_fusion::{Fusion, FusionBackend};
use burn_ir::{BinaryOpIr, NumericOperationIr, OperationIr};

use super::{constants, queue};
use crate::{
    dispatch::primitives::Primitives,
    kernels::{
        cube::{Content, Table},
        stock::{self, Operand},
    },
    layout::strides,
    task::{Affine, Arrangement, AxisMap, Direction, Edge, Extra, Kernel, Rule, Task},
};

/// The largest alignment that a runtime asks of a view into a buffer.
const VIEW_ALIGNMENT: usize = 256;
/// Up to this many elements, a repeat's time is its launch's, and Burn's slower indexing is free.
const SMALL_REPEAT: usize = 1 << 19;
/// A pad is as likely to stand between convolutions, where a `select` would lose their layout.
const SMALL_PAD: usize = 1 << 12;
/// The most indices that a `select` may need uploaded.
const SMALL_TABLE: usize = 1 << 12;

type Fused<B> = Operand<Fusion<B>>;

pub(super) fn run<B: FusionBackend + Primitives>(
    kernel: &Kernel,
    x: Fused<B>,
    extra: Extra<Fused<B>>,
) -> Fused<B> {
    // Never with an empty tensor: Burn takes a length of 1 to broadcast to 0, and then leaves the
    // block's other results unwritten.
    let empty = kernel.input.contains(&0) || kernel.output.contains(&0);
    if empty || !x.can_mut() || x.dtype() == DType::Flex32 {
        return queue::custom(kernel, x, extra.tensor());
    }
    match &kernel.task {
        Task::Affine(affine) if fuses_safely(affine, &kernel.input) => normalize(kernel, x, affine),
        Task::AddSlice(maps) if fuses_well(maps, x.dtype()) => add(kernel, x, extra.addend(), maps),
        Task::Gather(maps) if x.dtype().is_float() && matches!(extra, Extra::None) => {
            gather(kernel, x, maps)
        }
        Task::Reshape
        | Task::Shuffle(_)
        | Task::Reduce(..)
        | Task::ReduceAdjoint(..)
        | Task::Gather(_)
        | Task::GatherSum(_)
        | Task::Scan { .. }
        | Task::Affine(_)
        | Task::AddSlice(_)
        | Task::AddInto(_)
        | Task::Pad(_)
        | Task::PadAdjoint(_) => queue::custom(kernel, x, extra.tensor()),
    }
}

/// Whether this is elementwise, and clear of a fault in Burn. An odd stride on an axis of length 1
/// rules out vectors for that tensor. Working in place on it, Burn still indexes it by vectors if it
/// can read the statistics so, which takes an even number of channels.
fn fuses_safely(affine: &Affine, shape: &Shape) -> bool {
    matches!(affine.arrangement, Arrangement::Same { .. })
        && !(shape.contains(&1) && affine.std.len().is_multiple_of(2))
}

/// A gradient in f32 or f64 is one op. Otherwise there are several, which Burn fuses even alone.
fn normalize<B: FusionBackend + Primitives>(
    kernel: &Kernel,
    x: Fused<B>,
    affine: &Affine,
) -> Fused<B> {
    if stock::affine::shifts(affine) || affine.scale != 1.0 || x.dtype().size() < 4 {
        let upload = constants::floats::<Fusion<B>>;
        return Operand::Float(stock::affine::run(x, affine, &kernel.output, upload));
    }
    let shape = stock::affine::statistics_shape(affine, x.rank()).into();
    let content = Content::floats(affine.std.iter().copied());
    let std =
        constants::tensor::<Fusion<B>>(Table { dtype: x.dtype(), shape, content }, &x.device());
    queue::described(kernel.clone(), x, None, |lhs, _, out| {
        // `std` is held until the op is queued, even if the cache lets go of it.
        let (dtype, rhs) = (out.dtype, std.clone().into_any().into_ir());
        let operands = BinaryOpIr { lhs, rhs, out };
        OperationIr::NumericFloat(
            dtype,
            match affine.direction {
                Direction::Normalize => NumericOperationIr::Div(operands),
                Direction::Restore => NumericOperationIr::Mul(operands),
            },
        )
    })
}

/// Whether Burn would take this slice of a contiguous tensor without copying it, and read it in
/// vectors. Odd rows would make the whole fused block go element by element.
fn fuses_well(maps: &[AxisMap], dtype: DType) -> bool {
    if maps.last().is_some_and(|row| !row.output.is_multiple_of(2)) {
        return false;
    }
    let shape: Shape = maps.iter().map(|map| map.input).collect();
    let (mut skipped_before, mut skipped_after) = (0, 0);
    for (map, stride) in maps.iter().zip(strides::contiguous(&shape)) {
        match map.rule {
            Rule::Keep => {}
            Rule::Slice { start, step: 1 } => {
                skipped_before += start * stride as usize;
                skipped_after += (map.input - start - map.output) * stride as usize;
            }
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Pad { .. } => {
                return false;
            }
        }
    }
    [skipped_before, skipped_after]
        .iter()
        .all(|skipped| (skipped * dtype.size()).is_multiple_of(VIEW_ALIGNMENT))
}

/// A stock slice, which is a view, and a sum.
fn add<B: FusionBackend + Primitives>(
    kernel: &Kernel,
    a: Fused<B>,
    b: Fused<B>,
    maps: &[AxisMap],
) -> Fused<B> {
    let whole = Task::AddSlice(kernel.input.iter().copied().map(AxisMap::keep).collect());
    let whole = Kernel::new(kernel.op, kernel.input.clone(), kernel.output.clone(), whole);
    queue::described(whole, a, Some(stock::sliced(b, maps)), |lhs, rhs, out| {
        let dtype = out.dtype;
        let add = NumericOperationIr::Add(BinaryOpIr { lhs, rhs: rhs.expect("the addend"), out });
        match dtype.is_float() {
            true => OperationIr::NumericFloat(dtype, add),
            false => OperationIr::NumericInt(dtype, add),
        }
    })
}

/// A small gather along one axis is a `select` or a `cat`. Either joins the ops after it.
fn gather<B: FusionBackend + Primitives>(
    kernel: &Kernel,
    x: Fused<B>,
    maps: &[AxisMap],
) -> Fused<B> {
    let mut mapped = maps.iter().enumerate().filter(|(_, map)| !map.is_keep());
    let (Some((axis, &map)), None) = (mapped.next(), mapped.next()) else {
        return queue::custom(kernel, x, None);
    };
    let (len, device) = (kernel.output.num_elements(), x.device());
    let listed = map.output <= SMALL_TABLE && maps.len() == kernel.output.len();
    let selects = match map.rule {
        Rule::Keep | Rule::Slice { .. } => false,
        Rule::Repeat { .. } => len <= SMALL_REPEAT,
        Rule::Runs { .. } => len <= SMALL_REPEAT && kernel.run_ends.is_some(),
        Rule::Pad { padding, .. } => match padding.edge {
            // A fused `cat` keeps its input's memory order, which is safe only up to rank 3.
            Edge::Constant(fills)
                if len <= SMALL_PAD && maps.len() <= 3 && padding.kept == map.input =>
            {
                return cat(
                    x,
                    axis,
                    [padding.before, map.output - padding.before - map.input],
                    fills,
                );
            }
            Edge::Constant(_) => false,
            Edge::Replicate | Edge::Reflect | Edge::Symmetric | Edge::Wrap => len <= SMALL_PAD,
        },
    };
    if !(selects && listed) {
        return queue::custom(kernel, x, None);
    }
    let content = Content::Sources(map, kernel.run_ends.clone());
    let table = Table { dtype: DType::I32, shape: [map.output].into(), content };
    x.select(axis, constants::tensor::<Fusion<B>>(table, &device).int())
}

fn cat<B: FusionBackend>(
    x: Fused<B>,
    axis: usize,
    widths: [usize; 2],
    fills: [u64; 2],
) -> Fused<B> {
    let [before, after] = [0, 1].map(|side| {
        let mut shape = x.shape();
        shape[axis] = widths[side];
        let table = Table { dtype: x.dtype(), shape, content: Content::Filled(fills[side]) };
        (widths[side] > 0).then(|| constants::tensor(table, &x.device()))
    });
    Operand::cat([before, Some(x), after].into_iter().flatten().collect(), axis)
}
