//! The launches, allocations and shaders of each op.

use burn::{
    backend::ops::FloatTensorOps,
    prelude::*,
    tensor::{DType, Slice, read_sync},
};
use burn_cubecl::CubeBackend;
use burn_shapeops::{
    Reduce,
    backend::{ImageOps, ImagePlan, PadOps, PadPlan},
    prelude::*,
};
use cubecl::launched::LaunchedKernels;

use crate::{
    Gpu,
    support::{
        self,
        op::{Blocks, Op, Statistics},
        windows::{Slide, Sliding},
    },
};

/// Each op, with its inputs' shapes for a last axis of `len`.
fn calls(len: usize) -> Vec<(Op, Vec<Vec<usize>>)> {
    let blocks = || Blocks { block: vec![2, 2], crd: true, swap_hw: false, channels_last: false };
    let pad = |border| Op::Pad { widths: vec![(0, 0), (1, 2), (3, -1)], borders: vec![border; 3] };
    let statistics = || Statistics { mean: vec![0.1, 0.2, 0.3, 0.4], std: vec![0.5] };
    let x = || vec![vec![4, 6, len]];
    let mut calls = vec![
        (Op::DepthToSpace(blocks()), x()),
        (Op::SpaceToDepth(blocks()), vec![vec![4, 6, 2 * len]]),
        (Op::Repeat { dim: Some(-1), counts: vec![3] }, x()),
        (Op::Repeat { dim: None, counts: vec![300] }, x()),
        (Op::Repeat { dim: Some(0), counts: vec![1, 0, 2, 5] }, x()),
        (Op::CyclicShift { shifts: vec![-3, 2], dims: vec![1, 2] }, x()),
        (Op::ToTensor(Some(statistics())), vec![vec![5, len, 4]]),
        (Op::SliceSum(-1, Slice::from(1..)), vec![vec![4, 6, len], vec![4, 6, len + 1]]),
        (Op::SliceAdd(vec![Slice::from(1..3)]), vec![vec![4, len], vec![2, len]]),
        (Op::Normalize(-3, statistics()), x()),
    ];
    let slide = |dim, border| Slide { stride: 2, padding: (1, 2), border, ..Slide::new(dim, 3) };
    for border in [Border::constant(1), Border::Reflect] {
        let slides = [slide(1, border), slide(2, border)];
        for pattern in [None, Some("c h w i j -> (c i j) (h w)")] {
            calls.push((Op::Sliding(Sliding::windows(&slides, pattern)), x()));
        }
    }
    for reduction in [Reduce::Sum, Reduce::Mean] {
        let sum = Sliding::overlap_add(&[slide(1, Border::Edge)], None, &[2 * len - 1], reduction);
        calls.push((Op::Sliding(sum), vec![vec![4, len, 3]]));
    }
    calls.extend(
        [Border::constant(1), Border::Edge, Border::Reflect, Border::Wrap]
            .map(|border| (pad(border), x())),
    );
    calls
}

#[test]
fn one_launch_and_one_allocation() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    for ((op, shapes), permuted) in
        calls(9).iter().chain(&calls(16)).flat_map(|call| [(call, false), (call, true)])
    {
        let inputs: Vec<_> = shapes
            .iter()
            .map(|shape| gpu.tensor(shape, permuted, &autodiff).require_grad())
            .collect();
        let what = format!("{op:?} on {shapes:?}, permuted: {permuted}");
        let costs = || {
            let forward = gpu.cost(|| op.apply(inputs[0].clone(), inputs.get(1).cloned()));
            let backward = gpu.cost(|| forward.result.clone().gradients(None, &inputs));
            (forward, backward)
        };
        // The first launch also allocates a small buffer for its arguments, which CubeCL keeps,
        // and uploads a list of counts, which we keep.
        costs();
        let (forward, backward) = costs();
        assert_eq!(
            (forward.launches.len(), forward.allocations),
            (1, 1),
            "{what}: {:?}",
            forward.launches
        );

        // Burn's seed is one more launch, and stays alive only as the gradient of a sum.
        assert!(backward.launches.len() <= 2, "{what}: {:?}", backward.launches);
        assert_eq!(backward.allocations, inputs.len() as i64, "{what}");
    }
}

