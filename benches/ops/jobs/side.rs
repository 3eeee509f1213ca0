//! Picks our form or the stock one of each op that only moves data, and can run those by themselves.

use std::cell::{Cell, RefCell};

use burn::prelude::*;

use crate::{seeds, stock::ManyForm, support::tensor::Any, views::materialised};

type Form<const D: usize, const R: usize> = fn(Vec<Tensor<D>>) -> Vec<Tensor<R>>;

pub struct Side {
    pub is_ours: bool,
    is_recording: Cell<bool>,
    /// Each moving op of the step, with dense inputs like those that it had there.
    moves: RefCell<Vec<(ManyForm<'static>, Vec<Any>)>>,
}

impl Side {
    pub fn new(is_ours: bool) -> Self {
        Self { is_ours, is_recording: Cell::new(false), moves: RefCell::default() }
    }

    /// Runs this side's form of an op that only moves data.
    pub fn moved<const D: usize, const R: usize>(
        &self,
        inputs: Vec<Tensor<D>>,
        ours: Form<D, R>,
        stock: Form<D, R>,
    ) -> Vec<Tensor<R>> {
        let form = if self.is_ours { ours } else { stock };
        if self.is_recording.get() {
            let leaf = |x: &Tensor<D>| Any::from_data(x.to_data(), &x.device()).require_grad();
            let untyped = move |inputs: &[Any]| {
                let results =
                    form(inputs.iter().map(|x| Tensor::from_dispatch(x.0.clone())).collect());
                results.into_iter().map(|y| Any(y.into_dispatch())).collect()
            };
            self.moves.borrow_mut().push((Box::new(untyped), inputs.iter().map(leaf).collect()));
        }
        form(inputs)
    }

    /// Runs the step, and notes its moving ops.
    pub fn record(&self, step: &dyn Fn(&Self) -> Vec<Any>) -> Vec<Any> {
        self.is_recording.set(true);
        let results = step(self);
        self.is_recording.set(false);
        results
    }

    pub fn has_moves(&self) -> bool {
        !self.moves.borrow().is_empty()
    }

    /// Runs each of those ops forward and backward. A view has moved nothing yet, so it is copied.
    pub fn moves_alone(&self) -> Vec<Any> {
        let both_ways = |(form, leaves): &(ManyForm, Vec<Any>)| {
            let results: Vec<_> = form(leaves).into_iter().map(materialised).collect();
            let gradients = seeds::root(&results).gradients(None, leaves);
            results.into_iter().chain(gradients.into_iter().map(materialised))
        };
        self.moves.borrow().iter().flat_map(both_ways).collect()
    }
}
