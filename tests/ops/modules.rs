//! The modules.

use burn::{
    module::Module,
    nn::conv::{Conv2d, Conv2dConfig},
    prelude::*,
    store::ModuleRecord,
    tensor::DType,
};
use burn_shapeops::{nn::*, normalize_output_shape, pad_output_shape, prelude::*};

use crate::support::catch;

matrix!(
    modules_do_what_the_methods_do,
    a_video_is_normalized_on_its_channels,
    a_record_does_not_see_them
);

#[derive(Module, Debug)]
struct Plain {
    conv: Conv2d,
}

#[derive(Module, Debug)]
struct Wrapped {
    normalize: ImageNormalize,
    down: SpaceToDepth,
    pad: Pad,
    conv: Conv2d,
    up: DepthToSpace,
}

fn wrapped(device: &Device) -> Wrapped {
    Wrapped {
        normalize: ImageNormalizeConfig::new().with_mean(vec![0.5]).with_std(vec![0.25]).init(),
        down: SpaceToDepthConfig::new(vec![2, 2], BlockOrder::DCR.swap_hw()).init(),
        pad: PadConfig::new([(1, 1), (1, 1)].into()).with_border(Border::Reflect).init(),
        conv: Conv2dConfig::new([4, 4], [3, 3]).init(device),
        up: DepthToSpaceConfig::new(vec![2, 2], BlockOrder::CRD).init(),
    }
}

fn modules_do_what_the_methods_do(device: &Device) {
    let (m, x) =
        (wrapped(device), Tensor::<1, Int>::arange(0..24, device).float().reshape([1, 1, 4, 6]));
    let got = m.up.forward(m.pad.forward(m.down.forward(m.normalize.forward(x.clone()))));
    let down = x.normalize_channels(0.5, 0.25).space_to_depth(2, BlockOrder::DCR.swap_hw());
    assert_eq!(
        got.into_data(),
        down.pad_with([(1, 1); 2], Border::Reflect).pixel_shuffle(2).into_data()
    );
}

fn a_video_is_normalized_on_its_channels(device: &Device) {
    let config = ImageNormalizeConfig::new().with_statistics([1f32, 2., 3.], [0.5]);
    let values = |config: ImageNormalizeConfig| {
        let video = Tensor::<5>::zeros([1, 3, 3, 1, 1], device);
        config.init().forward(video).into_data().iter::<i32>().collect::<Vec<_>>()
    };
    assert_eq!(values(config.clone().with_dim(1)), [-2, -2, -2, -4, -4, -4, -6, -6, -6]);
    assert_eq!(values(config), [-2, -4, -6, -2, -4, -6, -2, -4, -6]);
}

fn a_record_does_not_see_them(device: &Device) {
    let plain = Plain { conv: Conv2dConfig::new([4, 4], [3, 3]).init(device) };
    let (weight, params) = (plain.conv.weight.val().into_data(), plain.num_params());
    let reloaded =
        |record: ModuleRecord| ModuleRecord::from_bytes(record.into_bytes().unwrap()).unwrap();
    let loaded = wrapped(device).load_record(reloaded(plain.clone().into_record()));
    assert_eq!(
        (loaded.conv.weight.val().into_data(), loaded.num_params()),
        (weight.clone(), params)
    );
    assert_eq!(
        plain.load_record(reloaded(loaded.into_record())).conv.weight.val().into_data(),
        weight
    );
}

#[test]
fn displays_are_readable() {
    let m = wrapped(&Device::default());
    assert_eq!(m.normalize.to_string(), "ImageNormalize {mean: [0.5], std: [0.25]}");
    assert_eq!(m.down.to_string(), "SpaceToDepth {block: [2, 2], order: DCR.swap_hw()}");
    assert_eq!(m.pad.to_string(), "Pad {pads: [(1, 1), (1, 1)], borders: [Reflect]}");
    assert_eq!(m.up.to_string(), "DepthToSpace {block: [2, 2], order: CRD}");
}

