//! How `short` and `long` combine terms. They say "add" and "sum" for a maximum and a minimum too.

use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        checks::read,
        divide::mean,
        workgroup::{Combine, combine},
    },
    task::Reducer,
};

/// A mean also sums its terms times this, which cannot overflow.
const SCALE: f32 = 1.0 / (1u64 << 32) as f32;

#[derive(CubeType, CubeLaunch)]
pub(super) struct Arithmetic {
    /// The result of an element that has no terms. It is an argument, since a shader may have no
    /// way to write down an infinity or a NaN.
    of_no_terms: InputScalar,
    #[cube(comptime)]
    pub combine: Combine,
    /// Whether each sum is divided by the number of its terms.
    #[cube(comptime)]
    pub averages: bool,
}

pub(super) fn arithmetic(reducer: Reducer, of_no_terms: InputScalar) -> ArithmeticLaunch {
    ArithmeticLaunch::new(of_no_terms, reducer.into(), reducer == Reducer::Mean)
}

/// The value that changes no sum when it is added.
#[cube]
pub(super) fn neutral<A: Numeric, M: Size>(how: &Arithmetic) -> Vector<A, M> {
    if comptime![how.combine == Combine::Sum] {
        Vector::new(A::from_int(0))
    } else {
        Vector::new(how.of_no_terms.get::<A>())
    }
}

#[cube]
pub(super) fn add<A: Numeric, M: Size>(
    how: &Arithmetic,
    a: Vector<A, M>,
    b: Vector<A, M>,
) -> Vector<A, M> {
    if comptime![how.combine == Combine::Sum] {
        a + b
    } else {
        let mut best = a;
        #[unroll]
        for lane in 0..M::value() {
            best.insert(
                lane,
                combine::<A>(a.extract(lane), b.extract(lane), comptime![how.combine]),
            );
        }
        best
    }
}

/// The vector at `offset` if it is a term, and otherwise the neutral one.
#[cube]
pub(super) fn term<E: Numeric, A: Numeric, M: Size>(
    how: &Arithmetic,
    input: &[Vector<E, M>],
    offset: usize,
    is_term: bool,
) -> Vector<A, M> {
    let value = read::<Vector<E, M>>(input, select(is_term, offset, 0usize));
    select(is_term, Vector::cast_from(value), neutral::<A, M>(how))
}

/// Room for `count` sums. A mean has as many scaled ones after them.
#[cube]
pub(super) fn empty_sums<A: Numeric, M: Size>(
    how: &Arithmetic,
    #[comptime] count: usize,
) -> Array<Vector<A, M>> {
    let len = comptime![if how.averages { 2 * count } else { count }];
    let mut sums = Array::<Vector<A, M>>::new(len);
    #[unroll]
    for index in 0..len {
        sums[index] = neutral::<A, M>(how);
    }
    sums
}

/// Adds a term to one of `count` [`empty_sums`].
#[cube]
pub(super) fn add_term<A: Numeric, M: Size>(
    how: &Arithmetic,
    sums: &mut Array<Vector<A, M>>,
    index: usize,
    #[comptime] count: usize,
    term: Vector<A, M>,
) {
    sums[index] = add::<A, M>(how, sums[index], term);
    if comptime![how.averages] {
        sums[count + index] += term * Vector::new(A::cast_from(SCALE));
    }
}

/// One of `count` sums, over the number of its terms.
#[cube]
pub(super) fn average<A: Numeric, M: Size>(
    how: &Arithmetic,
    sums: &Array<Vector<A, M>>,
    index: usize,
    #[comptime] count: usize,
    terms: usize,
) -> Vector<A, M> {
    let plain = sums[index];
    let scaled = sums[count + index];
    let divisor = A::cast_from(max(terms, 1));
    let mut means = plain;
    #[unroll]
    for lane in 0..M::value() {
        let mean =
            mean::<A>(plain.extract(lane), scaled.extract(lane), divisor, A::cast_from(SCALE));
        means.insert(lane, select(terms == 0, how.of_no_terms.get::<A>(), mean));
    }
    means
}
