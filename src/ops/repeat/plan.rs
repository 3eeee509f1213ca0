//! Turns counts into a gather, and the table that it may need.

use std::sync::Arc;

use burn::{
    backend::{TensorMetadata, get_or_init_device_settings, tensor::IntTensor},
    tensor::{DType, Shape, TensorData},
};

use smallvec::SmallVec;

use super::{Counts, OP, counts::CountList};
use crate::{
    error::{Call, Error, OrPanic, ensure},
    kernels::{AxisMap, Kernel, Operand, Primitives, Rule, Site, Target, Task},
    ops::route,
};

/// A checked repeat, for [`RepeatOps`](super::RepeatOps).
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
        let task = Task::gather(maps.collect());
        let source = copied(if matches!(task, Task::Identity) { &output } else { call.shape });
        let input = copied(call.shape);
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
        let input = copied(call.shape);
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

    pub(super) fn check_size(&self, site: Site, dtype: DType) -> Result<(), Error> {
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
    pub(super) fn run<B: Primitives>(
        &self,
        mut x: Operand<B>,
        counts: Option<IntTensor<B>>,
    ) -> Operand<B> {
        let shape = &self.input;
        if matches!(self.ends, Ends::Scanned { .. }) != counts.is_some() {
            let reason = "counts must be given with a plan from with_output_size, and only then";
            panic!("{}", Call::new(OP, shape).invalid(reason));
        }
        if *shape != self.kernel.input {
            route::check_shape(OP, &x.shape(), shape).or_panic();
            x = x.reshape(self.kernel.input.clone());
        }
        if matches!(self.ends, Ends::Unused) || self.kernel.is_all_zeros() {
            return route::unary(&self.kernel, x);
        }
        route::check_shape(OP, &x.shape(), &self.kernel.input).or_panic();
        let device = x.device();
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

/// One `memcpy`, where `clone` and `into` go element by element.
fn copied(shape: &[usize]) -> Shape {
    Shape::new_raw(SmallVec::from_slice(shape))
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