#[test]
fn an_f32_is_printed_as_it_was_written() {
    let config =
        ImageNormalizeConfig::new().with_statistics([0.485f32, 0.4578275], 0.1 + 0.2).with_dim(1);
    assert_eq!(
        config.init().to_string(),
        "ImageNormalize {mean: [0.485, 0.4578275], std: [0.30000000000000004], dim: 1}"
    );
    let pad = PadConfig::new([(1, 1)].into()).with_border(Border::constant(0.1f32)).init();
    assert_eq!(pad.to_string(), "Pad {pads: [(1, 1)], borders: [Constant(0.1, 0.1)]}");

    let says =
        |error: burn_shapeops::Error, text| assert!(error.to_string().contains(text), "{error}");
    let normalize = |mean: &[f32], std: &[f32]| {
        normalize_output_shape([3], DType::F32, 0, mean, std).unwrap_err()
    };
    says(normalize(&[0.485, 0.456], &[1.0]), "mean [0.485, 0.456] has 2 values");
    says(normalize(&[0.0], &[0.229, 0.0, 0.225]), "std [0.229, 0.0, 0.225] must");
    let fill = |dtype, fill: f32| pad_output_shape([1], dtype, Pads::all(1), fill).unwrap_err();
    says(fill(DType::I32, 0.1), "the fill 0.1 ");
    says(fill(DType::F16, 1e38), "the fill 1e38 ");
    says(fill(DType::I32, 2f32.powi(31)), "the fill 2147483648.0 ");
}

#[test]
fn the_builders_infer_a_vec() {
    let config = ImageNormalizeConfig::new()
        .with_mean((0..2).map(f64::from).collect())
        .with_std([2.0].into());
    assert_eq!((config.mean, config.std), (vec![0.0, 1.0], vec![2.0]));
}

#[test]
fn init_refuses_what_fits_no_tensor() {
    let crd = BlockOrder::CRD;
    for (block, order, reason) in [
        (vec![2, 0], crd, "block [2, 0] must be positive"),
        (vec![], crd, "block [] must have 1 to 3 sizes"),
        (vec![2; 4], crd, "block [2, 2, 2, 2] must have 1 to 3 sizes"),
        (
            vec![2],
            crd.swap_hw(),
            "order CRD.swap_hw() needs two spatial axes, and block [2] has one",
        ),
        (vec![1 << 30; 3], crd, "the area of block [1073741824, 1073741824, 1073741824] overflows"),
    ] {
        let up = catch(|| DepthToSpaceConfig::new(block.clone(), order).init());
        assert_eq!(up.unwrap_err(), format!("DepthToSpace: {reason}"));
        let down = catch(|| SpaceToDepthConfig::new(block, order).init());
        assert_eq!(down.unwrap_err(), format!("SpaceToDepth: {reason}"));
    }

    let edges = |count| vec![Border::Edge; count];
    for (pads, borders, reason) in [
        (Pads::torch(&[1, 2, 3]), edges(1), "pads [1, 2, 3] must come in pairs"),
        (Pads::onnx(&[1, 2, 3], None), edges(1), "pads [1, 2, 3] must come in pairs"),
        (
            Pads::onnx(&[1, 2], Some(&[0, 1])),
            edges(1),
            "pads [1, 2] must have two widths for each of axes [0, 1]",
        ),
        (Pads::onnx(&[1; 4], Some(&[-1, -1])), edges(1), "axes [-1, -1] name axis -1 twice"),
        (Pads::dim(0, 1), edges(2), "got 2 borders for pads Dim(0, (1, 1))"),
        (Pads::torch(&[1; 4]), edges(3), "got 3 borders for pads Torch([1, 1, 1, 1])"),
        (Pads::all(1), edges(0), "got 0 borders for pads All((1, 1))"),
        (Pads::all(1), vec![Border::Mean(Some((0, 2)))], "stat_length (0, 2) must be positive"),
        (Pads::all((0, u64::MAX)), edges(1), "pads All((0, 18446744073709551615)) are too wide"),
        (Pads::all(i128::MIN), edges(1), "are too wide"),
        ([(0, 1i64 << 32); 2].into(), edges(1), "are too wide"),
    ] {
        let message = catch(|| PadConfig::new(pads).with_borders(borders).init()).unwrap_err();
        assert!(message.starts_with("Pad: ") && message.contains(reason), "{message}");
    }
}

#[test]
fn init_leaves_to_forward_what_depends_on_the_tensor() {
    let x = Tensor::<3>::zeros([4, 4, 4], &Device::default());
    for (pads, borders, dims) in [
        (Pads::all(1), 3, [6, 6, 6]),
        (Pads::dim(2, (-3, 1)), 1, [4, 4, 2]),
        (Pads::onnx(&[1, 0, 0, 2], Some(&[2, -3])), 2, [6, 4, 5]),
        (Pads::torch::<i32>(&[]), 0, [4, 4, 4]),
    ] {
        let pad = PadConfig::new(pads).with_borders(vec![Border::Edge; borders]).init();
        assert_eq!(pad.forward(x.clone()).dims(), dims);
    }
}
