//! Vector registers, at the widest level that the processor has.
//!
//! Bytes are shuffled in a *pair*: two vectors of 16 bytes that share a register where it is wide
//! enough. No byte crosses from one to the other, which is what every processor does fastest.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use fearless_simd::kernel;
use fearless_simd::{Level, Simd, prelude::*, u8x16, u8x32, u16x8, u32x4, u64x2};

/// The bytes of one vector of a pair.
pub(crate) const VECTOR: usize = 16;
pub(crate) const PAIR: usize = 2 * VECTOR;
/// In a shuffle's indices, it takes no byte.
pub(crate) const NO_BYTE: u8 = 0x80;

pub(crate) type Pair<S> = u8x32<S>;

/// Evaluates `$body`, compiled for the processor's vector instructions, with `$simd` as their token.
/// Whatever it calls must be inlined to share them.
///
/// On x86-64 there is one copy for AVX2, which AVX-512 takes too, and one for all older processors.
/// A copy for each level would double the time that the crate takes to build.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {{
        let level = $crate::kernels::cpu::memory::vector::level();
        #[cfg(target_arch = "x86_64")]
        let result = match level.as_avx2() {
            Some(token) => vectorized!(@ token, $simd => $body),
            None => vectorized!(@ level.as_sse2().expect("x86-64 has SSE2"), $simd => $body),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $body);
        result
    }};
    (@ $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
}
pub(crate) use vectorized;

/// A debug build keeps to its target's baseline if `SHAPEOPS_PORTABLE` is set, so that the tests
/// reach the forms that other processors run.
#[inline(always)]
pub(crate) fn level() -> Level {
    #[cfg(debug_assertions)]
    {
        static PORTABLE: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| std::env::var_os("SHAPEOPS_PORTABLE").is_some());
        if *PORTABLE {
            return Level::baseline();
        }
    }
    Level::new()
}

/// The name of the path that [`vectorized`] takes.
pub(crate) fn path() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    return if level().as_avx2().is_some() { "vectors: avx2" } else { "vectors: sse2" };
    #[cfg(target_arch = "aarch64")]
    return if level().as_neon().is_some() { "vectors: neon" } else { "vectors: other" };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    "vectors: other"
}

#[inline(always)]
pub(crate) fn pair<S: Simd>(simd: S, [low, high]: [[u8; VECTOR]; 2]) -> Pair<S> {
    u8x16::load_array(simd, low).combine(u8x16::load_array(simd, high))
}

#[inline(always)]
pub(crate) fn vectors<S: Simd>(pair: Pair<S>) -> [[u8; VECTOR]; 2] {
    let (low, high) = pair.split();
    [low.to_array(), high.to_array()]
}

/// The `N` values from `at` on. Those that lie outside `values` are zero.
#[inline(always)]
pub(crate) fn load<T: bytemuck::Pod, const N: usize>(values: &[T], at: isize) -> [T; N] {
    #[cold]
    #[inline(never)]
    fn partial<T: bytemuck::Pod, const N: usize>(values: &[T], at: isize) -> [T; N] {
        let value = |i| values.get(at.wrapping_add_unsigned(i) as usize).copied();
        std::array::from_fn(|i| value(i).unwrap_or(T::zeroed()))
    }
    match values.get(at as usize..).and_then(<[T]>::first_chunk) {
        Some(values) => *values,
        None => partial(values, at),
    }
}

