//! Puts a kernel into the fusion stream's queue, to run later on the inner backend.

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
use burn_ir::TensorId;

use crate::{
    dispatch::{items::Items, primitives::Primitives},
    operand::Operand,
    task::{Kernel, Parts},
};

/// Queues the kernel as a custom op.
pub(super) fn kernel<B: FusionBackend + Primitives>(
    kernel: Kernel,
    x: Operand<Fusion<B>>,
    extra: Vec<Operand<Fusion<B>>>,
) -> Operand<Fusion<B>> {
    let x = x.into_any();
    let client = x.client.clone();
    let (id, dtype) = (client.create_empty_handle(), kernel.dtype(x.dtype));
    let output = TensorIr::uninit(id, kernel.output.clone(), dtype);
    let x = x.into_ir();
    let extra: Vec<_> = extra.into_iter().map(|extra| extra.into_any().into_ir()).collect();
    let description = OperationIr::Custom(CustomOpIr {
        id: kernel.op.into(),
        inputs: std::iter::once(&x).chain(&extra).cloned().collect(),
        outputs: vec![output],
        scalars: Vec::new(),
    });
    let run = OperationFn(move |handles: &mut HandleContainer<B::Handle>| {
        let x = resolve::<B>(handles, &x);
        let extra: Vec<_> = extra.iter().map(|extra| resolve(handles, extra)).collect();
        let result = match extra.is_empty() {
            true => B::launch(x, &kernel),
            false => B::launch_with(x, Items::all(extra), &kernel),
        };
        store(handles, &id, result);
        Ok(())
    });
    Operand::from_any(client.register(StreamId::current(), description, run).output())
}

/// Queues a join as a custom op.
///
/// Burn miscomputes an elementwise op that it joins with one on an empty tensor, as it would join the
/// ops that make a batch's items, unless that tensor is dropped. So as in Burn's `cat`, an empty item
/// is no input of the op, which makes its own.
pub(super) fn join<B: FusionBackend + Primitives>(
    parts: Parts,
    items: Items<Fusion<B>>,
) -> Operand<Fusion<B>> {
    let (client, dtype) = (items.first().as_any().client.clone(), items.first().dtype());
    let (id, device) = (client.create_empty_handle(), items.first().device());
    let input_or_shape = |x: Operand<Fusion<B>>| match x.shape() {
        shape if shape.contains(&0) => Err(shape),
        _ => Ok(x.into_any().into_ir()),
    };
    let items: Vec<_> = items.0.into_iter().map(|x| x.map(input_or_shape)).collect();
    let description = OperationIr::Custom(CustomOpIr {
        id: parts.op.into(),
        inputs: items.iter().flatten().flatten().cloned().collect(),
        outputs: vec![TensorIr::uninit(id, parts.whole.clone(), dtype)],
        scalars: Vec::new(),
    });
    let run = OperationFn(move |handles: &mut HandleContainer<B::Handle>| {
        let items = items.iter().map(|item| {
            item.as_ref().map(|item| match item {
                Ok(x) => resolve::<B>(handles, x),
                Err(shape) => Operand::zeros(shape.clone(), dtype, &device),
            })
        });
        let y = B::launch_join(Items(items.collect()), &parts);
        store(handles, &id, y);
        Ok(())
    });
    Operand::from_any(client.register(StreamId::current(), description, run).output())
}

/// Queues a split as one custom op, with an output for each part that is wanted.
pub(super) fn split<B: FusionBackend + Primitives>(
    parts: Parts,
    x: Operand<Fusion<B>>,
    wanted: Vec<bool>,
) -> Items<Fusion<B>> {
    let x = x.into_any();
    let (client, x) = (x.client.clone(), x.into_ir());
    let shapes = parts.shapes.iter().zip(&wanted).filter(|&(_, &wanted)| wanted);
    let output = |(shape, _): (&Shape, _)| {
        TensorIr::uninit(client.create_empty_handle(), shape.clone(), x.dtype)
    };
    let outputs: Vec<_> = shapes.map(output).collect();
    let (ids, places): (Vec<_>, _) = (outputs.iter().map(|y| y.id).collect(), wanted.clone());
    let description = OperationIr::Custom(CustomOpIr {
        id: parts.op.into(),
        inputs: vec![x.clone()],
        outputs,
        scalars: Vec::new(),
    });
    let run = OperationFn(move |handles: &mut HandleContainer<B::Handle>| {
        let items = B::launch_split(resolve(handles, &x), &parts, &wanted);
        ids.iter().zip(items.given()).for_each(|(id, y)| store(handles, id, y));
        Ok(())
    });
    let mut results = client.register(StreamId::current(), description, run).into_iter();
    let result = |wanted: bool| wanted.then(|| results.next().map(Operand::from_any))?;
    Items(places.into_iter().map(result).collect())
}

fn store<B: FusionBackend>(handles: &mut HandleContainer<B::Handle>, id: &TensorId, y: Operand<B>) {
    match y {
        Operand::Float(y) => handles.register_float_tensor::<B>(id, y),
        Operand::Int(y) => handles.register_int_tensor::<B>(id, y),
        Operand::Bool(y) => handles.register_bool_tensor::<B>(id, y),
    }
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
