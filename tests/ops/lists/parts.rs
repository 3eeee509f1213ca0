//! The values and gradients of splits and joins, on every layout.

use burn::prelude::*;
use burn_shapeops::{Packing, prelude::*};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    batches::reference::{DTYPES, Moves, offset},
    layout::{LAYOUTS, Layout},
    paths::assert_takes,
    properties::for_all,
    reference::indices,
    support::{lists::ListOp, pattern::Pattern, tensor::Any},
};

matrix!(random_ranges, random_patterns, each_way_to_join, large_parts, packings, tuples);

/// Some parts and their whole, with the ops that go between them.
#[derive(Debug)]
struct Cutting {
    whole: Vec<usize>,
    shapes: Vec<Vec<usize>>,
    /// For each part, where each of its elements lies in the whole.
    places: Vec<Vec<usize>>,
    splits: Vec<ListOp>,
    join: ListOp,
}

impl Cutting {
    /// Parts with these lengths between the axes `outer` and `inner`.
    fn of_ranges(outer: &[usize], stars: &[Vec<usize>], inner: &[usize]) -> Self {
        let sizes: Vec<usize> = stars.iter().map(|star| star.iter().product()).collect();
        let whole = [outer, &[sizes.iter().sum()], inner].concat();
        let place = |start: &mut usize, &size: &usize| {
            let first = std::mem::replace(start, *start + size);
            let element = |mut index: Vec<usize>| {
                index[outer.len()] += first;
                offset(&index, &whole)
            };
            Some(indices(&[outer, &[size], inner].concat()).map(element).collect())
        };
        let places = sizes.iter().scan(0, place).collect();
        let names = |name: &str, axes: &[usize]| -> String {
            (0..axes.len()).map(|axis| format!(" {name}{axis} ")).collect()
        };
        let pattern = format!("{}*{}", names("a", outer), names("z", inner));
        let signed = |lens: &Vec<usize>| lens.iter().map(|&len| len as i64).collect();
        let shapes = stars.iter().map(signed).collect();
        let mut splits = vec![ListOp::Unpack { pattern: pattern.clone(), shapes }];
        if stars.iter().all(|star| star.len() == 1) {
            splits.push(ListOp::Split { dim: -1 - inner.len() as isize, sizes: signed(&sizes) });
        }
        let shapes = stars.iter().map(|star| [outer, star, inner].concat()).collect();
        Self { whole, shapes, places, splits, join: ListOp::Pack(pattern) }
    }