/// Picks the bytes at `indices` within each vector, and zero for [`NO_BYTE`].
#[inline(always)]
pub(crate) fn shuffle<S: Simd>(bytes: Pair<S>, indices: Pair<S>) -> Pair<S> {
    #[cfg(target_arch = "x86_64")]
    return match bytes.simd.level().as_avx2() {
        // The library's form of this instruction does not promise the zeros. The instruction does,
        // for an index whose high bit is set.
        Some(avx2) => {
            kernel!(
                #[inline(always)]
                fn pick(avx2: Avx2, bytes: __m256i, indices: __m256i) -> __m256i {
                    _mm256_shuffle_epi8(bytes, indices)
                }
            );
            pick(avx2, bytes.into(), indices.into()).simd_into(bytes.simd)
        }
        None => {
            Pair::load_array(bytes.simd, shuffle_out_of_line(bytes.to_array(), indices.to_array()))
        }
    };
    #[cfg(not(target_arch = "x86_64"))]
    shuffle_vectors(bytes, indices)
}

/// SSE2 has no byte shuffle, and SSE4.2 has. This finds out which of them it runs on.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn shuffle_out_of_line(bytes: [u8; PAIR], indices: [u8; PAIR]) -> [u8; PAIR] {
    fearless_simd::dispatch!(level(), simd => {
        shuffle_vectors(Pair::load_array(simd, bytes), Pair::load_array(simd, indices)).to_array()
    })
}

#[inline(always)]
fn shuffle_vectors<S: Simd>(bytes: Pair<S>, indices: Pair<S>) -> Pair<S> {
    let ((low, high), (for_low, for_high)) = (bytes.split(), indices.split());
    low.swizzle_dyn_precise(for_low).combine(high.swizzle_dyn_precise(for_high))
}

/// Interleaves the elements of `W` bytes in each vector of `a` with those in the same one of `b`.
#[inline(always)]
pub(crate) fn zip<S: Simd, const W: usize>(a: Pair<S>, b: Pair<S>) -> [Pair<S>; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = a.simd.level().as_avx2() {
        kernel!(
            #[inline(always)]
            fn unpack<const W: usize>(avx2: Avx2, a: __m256i, b: __m256i) -> [__m256i; 2] {
                match W {
                    1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
                    2 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
                    4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
                    _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
                }
            }
        );
        let [low, high] = unpack::<W>(avx2, a.into(), b.into());
        return [low.simd_into(a.simd), high.simd_into(a.simd)];
    }
    let ((a0, a1), (b0, b1)) = (a.split(), b.split());
    let (first, second) = (zip_vectors::<S, W>(a0, b0), zip_vectors::<S, W>(a1, b1));
    [first[0].combine(second[0]), first[1].combine(second[1])]
}

#[inline(always)]
fn zip_vectors<S: Simd, const W: usize>(a: u8x16<S>, b: u8x16<S>) -> [u8x16<S>; 2] {
    macro_rules! zip_as {
        ($vector:ident) => {{
            let (a, b) = (a.bitcast::<$vector<S>>(), b.bitcast::<$vector<S>>());
            [a.zip_low(b).bitcast(), a.zip_high(b).bitcast()]
        }};
    }
    match W {
        1 => zip_as!(u8x16),
        2 => zip_as!(u16x8),
        4 => zip_as!(u32x4),
        _ => zip_as!(u64x2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_keeps_to_each_half_and_gives_zero_for_no_byte() {
        let bytes: [u8; PAIR] = std::array::from_fn(|i| 100 + i as u8);
        let indices =
            std::array::from_fn(|i| if i % 3 == 0 { NO_BYTE } else { (7 * i % 16) as u8 });
        let expected: [u8; PAIR] = std::array::from_fn(|i| match indices[i] {
            NO_BYTE => 0,
            index => bytes[i / VECTOR * VECTOR + index as usize],
        });
        #[inline(always)]
        fn run<S: Simd>(simd: S, bytes: [u8; PAIR], indices: [u8; PAIR]) -> [u8; PAIR] {
            shuffle(Pair::load_array(simd, bytes), Pair::load_array(simd, indices)).to_array()
        }
        assert_eq!(vectorized!(simd => run(simd, bytes, indices)), expected);
        let baseline =
            fearless_simd::dispatch!(Level::baseline(), simd => run(simd, bytes, indices));
        assert_eq!(baseline, expected);
    }
}
