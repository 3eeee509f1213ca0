//! Adds two strided tensors.

use std::mem::MaybeUninit;

use burn::tensor::DType;
use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use super::{
    numbers::{CHUNK, Reader, map_into, scratch},
    threads,
    view::{Sink, View},
};
use crate::kernels::strided::Strided;

/// `out = a + b`, or `out += b` without `a`, over the shape of `out`.
pub(super) fn run(a: Option<&View>, b: &View, out: Sink) {
    let (a_offset, a_strides) = a.map_or((out.offset, &out.strides), |a| (a.offset, &a.strides));
    let axes = Strided::axes(&out.shape, [&out.strides, a_strides, &b.strides]);
    let sum = Sum {
        space: Strided::in_memory_order([out.offset, a_offset, b.offset], axes),
        a,
        b,
        out: &out,
    };
    // A wrapping sum is the same for signed and unsigned integers.
    match (out.dtype, out.dtype.size()) {
        (DType::F64, _) => sum.native(|a: f64, b| a + b),
        (DType::F32 | DType::Flex32, _) => sum.native(|a: f32, b| a + b),
        (DType::F16 | DType::BF16, _) => sum.halves(),
        (_, 1) => sum.native(u8::wrapping_add),
        (_, 2) => sum.native(u16::wrapping_add),
        (_, 4) => sum.native(u32::wrapping_add),
        _ => sum.native(u64::wrapping_add),
    }
}

struct Sum<'a> {
    /// The output, `a` and `b`.
    space: Strided<3>,
    a: Option<&'a View<'a>>,
    b: &'a View<'a>,
    out: &'a Sink<'a>,
}

impl Sum<'_> {
    /// Calls `add` on rows that cover the space once, so no two share an element of the output.
    #[inline(always)]
    fn for_each_row(&self, add: impl Fn([isize; 3], usize) + Sync) {
        let len = self.space.len();
        threads::for_each_range(len, len * self.out.dtype.size() * 3 / 2, |range| {
            dispatch!(Level::new(), _ => for (offsets, len) in self.space.rows(range) {
                add(offsets, len);
            });
        });
    }

    fn native<T: Pod + Sync>(&self, add: impl Fn(T, T) -> T + Sync) {
        let (a, b) = (self.a.map(View::elements::<T>), self.b.elements::<T>());
        match (a, self.space.row().strides) {
            (Some(a), [1, 1, 1]) => self.for_each_row(
                #[inline(always)]
                |[to, at_a, at_b], len| {
                    let pairs = a[at_a as usize..][..len].iter().zip(&b[at_b as usize..][..len]);
                    // SAFETY: no other row has these elements.
                    map_into(pairs, unsafe { self.out.uninit(to, len) }, |(&a, &b)| add(a, b));
                },
            ),
            (None, [1, 1, 1]) => self.for_each_row(
                #[inline(always)]
                |[to, _, at_b], len| {
                    // SAFETY: no other row has these elements.
                    let out = unsafe { self.out.values(to, len) };
                    for (out, &b) in out.iter_mut().zip(&b[at_b as usize..][..len]) {
                        *out = add(*out, b);
                    }
                },
            ),
            (_, strides) => self.for_each_row(|offsets, len| {
                for i in 0..len as isize {
                    let [to, at_a, at_b] =
                        [0, 1, 2].map(|operand| offsets[operand] + i * strides[operand]);
                    // SAFETY: no other row has this element.
                    unsafe {
                        let a = a.map_or_else(|| self.out.values(to, 1)[0], |a| a[at_a as usize]);
                        self.out.uninit(to, 1)[0] = MaybeUninit::new(add(a, b[at_b as usize]));
                    }
                }
            }),
        }
    }

    fn halves(&self) {
        let a = self.a.map(|a| Reader::<f32>::new(a.bytes, a.dtype));
        let b = Reader::<f32>::new(self.b.bytes, self.b.dtype);
        let strides = self.space.row().strides;
        self.for_each_row(|offsets, len| {
            let mut staged = scratch();
            for start in (0..len).step_by(CHUNK) {
                let [to, at_a, at_b] =
                    [0, 1, 2].map(|operand| offsets[operand] + start as isize * strides[operand]);
                let len = CHUNK.min(len - start);
                let b = b.load(at_b, strides[2], len, &mut staged);
                // SAFETY: no other row has these elements. A half is staged before it is stored,
                // so the load is over by then.
                unsafe {
                    self.out.store(to, strides[0], len, |sums| {
                        let sums = match a {
                            Some(a) => a.convert(at_a, strides[1], sums),
                            None => self.out.load(to, strides[0], sums),
                        };
                        sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += b);
                        sums
                    });
                }
            }
        });
    }
}
