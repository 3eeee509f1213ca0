//! Pushes of moves that are drawn at random, against a sum that goes term by term.

use burn::tensor::{DType, Shape};

use crate::{
    error::Call,
    kernels::cpu::{memory::view::View, output},
    layout::strides,
    task::{AxisMap, Edge, Move, Origin, Padding, Place, Reducer, SubAxis},
};

const EDGES: [Edge; 5] =
    [Edge::Constant([0; 2]), Edge::Replicate, Edge::Reflect, Edge::Symmetric, Edge::Wrap];

struct Draw(u64);

impl Draw {
    fn below(&mut self, end: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }

    fn padded(&mut self, len: usize, widest: usize) -> AxisMap {
        let [before, after] = [(); 2].map(|()| self.below(widest + 1));
        AxisMap::pad(len, before + len + after, 0, Padding::new(before, len, EDGES[self.below(5)]))
    }

    /// Windows on a mapped axis, as lengths and steps. A pattern may have split their positions.
    fn windows(&mut self, map: &AxisMap, most_taps: usize) -> Vec<(usize, usize)> {
        let (stride, dilation) = (1 + self.below(5), [1, 1, 2, 3][self.below(4)]);
        let taps = 1 + self.below(most_taps.min(map.output.div_ceil(dilation)));
        let positions = (map.output - 1 - (taps - 1) * dilation) / stride + 1;
        match positions.is_multiple_of(2) && self.below(2) == 0 {
            true => vec![(positions / 2, 2 * stride), (2, stride), (taps, dilation)],
            false => vec![(positions, stride), (taps, dilation)],
        }
    }

    /// The move whose target has each of these sub-axes as an axis, in any order.
    fn shuffled(&mut self, axes: Vec<(AxisMap, Vec<(usize, usize)>)>) -> (Move, Vec<usize>) {
        let mut places = Vec::new();
        for (axis, (_, sub_axes)) in axes.iter().enumerate() {
            for &(len, step) in sub_axes {
                places.insert(self.below(places.len() + 1), (len, Place::new(axis, step)));
            }
        }
        let sub_axes = places
            .iter()
            .enumerate()
            .map(|(to, &(len, from))| SubAxis::new(len, from, Place::new(to, 1)));
        let moved = Move::new(axes.iter().map(|axis| axis.0).collect(), sub_axes.collect());
        (moved, places.iter().map(|place| place.0).collect())
    }
}

/// The sum and the number of each element's terms.
fn naive(moved: &Move, terms: &[f32]) -> Vec<(f64, usize)> {
    let mut sums = vec![(0.0, 0); moved.maps.iter().map(|map| map.input).product()];
    for (mut rest, &term) in terms.iter().enumerate() {
        let mut places = vec![0; moved.maps.len()];
        for sub_axis in moved.sub_axes.iter().rev() {
            places[sub_axis.from.axis] += rest % sub_axis.len * sub_axis.from.step;
            rest /= sub_axis.len;
        }
        let element =
            moved.maps.iter().zip(places).try_fold(0, |element, (map, place)| {
                match map.segments(place..place + 1, &[]).next()?.origin {
                    Origin::Read { index, .. } => Some(element * map.input + index),
                    Origin::Fill(_) => None,
                }
            });
        if let Some(element) = element {
            sums[element] = (sums[element].0 + f64::from(term), sums[element].1 + 1);
        }
    }
    sums
}

fn pushed(moved: &Move, shape: &[usize], terms: &[f32], reducer: Reducer) -> Vec<f32> {
    let terms = View::contiguous(bytemuck::cast_slice(terms), DType::F32, shape);
    let source: Shape = moved.maps.iter().map(|map| map.input).collect();
    let data = output::new(Call::new("push", shape), &source, DType::F32, &mut |out| {
        super::run(&terms, moved, reducer, &[], DType::F32, out)
    });
    bytemuck::cast_slice(data.unwrap().as_bytes()).to_vec()
}

