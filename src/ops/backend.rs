//! Runs a plan on the primitives of any backend, for other extensions of Burn.

use burn::backend::tensor::{BoolTensor, FloatTensor, IntTensor};

use super::{
    depth_space::DepthSpacePlan, image::ImagePlan, pad::PadPlan, pattern::PatternPlan, plan::Plan,
    repeat::RepeatPlan, slice_sum::SliceSumPlan, stack::StackPlan,
};
use crate::{
    dispatch::{Operand, Primitives},
    error::OrPanic,
};

/// Runs any [`Plan`] on backend primitives.
///
/// ```
/// use burn::{backend::Dispatch, prelude::*};
/// use burn_shapeops::backend::*;
///
/// let x = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
/// let plan = Plan::cyclic_shift(x.shape(), &[1], &[0]).unwrap();
/// let Operand::Float(y) = Dispatch::run_plan([Operand::Float(x.into_dispatch())], &plan) else {
///     unreachable!("a shift keeps the dtype")
/// };
/// assert_eq!(Tensor::<1>::from_dispatch(y).into_data(), TensorData::from([3f32, 1., 2.]));
/// ```
pub trait PlanOps: Primitives {
    /// Runs the plan on its tensors, which come in the order of the op's arguments. Most ops take
    /// one. A sum takes two, a repeat may take its counts, and a stack takes its items.
    #[track_caller]
    fn run_plan(inputs: impl IntoIterator<Item = Operand<Self>>, plan: &Plan) -> Operand<Self> {
        plan.run(inputs).or_panic()
    }
}

impl<B: Primitives> PlanOps for B {}

/// The type of an argument that holds tensors of one kind.
macro_rules! argument {
    (Float) => { FloatTensor<Self> };
    (Int) => { IntTensor<Self> };
    (Bool) => { BoolTensor<Self> };
    ($kind:ident in $list:ident) => { $list<argument!($kind)> };
}

/// The tensors in such an argument, as operands.
macro_rules! operands {
    ($tensor:ident: $kind:ident) => {
        [Operand::$kind($tensor)]
    };
    ($tensors:ident: $kind:ident in $list:ident) => {
        $tensors.into_iter().map(Operand::$kind)
    };
}

