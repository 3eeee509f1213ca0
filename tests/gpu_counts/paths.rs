//! Which of its kernels a GPU takes for a call.

use std::sync::Mutex;

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;

use crate::{
    Gpu,
    support::{
        op::{Blocks, Op},
        tensor::Any,
    },
};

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

/// Calls on both sides of each threshold, forward and backward.
#[test]
fn each_path_is_taken() {
    let gpu = &Gpu::take();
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
    let is_lavapipe = gpu.client.properties().identity.name.contains("llvmpipe");
    let tile = if cfg!(feature = "vulkan") && is_lavapipe { "gather of elements" } else { "tile" };
    let (f32, f16) = (DType::F32, DType::F16);
    let cases: [(Op, &[usize], DType, &str); 15] = [
        (Op::SpaceToDepth(blocks(8)), &[2, 32], f32, "split, split"),
        (Op::SpaceToDepth(blocks(9)), &[2, 36], f32, "gather of elements, gather of elements"),
        (Op::SpaceToDepth(blocks(16)), &[2, 256], f32, &format!("{tile}, {tile}")),
        (Op::SpaceToDepth(blocks(16)), &[2, 256], f16, &format!("{tile}, {tile}")),
        // Rows of 17 halves are no whole words.
        (Op::SpaceToDepth(blocks(16)), &[2, 272], f16, &format!("gather of elements, {tile}")),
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
        assert_eq!(taken(&both_ways), paths, "{op:?} on {shape:?}");
    }
    for (len, dtype, paths) in
        [(8, f32, "vectors in place"), (7, f32, "elements in place"), (7, f16, "")]
    {
        let tensor = |len| Any::new(&vec![1.0; len], &[len], dtype, &gpu.device);
        let sum = || drop(Op::SliceSum(0, (1..).into()).apply(tensor(len), Some(tensor(len + 1))));
        assert_eq!(taken(&sum), paths);
    }
    // RGB pixels that are 16 bytes apart, as CUDA stores them.
    let samples = Tensor::<1>::from_data(TensorData::new((0..32u8).collect(), [32]), &gpu.device);
    let pitched = samples.reshape([2, 16]).unfold::<3, _>(1, 3, 4);
    assert_eq!(taken(&|| drop(pitched.clone().image_to_tensor())), "planes");
    let planes = pitched.image_to_normalized(0.0, 1.0 / 255.0).round();
    let want = (0..24).map(|i| (i % 8 * 4 + i / 8) as f32);
    assert!(planes.into_data().iter::<f32>().eq(want));
    log::set_max_level(log::LevelFilter::Off);
}
