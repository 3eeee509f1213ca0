//! A backend primitive of any kind.

use burn::{
    backend::{
        Backend, ExtensionType, TensorMetadata,
        tensor::{BoolTensor, FloatTensor, IntTensor},
    },
    tensor::{DType, FloatDType, Shape, Slice, TensorData},
};

use crate::error::Error;

/// A backend's tensor of any kind.
#[derive(Clone, Debug, ExtensionType)]
pub enum Operand<B: Backend> {
    /// A float tensor.
    Float(FloatTensor<B>),
    /// An int tensor.
    Int(IntTensor<B>),
    /// A bool tensor.
    Bool(BoolTensor<B>),
}

/// Evaluates one expression on whichever primitive an operand holds.
macro_rules! any {
    ($operand:expr, $x:ident => $body:expr) => {
        match $operand {
            Operand::Float($x) => $body,
            Operand::Int($x) => $body,
            Operand::Bool($x) => $body,
        }
    };
}

/// Calls the stock op for the operand's kind.
macro_rules! stock {
    ($operand:expr, [$float:ident, $int:ident, $bool:ident]($($arg:expr),*)) => {
        match $operand {
            Self::Float(x) => Self::Float(B::$float(x, $($arg),*)),
            Self::Int(x) => Self::Int(B::$int(x, $($arg),*)),
            Self::Bool(x) => Self::Bool(B::$bool(x, $($arg),*)),
        }
    };
}

impl<B: Backend> TensorMetadata for Operand<B> {
    type Device = B::Device;

    fn dtype(&self) -> DType {
        any!(self, x => x.dtype())
    }

    fn shape(&self) -> Shape {
        any!(self, x => x.shape())
    }

    fn device(&self) -> B::Device {
        any!(self, x => x.device())
    }

    fn can_mut(&self) -> bool {
        any!(self, x => x.can_mut())
    }
}

impl<B, T> Operand<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
    T: TensorMetadata,
{
    #[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
    pub(crate) fn as_any(&self) -> &T {
        any!(self, x => x)
    }

    pub(crate) fn into_any(self) -> T {
        any!(self, x => x)
    }

    #[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
    pub(crate) fn from_any(x: T) -> Self {
        match x.dtype() {
            DType::Bool(_) => Self::Bool(x),
            dtype if dtype.is_float() => Self::Float(x),
            _ => Self::Int(x),
        }
    }
}

impl<B: Backend> Operand<B> {
    pub(crate) fn float(self) -> FloatTensor<B> {
        match self {
            Self::Float(x) => x,
            other => unreachable!("expected a float, got {:?}", other.dtype()),
        }
    }

    pub(crate) fn int(self) -> IntTensor<B> {
        match self {
            Self::Int(x) => x,
            other => unreachable!("expected an int, got {:?}", other.dtype()),
        }
    }

    pub(crate) fn bool(self) -> BoolTensor<B> {
        match self {
            Self::Bool(x) => x,
            other => unreachable!("expected a bool, got {:?}", other.dtype()),
        }
    }

    pub(crate) fn zeros(shape: Shape, dtype: DType, device: &B::Device) -> Self {
        match dtype {
            DType::Bool(_) => Self::Bool(B::bool_zeros(shape, device, dtype.into())),
            _ if dtype.is_float() => Self::Float(B::float_zeros(shape, device, dtype.into())),
            _ => Self::Int(B::int_zeros(shape, device, dtype.into())),
        }
    }

    /// An int tensor of one element, which is never written. It only names a device to a kernel.
    pub(crate) fn placeholder(dtype: DType, device: &B::Device) -> Self {
        Self::Int(B::int_empty([1].into(), device, dtype.into()))
    }

    pub(crate) fn from_data(data: TensorData, device: &B::Device) -> Self {
        let dtype = data.dtype();
        Self::from_data_as(data, dtype, device)
    }

    /// Uploads `data`, converted to `dtype`.
    pub(crate) fn from_data_as(data: TensorData, dtype: DType, device: &B::Device) -> Self {
        // Burn uploads no `Flex32`, and without fusion a GPU's cast to it changes nothing.
        if dtype == DType::Flex32 {
            let x = B::float_from_data(data.convert_dtype(DType::F32), device);
            let x = B::float_cast(x, FloatDType::Flex32);
            if x.dtype() == dtype || x.shape().contains(&0) {
                return Self::Float(x);
            }
            let all: Vec<_> = x.shape().iter().map(|&len| Slice::from(0..len)).collect();
            let target = B::float_empty(x.shape(), device, FloatDType::Flex32);
            return Self::Float(B::float_slice_assign(target, &all, x));
        }
        let data = data.convert_dtype(dtype);
        match dtype {
            DType::Bool(_) => Self::Bool(B::bool_from_data(data, device)),
            _ if dtype.is_float() => Self::Float(B::float_from_data(data, device)),
            _ => Self::Int(B::int_from_data(data, device)),
        }
    }

    /// Copies the tensor to the host, on behalf of `op`.
    pub(crate) async fn read(self, op: &'static str) -> Result<TensorData, Error> {
        let data = match self {
            Self::Float(x) => B::float_into_data(x).await,
            Self::Int(x) => B::int_into_data(x).await,
            Self::Bool(x) => B::bool_into_data(x).await,
        };
        let data = data.map_err(|cause| Error::read_failed(op, cause))?;
        // A GPU's bytes are fetched when they are first used, and only this use does not panic.
        data.bytes().read(Default::default()).map_err(|cause| Error::read_failed(op, cause))?;
        Ok(data)
    }

    pub(crate) fn reshape(self, shape: impl Into<Shape>) -> Self {
        stock!(self, [float_reshape, int_reshape, bool_reshape](shape.into()))
    }

    pub(crate) fn permute(self, axes: &[usize]) -> Self {
        stock!(self, [float_permute, int_permute, bool_permute](axes))
    }

    pub(crate) fn expand(self, shape: impl Into<Shape>) -> Self {
        stock!(self, [float_expand, int_expand, bool_expand](shape.into()))
    }

    pub(crate) fn slice(self, slices: &[Slice]) -> Self {
        stock!(self, [float_slice, int_slice, bool_slice](slices))
    }

    pub(crate) fn select(self, axis: usize, indices: IntTensor<B>) -> Self {
        match self {
            Self::Float(x) => Self::Float(B::float_select(x, axis, indices)),
            Self::Int(x) => Self::Int(B::int_select(x, axis, indices)),
            // Flex's `bool_select` gives its result the dtype u8.
            Self::Bool(x) => {
                let (bools, ints) = (x.dtype().into(), indices.dtype().into());
                let selected = B::int_select(B::bool_into_int(x, ints), axis, indices);
                Self::Bool(B::int_equal_elem(selected, 1.into(), bools))
            }
        }
    }

    pub(crate) fn cat(parts: Vec<Self>, axis: usize) -> Self {
        let mut parts = parts.into_iter().peekable();
        match parts.peek().expect("something to join") {
            Self::Float(_) => Self::Float(B::float_cat(parts.map(Self::float).collect(), axis)),
            Self::Int(_) => Self::Int(B::int_cat(parts.map(Self::int).collect(), axis)),
            Self::Bool(_) => Self::Bool(B::bool_cat(parts.map(Self::bool).collect(), axis)),
        }
    }
}
