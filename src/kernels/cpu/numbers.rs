//! Reads and writes tensors of any dtype as the floats that arithmetic is done in.

use std::mem::MaybeUninit;

use burn::tensor::{DType, bf16, f16};
use bytemuck::Pod;
use fearless_simd::{Level, dispatch};
use half::slice::HalfFloatSliceExt;
use num_traits::{AsPrimitive, Float};

use super::view::Sink;

/// The most elements converted at a time. A few such buffers fit in the L1 cache.
pub(super) const CHUNK: usize = 1024;

pub(super) type Scratch<A> = [MaybeUninit<A>; CHUNK];

pub(super) const fn scratch<A>() -> Scratch<A> {
    [const { MaybeUninit::uninit() }; CHUNK]
}

/// `f64` for f64 tensors, and `f32` for all others.
pub(super) trait Real: Float + Pod + Send + Sync + std::ops::AddAssign {
    /// Whether a tensor of `dtype` holds this very type.
    fn is(dtype: DType) -> bool;
    fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(value: T) -> Self;
    fn single(self) -> f32;
    fn double(self) -> f64;
}

macro_rules! real {
    ($ty:ty, $dtypes:pat) => {
        impl Real for $ty {
            #[inline(always)]
            fn is(dtype: DType) -> bool {
                matches!(dtype, $dtypes)
            }
            #[inline(always)]
            fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(value: T) -> Self {
                AsPrimitive::<$ty>::as_(value)
            }
            #[inline(always)]
            fn single(self) -> f32 {
                self as f32
            }
            #[inline(always)]
            fn double(self) -> f64 {
                self as f64
            }
        }
    };
}
real!(f32, DType::F32 | DType::Flex32);
real!(f64, DType::F64);

/// Evaluates `$body` with `$ty` as the type of an integer dtype, or else `$otherwise`.
macro_rules! with_integer {
    ($dtype:expr, $ty:ident => $body:expr, _ => $otherwise:expr) => {
        with_integer!(@ $dtype, $ty, $body, $otherwise, I64 i64 I32 i32 I16 i16 I8 i8 U64 u64 U32 u32 U16 u16 U8 u8)
    };
    (@ $dtype:expr, $ty:ident, $body:expr, $otherwise:expr, $($variant:ident $native:ident)*) => {
        match $dtype {
            $(burn::tensor::DType::$variant => {
                type $ty = $native;
                $body
            })*
            _ => $otherwise,
        }
    };
}
pub(super) use with_integer;

/// Writes `f` of each value to `out`, and returns what it wrote.
#[inline(always)]
pub(super) fn map_into<T, U>(
    values: impl ExactSizeIterator<Item = T>,
    out: &mut [MaybeUninit<U>],
    f: impl Fn(T) -> U,
) -> &mut [U] {
    let out = &mut out[..values.len()];
    for (out, value) in out.iter_mut().zip(values) {
        out.write(f(value));
    }
    // SAFETY: the loop wrote each element, as std's iterators have the length that they report.
    unsafe { out.assume_init_mut() }
}

/// The elements of a tensor.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a, A> {
    bytes: &'a [u8],
    dtype: DType,
    /// All of them, if they need no conversion.
    native: Option<&'a [A]>,
}

impl<'a, A: Real> Reader<'a, A> {
    pub fn new(bytes: &'a [u8], dtype: DType) -> Self {
        let native = A::is(dtype).then(|| bytemuck::cast_slice(bytes));
        Self { bytes, dtype, native }
    }

    /// The `len` elements from `offset` on, if they are `u8`.
    pub fn as_u8(&self, offset: isize, len: usize) -> Option<&'a [u8]> {
        (self.dtype == DType::U8).then(|| &self.bytes[offset as usize..][..len])
    }

    /// The most elements that one [`load`](Self::load) with this stride can take.
    #[inline(always)]
    pub fn limit(&self, stride: isize) -> usize {
        if self.native.is_some() && stride == 1 { usize::MAX } else { CHUNK }
    }

    /// The `len` elements from `offset` on, `stride` apart.
    #[inline(always)]
    pub fn load<'s>(
        &'s self,
        offset: isize,
        stride: isize,
        len: usize,
        scratch: &'s mut Scratch<A>,
    ) -> &'s [A] {
        match self.native {
            Some(values) if stride == 1 || len == 1 => &values[offset as usize..][..len],
            _ => self.convert(offset, stride, &mut scratch[..len]),
        }
    }

    /// Converts the elements from `offset` on, `stride` apart, into all of `out`.
    pub fn convert<'s>(
        &self,
        offset: isize,
        stride: isize,
        out: &'s mut [MaybeUninit<A>],
    ) -> &'s mut [A] {
        macro_rules! convert {
            ($ty:ty, $f:expr) => {
                strided_into::<$ty, A>(bytemuck::cast_slice(self.bytes), offset, stride, out, $f)
            };
        }
        match self.dtype {
            DType::F64 => convert!(f64, A::of),
            DType::F16 if stride == 1 && A::is(DType::F32) => {
                let halves =
                    &bytemuck::cast_slice::<_, f16>(self.bytes)[offset as usize..][..out.len()];
                let out = map_into(0..halves.len(), out, |_| A::zero());
                halves.convert_to_f32_slice(bytemuck::cast_slice_mut(out));
                out
            }
            DType::F16 => convert!(f16, |value| A::of(value.to_f32())),
            DType::BF16 => convert!(u16, |bits| A::of(f32::from_bits(u32::from(bits) << 16))),
            dtype => with_integer!(dtype, T => convert!(T, A::of), _ => convert!(f32, A::of)),
        }
    }
}

