//! Runs a padded stack on its items.

use burn::backend::TensorMetadata;

use crate::{
    dispatch::{self, Operand, Primitives},
    error::{Call, Error, ensure},
    task::{Parts, Stack},
};

/// The items need not have the shapes that were planned, as long as each fits into its place.
pub(super) fn run<B: Primitives>(
    stack: &Stack,
    items: Vec<Operand<B>>,
) -> Result<Operand<B>, Error> {
    let call = Call::new(stack.op, &[]);
    let (count, room) = (stack.output[0], &stack.output[1..]);
    ensure!(call, items.len() == count, "got {} items; the plan is for {count}", items.len());
    for (index, item) in items.iter().enumerate() {
        let shape = &item.shape()[..];
        let fits = shape.len() == room.len() && shape.iter().zip(room).all(|(a, b)| a <= b);
        ensure!(call, fits, "item {index} has shape {shape:?}; the plan has room for {room:?}");
    }
    dispatch::parts::join(&Parts::padded(stack, items.iter().map(Operand::shape).collect()), items)
}
