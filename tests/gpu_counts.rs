//! What each op costs a GPU: launches, allocations, read-backs and shaders.
//!
//! CubeCL counts these for the whole process, so this binary has one test.
#![cfg(feature = "wgpu")]

#[path = "gpu_counts/batches.rs"]
mod batches;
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
    ErrorKind,
    backend::{ImageOps, ImagePlan, PadOps, PadPlan},
    prelude::*,
    try_image_into_bytes,
};
use cubecl::{
    client::{Client, Graph},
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

/// The paths that our launchers log. Under fusion they run on the device's thread.
struct Paths(Mutex<Vec<String>>);

impl log::Log for Paths {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target() == "burn_shapeops::path"
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            self.0.lock().unwrap().push(record.args().to_string());
        }
    }

    fn flush(&self) {}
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

    /// Runs `work` while the device records a graph, and so refuses to be read or written.
    fn capture<T>(&self, work: impl Fn() -> T) -> (Graph, T) {
        self.client.graph_prepare().unwrap();
        drop(self.cost(&work));
        self.device.sync().unwrap();
        self.client.start_capture().unwrap();
        let result = support::catch(|| (work(), self.device.flush()));
        let graph = self.client.stop_capture().expect("nothing was refused");
        let (result, flushed) = result.unwrap();
        flushed.unwrap();
        (graph, result)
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
        (Op::CyclicShift { shifts: vec![-3, 2], dims: vec![1, 2] }, x()),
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

/// Calls on both sides of each threshold, forward and backward.
fn each_path_is_taken(gpu: &Gpu) {
    static PATHS: Paths = Paths(Mutex::new(Vec::new()));
    log::set_logger(&PATHS).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    let taken = |work: &dyn Fn()| {
        gpu.cost(work);
        let paths = std::mem::take(&mut *PATHS.0.lock().unwrap());
        paths.join(", ").replace("gpu ", "")
    };
    let blocks =
        |size| Blocks { block: vec![size], crd: true, swap_hw: false, channels_last: false };
    let repeat = |dim, counts: &[i64]| Op::Repeat { dim, counts: counts.to_vec() };
    let pad = |width| Op::Pad { widths: vec![(0, 0), (width, 0)], borders: vec![Border::Wrap; 2] };
    // Lavapipe's SPIR-V has no shared memory that CubeCL can use.
    let tile = if cfg!(feature = "vulkan") { "gather of elements" } else { "tile" };
    let (f32, f16) = (DType::F32, DType::F16);
    let cases: [(Op, &[usize], DType, &str); 13] = [
        (Op::SpaceToDepth(blocks(8)), &[2, 32], f32, "split, split"),
        (Op::SpaceToDepth(blocks(9)), &[2, 36], f32, "gather of elements, gather of elements"),
        (Op::SpaceToDepth(blocks(16)), &[2, 256], f32, &format!("{tile}, {tile}")),
        (Op::SpaceToDepth(blocks(4)), &[2, 4], f32, "view, view"),
        (pad(8), &[3, 16], f16, "gather of vectors, short sums"),
        (pad(2), &[3, 16], f16, "gather of words, short sums"),
        (pad(1), &[3, 16], f16, "gather of elements, short sums"),
        (repeat(Some(0), &[256]), &[2, 4], f32, "gather of vectors, short sums"),
        (repeat(Some(0), &[257]), &[2, 4], f32, "gather of vectors, long sums"),
        (
            repeat(Some(0), &[1, 16_383]),
            &[2],
            f32,
            "gather of elements, listed sources, long sums, run ends",
        ),
        (
            repeat(Some(0), &[1, 16_384]),
            &[2],
            f32,
            "gather of elements, run ends, long sums, run ends",
        ),
        (Op::ToTensor(None), &[2, 4, 4], f32, "planes"),
        (Op::ToTensor(None), &[2, 4, 5], f32, ""),
    ];
    let autodiff = gpu.device.clone().autodiff();
    for (op, shape, dtype, paths) in cases {
        let x =
            Any::new(&vec![1.0; shape.iter().product()], shape, dtype, &autodiff).require_grad();
        let both_ways =
            || drop(op.apply(x.clone(), None).gradients(None, std::slice::from_ref(&x)));
        let taken = taken(&both_ways);
        // On a real GPU, SPIR-V has tiles.
        assert!(taken == paths || taken == "tile, tile", "{op:?} on {shape:?} took {taken:?}");
    }
    for (len, dtype, paths) in
        [(8, f32, "vectors in place"), (7, f32, "elements in place"), (7, f16, "")]
    {
        let tensor = |len| Any::new(&vec![1.0; len], &[len], dtype, &gpu.device);
        let sum = || drop(Op::SliceSum(0, (1..).into()).apply(tensor(len), Some(tensor(len + 1))));
        assert_eq!(taken(&sum), paths);
    }
    log::set_max_level(log::LevelFilter::Off);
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

fn views_launch_nothing(gpu: &Gpu) {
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

fn channels_stay_last(device: &CubeDevice) {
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
    let indices = Tensor::<1, Int>::from_ints([0, 0, 1, 1, 2, 2], &gpu.device);
    let stock = launches(&|x| x.select(0, indices.clone()));
    assert!(launches(&|x| x.repeat_interleave(0, 2)) <= stock);
    assert!(launches(&|x| x.repeat_interleave(0, [2, 0, 1])) <= stock);
    assert!(launches(&|x| x.pad_dim(2, 2, Border::Reflect)) <= stock);
    assert!(launches(&|x| x.pad_dim(2, 2, Border::constant(1))) <= stock);
    // Stock ops would take odd rows element by element.
    let (odd, longer) = (tensor([3, 8, 7], 1.0), tensor([3, 8, 71], 1.0));
    let cost = gpu.cost(|| odd.clone().slice_sum(longer.clone(), 2, 64..));
    assert!(
        matches!(cost.launches[..], [name] if name.contains("add_kernel")),
        "{:?}",
        cost.launches
    );
}

/// Under fusion too, an op with nothing to join runs our kernel.
fn alone_our_kernels_run(gpu: &Gpu) {
    let tensor = || Tensor::<3>::from_data(TensorData::full([4, 8, 8], 1f32), &gpu.device);
    let x = tensor();
    let assert_runs = |kernel: &str, op: &dyn Fn(Tensor<3>) -> Tensor<3>, input: Tensor<3>| {
        let launches = gpu.cost(|| op(input)).launches;
        assert!(matches!(launches[..], [name] if name.contains(kernel)), "{launches:?}");
    };
    assert_runs("affine_kernel", &|x| x.normalize_channels([1.0, 2.0, 3.0, 4.0], 2.0), x.clone());
    assert_runs("gather_kernel", &|x| x.repeat_interleave(1, 3), x.clone());
    for input in [x.clone(), tensor()] {
        assert_runs("add_kernel", &|a| a.slice_sum(x.clone(), 0, ..), input);
    }
}

/// Tables stay on the device, so a graph can record their ops, and outlives their place in the cache.
fn tables_are_captured(gpu: &Gpu) {
    let autodiff = gpu.device.clone().autodiff();
    let values = TensorData::new((0..12).map(|i| i as f32).collect(), [6, 2]);
    let x = Tensor::<2>::from_data(values, &autodiff).require_grad();
    let step = || {
        let y = x.clone().normalize_dim(0, [0., 2., 4., 6., 8., 10.], 0.5);
        let y = y.clone().repeat_interleave(0, [1, 0, 2, 0, 0, 3]).pad_dim(
            1,
            (0, 1),
            Border::Median(None),
        );
        let grad = x.grad(&y.backward()).unwrap();
        (y.inner(), grad)
    };
    let (graph, (y, grad)) = gpu.capture(step);
    for count in 2..300 {
        x.clone().inner().repeat_interleave(0, [count, 1, 1, 1, 1, 1]);
    }
    gpu.device.sync().unwrap();
    // SAFETY: the graph's input and outputs are alive, and nothing else uses the device.
    unsafe { graph.replay() }.unwrap();
    assert_eq!(y.into_data(), TensorData::from([[0f32, 2., 1.]; 6]));
    assert_eq!(
        grad.into_data(),
        TensorData::from([3f32, 0., 6., 0., 0., 9.].map(|grad| [grad; 2]))
    );
}

fn a_failed_read_is_an_error(gpu: &Gpu) {
    let x = Tensor::<3>::from_data(TensorData::full([3, 2, 2], 1f32), &gpu.device);
    let counts = Tensor::<1, Int>::from_ints([1, 2, 3], &gpu.device);
    let read = || {
        let bytes = try_image_into_bytes::<u8, 3>(x.clone(), &ImageOptions::new());
        [bytes.err(), x.clone().try_repeat_interleave_tensor(0, counts.clone(), None).err()]
    };
    gpu.client.graph_prepare().unwrap();
    assert_eq!(read(), [None, None]);
    gpu.client.start_capture().unwrap();
    let errors = read();
    drop(gpu.client.stop_capture());
    assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::Device); 2]);
}

