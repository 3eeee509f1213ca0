//! A pattern that has been checked against a shape and a dtype.

use burn::tensor::{DType, Shape};

use super::{cache, op::PatternOp, request::PatternRequest};
use crate::{error::Error, ops::plan::named_plan};

named_plan! {
    /// A checked `rearrange`, `repeat_pattern` or `reduce_pattern`, for
    /// [`PatternOps`](crate::backend::PatternOps).
    ///
    /// ```
    /// use burn::tensor::DType;
    /// use burn_shapeops::{PatternOp, Reduce, backend::PatternPlan};
    ///
    /// let mean = PatternOp::Reduce(Reduce::Mean);
    /// let plan = |dtype| PatternPlan::new([2, 6], dtype, mean, "b (n 3) -> n", &[]);
    /// assert_eq!(plan(DType::F32).unwrap().output_shape().dims(), [2]);
    /// assert!(plan(DType::I32).is_err());
    /// ```
    PatternPlan
}

impl PatternPlan {
    /// Plans `op` for an input of this shape and dtype.
    pub fn new(
        shape: impl Into<Shape>,
        dtype: DType,
        op: PatternOp,
        pattern: &str,
        sizes: &[(&str, usize)],
    ) -> Result<Self, Error> {
        let request = PatternRequest { op, pattern, sizes, shape: &shape.into() };
        let resolved = cache::resolve(&request)?;
        resolved.check_dtype(&request, dtype)?;
        Ok(Self(resolved.plan.clone().for_dtype(dtype)))
    }
}
