//! NumPy's `repeat`.

use std::sync::Arc;

use burn::{
    backend::{
        DispatchTensor, TensorMetadata, get_or_init_device_settings,
        tensor::{BoolTensor, FloatTensor, IntTensor},
    },
    tensor::{AsIndex, DType, Int, Shape, Tensor, TensorData, kind::Basic},
};

use super::{
    args::{Integer, from_lists},
    by_kind, primitive, route,
};
use crate::{
    error::{Call, Error, OrPanic, ensure},
    kernels::{AxisMap, Kernel, Operand, Primitives, Rule, Site, Target, Task},
};

const OP: &str = "repeat_interleave";

/// How often to repeat: one integer for all elements, or a list with one for each.
///
/// ```
/// use burn_shapeops::Counts;
///
/// assert_eq!(Counts::from([2]), Counts::from(2));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts(CountList);

#[derive(Clone, Debug, PartialEq, Eq)]
enum CountList {
    All(i128),
    Each(Vec<i128>),
}

impl Counts {
    fn from_list<I: Integer>(counts: &[I]) -> Self {
        match counts {
            [count] => (*count).into(),
            _ => Self(CountList::Each(counts.iter().map(|count| count.widen()).collect())),
        }
    }
}

impl<I: Integer> From<I> for Counts {
    fn from(count: I) -> Self {
        Self(CountList::All(count.widen()))
    }
}

from_lists!(Counts, I, [I: Integer]);

/// Repeats each element in place, as `numpy.repeat` and `torch.repeat_interleave` do.
///
/// The axis comes first, as in Burn's `repeat_dim`. A count of 0 drops its element, and the
/// gradient sums each run.
///
/// # Panics
///
/// If `dim` is out of range, a count is negative, a list has neither one count nor one for each
/// element, or the result is too large.
pub trait RepeatExt: Sized + super::Sealed {
    /// The tensor of the same kind and rank 1.
    type Flat;

    /// Repeats the elements along `dim`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
    /// let y = x.repeat_interleave(0, [1, 0, 3]);
    /// assert_eq!(y.into_data(), TensorData::from([1f32, 3., 3., 3.]));
    /// ```
    fn repeat_interleave(self, dim: impl AsIndex, counts: impl Into<Counts>) -> Self;

    /// Repeats the elements of the flattened tensor: NumPy's `axis=None`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1.], [2.]], &Device::default());
    /// assert_eq!(x.repeat_interleave_flat(2).into_data(), TensorData::from([1f32, 1., 2., 2.]));
    /// ```
    fn repeat_interleave_flat(self, counts: impl Into<Counts>) -> Self::Flat;

    /// Repeats along `dim`, with the counts in a tensor of any integer dtype.
    ///
    /// With `Some(n)` nothing is read back from the device: the result is cut, or filled with
    /// zeros, to `n` elements along `dim`, and a negative count acts as 0. With `None` the counts
    /// are read back and checked.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let device = Device::default();
    /// let x = Tensor::<1>::from_floats([1., 2.], &device);
    /// let y = x.repeat_interleave_tensor(0, Tensor::from_ints([2, 1], &device), Some(4));
    /// assert_eq!(y.into_data(), TensorData::from([1f32, 1., 2., 0.]));
    /// ```
    #[track_caller]
    fn repeat_interleave_tensor(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
        output_size: Option<usize>,
    ) -> Self {
        self.try_repeat_interleave_tensor(dim, counts, output_size).or_panic()
    }

    /// [`repeat_interleave_tensor`](Self::repeat_interleave_tensor), returning its error.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let device = Device::default();
    /// let x = Tensor::<1>::from_floats([1., 2.], &device);
    /// let counts = Tensor::from_ints([2, -1], &device);
    /// assert!(x.try_repeat_interleave_tensor(0, counts, None).is_err());
    /// ```
    fn try_repeat_interleave_tensor(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
        output_size: Option<usize>,
    ) -> Result<Self, Error>;
}

impl<const D: usize, K: Basic> RepeatExt for Tensor<D, K> {
    type Flat = Tensor<1, K>;

