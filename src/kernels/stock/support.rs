//! Small compositions that the stock kernels share.

use burn::{
    backend::{
        Backend, TensorMetadata, get_or_init_device_settings,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::{BoolDType, DType, FloatDType, Shape, Slice, TensorData},
};

use crate::operand::Operand;
use crate::task::AxisMap;

/// The highest rank that every backend reshapes to.
pub(crate) const MAX_RANK: usize = 6;

pub(crate) fn is_ndarray<B: Backend>(device: &B::Device) -> bool {
    B::name(device).contains("ndarray")
}

/// `x`, contiguous and in this shape. On a GPU, Burn misreads some permuted layouts above rank 3,
/// and a stock op may hand its input's layout on.
pub(crate) fn laid_out<B: Backend>(x: Operand<B>, shape: &Shape) -> Operand<B> {
    match shape.len() {
        4..=MAX_RANK => x.reshape([shape.num_elements()]).reshape(shape),
        _ if x.shape() == *shape => x,
        _ => x.reshape(shape),
    }
}

/// `x`, in a form that Burn's fusion reads correctly.
///
/// Its fused kernels misread some views, and join unrelated ops whose shapes match. So on a device
/// that fuses, `x` is made contiguous, and whatever is queued runs before any op of ours is. The copy
/// is a `select`, since a `reshape` misreads some views too.
pub(crate) fn safe_to_fuse<B: Backend>(x: Operand<B>) -> Operand<B> {
    let (shape, device) = (x.shape(), x.device());
    if !B::name(&device).contains("fusion") {
        return x;
    }
    // A device that fails here fails again at the next read, which reports it.
    let flush = || drop(B::flush(&device));
    let (axis, &len) =
        shape.iter().enumerate().min_by_key(|&(_, len)| len).expect("a tensor has an axis");
    flush();
    let copy = x.select(axis, indices::<B>((0..len as i64).collect(), &device));
    flush();
    copy.reshape([shape.num_elements()]).reshape(shape)
}

/// The slice of `x` that these maps take.
pub(crate) fn sliced<B: Backend>(x: Operand<B>, maps: &[AxisMap]) -> Operand<B> {
    x.slice(&maps.iter().map(slice_of).collect::<Vec<_>>())
}

pub(crate) fn slice_of(map: &AxisMap) -> Slice {
    let (first, step) = map.window();
    let (first, last) = (first as isize, first as isize + (map.output as isize - 1) * step);
    Slice::new(first.min(last), Some(first.max(last) + 1), step)
}

/// Returns `result`, made to depend on `input` so that `input` gets a gradient of zeros.
pub(crate) fn link<B: Backend>(result: Operand<B>, input: Operand<B>) -> Operand<B> {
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
pub(crate) fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

/// A slice of the middle axis of a tensor of rank 3.
pub(crate) fn middle(slice: impl Into<Slice>) -> [Slice; 3] {
    [Slice::full(), slice.into(), Slice::full()]
}

/// Casts half floats to f32, in which their arithmetic is done.
pub(crate) fn widen<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    match x.dtype() {
        DType::F16 | DType::BF16 => B::float_cast(x, FloatDType::F32),
        _ => x,
    }
}

pub(crate) fn cast<B: Backend>(x: FloatTensor<B>, dtype: DType) -> FloatTensor<B> {
    match x.dtype() == dtype {
        true => x,
        false => B::float_cast(x, dtype.into()),
    }
}

/// Host values as a tensor of this shape, with the dtype and device of `like`.
pub(crate) fn floats<B: Backend>(
    values: Vec<f64>,
    shape: &[usize],
    like: &FloatTensor<B>,
) -> FloatTensor<B> {
    Operand::<B>::from_data_as(TensorData::new(values, shape), like.dtype(), &like.device()).float()
}

pub(crate) fn indices<B: Backend>(values: Vec<i64>, device: &B::Device) -> IntTensor<B> {
    let dtype = get_or_init_device_settings::<B>(device).int_dtype;
    let len = values.len();
    B::int_from_data(TensorData::new(values, [len]).convert_dtype(dtype.into()), device)
}

pub(crate) fn bool_dtype<B: Backend>(device: &B::Device) -> BoolDType {
    get_or_init_device_settings::<B>(device).bool_dtype
}
