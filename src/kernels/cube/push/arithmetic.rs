//! How `short` and `long` combine terms. They say "add" and "sum" for a maximum and a minimum too.

use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        checks::read,
        divide::divide,
        workgroup::{Combine, combine},
    },
    task::Reducer,
};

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

/// Adds the vector at `offset` to `sum`, if it is a term.
#[cube]
pub(super) fn add_term<E: Numeric, A: Numeric, M: Size>(
    how: &Arithmetic,
    sum: Vector<A, M>,
    input: &[Vector<E, M>],
    offset: usize,
    is_term: bool,
) -> Vector<A, M> {
    let value = read::<Vector<E, M>>(input, select(is_term, offset, 0usize));
    add::<A, M>(how, sum, select(is_term, Vector::cast_from(value), neutral::<A, M>(how)))
}

/// Each sum over the number of its terms.
#[cube]
pub(super) fn average<A: Numeric, M: Size>(
    how: &Arithmetic,
    sums: Vector<A, M>,
    terms: usize,
) -> Vector<A, M> {
    let mut means = sums;
    #[unroll]
    for lane in 0..M::value() {
        let mean = divide::<A>(sums.extract(lane), A::cast_from(max(terms, 1)));
        means.insert(lane, select(terms == 0, how.of_no_terms.get::<A>(), mean));
    }
    means
}