#[test]
fn nothing_to_do_launches_nothing() {
    let gpu = &Gpu::take();
    let x = Tensor::<3>::ones([4, 2, 2], &gpu.device);
    let cost = gpu.cost(|| {
        let same = x
            .clone()
            .pixel_shuffle(1)
            .repeat_interleave(0, [1; 4])
            .pad_with(Pads::all(0), Border::Mean(None));
        (same.normalize_channels(0.0, 1.0), x.clone().repeat_interleave(1, 0).pixel_shuffle(2))
    });
    assert_eq!((cost.launches, cost.bytes), (vec![], 0));
}

#[test]
fn views_launch_nothing() {
    let gpu = &Gpu::take();
    let channels_last = |shape: [usize; 4]| {
        Tensor::<4>::from_data(TensorData::full(shape, 1f32), &gpu.device).permute([0, 3, 1, 2])
    };
    let (x, flat) = (channels_last([2, 4, 6, 8]), channels_last([2, 1, 1, 8]));
    let cost = gpu.cost(|| {
        let shuffled = flat.clone().depth_to_space(2, BlockOrder::CRD);
        (shuffled, x.clone().pad_with(Pads::all(0), Border::Edge))
    });
    assert_eq!((cost.launches, cost.bytes), (vec![], 0));
    // Burn would misread this layout, so even an identity copies it.
    let transposed = x.permute([0, 2, 1, 3]);
    let copy = gpu.cost(|| transposed.clone().pad_with(Pads::all(0), Border::Edge));
    assert_eq!(copy.launches.len(), 1);
}

#[test]
fn channels_stay_last() {
    let gpu = Gpu::take();
    let device = &gpu.cube;
    let x = CubeBackend::float_from_data(TensorData::full([2, 4, 6, 8], 1f32), device);
    let x = CubeBackend::float_permute(x, &[0, 3, 1, 2]);
    let pad = PadPlan::new([2, 8, 4, 6], DType::F32, [(1, 1), (1, 1)], Border::Reflect).unwrap();
    let normalize = ImagePlan::normalize([2, 8, 6, 8], DType::F32, 1, 0.5, 2.0).unwrap();
    let padded = <CubeBackend as PadOps>::float_pad_with(x, &pad);
    let normalized = CubeBackend::float_image(padded.clone(), &normalize);
    for y in [padded, normalized] {
        assert_eq!(y.meta.strides()[..], [384, 1, 64, 8]);
    }
}

#[test]
fn owned_inputs_are_overwritten() {
    let gpu = &Gpu::take();
    let cost = || {
        let [a, b] = [64, 65]
            .map(|len| Tensor::<3>::from_data(TensorData::full([3, 4, len], 1f32), &gpu.device));
        gpu.cost(|| a.slice_sum(b.clone(), 2, 1..).normalize_channels([1.0, 0.0, 2.0], 2.0))
    };
    let [_, cost] = [cost(), cost()];
    assert_eq!((cost.launches.len(), cost.allocations), (2, 0));
    assert_eq!(cost.result.into_data().iter::<f32>().next(), Some(0.5));
}

