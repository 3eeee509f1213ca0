//! Seeded random windows, against the reference and against each other.

use burn::tensor::{DType, Device};
use burn_shapeops::{Border, Reduce};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    check::{Call, numbers},
    layout::{LAYOUTS, Layout},
    paths::assert_takes,
    properties::{ALL, FLOATS, for_all, moving_borders},
    support::{
        op::Op,
        windows::{Slide, Sliding},
    },
};

matrix!(
    random_windows,
    random_sums,
    random_means,
    each_is_the_others_adjoint,
    shapes_of_models,
    patches_with_channels_last
);

/// Windows on a tensor of shape `source`, in the plain layout or in another.
#[derive(Clone, Debug)]
pub struct Draw {
    pub source: Vec<usize>,
    slides: Vec<Slide>,
    /// For each axis of the other layout, the axes of the plain one that it is made of.
    groups: Option<Vec<Vec<usize>>>,
}

impl Draw {
    fn plain(&self) -> Vec<usize> {
        Sliding::windows(&self.slides, None).plain_shape(&self.source)
    }

    /// The shape of the tensor that holds the windows.
    fn target(&self) -> Vec<usize> {
        let plain = self.plain();
        let len = |group: &Vec<usize>| group.iter().map(|&axis| plain[axis]).product();
        self.groups
            .as_ref()
            .map_or_else(|| plain.clone(), |groups| groups.iter().map(len).collect())
    }

    /// The two sides of the pattern, the plain one first.
    fn sides(&self) -> Option<[String; 2]> {
        let name = |axis: &usize| format!("a{axis} ");
        let group =
            |group: &Vec<usize>| format!("({}) ", group.iter().map(name).collect::<String>());
        let plain = (0..self.plain().len()).map(|axis| name(&axis)).collect();
        Some([plain, self.groups.as_ref()?.iter().map(group).collect()])
    }

    pub fn windows(&self) -> Op {
        let pattern = self.sides().map(|[plain, other]| format!("{plain}-> {other}"));
        Op::Sliding(Sliding::windows(&self.slides, pattern.as_deref()))
    }

    fn overlap_add(&self, reduction: Reduce) -> Op {
        let pattern = self.sides().map(|[plain, other]| format!("{other}-> {plain}"));
        let len = |slide: &Slide| self.source[slide.axis(self.source.len())];
        let size: Vec<_> = self.slides.iter().map(len).collect();
        Op::Sliding(Sliding::overlap_add(&self.slides, pattern.as_deref(), &size, reduction))
    }

    /// Shrinks the windows until they fit their axes, and hold few enough elements.
    fn fitted(mut self) -> Self {
        let rank = self.source.len();
        loop {
            for slide in &mut self.slides {
                let len = self.source[slide.axis(rank)];
                if len == 0 {
                    (slide.border, slide.padding.0) = (Border::constant(1), slide.padding.0.max(1));
                }
                slide.size = slide.size.min((slide.padded(len) - 1) / slide.dilation + 1);
            }
            let mut padded = self.source.clone();
            self.slides.iter().for_each(|s| padded[s.axis(rank)] = s.padded(padded[s.axis(rank)]));
            let size = |shape: &[usize]| shape.iter().map(|len| len.max(&1)).product::<usize>();
            if size(&self.plain()).max(size(&padded)) <= 8000 {
                return self;
            }
            let longest = (0..rank).max_by_key(|&axis| padded[axis]).unwrap();
            self.source[longest] = self.source[longest].div_ceil(2);
            for slide in self.slides.iter_mut().filter(|slide| slide.axis(rank) == longest) {
                slide.padding = (slide.padding.0 / 2, slide.padding.1 / 2);
            }
        }
    }