    #[track_caller]
    fn repeat_interleave(self, dim: impl AsIndex, counts: impl Into<Counts>) -> Self {
        let x = primitive(self);
        let plan = RepeatPlan::new(x.shape(), Some(dim.as_index()), counts).or_panic();
        by_kind!(
            K,
            [float_repeat_interleave, int_repeat_interleave, bool_repeat_interleave](
                x, None, &plan
            )
        )
    }

    #[track_caller]
    fn repeat_interleave_flat(self, counts: impl Into<Counts>) -> Tensor<1, K> {
        let x = primitive(self);
        let plan = RepeatPlan::new(x.shape(), None, counts).or_panic();
        by_kind!(
            K,
            [float_repeat_interleave, int_repeat_interleave, bool_repeat_interleave](
                x, None, &plan
            )
        )
    }

    #[track_caller]
    fn try_repeat_interleave_tensor(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
        output_size: Option<usize>,
    ) -> Result<Self, Error> {
        let x = primitive(self);
        let (plan, counts) = plan_tensor_counts(&x, dim.as_index(), counts, output_size)?;
        Ok(by_kind!(
            K,
            [float_repeat_interleave, int_repeat_interleave, bool_repeat_interleave](
                x, counts, &plan
            )
        ))
    }
}

/// The plan for counts in a tensor, and that tensor if it stays on the device.
fn plan_tensor_counts(
    x: &DispatchTensor,
    dim: isize,
    counts: Tensor<1, Int>,
    output_size: Option<usize>,
) -> Result<(RepeatPlan, Option<DispatchTensor>), Error> {
    let (shape, device) = (x.shape(), x.device().inner());
    let (plan, counts) = match output_size {
        Some(size) => {
            let plan = RepeatPlan::with_output_size(&shape, dim, counts.dims()[0], size)?;
            let counts = counts.into_dispatch();
            let other = counts.device().inner();
            ensure!(
                Call::new(OP, &shape),
                other == device,
                "counts is on {other:?}, and the input on {device:?}"
            );
            (plan, Some(counts))
        }
        None => {
            let data = counts.try_into_data().map_err(|cause| Error::read_failed(OP, cause))?;
            let counts: Counts = match data.dtype() {
                DType::U64 => data.iter::<u64>().collect::<Vec<_>>().into(),
                _ => data.iter::<i64>().collect::<Vec<_>>().into(),
            };
            (RepeatPlan::new(shape, Some(dim), counts)?, None)
        }
    };
    plan.check_size(device.site(), x.dtype())?;
    Ok((plan, counts))
}

/// The shape that [`RepeatExt::repeat_interleave`] gives, or the error that it panics with.
/// A `dim` of `None` flattens.
///
/// ```
/// use burn_shapeops::repeat_output_shape;
///
/// assert_eq!(repeat_output_shape([2, 3], Some(-1), [1, 0, 4]).unwrap().dims(), [2, 5]);
/// assert_eq!(repeat_output_shape([2, 3], None, 2).unwrap().dims(), [12]);
/// ```
pub fn repeat_output_shape(
    shape: impl Into<Shape>,
    dim: Option<isize>,
    counts: impl Into<Counts>,
) -> Result<Shape, Error> {
    RepeatPlan::new(shape, dim, counts).map(|plan| plan.kernel.output)
}

/// A checked repeat, for [`RepeatOps`].
///
/// ```
/// use burn_shapeops::backend::RepeatPlan;
///
/// let plan = RepeatPlan::with_output_size([128, 384], 0, 128, 800).unwrap();
/// assert_eq!(plan.output_shape().dims(), [800, 384]);
/// ```
#[derive(Clone, Debug)]
pub struct RepeatPlan {
    input: Shape,
    kernel: Kernel,
    ends: Ends,
}

/// Where the table of a [`Rule::Runs`] comes from.
#[derive(Clone, Debug)]
enum Ends {
    Unused,
    Known(Arc<[i64]>),
    /// Summed on the device from a tensor of `counts` elements.
    Scanned {
        axis: usize,
        counts: usize,
    },
}

