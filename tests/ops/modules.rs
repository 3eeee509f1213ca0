//! The modules, and the format of their configs.

use burn::{
    config::config_to_json,
    module::Module,
    nn::conv::{Conv2d, Conv2dConfig},
    prelude::*,
    store::ModuleRecord,
};
use burn_shapeops::{nn::*, prelude::*};

matrix!(modules_do_what_the_methods_do, a_record_does_not_see_them);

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

/// The files are what users have stored. They may gain neighbours, but must never change.
#[test]
fn stored_configs_open() {
    fn check<C: Config + PartialEq>(stored: &str, want: C) {
        // The text tells -0.0 from 0.0, and makes NaN equal to itself.
        for json in [stored, &config_to_json(&want)] {
            assert_eq!(
                format!("{:?}", C::load_binary(json.as_bytes()).unwrap()),
                format!("{want:?}")
            );
        }
    }
    macro_rules! stored {
        ($name:literal) => {
            include_str!(concat!("../fixtures/configs/", $name, ".json"))
        };
    }
    let borders = vec![
        Border::Constant(((1i64 << 53) + 1).into(), f64::NEG_INFINITY.into()),
        Border::Constant(u64::MAX.into(), f64::NAN.into()),
        Border::Constant((-0.0).into(), f64::INFINITY.into()),
        Border::LinearRamp(i64::MIN.into(), 0.1f32.into()),
        Border::Edge,
        Border::Reflect,
        Border::Symmetric,
        Border::Wrap,
        Border::ReflectOdd,
        Border::SymmetricOdd,
        Border::Maximum(None),
        Border::Minimum(Some((1, 2))),
        Border::Mean(None),
        Border::Median(Some((3, 3))),
    ];
    check(stored!("pad"), PadConfig::new([(1, 2), (0, -3)].into()).with_borders(borders));
    check(stored!("pad_all"), PadConfig::new(Pads::all(2)));
    check(stored!("pad_dim"), PadConfig::new(Pads::dim(-1, (6, 0))));
    check(stored!("pad_torch"), PadConfig::new(Pads::torch(&[1, -1])));
    check(stored!("pad_onnx"), PadConfig::new(Pads::onnx(&[1, 2], Some(&[-1]))));
    check(stored!("depth_to_space"), DepthToSpaceConfig::new(vec![1, 2, 2], BlockOrder::CRD));
    check(
        stored!("space_to_depth"),
        SpaceToDepthConfig::new(vec![2, 2], BlockOrder::DCR.swap_hw().channels_last()),
    );
    let mean = vec![0.485, f64::from(0.456f32), 0.1 + 0.2];
    check(
        stored!("image_normalize"),
        ImageNormalizeConfig::new().with_mean(mean).with_std(vec![0.229]),
    );
}