    /// Lays the plain axes out in this order, and joins each to the one before if `joins` says so.
    fn arranged(self, order: &[usize], joins: &[bool]) -> Self {
        let rank = self.source.len();
        // `overlap_add_from` can infer only one length in an axis.
        let is_open =
            |axis: &usize| *axis < rank && self.slides.iter().all(|s| s.axis(rank) != *axis);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (axis, &joins) in order.iter().zip(joins) {
            match groups.last_mut() {
                Some(last) if joins && !(is_open(axis) && last.iter().any(is_open)) => {
                    last.push(*axis)
                }
                _ => groups.push(vec![*axis]),
            }
        }
        Self { groups: Some(groups), ..self }
    }
}

fn slides() -> impl Strategy<Value = Slide> {
    let size =
        prop_oneof![2 => Just(1usize), 8 => 2..5usize, 2 => select(&[8, 16][..]), 1 => 5..40usize];
    let width = || prop_oneof![4 => Just(0usize), 5 => 1..4usize, 1 => 4..20usize];
    // A stride of 0 stands for the size, which lays the windows side by side.
    let stride = select(&[0, 0, 1, 1, 1, 2, 2, 3, 4, 8, 50][..]);
    let dilation = select(&[1, 1, 1, 1, 2, 3][..]);
    (size, stride, dilation, (width(), width()), moving_borders()).prop_map(
        |(size, stride, dilation, padding, border)| {
            let stride = if stride == 0 { size } else { stride };
            Slide { dim: 0, size, stride, dilation, padding, border }
        },
    )
}

/// Windows on any of the axes, in any order.
pub fn draws() -> impl Strategy<Value = Draw> {
    let len = || prop_oneof![1 => Just(0usize), 5 => Just(1), 16 => 2..7usize, 8 => select(&[8, 16, 32][..]), 10 => 7..90usize];
    let ranks =
        (1..=4usize, 1..=3usize).prop_map(|(rank, axes)| (rank, axes.min(rank).min(6 - rank)));
    ranks.prop_flat_map(move |(rank, axes)| {
        let shuffled = |len: usize| Just(Vec::from_iter(0..len)).prop_shuffle();
        let dims = prop_oneof![Just(Vec::from_iter(rank - axes..rank)), shuffled(rank)];
        let layout = proptest::option::weighted(
            0.6,
            (shuffled(rank + axes), vec(any::<bool>(), rank + axes)),
        );
        (vec(len(), rank), vec(slides(), axes), dims, any::<bool>(), layout).prop_map(
            move |(source, mut slides, dims, negative, layout)| {
                for (slide, dim) in slides.iter_mut().zip(dims) {
                    slide.dim = dim as isize - if negative { rank as isize } else { 0 };
                }
                let draw = Draw { source, slides, groups: None }.fitted();
                match layout {
                    Some((order, joins)) => draw.arranged(&order, &joins),
                    None => draw,
                }
            },
        )
    })
}

fn check_all(
    device: &Device,
    dtypes: &'static [&'static str],
    call: impl Fn(&Draw) -> (Op, Vec<usize>),
) {
    let cases = (draws(), select(dtypes), select(&LAYOUTS[..]), 0..1000u64);
    for_all(device, cases, |(draw, dtype, layout, seed)| {
        let (op, shape) = call(&draw);
        Call { op, shapes: vec![shape], dtype, layouts: [layout; 2], seed }.check(device);
    });
}

fn random_windows(device: &Device) {
    check_all(device, ALL, |draw| (draw.windows(), draw.source.clone()));
}

fn random_sums(device: &Device) {
    let numbers =
        &["f32", "f32", "f32", "f64", "f16", "bf16", "i64", "i32", "i8", "u32", "u16", "u8"];
    check_all(device, numbers, |draw| (draw.overlap_add(Reduce::Sum), draw.target()));
}

fn random_means(device: &Device) {
    check_all(device, FLOATS, |draw| (draw.overlap_add(Reduce::Mean), draw.target()));
}