/// Whole numbers make every sum exact, whatever its order.
fn check(draw: &mut Draw, axes: Vec<(AxisMap, Vec<(usize, usize)>)>) {
    let (moved, shape) = draw.shuffled(axes);
    let terms: Vec<_> = (0..shape.iter().product()).map(|_| draw.below(9) as f32 - 4.0).collect();
    let want = naive(&moved, &terms);
    let sums = want.iter().map(|&(sum, _)| sum as f32);
    assert!(sums.eq(pushed(&moved, &shape, &terms, Reducer::Sum)), "sums of {moved:?}");
    let means = want.iter().map(|&(sum, count)| sum as f32 / count.max(1) as f32);
    assert!(means.eq(pushed(&moved, &shape, &terms, Reducer::Mean)), "means of {moved:?}");
}

#[test]
fn windows_under_every_border() {
    for seed in 0..600 {
        let draw = &mut Draw(seed);
        let axes = (0..1 + draw.below(3)).map(|_| {
            let len = 1 + draw.below(12);
            let widest = [0, 2, 2, 14][draw.below(4)];
            let map = draw.padded(len, widest);
            (map, if draw.below(4) == 0 { vec![(map.output, 1)] } else { draw.windows(&map, 4) })
        });
        let axes = axes.collect();
        check(draw, axes);
    }
}

#[test]
fn windows_across_sections() {
    for seed in 0..24 {
        let draw = &mut Draw(seed);
        let lens = if seed % 2 == 0 {
            vec![20_000 + draw.below(999)]
        } else {
            vec![150, 130 + draw.below(50)]
        };
        let axes = lens.iter().map(|&len| {
            let map = draw.padded(len, 9);
            (map, draw.windows(&map, 12 / lens.len()))
        });
        let axes = axes.collect();
        check(draw, axes);
    }
}

/// Hundreds of windows lie over an element, or the border is hundreds of times as wide as the axis.
#[test]
fn long_sums_of_windows() {
    for seed in 0..30 {
        let draw = &mut Draw(seed);
        let (map, taps) =
            if seed % 2 == 0 { (draw.padded(900, 200), 600) } else { (draw.padded(3, 2000), 5) };
        let windows = draw.windows(&map, taps);
        check(draw, vec![(AxisMap::keep(2), vec![(2, 1)]), (map, windows)]);
    }
}

/// Added one after another, these would be off by several parts in 100,000.
#[test]
fn a_long_sum_of_windows_is_accurate() {
    let (taps, draw) = (3000, &mut Draw(0));
    let (moved, shape) = draw.shuffled(vec![(AxisMap::keep(2 * taps - 1), vec![(taps, 1); 2])]);
    let means = pushed(&moved, &shape, &vec![0.1; taps * taps], Reducer::Mean);
    assert!(means.iter().all(|mean| (mean / 0.1 - 1.0).abs() < 2e-6));
}

#[cfg(feature = "rayon")]
#[test]
fn windows_give_the_same_bits_in_any_layout_and_on_any_threads() {
    let (h, w) = (Padding::new(2, 120, Edge::Reflect), Padding::new(3, 170, Edge::Replicate));
    let maps = vec![AxisMap::pad(120, 124, 0, h), AxisMap::pad(170, 176, 0, w)];
    let lens = [122, 3, 86, 5];
    let from = [Place::new(0, 1), Place::new(0, 1), Place::new(1, 2), Place::new(1, 1)];
    let result = |order: [usize; 4], threads| {
        let sub_axes =
            (0..4).map(|to| SubAxis::new(lens[order[to]], from[order[to]], Place::new(to, 1)));
        let (moved, shape) =
            (Move::new(maps.clone(), sub_axes.collect()), order.map(|axis| lens[axis]));
        let (here, plain) = (strides::contiguous(&shape), strides::contiguous(&lens));
        let term = |at: isize| {
            let index = (0..4).map(|to| at / here[to] % shape[to] as isize * plain[order[to]]);
            (index.sum::<isize>() as f32).sin()
        };
        let terms: Vec<_> = (0..lens.iter().product::<usize>() as isize).map(term).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| pushed(&moved, &shape, &terms, Reducer::Sum))
    };
    let want = result([0, 1, 2, 3], 1);
    for (order, threads) in [([0, 1, 2, 3], 5), ([1, 3, 0, 2], 2), ([0, 2, 1, 3], 3)] {
        assert!(result(order, threads) == want, "{order:?} on {threads} threads");
    }
}
