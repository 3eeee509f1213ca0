//! A tensor whose rank and kind are known only at run time.

use burn::{
    backend::{
        AutodiffBackend, Dispatch, DispatchTensor, TensorMetadata,
        ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    },
    tensor::{DType, Device, Shape, Slice, TensorData, read_sync},
};

#[derive(Clone, Debug)]
pub struct Any(pub DispatchTensor);

macro_rules! by_kind {
    ($dtype:expr, [$float:ident, $int:ident, $bool:ident] $args:tt $(, $then:expr)?) => {
        match $dtype {
            DType::Bool(_) => $($then)?(Dispatch::$bool $args),
            dtype if dtype.is_float() => $($then)?(Dispatch::$float $args),
            _ => $($then)?(Dispatch::$int $args),
        }
    };
}

impl Any {
    pub fn from_data(data: TensorData, device: &Device) -> Self {
        if data.dtype() == DType::Flex32 {
            return Self::from_data(data.convert_dtype(DType::F32), device).into_flex32();
        }
        by_kind!(
            data.dtype(),
            [float_from_data, int_from_data, bool_from_data](data, device.as_dispatch()),
            Self
        )
    }

    pub fn new(values: &[f64], shape: &[usize], dtype: DType, device: &Device) -> Self {
        let x =
            Self::from_data(TensorData::new(values.to_vec(), shape).convert_dtype(dtype), device);
        if dtype == DType::Flex32 { x.into_flex32() } else { x }
    }

    /// Burn uploads no `Flex32`, and without fusion a GPU's cast to it changes nothing.
    fn into_flex32(self) -> Self {
        let (shape, dtype) = (self.shape(), DType::Flex32);
        let x = Dispatch::float_cast(self.0, dtype.into());
        if x.dtype() == dtype {
            return Self(x);
        }
        let zeros = Dispatch::float_zeros(shape.clone(), &x.device(), dtype.into());
        let all: Vec<_> = shape.iter().map(|&len| Slice::from(0..len)).collect();
        Self(if shape.contains(&0) { zeros } else { Dispatch::float_slice_assign(zeros, &all, x) })
    }

    pub fn data(&self) -> TensorData {
        read_sync(self.read())
    }

    pub async fn read(&self) -> TensorData {
        let x = self.0.clone();
        let data = match self.dtype() {
            DType::Bool(_) => Dispatch::bool_into_data(x).await,
            dtype if dtype.is_float() => Dispatch::float_into_data(x).await,
            _ => Dispatch::int_into_data(x).await,
        };
        data.unwrap()
    }

    pub fn values(&self) -> Vec<f64> {
        match self.shape().num_elements() {
            0 => Vec::new(),
            _ => self.data().iter().collect(),
        }
    }

    pub fn shape(&self) -> Shape {
        self.0.shape()
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    pub fn device(&self) -> Device {
        Device::new(self.0.device())
    }

    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        by_kind!(
            self.dtype(),
            [float_reshape, int_reshape, bool_reshape](self.0, shape.into()),
            Self
        )
    }

    pub fn permute(self, axes: &[usize]) -> Self {
        by_kind!(self.dtype(), [float_permute, int_permute, bool_permute](self.0, axes), Self)
    }

    pub fn flip(self, axes: &[usize]) -> Self {
        by_kind!(self.dtype(), [float_flip, int_flip, bool_flip](self.0, axes), Self)
    }

    pub fn slice(self, slices: &[Slice]) -> Self {
        by_kind!(self.dtype(), [float_slice, int_slice, bool_slice](self.0, slices), Self)
    }

    pub fn expand(self, shape: impl Into<Shape>) -> Self {
        by_kind!(self.dtype(), [float_expand, int_expand, bool_expand](self.0, shape.into()), Self)
    }

    pub fn unfold(self, dim: usize, size: usize, step: usize) -> Self {
        by_kind!(
            self.dtype(),
            [float_unfold, int_unfold, bool_unfold](self.0, dim, size, step),
            Self
        )
    }

    pub fn select(self, dim: usize, indices: &Self) -> Self {
        by_kind!(
            self.dtype(),
            [float_select, int_select, bool_select](self.0, dim, indices.0.clone()),
            Self
        )
    }

    pub fn cat(parts: Vec<Self>, dim: usize) -> Self {
        by_kind!(
            parts[0].dtype(),
            [float_cat, int_cat, bool_cat](parts.into_iter().map(|x| x.0).collect(), dim),
            Self
        )
    }

    /// Makes this float tensor, which is on an autodiff device, a leaf that has a gradient.
    pub fn require_grad(self) -> Self {
        Self(Dispatch::float_set_require_grad(Dispatch::float_detach(self.0), true))
    }

    /// The gradients of the leaves, given some results and the gradient of each.
    pub fn gradients_of_all(
        results: impl Iterator<Item = (Self, Self)>,
        leaves: &[Self],
    ) -> Vec<Self> {
        // Burn's fusion can go wrong where it joins an op on an empty tensor to others.
        let (empty, full): (Vec<_>, Vec<_>) = results.partition(|(y, _)| y.shape().contains(&0));
        let mut results = if full.is_empty() { empty } else { full };
        if results.len() == 1 || results[0].0.shape().contains(&0) {
            let (y, upstream) = results.swap_remove(0);
            return y.gradients(Some(upstream), leaves);
        }
        let product = |(y, upstream): (Self, Self)| {
            let len = y.shape().num_elements();
            Self(Dispatch::float_mul(y.0, upstream.0)).reshape([len])
        };
        Self::cat(results.into_iter().map(product).collect(), 0).gradients(None, leaves)
    }

    /// The gradients of the leaves. This tensor's own is `upstream`, or ones.
    pub fn gradients(self, upstream: Option<Self>, leaves: &[Self]) -> Vec<Self> {
        let root = match upstream {
            Some(upstream) if !self.shape().contains(&0) => Dispatch::float_mul(self.0, upstream.0),
            _ => self.0,
        };
        let grads = Dispatch::backward(root);
        leaves
            .iter()
            .map(|leaf| Self(Dispatch::grad(&leaf.0, &grads).expect("a gradient")))
            .collect()
    }
}