/// Declares each family's trait. Its methods are [`PlanOps::run_plan`] with the kinds of the
/// tensors spelt out, so that the caller neither wraps the inputs nor unwraps the result.
macro_rules! named_traits {
    ($(
        $(#[$doc:meta])*
        $name:ident for $plan:ty {
            $($method:ident($($arg:ident: $kind:ident $(in $list:ident)?),*) -> $result:ident;)*
        }
    )*) => {$(
        $(#[$doc])*
        pub trait $name: Primitives {$(
            /// Runs the plan on tensors of these kinds.
            #[track_caller]
            fn $method(
                $($arg: argument!($kind $(in $list)?),)*
                plan: &$plan,
            ) -> argument!($result) {
                let inputs = std::iter::empty()$(.chain(operands!($arg: $kind $(in $list)?)))*;
                match Self::run_plan(inputs, plan.as_ref()) {
                    Operand::$result(y) => y,
                    _ => unreachable!("the inputs decide the kind of the result"),
                }
            }
        )*}

        impl<B: Primitives> $name for B {}
    )*};
}

named_traits! {
    /// Runs a [`DepthSpacePlan`] on backend primitives.
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::{BlockOrder, backend::*};
    ///
    /// let x = Tensor::<3>::ones([4, 1, 1], &Device::default());
    /// let plan = DepthSpacePlan::depth_to_space(x.shape(), 2, BlockOrder::CRD).unwrap();
    /// let y = Dispatch::float_depth_space(x.into_dispatch(), &plan);
    /// assert_eq!(Tensor::<3>::from_dispatch(y).dims(), [1, 2, 2]);
    /// ```
    DepthSpaceOps for DepthSpacePlan {
        float_depth_space(x: Float) -> Float;
        int_depth_space(x: Int) -> Int;
        bool_depth_space(x: Bool) -> Bool;
    }

    /// Runs an [`ImagePlan`] on backend primitives. An int tensor needs a plan from
    /// [`ImagePlan::to_tensor`] or [`ImagePlan::with_options`].
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::backend::*;
    ///
    /// let x = Tensor::<3, Int>::ones([4, 5, 3], &Device::default());
    /// let plan = ImagePlan::to_tensor(x.shape(), x.dtype(), 0.0, 1.0).unwrap();
    /// let y = Dispatch::int_image(x.into_dispatch(), &plan);
    /// assert_eq!(Tensor::<3>::from_dispatch(y).dims(), [3, 4, 5]);
    /// ```
    ImageOps for ImagePlan {
        float_image(x: Float) -> Float;
        int_image(x: Int) -> Float;
    }

    /// Runs a [`PadPlan`] on backend primitives.
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::{Border, backend::*};
    ///
    /// let x = Tensor::<1>::ones([3], &Device::default());
    /// let plan = PadPlan::new(x.shape(), x.dtype(), [(1, 2)], Border::Wrap).unwrap();
    /// let y = Dispatch::float_pad_with(x.into_dispatch(), &plan);
    /// assert_eq!(Tensor::<1>::from_dispatch(y).dims(), [6]);
    /// ```
    PadOps for PadPlan {
        float_pad_with(x: Float) -> Float;
        int_pad_with(x: Int) -> Int;
        bool_pad_with(x: Bool) -> Bool;
    }

    /// Runs a [`PatternPlan`] on backend primitives.
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::{PatternOp, backend::*};
    ///
    /// let x = Tensor::<2>::ones([2, 3], &Device::default());
    /// let plan = PatternPlan::new(x.shape(), x.dtype(), PatternOp::Repeat, "a b -> b 4 a", &[]);
    /// let y = Dispatch::float_pattern(x.into_dispatch(), &plan.unwrap());
    /// assert_eq!(Tensor::<3>::from_dispatch(y).dims(), [3, 4, 2]);
    /// ```
    PatternOps for PatternPlan {
        float_pattern(x: Float) -> Float;
        int_pattern(x: Int) -> Int;
        bool_pattern(x: Bool) -> Bool;
    }

    /// Runs a [`RepeatPlan`] on backend primitives.
    ///
    /// `counts` is `Some` for a plan from [`RepeatPlan::with_output_size`] or
    /// [`RepeatPlan::with_rows`], and `None` otherwise.
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::backend::*;
    ///
    /// let x = Tensor::<1>::ones([3], &Device::default());
    /// let plan = RepeatPlan::new(x.shape(), Some(0), 2).unwrap();
    /// let y = Dispatch::float_repeat_interleave(x.into_dispatch(), None, &plan);
    /// assert_eq!(Tensor::<1>::from_dispatch(y).dims(), [6]);
    /// ```
    RepeatOps for RepeatPlan {
        float_repeat_interleave(x: Float, counts: Int in Option) -> Float;
        int_repeat_interleave(x: Int, counts: Int in Option) -> Int;
        bool_repeat_interleave(x: Bool, counts: Int in Option) -> Bool;
    }

    /// Runs a [`SliceSumPlan`] on backend primitives.
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::backend::*;
    ///
    /// let [a, b] = [2, 5].map(|len| Tensor::<1>::ones([len], &Device::default()));
    /// let plan = SliceSumPlan::slice_sum(a.shape(), b.shape(), 3..).unwrap();
    /// let y = Dispatch::float_slice_sum(a.into_dispatch(), b.into_dispatch(), &plan);
    /// assert_eq!(Tensor::<1>::from_dispatch(y).into_data(), TensorData::from([2f32, 2.]));
    /// ```
    SliceSumOps for SliceSumPlan {
        float_slice_sum(a: Float, b: Float) -> Float;
        int_slice_sum(a: Int, b: Int) -> Int;
    }

    /// Runs a [`StackPlan`] on backend primitives.
    ///
    /// ```
    /// use burn::{backend::Dispatch, prelude::*};
    /// use burn_shapeops::{StackOptions, backend::*};
    ///
    /// let items = [2, 3].map(|len| Tensor::<1>::ones([len], &Device::default()));
    /// let plan = StackPlan::new([[2], [3]], items[0].dtype(), &StackOptions::new()).unwrap();
    /// let y = Dispatch::float_pad_stack(items.map(Tensor::into_dispatch).into(), &plan);
    /// assert_eq!(Tensor::<2>::from_dispatch(y).dims(), [2, 3]);
    /// ```
    StackOps for StackPlan {
        float_pad_stack(items: Float in Vec) -> Float;
        int_pad_stack(items: Int in Vec) -> Int;
        bool_pad_stack(items: Bool in Vec) -> Bool;
    }
}
