//! From a dtype, known at run time, to the Rust type that stores it.

/// Evaluates `$body` with `$ty` as the type that stores `$dtype`, which must be of the kinds named.
/// A bool counts as an integer.
macro_rules! with_type {
    (floats, $dtype:expr, $ty:ident => $body:expr) => {
        with_type!(@ $dtype, $ty, $body, F64 => f64, F32 | Flex32 => f32, F16 => half::f16, BF16 => half::bf16)
    };
    (integers, $dtype:expr, $ty:ident => $body:expr) => {
        with_type!(@ $dtype, $ty, $body,
            I64 => i64, I32 => i32, I16 => i16, I8 => i8, U64 => u64, U32 => u32, U16 => u16, U8 => u8)
    };
    (all, $dtype:expr, $ty:ident => $body:expr) => {
        match $dtype.is_float() {
            true => with_type!(floats, $dtype, $ty => $body),
            false => with_type!(integers, $dtype, $ty => $body),
        }
    };
    // Where only the width matters, the signed integer of that many bytes stands in.
    (width, $width:expr, $ty:ident => $body:expr) => {
        with_type!(@ $crate::kernels::cpu::memory::dtype::signed($width), $ty, $body,
            I64 => i64, I32 => i32, I16 => i16, I8 => i8)
    };
    (@ $dtype:expr, $ty:ident, $body:expr, $($($variant:ident)|+ => $native:ty),*) => {
        match $crate::kernels::cpu::memory::dtype::stored($dtype) {
            $($(burn::tensor::DType::$variant)|+ => {
                type $ty = $native;
                $body
            })*
            other => unreachable!("the plan lets no {other:?} through"),
        }
    };
}
use burn::tensor::DType;
pub(crate) use with_type;

/// The dtype itself, or for a bool the unsigned integer that stores it.
pub(crate) fn stored(dtype: DType) -> DType {
    match (dtype, dtype.size()) {
        (DType::Bool(_), 1) => DType::U8,
        (DType::Bool(_), _) => DType::U32,
        _ => dtype,
    }
}

pub(crate) fn signed(width: usize) -> DType {
    match width {
        1 => DType::I8,
        2 => DType::I16,
        4 => DType::I32,
        _ => DType::I64,
    }
}

/// A word that repeats an element of `width` bytes, which is in the low `bits`.
#[inline(always)]
pub(crate) fn repeated(bits: u64, width: usize) -> u64 {
    bits * match width {
        1 => 0x0101_0101_0101_0101,
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    }
}
