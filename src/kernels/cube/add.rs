//! Adds two strided tensors.

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::{
        pull,
        support::{
            launch::{
                Indices, Output, Store, buffer, element, lanes, real, strides, units, unsigned,
                whole,
            },
            source_index::{SourceIndex, SourceIndexBuilder, fetch},
        },
    },
    layout::Source,
    task::AxisMap,
};

#[cube(launch_unchecked, address_type = "dynamic")]
fn add_kernel<E: Numeric, A: Numeric, L: Size, M: Size, N: Size>(
    a: &[Vector<E, L>],
    b: &[Vector<E, M>],
    output: &mut [Vector<E, N>],
    from_a: &SourceIndex,
    from_b: &SourceIndex,
    vectors: usize,
    nothing: InputScalar,
    #[comptime] in_place: bool,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    if ABSOLUTE_POS >= vectors {
        terminate!();
    }
    let nothing = E::cast_from(nothing.get::<A>());
    let a = Vector::<A, N>::cast_from(fetch::<E, L, N>(a, from_a, ABSOLUTE_POS, nothing));
    let b = Vector::<A, N>::cast_from(fetch::<E, M, N>(b, from_b, ABSOLUTE_POS, nothing));
    let to = if in_place { from_a.location(ABSOLUTE_POS).offset } else { ABSOLUTE_POS };
    output[to] = Vector::cast_from(a + b);
}

/// `a + b[maps]`
pub(crate) fn slice_of_addend(
    a: CubeTensor,
    b: &CubeTensor,
    maps: &[AxisMap],
    in_place: bool,
) -> CubeTensor {
    let from_a = whole(&a);
    let over = in_place.then(|| Store::over(&a, &from_a, lanes(&a, a.dtype)));
    let store = over.filter(|store| !store.is_narrow(a.dtype)).unwrap_or_else(|| new_sum(&a));
    launch(a, &from_a, b, &Source::gather(0, &strides(b), maps), store)
}

/// `a[maps] += b`
pub(crate) fn into_slice(
    a: CubeTensor,
    b: &CubeTensor,
    maps: &[AxisMap],
    in_place: bool,
) -> CubeTensor {
    if b.meta.num_elements() == 0 {
        return pull::copy(&a);
    }
    // Where `a` must be copied anyway, `b` is padded to its shape on the fly.
    let padded = maps.iter().map(AxisMap::inverse).collect::<Option<Vec<_>>>();
    if let Some(padded) = padded.filter(|_| !in_place) {
        let (from_a, store) = (whole(&a), new_sum(&a));
        return launch(a, &from_a, b, &Source::gather(0, &strides(b), &padded), store);
    }
    let a = if in_place { a } else { pull::copy(&a) };
    let from_a = Source::gather(0, &strides(&a), maps);
    let store = Store::over(&a, &from_a, lanes(&a, a.dtype));
    launch(a, &from_a, b, &whole(b), store)
}

fn new_sum(a: &CubeTensor) -> Store {
    Store::new(Output::new(a, a.meta.shape(), a.dtype), lanes(a, a.dtype))
}

fn launch(
    a: CubeTensor,
    from_a: &Source,
    b: &CubeTensor,
    from_b: &Source,
    store: Store,
) -> CubeTensor {
    let (size, lanes) = (a.dtype.size(), store.lanes);
    let indices = Indices::new(&[&a, b], 0);
    let builder = SourceIndexBuilder::new(indices);
    let ((at_a, loaded_a), (at_b, loaded_b)) = (
        builder.widest(&a, &from_a.clone().into(), lanes),
        builder.widest(b, &from_b.clone().into(), lanes),
    );
    let dtypes: [DType; 2] = match a.dtype.is_float() {
        true => [a.dtype, real(a.dtype)],
        false => [unsigned(a.dtype); 2],
    };
    // Adding -0.0 keeps even the sign of a zero.
    let nothing = InputScalar::new(-0.0, element(dtypes[1]));
    let vectors = from_a.len().div_ceil(lanes);
    let input = buffer(&a, size * loaded_a);
    let target = store.buffer(&input);
    let (count, dim) = units(&a, vectors);
    // SAFETY: a source index gives only offsets of its tensor's elements. A new output is padded to
    // `vectors`, and in place each unit writes just what it read.
    unsafe {
        add_kernel::launch_unchecked(
            &a.client,
            count,
            dim,
            indices.0,
            loaded_a,
            loaded_b,
            lanes,
            input,
            buffer(b, size * loaded_b),
            target,
            at_a,
            at_b,
            vectors,
            nothing,
            store.is_in_place(),
            dtypes.map(element),
        );
    }
    store.into_new_tensor().unwrap_or(a)
}