fn nothing_is_read_back(gpu: &Gpu) {
    let autodiff = gpu.device.clone().autodiff();
    let x = Tensor::<3>::from_data(TensorData::full([4, 5000, 2], 1f32), &autodiff).require_grad();
    let counts = Tensor::<1, Int>::from_data(TensorData::full([5000], 2i32), &autodiff);
    let repeated = || x.clone().repeat_interleave_tensor(1, counts.clone(), Some(9000));
    // The blocks' totals, their scan, the scan of the counts, and the gather.
    assert_eq!(gpu.cost(repeated).launches.len(), 4);
    gpu.capture(|| {
        let y = repeated()
            .pixel_shuffle(2)
            .pad_with([(1, 1), (2, 2)], [Border::Reflect, Border::Maximum(None)]);
        y.clone().slice_sum(y, 2, s![..;-1]).image_to_tensor().backward()
    });
    let read_back = || gpu.capture(|| x.clone().repeat_interleave_tensor(1, counts.clone(), None));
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

/// Under fusion an owned input is left to stock ops. The backend trait reaches our kernel with one.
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
    channels_stay_last(cube);
    let gpu = Gpu { client: cube.client(), device };
    // With `vulkan` on, wgpu falls back to WGSL without a word.
    let compiler = if cfg!(feature = "vulkan") { "spirv" } else { "wgsl" };
    assert!(gpu.client.name().contains(compiler), "{}", gpu.client.name());

    one_launch_and_one_allocation(&gpu);
    each_path_is_taken(&gpu);
    nothing_to_do_launches_nothing(&gpu);
    views_launch_nothing(&gpu);
    chains_launch_no_more_than_stock(&gpu);
    alone_our_kernels_run(&gpu);
    owned_inputs_are_overwritten(&gpu);
    bytes_are_converted_on_the_device(&gpu);
    new_shapes_compile_few_shaders(&gpu);
    the_largest_buffer_is_the_limit(&gpu);
    tables_are_captured(&gpu);
    a_failed_read_is_an_error(&gpu);
    nothing_is_read_back(&gpu);
    patterns::run(&gpu);
    batches::run(&gpu);
}
