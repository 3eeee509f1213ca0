//! The kernels as compositions of Burn's own ops, for a backend that has none of ours.
//!
//! Gradients come from Burn's autodiff, so each composition is chosen to have the right one.
//! Most work on a view `[outer, axis, inner]`, which keeps clear of backends' rank limits.

pub(super) mod affine;
mod border;
mod gather;
mod order;
mod shuffle;

use burn::{
    backend::{
        Backend, TensorMetadata, get_or_init_device_settings,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::{BoolDType, DType, FloatDType, Slice, TensorData},
};

use super::{AxisMap, Kernel, Operand, Task, host};

#[track_caller]
pub(crate) fn run<B: Backend>(
    kernel: &Kernel,
    x: Operand<B>,
    second: Option<Operand<B>>,
) -> Operand<B> {
    if kernel.is_all_zeros() {
        let zeros = Operand::zeros(kernel.output.clone(), kernel.dtype(x.dtype()), &x.device());
        return std::iter::once(x).chain(second).fold(zeros, link);
    }
    match (&kernel.task, second) {
        (Task::Shuffle(digits), None) => shuffle::run(x, digits).reshape(&kernel.output),
        (Task::Gather(maps), ends) => {
            gather::run(x, maps, ends.map(Operand::int)).reshape(&kernel.output)
        }
        (Task::Scan { limit, dtype }, None) => {
            Operand::Int(gather::scan::<B>(x.int(), kernel.output[0], *limit, *dtype))
        }
        (Task::Affine(affine), None) => Operand::Float(affine::run(x, affine, floats::<B>)),
        // In a debug build, NdArray's integer sum panics where ours wraps.
        (Task::AddSlice(_) | Task::AddInto(_), Some(b))
            if !x.dtype().is_float() && B::name(&x.device()).contains("ndarray") =>
        {
            host::run(kernel, x, Some(b))
        }
        (Task::AddSlice(maps), Some(b)) => add(x, b.slice(&slices(maps))),
        (Task::AddInto(_), Some(b)) if b.shape().contains(&0) => link(x, b),
        (Task::AddInto(maps), Some(b)) => {
            let slices = slices(maps);
            match (add(x.clone().slice(&slices), b), x) {
                (sum, Operand::Float(x)) => {
                    Operand::Float(B::float_slice_assign(x, &slices, sum.float()))
                }
                (sum, x) => Operand::Int(B::int_slice_assign(x.int(), &slices, sum.int())),
            }
        }
        (Task::Border(fill), None) => match x {
            Operand::Float(x) if fill.kept == 0 => {
                link(Operand::Float(border::run::<B>(x.clone(), fill)), Operand::Float(x))
            }
            Operand::Float(x) => Operand::Float(border::run::<B>(x, fill)),
            // Stock integer ops would overflow where the exact result fits.
            x => host::run(kernel, x, None),
        },
        (task, _) => unreachable!("{task:?} does not reach the fallback"),
    }
}

fn add<B: Backend>(a: Operand<B>, b: Operand<B>) -> Operand<B> {
    match a {
        Operand::Float(a) => Operand::Float(B::float_add(a, b.float())),
        a => Operand::Int(B::int_add(a.int(), b.int())),
    }
}

fn slices(maps: &[AxisMap]) -> Vec<Slice> {
    maps.iter().map(slice_of).collect()
}

fn slice_of(map: &AxisMap) -> Slice {
    let (first, step) = map.window();
    let (first, last) = (first as isize, first as isize + (map.output as isize - 1) * step);
    Slice::new(first.min(last), Some(first.max(last) + 1), step)
}

/// Returns `result`, made to depend on `input` so that `input` gets a gradient of zeros.
fn link<B: Backend>(result: Operand<B>, input: Operand<B>) -> Operand<B> {
    match (result, input) {
        (Operand::Float(result), Operand::Float(input)) if B::ad_enabled(&input.device()) => {
            let shape = result.shape();
            let parts = [result, input]
                .map(|x| Operand::<B>::Float(x.clone()).reshape([x.shape().num_elements()]));
            Operand::cat(parts.into(), 0).slice(&[(0..shape.num_elements()).into()]).reshape(shape)
        }
        (result, _) => result,
    }
}

/// `[outer, shape[axis], inner]`
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

/// A slice of the middle axis of a tensor of rank 3.
fn middle(slice: impl Into<Slice>) -> [Slice; 3] {
    [Slice::full(), slice.into(), Slice::full()]
}

/// Casts half floats to f32, in which their arithmetic is done.
fn widen<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    match x.dtype() {
        DType::F16 | DType::BF16 => B::float_cast(x, FloatDType::F32),
        _ => x,
    }
}

fn cast<B: Backend>(x: FloatTensor<B>, dtype: DType) -> FloatTensor<B> {
    match x.dtype() == dtype {
        true => x,
        false => B::float_cast(x, dtype.into()),
    }
}

/// Host values as a tensor of this shape, with the dtype and device of `like`.
pub(super) fn floats<B: Backend>(
    values: Vec<f64>,
    shape: &[usize],
    like: &FloatTensor<B>,
) -> FloatTensor<B> {
    let data = TensorData::new(values, shape).convert_dtype(like.dtype());
    B::float_from_data(data, &like.device())
}

fn indices<B: Backend>(values: Vec<i64>, device: &B::Device) -> IntTensor<B> {
    let dtype = get_or_init_device_settings::<B>(device).int_dtype;
    let len = values.len();
    B::int_from_data(TensorData::new(values, [len]).convert_dtype(dtype.into()), device)
}

fn bool_dtype<B: Backend>(device: &B::Device) -> BoolDType {
    get_or_init_device_settings::<B>(device).bool_dtype
}
