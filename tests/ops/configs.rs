//! The stored form of the configs.

use burn::{config::config_to_json, prelude::*, tensor::FloatDType};
use burn_shapeops::{nn::*, prelude::*};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Reads a config back from each place that a user may keep it, in JSON and in MessagePack.
fn check_anywhere<C: Config + Clone>(config: C) {
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged<C> {
        Layer(C),
    }

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged<C> {
        Layer(C),
    }

    #[derive(Serialize, Deserialize)]
    struct Flattened<C> {
        #[serde(flatten)]
        layer: C,
    }

    fn round_trip<T: Serialize + DeserializeOwned>(value: T) {
        let json = serde_json::to_string(&value).unwrap();
        let reads = [
            serde_json::from_str::<T>(&json).unwrap(),
            serde_json::from_value(serde_json::to_value(&value).unwrap()).unwrap(),
            rmp_serde::from_slice(&rmp_serde::to_vec(&value).unwrap()).unwrap(),
            rmp_serde::from_slice(&rmp_serde::to_vec_named(&value).unwrap()).unwrap(),
        ];
        for read in reads {
            assert_eq!(serde_json::to_string(&read).unwrap(), json);
        }
    }
    round_trip(Tagged::Layer(config.clone()));
    round_trip(Untagged::Layer(config.clone()));
    round_trip(Flattened { layer: config.clone() });
    round_trip(config);
}

fn load<C: Config>(json: &str) -> C {
    C::load_binary(json.as_bytes()).unwrap()
}

/// The files are what users have stored. They may gain neighbours, but must never change.
#[test]
fn stored_configs_open() {
    fn check<C: Config + Clone>(stored: &str, want: C) {
        assert_eq!(config_to_json(&want), stored.trim_end());
        // The text tells -0.0 from 0.0, and makes NaN equal to itself.
        assert_eq!(config_to_json(&C::load_binary(stored.as_bytes()).unwrap()), stored.trim_end());
        check_anywhere(want);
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

#[test]
fn a_dim_and_image_options_are_stored() {
    let video = ImageNormalizeConfig::new().with_statistics(0.45f32, [0.1, 0.2]).with_dim(1);
    assert_eq!(load::<ImageNormalizeConfig>(&video.to_string()), video);
    check_anywhere(video);

    let options = ImageOptions::new()
        .with_mean([0.485f32, 0.456, 0.406])
        .with_std(0.25)
        .with_scale(1023.5)
        .with_bgr(true)
        .with_drop_alpha(true)
        .with_dtype(FloatDType::F16);
    assert_eq!(load::<ImageOptions>(&config_to_json(&options)), options);
    check_anywhere(options);
    check_anywhere(ImageOptions::new());
}

#[test]
fn a_field_with_a_default_may_be_left_out() {
    assert_eq!(load::<PadConfig>(r#"{"pads": {"all": [1, 1]}}"#), PadConfig::new(Pads::all(1)));
    assert_eq!(
        load::<PadConfig>(r#"{"pads": {"onnx": {"pads": [1, 2]}}}"#).pads,
        Pads::onnx(&[1, 2], None)
    );
    let up: DepthToSpaceConfig = load(r#"{"block": [2], "order": {"mode": "crd"}}"#);
    assert_eq!(up.order, BlockOrder::CRD);
    let normalize = ImageNormalizeConfig::new().with_mean(vec![2.0]);
    assert_eq!(load::<ImageNormalizeConfig>(r#"{"mean": [2]}"#), normalize);
    let without_dim = rmp_serde::to_vec(&(&normalize.mean, &normalize.std)).unwrap();
    assert_eq!(rmp_serde::from_slice::<ImageNormalizeConfig>(&without_dim).unwrap(), normalize);
    assert_eq!(load::<ImageOptions>(r#"{"std": 0.5}"#), ImageOptions::new().with_std(0.5));
}

#[test]
fn widths_of_any_size_open_and_fractions_do_not() {
    check_anywhere(PadConfig::new(Pads::all((i64::MIN, u64::MAX))));
    let beyond = PadConfig::new(Pads::torch(&[i128::MIN, i128::MAX, 1 << 70, -1 << 64]));
    assert_eq!(load::<PadConfig>(&beyond.to_string()), beyond);
    for width in ["1.5", "1.0", r#""inf""#, "null"] {
        let json = format!(r#"{{"pads": {{"all": [0, {width}]}}}}"#);
        assert!(PadConfig::load_binary(json.as_bytes()).is_err(), "{json}");
    }
}