/// `<windows(x), y> = <x, overlap_add(y)>`, for every layout of the two in memory. The values are
/// small whole numbers, so both sides are exact.
fn each_is_the_others_adjoint(device: &Device) {
    for_all(device, (draws(), 0..1000u64), |(mut draw, seed)| {
        draw.slides.iter_mut().for_each(|slide| slide.border = Border::constant(0));
        let (windows, overlap_add) = (draw.windows(), draw.overlap_add(Reduce::Sum));
        // A GPU compiles shaders for each layout, so it gets one of them for each draw.
        let all = !format!("{device:?}").contains("Cube");
        let layouts =
            if all { &LAYOUTS[..] } else { &LAYOUTS[seed as usize % LAYOUTS.len()..][..1] };
        for layout in layouts {
            let random = |shape: &[usize], seed| {
                let mut values = numbers(shape.iter().product(), 9, seed);
                (layout.build(&mut values, shape, DType::F32, device), values)
            };
            let ((x, xs), (y, ys)) = (random(&draw.source, seed), random(&draw.target(), !seed));
            let dot = |a: Vec<f64>, b: Vec<f64>| {
                assert_eq!(a.len(), b.len());
                a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>()
            };
            let there = dot(windows.apply(x, None).values(), ys);
            assert_eq!(there, dot(xs, overlap_add.apply(y, None).values()), "{layout:?}, {draw:?}");
        }
    });
}

/// Random draws are small. These have long rows, and enough elements for several threads.
fn shapes_of_models(device: &Device) {
    let slide = |dim, size, stride, width, border| Slide {
        stride,
        padding: (width, width),
        border,
        ..Slide::new(dim, size)
    };
    let square = |size, stride, width| {
        [2, 3].map(|dim| slide(dim, size, stride, width, Border::constant(0))).to_vec()
    };
    let groups = |groups: &[&[usize]]| Some(groups.iter().map(|group| group.to_vec()).collect());
    for (source, slides, groups) in [
        (vec![3, 9000], vec![slide(-1, 256, 64, 128, Border::Reflect)], None),
        (vec![2, 20_000], vec![slide(-1, 16, 8, 0, Border::Edge)], None),
        (vec![2, 4, 30, 45], square(3, 1, 1), None),
        (vec![2, 4, 30, 45], square(3, 1, 1), groups(&[&[0], &[1, 4, 5], &[2, 3]])),
        (vec![1, 24, 32, 32], square(14, 8, 3), groups(&[&[0], &[2, 3], &[4, 5, 1]])),
        (vec![1, 3, 112, 112], square(40, 24, 0), groups(&[&[0, 2, 3], &[1], &[4], &[5]])),
    ] {
        let draw = Draw { source, slides, groups };
        Call::new(draw.windows(), &[&draw.source], "f32").check(device);
        let mean = Call::new(draw.overlap_add(Reduce::Mean), &[&draw.target()], "f32");
        mean.with_layout(Layout::Offset).check(device);
    }
}

/// Their sums go through a buffer, many planes at a time. The largest fills it several times.
fn patches_with_channels_last(device: &Device) {
    let patches = |source: [usize; 4], size, stride| {
        let slide = |dim| Slide { stride, padding: (1, 2), ..Slide::new(dim, size) };
        let groups = Some(vec![vec![0], vec![2, 3], vec![4, 5, 1]]);
        Draw { source: source.into(), slides: vec![slide(2), slide(3)], groups }
    };
    assert_takes(device, &["push: by axis", "push: planes"], || {
        for draw in [
            patches([1, 9, 11, 13], 3, 1),
            patches([2, 70, 23, 61], 3, 1),
            patches([2, 5, 30, 41], 7, 4),
        ] {
            for (reduction, dtype) in
                [(Reduce::Sum, "f32"), (Reduce::Mean, "f32"), (Reduce::Mean, "f16")]
            {
                Call::new(draw.overlap_add(reduction), &[&draw.target()], dtype).check(device);
            }
        }
    });
}