/// Burn's fused kernels misread some views, so ours run even where stock ops could join a chain.
#[test]
fn our_kernels_run_between_elementwise_ops() {
    let gpu = &Gpu::take();
    let x = Tensor::<3>::from_data(TensorData::full([4, 8, 8], 1f32), &gpu.device);
    let assert_runs = |kernel: &str, op: &dyn Fn(Tensor<3>) -> Tensor<3>| {
        let launches = gpu.cost(|| op(x.clone())).launches;
        assert!(matches!(launches[..], [name] if name.contains(kernel)), "{launches:?}");
        let launches = gpu.cost(|| op(x.clone() * 2).exp()).launches;
        assert!(matches!(launches[..], [_, name, _] if name.contains(kernel)), "{launches:?}");
    };
    assert_runs("affine_kernel", &|x| x.normalize_channels([1.0, 2.0, 3.0, 4.0], 2.0));
    assert_runs("add_kernel", &|a| a.slice_sum(x.clone(), 0, ..));
    assert_runs("gather_kernel", &|x| x.repeat_interleave(1, 3));
    assert_runs("gather_kernel", &|x| x.repeat_interleave(0, [2, 0, 1, 1]));
    assert_runs("gather_kernel", &|x| x.pad_dim(2, 2, Border::Reflect));
    assert_runs("gather_kernel", &|x| x.pad_dim(2, 2, Border::constant(1)));
}

#[test]
fn bytes_are_converted_on_the_device() {
    let gpu = &Gpu::take();
    let cost =
        gpu.cost(|| image_from_bytes(&[7u8; 48], [4, 4, 3], &ImageOptions::new(), &gpu.device));
    assert!(matches!(cost.launches[..], [name] if name.contains("planes")), "{:?}", cost.launches);
}

#[test]
fn new_shapes_compile_few_shaders() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    let shaders = |call: usize, lens: std::ops::Range<usize>| {
        let launched = LaunchedKernels::new();
        for (op, shapes) in lens.map(|len| calls(len).swap_remove(call)) {
            let inputs: Vec<_> = shapes
                .iter()
                .map(|shape| gpu.tensor(shape, false, &autodiff).require_grad())
                .collect();
            gpu.cost(|| {
                op.apply(inputs[0].clone(), inputs.get(1).cloned()).gradients(None, &inputs)
            });
        }
        launched.finish()
    };
    for call in 0..calls(1).len() {
        // These lengths have every alignment. The count includes Burn's kernels for the seed.
        let (first, later) = (shaders(call, 300..308), shaders(call, 1000..1008));
        assert!(
            (1..=12).contains(&first.len()),
            "{:?} has {} shaders",
            calls(1)[call].0,
            first.len()
        );
        assert!(later.is_subset(&first), "{:?} compiled more", calls(1)[call].0);
    }
}

#[test]
fn the_largest_buffer_is_the_limit() {
    let gpu = &Gpu::take();
    let limit = gpu.client.properties().memory.max_page_size;
    let x = || Tensor::<1>::ones([1], &gpu.device);
    let message = support::catch(|| x().repeat_interleave(0, limit / 4 + 1)).unwrap_err();
    assert!(
        message.contains(&format!(
            "needs {} bytes, and the device's largest buffer holds {limit}",
            limit / 4 * 4 + 4
        )),
        "{message}"
    );
    assert_eq!(x().repeat_interleave(0, 2).into_data(), TensorData::from([1f32, 1.0]));
}

#[test]
fn normalize_runs_on_primitives() {
    let gpu = Gpu::take();
    let device = &gpu.cube;
    for (channels, len) in [(2, 4), (6, 3)] {
        let x = || CubeBackend::float_from_data(TensorData::full([channels, len], 9f32), device);
        let mean: Vec<_> = (0..channels).map(|c| c as f32).collect();
        let want = mean.iter().flat_map(|mean| vec![(9.0 - mean) / 2.0; len]).collect();
        let want = TensorData::new::<f32, _>(want, [channels, len]);
        let plan = ImagePlan::normalize([channels, len], DType::F32, 0, &mean, 2.0).unwrap();
        let shared = x();
        for x in [x(), shared.clone(), shared] {
            assert_eq!(
                read_sync(CubeBackend::float_into_data(CubeBackend::float_image(x, &plan)))
                    .unwrap(),
                want
            );
        }
    }
}
