//! Kernels under Burn's fusion.
//!
//! This is built whenever a GPU feature is on. Burn's default features make the GPU backend a
//! `Fusion` without any feature that this crate could see.

mod constants;

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape},
};
use burn_fusion::{
    Fusion, FusionBackend,
    custom::{
        CustomOpIr, HandleContainer, OperationFn, OperationIr, OperationOutput, StreamId, TensorIr,
    },
};

use super::primitives::Primitives;
use crate::{
    kernels::stock::{self, Operand},
    layout::strides,
    task::{Affine, Arrangement, AxisMap, Extra, Kernel, Rule, Task},
};

/// The largest alignment that a runtime asks of a view into a buffer.
const VIEW_ALIGNMENT: usize = 256;

// A custom op ends a fusion block. Where stock ops would join the block around them instead, they
// save whole passes over memory, so those kernels are left to them. Never with an empty tensor:
// Burn takes a length of 1 to broadcast to 0, and then leaves the block's other results unwritten.
impl<B: FusionBackend + Primitives> Primitives for Fusion<B> {
    fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        match &kernel.task {
            _ if kernel.is_all_zeros() => defer(kernel, x, None),
            Task::Affine(affine) if fuses_safely(affine, &kernel.input) => {
                Operand::Float(stock::affine::run(x, affine, constants::floats::<Self>))
            }
            _ => defer(kernel, x, None),
        }
    }

    fn launch_with(x: Operand<Self>, extra: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        match &kernel.task {
            _ if kernel.is_all_zeros() => defer(kernel, x, Some(extra)),
            Task::AddSlice(maps) if fuses_well(maps, x.dtype()) => {
                stock::run(kernel, x, Extra::Addend(extra))
            }
            _ => defer(kernel, x, Some(extra)),
        }
    }
}

/// Whether this is elementwise, and clear of a fault in Burn. An odd stride on an axis of length 1
/// rules out vectors for that tensor. Working in place on it, Burn still indexes it by vectors if it
/// can read the statistics so, which takes an even number of channels.
fn fuses_safely(affine: &Affine, shape: &Shape) -> bool {
    matches!(affine.arrangement, Arrangement::Same { .. })
        && !(shape.contains(&1) && affine.std.len().is_multiple_of(2))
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

/// Queues the kernel as a custom op, to run on the inner backend.
fn defer<B: FusionBackend + Primitives>(
    kernel: &Kernel,
    x: Operand<Fusion<B>>,
    extra: Option<Operand<Fusion<B>>>,
) -> Operand<Fusion<B>> {
    let x = x.into_any();
    let client = x.client.clone();
    let output = TensorIr::uninit(
        client.create_empty_handle(),
        kernel.output.clone(),
        kernel.dtype(x.dtype),
    );
    let (x, extra) = (x.into_ir(), extra.map(|extra| extra.into_any().into_ir()));
    let description = CustomOpIr {
        id: kernel.op.into(),
        inputs: std::iter::once(&x).chain(&extra).cloned().collect(),
        outputs: vec![output.clone()],
        scalars: Vec::new(),
    };
    let kernel = kernel.clone();
    let run = OperationFn(move |handles: &mut HandleContainer<B::Handle>| {
        let x = resolve::<B>(handles, &x);
        let result = match &extra {
            None => B::launch(x, &kernel),
            Some(extra) => B::launch_with(x, resolve(handles, extra), &kernel),
        };
        match result {
            Operand::Float(y) => handles.register_float_tensor::<B>(&output.id, y),
            Operand::Int(y) => handles.register_int_tensor::<B>(&output.id, y),
            Operand::Bool(y) => handles.register_bool_tensor::<B>(&output.id, y),
        }
        Ok(())
    });
    Operand::from_any(
        client.register(StreamId::current(), OperationIr::Custom(description), run).output(),
    )
}

fn resolve<B: FusionBackend>(
    handles: &mut HandleContainer<B::Handle>,
    tensor: &TensorIr,
) -> Operand<B> {
    match tensor.dtype {
        DType::Bool(_) => Operand::Bool(handles.get_bool_tensor::<B>(tensor)),
        dtype if dtype.is_float() => Operand::Float(handles.get_float_tensor::<B>(tensor)),
        _ => Operand::Int(handles.get_int_tensor::<B>(tensor)),
    }
}
