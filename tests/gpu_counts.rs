//! What each op costs a GPU: launches, allocations, read-backs and shaders.
//!
//! CubeCL counts these for the whole process, so this binary has one test.
#![cfg(feature = "wgpu")]

#[path = "gpu_counts/patterns.rs"]
mod patterns;
mod support;

use std::sync::{Arc, Mutex};

use burn::{
    backend::{DispatchDevice, ops::FloatTensorOps},
    prelude::*,
    tensor::{DType, Slice, read_sync},
};
use burn_cubecl::{CubeBackend, CubeDevice};
use burn_shapeops::{
    backend::{ImageOps, ImagePlan},
    prelude::*,
};
use cubecl::{
    client::Client,
    launched::LaunchedKernels,
    logging::{LaunchObservation, LaunchObserver},
};
use support::{
    op::{Blocks, Op, Statistics},
    tensor::Any,
};

#[derive(Default)]
struct Names(Mutex<Vec<&'static str>>);

impl LaunchObserver for Names {
    fn launched(&self, kernel: &'static str) {
        self.0.lock().unwrap().push(kernel);
    }
}

struct Gpu {
    device: Device,
    client: Client,
}

struct Cost<T> {
    result: T,
    launches: Vec<&'static str>,
    allocations: i64,
    bytes: i64,
}

impl Gpu {
    fn cost<T>(&self, work: impl FnOnce() -> T) -> Cost<T> {
        let usage = || {
            self.device.sync().unwrap();
            self.device.memory_pool_usage().unwrap()
        };
        let (before, names) = (usage(), Arc::new(Names::default()));
        let observation = LaunchObservation::new(names.clone());
        let result = work();
        let after = usage();
        drop(observation);
        let launches = names.0.lock().unwrap().clone();
        let allocations = after.number_allocs as i64 - before.number_allocs as i64;
        Cost {
            result,
            launches,
            allocations,
            bytes: after.bytes_in_use as i64 - before.bytes_in_use as i64,
        }
    }

    /// Runs `work` while the device records a graph, and so refuses to be read or waited for.
    fn without_read_back<T>(&self, work: impl Fn() -> T) {
        self.client.graph_prepare().unwrap();
        drop(self.cost(&work));
        self.device.sync().unwrap();
        self.client.start_capture().unwrap();
        let result = support::catch(|| (work(), self.device.flush()));
        self.client.stop_capture().expect("nothing was refused");
        result.unwrap().1.unwrap();
    }

    fn tensor(&self, shape: &[usize], permuted: bool, device: &Device) -> Any {
        let mut axes: Vec<_> = (0..shape.len()).collect();
        axes.reverse();
        let stored: Vec<_> =
            if permuted { shape.iter().rev().copied().collect() } else { shape.to_vec() };
        let x = Any::new(&vec![1.0; shape.iter().product()], &stored, DType::F32, device);
        if permuted { x.permute(&axes) } else { x }
    }
}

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
        (Op::ToTensor(Some(statistics())), vec![vec![5, len, 4]]),
        (Op::SliceSum(-1, Slice::from(1..)), vec![vec![4, 6, len], vec![4, 6, len + 1]]),
        (Op::SliceAdd(vec![Slice::from(1..3)]), vec![vec![4, len], vec![2, len]]),
        (Op::Normalize(-3, statistics()), x()),
    ];
    calls.extend(
        [Border::constant(1), Border::Edge, Border::Reflect, Border::Wrap]
            .map(|border| (pad(border), x())),
    );
    calls
}

fn one_launch_and_one_allocation(gpu: &Gpu) {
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
        // The first launch also allocates a small buffer for its arguments, which CubeCL keeps.
        costs();
        let (forward, backward) = costs();
        // A list of counts keeps its table for the backward pass.
        let tables = i64::from(matches!(op, Op::Repeat { counts, .. } if counts.len() > 1));
        assert_eq!(
            (forward.launches.len(), forward.allocations - tables),
            (1, 1),
            "{what}: {:?}",
            forward.launches
        );

        // Burn's seed is one more launch, and stays alive only as the gradient of a sum.
        assert!(backward.launches.len() <= 2, "{what}: {:?}", backward.launches);
        assert_eq!(backward.allocations + tables, inputs.len() as i64, "{what}");
    }
}

