//! Tensors as bytes and strides: what an adapter gives the kernels.

use std::{marker::PhantomData, mem::MaybeUninit};

use burn::tensor::{DType, Shape, TensorData};
use bytemuck::Pod;

use crate::kernels::{
    AxisMap,
    strided::{self, Strides},
};

/// A tensor in host memory.
pub(crate) trait HostTensor {
    fn view(&self) -> View<'_>;

    /// The tensor as a destination, if nothing else holds its memory and no elements overlap.
    fn sink(&mut self) -> Option<Sink<'_>>;

    fn from_data(data: TensorData) -> Self;
}

/// A tensor to read. Offset and strides count elements, and stay within `bytes`.
pub(crate) struct View<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    pub shape: &'a [usize],
    pub strides: Strides,
    pub offset: isize,
}

impl<'a> View<'a> {
    pub fn contiguous(bytes: &'a [u8], dtype: DType, shape: &'a [usize]) -> Self {
        Self { bytes, dtype, shape, strides: strided::contiguous(shape), offset: 0 }
    }

    pub fn elements<T: Pod>(&self) -> &'a [T] {
        match self.bytes {
            [] => &[],
            bytes => bytemuck::cast_slice(bytes),
        }
    }

    /// The view of these slices. It keeps the whole tensor's `shape`.
    pub fn sliced(&self, maps: &[AxisMap]) -> Self {
        assert!(maps.iter().map(|map| &map.input).eq(self.shape), "planned for another shape");
        let mut strides = self.strides.clone();
        let offset = self.offset + strided::slice(&mut strides, maps);
        Self { strides, offset, ..*self }
    }

    /// The entries of a table of run ends, which is always contiguous.
    pub fn table(&self) -> &'a [i64] {
        &self.elements()[self.offset as usize..][..self.shape[0]]
    }
}

/// A tensor to write, which threads share. No two of its elements have the same offset.
pub(crate) struct Sink<'a> {
    bytes: *mut u8,
    len: usize,
    initialized: bool,
    borrow: PhantomData<&'a mut [u8]>,
    pub dtype: DType,
    pub shape: Shape,
    pub strides: Strides,
    pub offset: isize,
}

// SAFETY: it stands for a `&mut [u8]`, and the methods that write have their callers keep apart.
unsafe impl Sync for Sink<'_> {}

impl<'a> Sink<'a> {
    /// A contiguous tensor over memory that is yet to be written.
    pub fn fresh(bytes: &'a mut [MaybeUninit<u8>], dtype: DType, shape: &[usize]) -> Self {
        Self {
            bytes: bytes.as_mut_ptr().cast(),
            len: bytes.len(),
            initialized: false,
            borrow: PhantomData,
            dtype,
            shape: shape.into(),
            strides: strided::contiguous(shape),
            offset: 0,
        }
    }

    /// A tensor to update. The strides must not overlap.
    pub fn existing(
        bytes: &'a mut [u8],
        dtype: DType,
        shape: &[usize],
        strides: Strides,
        offset: isize,
    ) -> Self {
        assert!(!overlaps(shape, &strides), "cannot write to overlapping elements");
        Self {
            bytes: bytes.as_mut_ptr(),
            len: bytes.len(),
            initialized: true,
            borrow: PhantomData,
            dtype,
            shape: shape.into(),
            strides,
            offset,
        }
    }

    pub fn sliced(mut self, maps: &[AxisMap]) -> Self {
        self.offset += strided::slice(&mut self.strides, maps);
        self.shape = maps.iter().map(|map| map.output).collect();
        self
    }

    /// The `len` elements from `offset`, to be overwritten.
    ///
    /// # Safety
    ///
    /// Nothing else may use them while the slice lives, and only values may be written to it.
    #[inline(always)]
    #[allow(clippy::mut_from_ref, reason = "threads take disjoint parts")]
    pub unsafe fn uninit<T: Pod>(&self, offset: isize, len: usize) -> &mut [MaybeUninit<T>] {
        let (start, all) = (offset as usize, self.len / size_of::<T>());
        assert!(start <= all && len <= all - start && self.bytes.cast::<T>().is_aligned());
        // SAFETY: the range is aligned and within the borrowed bytes, and the caller has it alone.
        unsafe {
            std::slice::from_raw_parts_mut(self.bytes.cast::<MaybeUninit<T>>().add(start), len)
        }
    }

    /// The `len` elements from `offset` of an [`existing`](Self::existing) tensor.
    ///
    /// # Safety
    ///
    /// Nothing else may use them while the slice lives.
    #[inline(always)]
    #[allow(clippy::mut_from_ref, reason = "threads take disjoint parts")]
    pub unsafe fn values<T: Pod>(&self, offset: isize, len: usize) -> &mut [T] {
        assert!(self.initialized);
        // SAFETY: the bytes came from a `&mut [u8]`, any bytes are a valid `T`, and the caller has
        // them alone.
        unsafe { self.uninit(offset, len).assume_init_mut() }
    }
}

/// Whether two indices could have the same offset.
pub(super) fn overlaps(shape: &[usize], strides: &[isize]) -> bool {
    let axes = || {
        shape
            .iter()
            .zip(strides)
            .map(|(&len, s)| (len, s.unsigned_abs()))
            .enumerate()
            .filter(|(_, axis)| axis.0 > 1)
    };
    // Each stride must clear all that the smaller ones can reach.
    axes().any(|(axis, (_, stride))| {
        let smaller = axes().filter(|&(other, (_, s))| other != axis && s <= stride);
        stride <= smaller.map(|(_, (len, s))| (len - 1) * s).sum()
    })
}

/// Fresh memory as elements of `T`.
pub(super) fn as_elements<T>(bytes: &mut [MaybeUninit<u8>]) -> &mut [MaybeUninit<T>] {
    assert!(bytes.as_ptr().cast::<T>().is_aligned());
    // SAFETY: the memory is aligned and stays within `bytes`, and neither type asks anything of it.
    unsafe {
        std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len() / size_of::<T>())
    }
}

/// A buffer as bytes.
pub(super) fn as_bytes<T>(buffer: &mut [MaybeUninit<T>]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: it is the same memory, and neither type asks anything of it.
    unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), size_of_val(buffer)) }
}

impl HostTensor for TensorData {
    fn view(&self) -> View<'_> {
        View::contiguous(self.as_bytes(), self.dtype(), self.shape())
    }

    /// Data that was read from a device may be mapped for reading only.
    fn sink(&mut self) -> Option<Sink<'_>> {
        None
    }

    fn from_data(data: TensorData) -> Self {
        data
    }
}
