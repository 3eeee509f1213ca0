//! What the pattern ops cost a GPU.

use burn::tensor::{Tensor, TensorData};
use burn_shapeops::{
    ContiguousExt,
    PatternOp::{self, Rearrange, Repeat},
    Reduce::{Max, Mean, Sum},
};
use cubecl::launched::LaunchedKernels;

use crate::{
    Gpu,
    support::{op::Op, pattern::Pattern, tensor::Any},
};

const CALLS: [(PatternOp, &str); 6] = [
    (Rearrange, "a b n -> b (n a)"),
    (Repeat, "a b n -> (a 2) b (n 3)"),
    (PatternOp::Reduce(Sum), "a b n -> b"),
    (PatternOp::Reduce(Mean), "a b n -> b a"),
    (PatternOp::Reduce(Max), "a (b 2) n -> a b n"),
    (PatternOp::Reduce(Max), "a b n -> a b"),
];

/// Our launches forward and backward. Burn's own make the seed.
fn launches(gpu: &Gpu, (op, text): (PatternOp, &str), x: &Any) -> [usize; 2] {
    let op = Op::Pattern(Pattern::new(op, text, &[]));
    let forward = gpu.cost(|| op.apply(x.clone(), None));
    let backward = gpu.cost(|| forward.result.clone().gradients(None, std::slice::from_ref(x)));
    assert!(forward.launches.iter().all(|name| name.contains("shapeops")), "{op:?}");
    [forward.launches, backward.launches]
        .map(|names| names.iter().filter(|name| name.contains("shapeops")).count())
}

fn leaf(gpu: &Gpu, shape: &[usize], permuted: bool) -> Any {
    gpu.tensor(shape, permuted, &gpu.device.clone().autodiff()).require_grad()
}

#[test]
fn one_launch_each_way() {
    let gpu = &Gpu::take();
    for call in CALLS {
        for (len, permuted) in [(9, false), (16, true), (4000, false)] {
            let [forward, backward] = launches(gpu, call, &leaf(gpu, &[4, 6, len], permuted));
            // On a permuted input, or for a gradient, a shuffle may be a view.
            assert!(forward == 1 || (forward == 0 && permuted), "{call:?}: {forward}");
            assert!(backward <= 1, "{call:?}: {backward}");
        }
    }
}

#[test]
fn a_view_launches_nothing() {
    let gpu = &Gpu::take();
    let x = leaf(gpu, &[2, 8, 64], false);
    for (op, text, sizes) in [
        (Rearrange, "b n d -> (b n) 1 d", &[][..]),
        (Rearrange, "b n d -> b d n", &[]),
        (Rearrange, "b n (h d) -> b h n d", &[("h", 2)]),
        (Repeat, "b n d -> 3 b n d", &[]),
    ] {
        let op = Op::Pattern(Pattern::new(op, text, sizes));
        let cost = gpu.cost(|| op.apply(x.clone(), None));
        assert_eq!((cost.launches, cost.bytes), (vec![], 0), "{text}");
    }
}

#[test]
fn small_windows_are_summed_as_a_gather_is() {
    let gpu = &Gpu::take();
    let x = gpu.tensor(&[2, 6, 20], false, &gpu.device);
    for (width, kernel) in [(4, "short_sums_kernel"), (5, "reduce_kernel")] {
        let text = format!("c (h 2) (w {width}) -> c h w");
        let op = Op::Pattern(Pattern::new(PatternOp::Reduce(Sum), &text, &[]));
        let launches = gpu.cost(|| op.apply(x.clone(), None)).launches;
        assert!(matches!(launches[..], [name] if name.contains(kernel)), "{launches:?}");
    }
}

#[test]
fn a_huge_reduction_is_split() {
    let gpu = &Gpu::take();
    let x = leaf(gpu, &[1 << 19], false);
    assert_eq!(launches(gpu, (PatternOp::Reduce(Mean), "n ->"), &x), [2, 1]);
    assert_eq!(launches(gpu, (PatternOp::Reduce(Max), "n ->"), &x), [2, 3]);
}

/// The first lengths have every alignment. With the later ones, units begin to share a result.
#[test]
fn a_new_length_compiles_no_shader() {
    let gpu = &Gpu::take();
    for call in CALLS {
        let shaders = |lens: &[usize]| {
            let launched = LaunchedKernels::new();
            for &len in lens {
                launches(gpu, call, &leaf(gpu, &[4, 6, len], false));
            }
            launched.finish()
        };
        let (first, later) = (shaders(&[17, 18, 20, 32]), shaders(&[40, 77, 130, 1001, 3000]));
        assert!(later.is_subset(&first), "{call:?} compiled more");
    }
}

#[test]
fn contiguous_copies_only_what_is_strided() {
    let gpu = &Gpu::take();
    let x = Tensor::<2>::from_data(TensorData::full([6, 8], 1f32), &gpu.device);
    assert_eq!(gpu.cost(|| x.clone().contiguous()).launches.len(), 0);
    let transposed = gpu.cost(|| x.transpose()).result;
    assert_eq!(gpu.cost(|| transposed.contiguous().contiguous()).launches.len(), 1);
}
