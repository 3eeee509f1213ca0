//! The one plan that every op makes, and how it runs.

mod counts;
mod image;
mod items;

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape},
};

pub(super) use self::counts::CountedRepeat;
use crate::{
    dispatch::{KnownDevice, Operand, Primitives, route},
    error::{Call, Error, ensure},
    task::{Extra, Kernel, Stack, Task},
};

/// An op whose arguments have been checked against the shape of its input. It knows no backend, and
/// [`PlanOps::run_plan`](crate::backend::PlanOps::run_plan) runs it on any.
///
/// Make one with a constructor below, or take it with `as_ref` from a family's own plan, such as a
/// [`PadPlan`](crate::backend::PadPlan).
///
/// ```
/// use burn_shapeops::backend::Plan;
///
/// let plan = Plan::cyclic_shift([2, 3], &[1], &[-1]).unwrap();
/// assert_eq!(plan.output_shape().dims(), [2, 3]);
/// assert!(Plan::cyclic_shift([2, 3], &[1], &[2]).is_err());
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    work: PlanWork,
    /// The input's dtype, if the plan is valid for no other. A pad's fill has that dtype, say.
    dtype: Option<DType>,
}

/// What a plan runs, and on which tensors.
#[derive(Clone, Debug)]
pub(super) enum PlanWork {
    /// A kernel on one tensor. Most ops are this.
    Kernel(Kernel),
    /// A kernel on the flattened form of one tensor, which has this shape.
    Flattened(Shape, Kernel),
    /// A kernel on one tensor of pixels, which may change its dtype and drop its alpha.
    Image(Kernel),
    /// A kernel on a tensor and an addend.
    Sum(Kernel),
    /// A repeat of a tensor by a tensor of counts.
    Counted(CountedRepeat),
    /// A padded stack of any number of tensors.
    Stack(Stack),
}

impl Plan {
    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        match &self.work {
            PlanWork::Kernel(kernel)
            | PlanWork::Flattened(_, kernel)
            | PlanWork::Image(kernel)
            | PlanWork::Sum(kernel)
            | PlanWork::Counted(CountedRepeat { kernel, .. }) => &kernel.output,
            PlanWork::Stack(stack) => &stack.output,
        }
    }

    /// The plan that runs `kernel` on one tensor.
    pub(super) fn of_kernel(kernel: Kernel) -> Self {
        Self::of_work(PlanWork::Kernel(kernel))
    }

    pub(super) fn of_work(work: PlanWork) -> Self {
        Self { work, dtype: None }
    }

    /// The same plan, refusing an input of any other dtype.
    pub(super) fn for_dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// The op's name and its first input's shape, for errors.
    pub(super) fn call(&self) -> Call<'_> {
        match &self.work {
            PlanWork::Kernel(kernel)
            | PlanWork::Image(kernel)
            | PlanWork::Sum(kernel)
            | PlanWork::Counted(CountedRepeat { kernel, .. }) => {
                Call::new(kernel.op, &kernel.input)
            }
            PlanWork::Flattened(input, kernel) => Call::new(kernel.op, input),
            PlanWork::Stack(stack) => Call::new(stack.op, &[]),
        }
    }

    /// Runs the plan on its tensors, which come in the order of the op's arguments.
    ///
    /// It returns the errors of tensors that do not go with the plan's work. The route, which every
    /// kernel takes, panics at a wrong shape, and at a result that the device cannot hold.
    #[track_caller]
    pub(super) fn run<B: Primitives>(
        &self,
        inputs: impl IntoIterator<Item = Operand<B>>,
    ) -> Result<Operand<B>, Error> {
        let (call, mut inputs) = (self.call(), inputs.into_iter().peekable());
        if let Some((x, dtype)) = inputs.peek().zip(self.dtype) {
            route::check_dtype(call.op, x, dtype)?;
        }
        match &self.work {
            PlanWork::Kernel(kernel) => {
                let [x] = exactly(call, inputs, "the input")?;
                Ok(route::unary(kernel, x))
            }
            PlanWork::Flattened(shape, kernel) => {
                let [x] = exactly(call, inputs, "the input")?;
                let flatten =
                    Kernel::new(call.op, shape.clone(), kernel.input.clone(), Task::Reshape);
                Ok(route::unary(kernel, route::unary(&flatten, x)))
            }
            PlanWork::Image(kernel) => {
                let [x] = exactly(call, inputs, "the input")?;
                image::run(kernel, x)
            }
            PlanWork::Sum(kernel) => {
                let [x, other] = exactly(call, inputs, "the input and the addend")?;
                ensure!(call, !x.dtype().is_bool(), "dtype bool has no sum");
                Ok(route::run(kernel, x, Extra::Addend(other)))
            }
            PlanWork::Counted(repeat) => {
                let [x, counts] = exactly(call, inputs, "the input and counts")?;
                repeat.run(x, counts)
            }
            PlanWork::Stack(stack) => items::run(stack, inputs.collect()),
        }
    }

    /// For a `try_` form: the error that the route would panic with, if the device of `x` cannot
    /// make the result.
    pub(super) fn check_room<B: Primitives>(&self, x: &Operand<B>) -> Result<(), Error> {
        match &self.work {
            PlanWork::Kernel(kernel)
            | PlanWork::Flattened(_, kernel)
            | PlanWork::Image(kernel)
            | PlanWork::Sum(kernel) => {
                route::check_fallback::<B>(kernel, x.dtype(), &x.device())?;
                route::check_room(x.device().kind(), &[(kernel, kernel.dtype(x.dtype()))])
            }
            // These return such an error when they run.
            PlanWork::Counted(_) | PlanWork::Stack(_) => Ok(()),
        }
    }
}

impl AsRef<Plan> for Plan {
    fn as_ref(&self) -> &Plan {
        self
    }
}

/// The inputs, if there are `N` of them. `names` says what they are.
#[inline]
fn exactly<T, const N: usize>(
    call: Call,
    mut inputs: impl Iterator<Item = T>,
    names: &str,
) -> Result<[T; N], Error> {
    let taken: [Option<T>; N] = std::array::from_fn(|_| inputs.next());
    let count = taken.iter().flatten().count() + inputs.count();
    ensure!(call, count == N, "{names} must be given, and nothing else; got {count} tensors");
    Ok(taken.map(|input| input.expect("all were counted")))
}

/// Declares the plan of one family of ops: a [`Plan`] under a name, with that family's constructors.
macro_rules! named_plan {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name($crate::ops::plan::Plan);

        impl $name {
            /// The shape of the result.
            pub fn output_shape(&self) -> &burn::tensor::Shape {
                self.0.output_shape()
            }
        }

        impl AsRef<$crate::ops::plan::Plan> for $name {
            fn as_ref(&self) -> &$crate::ops::plan::Plan {
                &self.0
            }
        }
    };
}
pub(super) use named_plan;