    /// The parts that a pattern takes out of a whole, given the length of every name.
    fn of_pattern(
        whole: &str,
        list: &str,
        sizes: &[(&'static str, usize)],
        shape: &[usize],
    ) -> Self {
        let split = ListOp::rearrangement(&format!("{whole} -> {list}"), sizes);
        let axes = split.axes(shape);
        let (left, right, stack) = (axes.left.concat(), axes.right.concat(), axes.output());
        let lens = |side: &[usize]| side.iter().map(|&i| axes.lens[i]).collect::<Vec<_>>();
        let element = |index: Vec<usize>| {
            let at = |i: &usize| index[right.iter().position(|other| other == i).unwrap()];
            offset(&left.iter().map(at).collect::<Vec<_>>(), &lens(&left))
        };
        let places: Vec<_> = indices(&lens(&right)).map(element).collect();
        let each = places.len() / stack[0];
        Self {
            whole: shape.to_vec(),
            shapes: vec![stack[1..].to_vec(); stack[0]],
            places: (0..stack[0]).map(|part| places[part * each..][..each].to_vec()).collect(),
            join: ListOp::RearrangeList(Pattern::new(
                split.op,
                &format!("{list} -> {whole}"),
                sizes,
            )),
            splits: vec![ListOp::RearrangeSplit(split)],
        }
    }

    fn check(&self, layouts: &[Layout], dtype: &str, seed: u64, device: &Device) {
        // The loss leaves some parts out, and takes others twice.
        let uses = |part: usize| if part == 0 { 1 } else { (part + seed as usize) % 3 };
        let used = (0..self.shapes.len()).flat_map(|part| std::iter::repeat_n(part, uses(part)));
        let sources: Vec<_> =
            used.clone().flat_map(|part| &self.places[part]).map(|&at| Some((0, at))).collect();
        let (inputs, output) = ([(self.whole.clone(), layouts[0])], vec![sources.len()]);
        let moves = Moves { inputs: &inputs, dtype, seed, output, sources, fill: 0.0 };
        for split in &self.splits {
            moves.check(device, |x| {
                let parts = split.apply(x);
                assert!(parts.iter().map(|part| part.shape().to_vec()).eq(self.shapes.clone()));
                let full = used.clone().filter(|&part| !self.places[part].is_empty());
                let flat = |part: usize| parts[part].clone().reshape([self.places[part].len()]);
                let full: Vec<_> = full.map(flat).collect();
                if full.is_empty() { flat(0) } else { Any::cat(full, 0) }
            });
        }

        let mut sources = vec![None; self.whole.iter().product()];
        for (part, places) in self.places.iter().enumerate() {
            places.iter().enumerate().for_each(|(i, &at)| sources[at] = Some((part, i)));
        }
        let layouts = layouts.iter().copied().cycle();
        let inputs: Vec<_> = self.shapes.iter().cloned().zip(layouts).collect();
        Moves { inputs: &inputs, dtype, seed, output: self.whole.clone(), sources, fill: 0.0 }
            .check(device, |items| self.join.apply(items).remove(0));
    }
}

fn check_all(device: &Device, cuttings: impl Strategy<Value = Cutting>) {
    let calls = (cuttings, vec(select(&LAYOUTS[..]), 1..4), select(DTYPES), 0..1000u64);
    for_all(device, calls, |(cutting, layouts, dtype, seed)| {
        cutting.check(&layouts, dtype, seed, device)
    });
}

fn length(longest: usize) -> impl Strategy<Value = usize> {
    prop_oneof![1 => Just(0), 15 => 1..=longest, 4 => select(&[4, 8][..])]
}

fn random_ranges(device: &Device) {
    let stars = prop_oneof![vec(vec(length(12), 1), 1..6), vec(vec(length(3), 0..3), 1..5)];
    let cuttings = (vec(length(5), 0..3), stars, vec(length(9), 0..2));
    let has_axes = |(outer, stars, inner): &(Vec<_>, Vec<Vec<_>>, Vec<_>)| {
        outer.len() + inner.len() > 0 || stars.iter().all(|star| !star.is_empty())
    };
    let cuttings = cuttings.prop_filter("Burn has no tensor of rank 0", has_axes);
    check_all(
        device,
        cuttings.prop_map(|(outer, stars, inner)| Cutting::of_ranges(&outer, &stars, &inner)),
    );
}

fn random_patterns(device: &Device) {
    const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
    // The names in any order, each of which may share an axis with the next.
    let side =
        || (Just(vec![0usize, 1, 2, 3, 4]).prop_shuffle(), vec(prop::bool::weighted(0.35), 5));
    let groups = |(order, joined): (Vec<usize>, Vec<bool>)| -> Vec<Vec<usize>> {
        order.chunk_by(|&name, _| joined[name]).map(<[_]>::to_vec).collect()
    };
    let cuttings = (side().prop_map(groups), side().prop_map(groups), vec(1..=4usize, 5));
    let cuttings = cuttings.prop_filter("a part has an axis", |(_, list, _)| list.len() > 1);
    check_all(
        device,
        cuttings.prop_map(|(whole, list, lens)| {
            let group = |names: &Vec<usize>| names.iter().map(|&i| NAMES[i]).collect::<Vec<_>>();
            let text = |side: &[Vec<usize>]| -> String {
                side.iter().map(|names| format!("({}) ", group(names).join(" "))).collect()
            };
            let size = |names: &Vec<usize>| names.iter().map(|&i| lens[i]).product();
            let shape: Vec<usize> = whole.iter().map(size).collect();
            let sizes: Vec<_> = NAMES.into_iter().zip(lens.iter().copied()).collect();
            Cutting::of_pattern(&text(&whole), &text(&list), &sizes, &shape)
        }),
    );
}

fn each_way_to_join(device: &Device) {
    let sizes = |sizes: &[usize]| sizes.iter().map(|&size| vec![size]).collect::<Vec<_>>();
    for (path, cutting) in [
        ("join: end to end", Cutting::of_ranges(&[], &sizes(&[300, 0, 41]), &[7])),
        ("join: in turns", Cutting::of_ranges(&[5], &sizes(&[700, 0, 333]), &[3])),
        ("join: staged", Cutting::of_ranges(&[300], &sizes(&[4, 1, 0, 80]), &[])),
        ("join: staged", Cutting::of_ranges(&[300], &sizes(&[0, 3, 0, 0, 3, 0]), &[])),
        ("join: staged", Cutting::of_pattern("n (d k)", "k n d", &[("k", 2)], &[700, 26])),
    ] {
        for (dtype, layout) in [("f32", Layout::Contiguous), ("u8", Layout::Permuted)] {
            assert_takes(device, &[path], || cutting.check(&[layout], dtype, 1, device));
        }
    }
}

/// Threads cut the whole within a row and within a part, and share out many small parts.
fn large_parts(device: &Device) {
    for cutting in [
        Cutting::of_ranges(&[], &[vec![70_001], vec![3], vec![20_000]], &[]),
        Cutting::of_ranges(&[37], &[vec![], vec![14, 3]], &[45]),
        Cutting::of_pattern("n (k h d)", "k h n d", &[("k", 3), ("h", 2)], &[2300, 30]),
        Cutting::of_pattern("n k", "k n", &[], &[1100, 61]),
    ] {
        cutting.check(&[Layout::Contiguous], "f32", 2, device);
    }
}

fn packings(device: &Device) {
    let x = Tensor::<1, Int>::arange(0..12, device).reshape([2, 6]);
    let packing = Packing::new("b *", [&[2, -1][..], &[], &[1]]);
    let (a, b, c): (Tensor<3, Int>, Tensor<1, Int>, Tensor<2, Int>) = x.unpack(&packing);
    assert_eq!((a.dims(), b.dims(), c.dims()), ([2, 2, 2], [2], [2, 1]));
    assert!(a.into_data().iter::<i64>().eq([0, 1, 2, 3, 6, 7, 8, 9]));
    assert!(b.into_data().iter::<i64>().eq([4, 10]));

    // A part with no axes has shape `[1]`.
    let x = Tensor::<1>::from_floats([1., 2., 3.], device);
    let [one, two]: [Tensor<1>; 2] = x.clone().unpack(&Packing::new("*", [&[][..], &[2]]));
    assert_eq!((one.dims(), two.dims()), ([1], [2]));
    let scalars: Vec<Tensor<1>> = x.rearrange_split("k -> k", &[]);
    assert!(scalars.into_iter().map(Tensor::into_scalar::<f32>).eq([1., 2., 3.]));
    let none: Vec<Tensor<1>> =
        Tensor::<2>::zeros([0, 3], device).rearrange_split("k n -> k n", &[]);
    assert!(none.is_empty());
}

fn tuples(device: &Device) {
    let device = device.clone().autodiff();
    let class = Tensor::<2>::from_floats([[1., 2.]], &device).require_grad();
    let patches = Tensor::<4>::from_floats([[[[3., 4.]], [[5., 6.]]]], &device).require_grad();
    let (tokens, packing): (Tensor<3>, _) = pack((class.clone(), patches.clone()), "b * d");
    assert_eq!(tokens.to_data(), TensorData::from([[[1f32, 2.], [3., 4.], [5., 6.]]]));

    let scores: Tensor<2> = tokens.square().sum_dim(2).reshape([1, 3]);
    let (first, rest): (Tensor<1>, Tensor<3>) = scores.unpack(&packing.with_pattern("b *"));
    assert_eq!(first.into_data(), TensorData::from([5f32]));
    assert_eq!(rest.to_data(), TensorData::from([[[25f32], [61.]]]));
    let grads = rest.sum().backward();
    assert_eq!(class.grad(&grads).unwrap().into_data(), TensorData::from([[0f32, 0.]]));
    let want = TensorData::from([[[[6f32, 8.]], [[10., 12.]]]]);
    assert_eq!(patches.grad(&grads).unwrap().into_data(), want);
}