fn strided_into<'s, T: Copy, A>(
    values: &[T],
    offset: isize,
    stride: isize,
    out: &'s mut [MaybeUninit<A>],
    f: impl Fn(T) -> A,
) -> &'s mut [A] {
    match stride {
        1 => {
            let values = values[offset as usize..][..out.len()].iter().copied();
            dispatch!(Level::new(), _ => map_into(values, out, f))
        }
        _ => map_into(0..out.len(), out, |i| f(values[(offset + i as isize * stride) as usize])),
    }
}

impl Sink<'_> {
    /// Has `compute` write the `len` elements from `offset` on, `stride` apart. Unless they are
    /// contiguous and need no conversion, there may be [`CHUNK`] at most.
    ///
    /// # Safety
    ///
    /// Nothing else may use those elements meanwhile.
    #[inline(always)]
    pub(super) unsafe fn store<A: Real>(
        &self,
        offset: isize,
        stride: isize,
        len: usize,
        compute: impl FnOnce(&mut [MaybeUninit<A>]) -> &mut [A],
    ) {
        let direct = A::is(self.dtype) && stride == 1;
        let mut staged = scratch();
        let values = compute(match direct {
            // SAFETY: the caller's promise.
            true => unsafe { self.uninit(offset, len) },
            false => &mut staged[..len],
        });
        assert_eq!(values.len(), len);
        if !direct {
            // SAFETY: the caller's promise.
            unsafe { self.convert(offset, stride, values) };
        }
    }

    /// The most elements that one [`store`](Self::store) with this stride can take.
    pub(super) fn limit<A: Real>(&self, stride: isize) -> usize {
        if A::is(self.dtype) && stride == 1 { usize::MAX } else { CHUNK }
    }

    /// The elements of an existing tensor from `offset` on, `stride` apart, into all of `out`.
    ///
    /// # Safety
    ///
    /// Nothing else may use those elements meanwhile.
    pub(super) unsafe fn load<'s, A: Real>(
        &self,
        offset: isize,
        stride: isize,
        out: &'s mut [MaybeUninit<A>],
    ) -> &'s mut [A] {
        let size = self.dtype.size();
        let run = |offset: isize, len| {
            // SAFETY: the caller's promise. Elements between strided ones are not borrowed.
            Reader::new(unsafe { self.values(offset * size as isize, len * size) }, self.dtype)
        };
        match stride {
            1 => run(offset, out.len()).convert(0, 1, out),
            _ => map_into(0..out.len(), out, |i| {
                run(offset + i as isize * stride, 1).convert(0, 1, &mut [MaybeUninit::uninit()])[0]
            }),
        }
    }

    /// # Safety
    ///
    /// Nothing else may use the elements that are written.
    unsafe fn convert<A: Real>(&self, offset: isize, stride: isize, values: &[A]) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::F16 if stride == 1 && A::is(DType::F32) => {
                    let out =
                        map_into(0..values.len(), self.uninit(offset, values.len()), |_| f16::ZERO);
                    out.convert_from_f32_slice(bytemuck::cast_slice(values));
                }
                DType::F16 => self.scatter(offset, stride, values, |x| f16::from_f32(x.single())),
                DType::BF16 => self.scatter(offset, stride, values, |x| bf16::from_f32(x.single())),
                DType::U8 => {
                    self.scatter(offset, stride, values, |x| sample(x, u8::MAX.into()) as u8)
                }
                DType::U16 => self.scatter(offset, stride, values, |x| sample(x, u16::MAX)),
                DType::F64 => self.scatter(offset, stride, values, A::double),
                _ => self.scatter(offset, stride, values, A::single),
            }
        }
    }

    /// # Safety
    ///
    /// Nothing else may use the elements that are written.
    unsafe fn scatter<A: Real, T: Pod>(
        &self,
        offset: isize,
        stride: isize,
        values: &[A],
        f: impl Fn(A) -> T,
    ) {
        if stride == 1 {
            // SAFETY: the caller's promise.
            let out = unsafe { self.uninit(offset, values.len()) };
            dispatch!(Level::new(), _ => map_into(values.iter().copied(), out, f));
            return;
        }
        for (i, &value) in values.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.uninit(offset + i as isize * stride, 1)[0].write(f(value)) };
        }
    }
}

/// Clamps to `0..=max` and rounds half to even. NaN gives 0.
#[inline(always)]
fn sample<A: Real>(value: A, max: u16) -> u16 {
    let clamped = if value > A::zero() {
        if value < A::of(max) { value } else { A::of(max) }
    } else {
        A::zero()
    };
    // From here on floats are whole numbers, so the sum rounds, and its low bits are the result.
    let shifted = clamped + A::epsilon().recip();
    if A::is(DType::F64) {
        shifted.double().to_bits() as u16
    } else {
        shifted.single().to_bits() as u16
    }
}
