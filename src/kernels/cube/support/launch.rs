//! What all the launchers need: outputs, buffer arguments, index widths and grids.

use burn::{
    backend::cubecl::dtype_to_storage_type,
    tensor::{DType, Shape},
};
use burn_cubecl::tensor::CubeTensor;
use cubecl::{calculate_cube_count_elemwise, prelude::*, server::Handle};

use super::checks;
use crate::kernels::trace;
use crate::layout::{Source, Strides};

/// The bytes of the widest load or store.
pub(crate) const VECTOR: usize = 16;
/// The units in a cube. It is compiled into a shader, so it must not follow the shape.
pub(crate) const UNITS: usize = 256;
/// The most elements for 32-bit indices. Their multiply-and-shift division is wrong above 2^31,
/// and a reflection divides by up to twice its axis.
pub(crate) const MAX_NARROW_INDEX: usize = 1 << 30;

pub(crate) fn strides(x: &CubeTensor) -> Strides {
    x.meta.strides().iter().map(|&stride| stride as isize).collect()
}

/// All of `x`, in order.
pub(crate) fn whole(x: &CubeTensor) -> Source {
    Source::view(0, x.meta.shape().iter().copied().zip(strides(x)))
}

/// Whether `x` begins on a vector's boundary.
pub(crate) fn is_aligned(x: &CubeTensor) -> bool {
    x.handle.offset_start.unwrap_or(0).is_multiple_of(VECTOR as u64)
}

/// Whether a kernel may write over `x`.
pub(crate) fn is_writable(x: &CubeTensor) -> bool {
    x.can_mut() && x.is_nonoverlapping()
}

/// How many elements of `dtype` go into one access.
pub(crate) fn lanes(x: &CubeTensor, dtype: DType) -> usize {
    let sizes = x.client.io_optimized_vector_sizes(dtype.size());
    sizes.filter(|lanes| lanes * dtype.size() <= VECTOR).max().unwrap_or(1)
}

/// `Flex32` is an f32 that may be computed with less precision. Not every runtime has the type.
pub(crate) fn element(dtype: DType) -> ElemType {
    dtype_to_storage_type(if dtype == DType::Flex32 { DType::F32 } else { dtype })
}

/// The float type that arithmetic on `dtype` is done in.
pub(crate) fn real(dtype: DType) -> DType {
    if dtype == DType::F64 { dtype } else { DType::F32 }
}

/// The unsigned type as wide as `dtype`. Its sums wrap on every runtime.
pub(crate) fn unsigned(dtype: DType) -> DType {
    match dtype.size() {
        1 => DType::U8,
        2 => DType::U16,
        4 => DType::U32,
        _ => DType::U64,
    }
}

/// The memory of `x`, as elements of `size` bytes.
pub(crate) fn buffer(x: &CubeTensor, size: usize) -> BufferArg {
    match x.meta.num_elements() {
        // A binding cannot be empty. Nothing that is read from this one is used.
        0 => bind(x.client.empty(VECTOR), size),
        _ => bind(x.handle.clone(), size),
    }
}

pub(crate) fn bind(handle: Handle, size: usize) -> BufferArg {
    let len = (handle.size_in_used() as usize).div_ceil(size);
    // SAFETY: the length is the handle's own. Only a last word may be partial, and every runtime
    // pads its allocations to whole words.
    unsafe { BufferArg::from_raw_parts(handle, len) }
}

/// A new contiguous tensor, whose buffer ends on a vector's boundary so that the last unit can
/// store a whole vector like the others.
pub(crate) struct Output {
    pub tensor: CubeTensor,
    padded: Handle,
}

impl Output {
    pub fn new(like: &CubeTensor, shape: &Shape, dtype: DType) -> Self {
        let bytes = shape.num_elements() * dtype.size();
        let padded = checks::fresh(&like.client, bytes.next_multiple_of(VECTOR));
        let handle = match bytes.wrapping_neg() % VECTOR {
            0 => padded.clone(),
            padding => padded.clone().offset_end(padding as u64),
        };
        let tensor = CubeTensor::new_contiguous(
            like.client.clone(),
            like.device.clone(),
            shape.clone(),
            handle,
            dtype,
        );
        Self { tensor, padded }
    }

    pub fn buffer(&self, size: usize) -> BufferArg {
        bind(self.padded.clone(), size)
    }
}

/// Where an elementwise kernel stores: in a new tensor, or over its first input.
pub(crate) struct Store {
    output: Option<Output>,
    /// The elements in one store.
    pub lanes: usize,
}

impl Store {
    /// Into a new tensor.
    pub fn new(output: Output, lanes: usize) -> Self {
        Self { output: Some(output), lanes }
    }

    /// Over the elements of `x` that `from` reads.
    pub fn over(x: &CubeTensor, from: &Source, lanes: usize) -> Self {
        // A store in place must be as wide as the load, and cannot spill into padding.
        let wide = is_aligned(x) && from.grouped(lanes).is_some();
        Self { output: None, lanes: if wide { lanes } else { 1 } }
    }

    /// Whether each unit would store less than a word. A new tensor is then much faster.
    pub fn is_narrow(&self, dtype: DType) -> bool {
        self.lanes * dtype.size() < size_of::<u32>()
    }

    pub fn is_in_place(&self) -> bool {
        self.output.is_none()
    }

    /// The buffer to store to. `input` must be the kernel's first.
    pub fn buffer(&self, input: &BufferArg) -> BufferArg {
        match &self.output {
            Some(output) => output.buffer(output.tensor.dtype.size() * self.lanes),
            None => {
                trace(if self.lanes > 1 {
                    "gpu vectors in place"
                } else {
                    "gpu elements in place"
                });
                BufferArg::alias(0, input.len())
            }
        }
    }

    pub fn into_new_tensor(self) -> Option<CubeTensor> {
        self.output.map(|output| output.tensor)
    }
}

/// The width of a launch's indices.
#[derive(Clone, Copy)]
pub(crate) struct Indices(pub AddressType);

impl Indices {
    /// Wide enough for these tensors, and for `extra` elements.
    pub fn new(tensors: &[&CubeTensor], extra: usize) -> Self {
        let stored = |x: &&CubeTensor| {
            x.meta.num_elements().max(x.handle.size_in_used() as usize / x.dtype.size())
        };
        let largest = tensors.iter().map(stored).fold(extra, usize::max);
        let supported = |x: &&CubeTensor| x.client.properties().supports_address(AddressType::U64);
        let asked = checks::wants_wide_indices() && tensors.iter().all(supported);
        Self(if largest > MAX_NARROW_INDEX || asked { AddressType::U64 } else { AddressType::U32 })
    }

    /// A stride as an unsigned index. Sums wrap, so a negative one works all the same.
    pub fn wrap(self, stride: isize) -> usize {
        match self.0 {
            AddressType::U32 => stride as u32 as usize,
            AddressType::U64 => stride as usize,
        }
    }
}

/// At least `count` cubes of `units`. The count is rounded up, so kernels check their position.
pub(crate) fn cubes(x: &CubeTensor, count: usize, units: usize) -> (CubeCount, CubeDim) {
    let dim = CubeDim::new_1d(units as u32);
    (calculate_cube_count_elemwise(&x.client, count * units, dim), dim)
}

/// At least `count` units.
pub(crate) fn units(x: &CubeTensor, count: usize) -> (CubeCount, CubeDim) {
    cubes(x, count.div_ceil(UNITS), UNITS)
}