fn nothing_to_do_launches_nothing(gpu: &Gpu) {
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

fn owned_inputs_are_overwritten(gpu: &Gpu) {
    let cost = || {
        let [a, b] = [64, 65]
            .map(|len| Tensor::<3>::from_data(TensorData::full([3, 4, len], 1f32), &gpu.device));
        gpu.cost(|| a.slice_sum(b.clone(), 2, 1..).normalize_channels([1.0, 0.0, 2.0], 2.0))
    };
    let [_, cost] = [cost(), cost()];
    assert_eq!((cost.launches.len(), cost.allocations), (2, 0));
    assert_eq!(cost.result.into_data().iter::<f32>().next(), Some(0.5));
}

/// Without fusion each op is a launch, ours or not. With it, ours must not split the chain.
fn chains_launch_no_more_than_stock(gpu: &Gpu) {
    let tensor = |shape: [usize; 3], value: f32| {
        Tensor::<3>::from_data(TensorData::full(shape, value), &gpu.device)
    };
    let (x, wide, statistic) =
        (tensor([3, 8, 8], 1.0), tensor([5, 8, 8], 1.0), tensor([3, 1, 1], 2.0));
    let launches = |op: &dyn Fn(Tensor<3>) -> Tensor<3>| {
        let chain = || gpu.cost(|| op(x.clone() * 2).exp()).launches.len();
        chain().min(chain())
    };
    let stock = launches(&|x| (x - statistic.clone()) / statistic.clone());
    assert!(launches(&|x| x.normalize_channels([2.0; 3], 2.0)) <= stock);
    let stock = launches(&|x| x + wide.clone().narrow(0, 1, 3));
    assert!(launches(&|x| x.slice_sum(wide.clone(), 0, 1..4)) <= stock);
    // Stock ops would take odd rows element by element.
    let (odd, longer) = (tensor([3, 8, 7], 1.0), tensor([3, 8, 71], 1.0));
    let cost = gpu.cost(|| odd.clone().slice_sum(longer.clone(), 2, 64..));
    assert!(
        matches!(cost.launches[..], [name] if name.contains("cube::add")),
        "{:?}",
        cost.launches
    );
}

fn nothing_is_read_back(gpu: &Gpu) {
    let autodiff = gpu.device.clone().autodiff();
    let x = Tensor::<3>::from_data(TensorData::full([4, 5000, 2], 1f32), &autodiff).require_grad();
    let counts = Tensor::<1, Int>::from_data(TensorData::full([5000], 2i32), &autodiff);
    let repeated = || x.clone().repeat_interleave_tensor(1, counts.clone(), Some(9000));
    // The blocks' totals, their scan, the scan of the counts, and the gather.
    assert_eq!(gpu.cost(repeated).launches.len(), 4);
    gpu.without_read_back(|| {
        let y = repeated()
            .pixel_shuffle(2)
            .pad_with([(1, 1), (2, 2)], [Border::Reflect, Border::Maximum(None)]);
        y.clone().slice_sum(y, 2, s![..;-1]).image_to_tensor().backward()
    });
    let read_back =
        || gpu.without_read_back(|| x.clone().repeat_interleave_tensor(1, counts.clone(), None));
    assert!(support::catch(read_back).is_err(), "a read-back goes unnoticed");
}

fn bytes_are_converted_on_the_device(gpu: &Gpu) {
    let cost =
        gpu.cost(|| image_from_bytes(&[7u8; 48], [4, 4, 3], &ImageOptions::new(), &gpu.device));
    assert!(matches!(cost.launches[..], [name] if name.contains("planes")), "{:?}", cost.launches);
}

fn new_shapes_compile_few_shaders(gpu: &Gpu) {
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

fn the_largest_buffer_is_the_limit(gpu: &Gpu) {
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

/// Under fusion, normalize is left to stock ops. The backend trait reaches our kernel all the same.
fn normalize_runs_on_primitives(device: &CubeDevice) {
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

#[test]
fn costs() {
    let device = support::device("wgpu");
    let DispatchDevice::Cube(cube) = device.as_dispatch() else {
        panic!("wgpu is a CubeCL device")
    };
    normalize_runs_on_primitives(cube);
    let gpu = Gpu { client: cube.client(), device };
    // With `vulkan` on, wgpu falls back to WGSL without a word.
    let compiler = if cfg!(feature = "vulkan") { "spirv" } else { "wgsl" };
    assert!(gpu.client.name().contains(compiler), "{}", gpu.client.name());

    one_launch_and_one_allocation(&gpu);
    nothing_to_do_launches_nothing(&gpu);
    chains_launch_no_more_than_stock(&gpu);
    owned_inputs_are_overwritten(&gpu);
    bytes_are_converted_on_the_device(&gpu);
    new_shapes_compile_few_shaders(&gpu);
    the_largest_buffer_is_the_limit(&gpu);
    nothing_is_read_back(&gpu);
    patterns::run(&gpu);
}