impl RepeatPlan {
    /// Plans a repeat with counts that the host knows. A `dim` of `None` flattens.
    pub fn new(
        shape: impl Into<Shape>,
        dim: Option<isize>,
        counts: impl Into<Counts>,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new(OP, &shape).check_input()?;
        let axis = dim.map(|dim| call.axis(dim)).transpose()?;
        let len = axis.map_or_else(|| shape.num_elements(), |axis| shape[axis]);
        match counts.into().0 {
            CountList::All(count) => Self::uniform(call, axis, len, count),
            CountList::Each(counts) => {
                check_count_len(call, counts.len(), len)?;
                match counts.first() {
                    Some(&first) if counts.iter().all(|&count| count == first) => {
                        Self::uniform(call, axis, len, first)
                    }
                    _ => Self::listed(call, axis, &counts),
                }
            }
        }
    }

    /// Plans a repeat whose `counts_len` counts stay on the device, with a result of
    /// `output_size` along `dim`.
    pub fn with_output_size(
        shape: impl Into<Shape>,
        dim: isize,
        counts_len: usize,
        output_size: usize,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new(OP, &shape).check_input()?;
        let axis = call.axis(dim)?;
        check_count_len(call, counts_len, shape[axis])?;
        let cause = format_args!("output_size {output_size}");
        let output = resized(call, Some(axis), output_size as i128, cause)?;
        let ends = Ends::Scanned { axis, counts: counts_len };
        let rule = Rule::Runs { longest: output_size };
        Ok(Self::along(&shape, shape.clone(), output, axis, rule, ends))
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        &self.kernel.output
    }

    fn uniform(call: Call, axis: Option<usize>, len: usize, count: i128) -> Result<Self, Error> {
        ensure!(call, count >= 0, "count {count} is negative");
        let total = count.saturating_mul(len as i128);
        let output = resized(call, axis, total, format_args!("count {count}"))?;
        // Repeating along the last axis puts the elements in the order of the flattened repeat.
        let repeated = axis.unwrap_or(call.shape.len().saturating_sub(1));
        let count = if len == 0 { 1 } else { count as usize };
        let maps = call.shape.iter().enumerate().map(|(axis, &len)| match axis == repeated {
            true => AxisMap::repeat(len, count),
            false => AxisMap::keep(len),
        });
        let input = Shape::from(call.shape);
        let (source, task) = match Task::gather(maps.collect()) {
            Task::Identity => (output.clone(), Task::Identity),
            task => (input.clone(), task),
        };
        Ok(Self { input, kernel: Kernel::new(OP, source, output, task), ends: Ends::Unused })
    }

    fn listed(call: Call, axis: Option<usize>, counts: &[i128]) -> Result<Self, Error> {
        let (mut total, mut longest) = (0i128, 0);
        let mut ends = Vec::with_capacity(counts.len());
        for (index, &count) in counts.iter().enumerate() {
            ensure!(call, count >= 0, "count {count} at index {index} is negative");
            total = total.saturating_add(count);
            longest = longest.max(count);
            ends.push(total as i64);
        }
        let output = resized(call, axis, total, format_args!("counts that sum to {total}"))?;
        let input = Shape::from(call.shape);
        let source = axis.map_or_else(|| input.clone().flatten(), |_| input.clone());
        let rule = Rule::Runs { longest: longest as usize };
        let ends = Ends::Known(ends.into());
        Ok(Self::along(&input, source, output, axis.unwrap_or(0), rule, ends))
    }

    fn along(
        input: &Shape,
        source: Shape,
        output: Shape,
        axis: usize,
        rule: Rule,
        ends: Ends,
    ) -> Self {
        let mut maps: Vec<_> = source.iter().copied().map(AxisMap::keep).collect();
        maps[axis] = AxisMap::new(source[axis], output[axis], rule);
        Self {
            input: input.clone(),
            kernel: Kernel::new(OP, source, output, Task::Gather(maps)),
            ends,
        }
    }

    fn check_size(&self, site: Site, dtype: DType) -> Result<(), Error> {
        let site = match (site, &self.ends) {
            // A GPU's table has 32-bit entries, and two of them must add up without overflow.
            (Site::Gpu { max_bytes, max_elements }, Ends::Known(_) | Ends::Scanned { .. }) => {
                Site::Gpu { max_bytes, max_elements: max_elements.min(i32::MAX as usize) }
            }
            _ => site,
        };
        route::check_size(site, &self.kernel, dtype)
    }

    #[track_caller]
    fn run<B: Primitives>(&self, mut x: Operand<B>, counts: Option<IntTensor<B>>) -> Operand<B> {
        let (shape, device) = (x.shape(), x.device());
        route::check_shape(OP, &shape, &self.input).or_panic();
        if matches!(self.ends, Ends::Scanned { .. }) != counts.is_some() {
            let reason = "counts must be given with a plan from with_output_size, and only then";
            panic!("{}", Call::new(OP, &shape).invalid(reason));
        }
        if shape != self.kernel.input {
            x = x.reshape(self.kernel.input.clone());
        }
        if matches!(self.ends, Ends::Unused) || self.kernel.is_all_zeros() {
            return route::unary(&self.kernel, x);
        }
        let site = device.site();
        self.check_size(site, x.dtype()).or_panic();
        let dtype = match site {
            Site::Cpu => DType::I64,
            Site::Gpu { .. } => DType::U32,
            Site::Foreign => get_or_init_device_settings::<B>(&device).int_dtype.into(),
        };
        let ends = match (&self.ends, counts) {
            (Ends::Known(ends), _) => {
                let data = TensorData::new(ends.to_vec(), [ends.len()]);
                Operand::from_data(data.convert_dtype(dtype), &device)
            }
            (&Ends::Scanned { axis, counts: len }, Some(counts)) => {
                let limit = self.kernel.output[axis];
                let task = Task::Scan { limit, dtype };
                let scan = Kernel::new(OP, Shape::new([len]), Shape::new([shape[axis]]), task);
                route::unary(&scan, Operand::Int(counts))
            }
            _ => unreachable!("checked above"),
        };
        route::run(&self.kernel, x, Some(ends))
    }
}

fn check_count_len(call: Call, counts: usize, len: usize) -> Result<(), Error> {
    ensure!(
        call,
        counts == 1 || counts == len,
        "got {counts} counts for an axis of length {len}; expected 1 or {len}"
    );
    Ok(())
}

/// The input's shape with `len` along `axis`, or `[len]` without one.
fn resized(
    call: Call,
    axis: Option<usize>,
    len: i128,
    cause: std::fmt::Arguments,
) -> Result<Shape, Error> {
    match axis {
        None => call.output_shape([len].into_iter(), cause),
        Some(axis) => {
            let lens = call.lens().enumerate();
            call.output_shape(lens.map(|(i, old)| if i == axis { len } else { old }), cause)
        }
    }
}

/// Runs a [`RepeatPlan`] on backend primitives.
///
/// `counts` is `Some` for a plan from [`RepeatPlan::with_output_size`], and `None` otherwise.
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
pub trait RepeatOps: Primitives {
    /// Runs the plan on a float tensor.
    #[track_caller]
    fn float_repeat_interleave(
        x: FloatTensor<Self>,
        counts: Option<IntTensor<Self>>,
        plan: &RepeatPlan,
    ) -> FloatTensor<Self> {
        plan.run::<Self>(Operand::Float(x), counts).float()
    }

    /// Runs the plan on an int tensor.
    #[track_caller]
    fn int_repeat_interleave(
        x: IntTensor<Self>,
        counts: Option<IntTensor<Self>>,
        plan: &RepeatPlan,
    ) -> IntTensor<Self> {
        plan.run::<Self>(Operand::Int(x), counts).int()
    }

    /// Runs the plan on a bool tensor.
    #[track_caller]
    fn bool_repeat_interleave(
        x: BoolTensor<Self>,
        counts: Option<IntTensor<Self>>,
        plan: &RepeatPlan,
    ) -> BoolTensor<Self> {
        plan.run::<Self>(Operand::Bool(x), counts).bool()
    }
}

impl<B: Primitives> RepeatOps for B {}
