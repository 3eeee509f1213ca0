//! The `Resize` module, and the format of its config.

use burn::{config::config_to_json, prelude::*};
use burn_shapeops::{
    AspectPolicy, CoordinateMode, NearestMode, OnnxAttributes, nn::ResizeConfig, prelude::*,
};
use serde::{Deserialize, Serialize};

use crate::support::catch;

matrix!(the_module_does_what_the_method_does);

fn configs() -> [ResizeConfig; 2] {
    let attributes = OnnxAttributes::new()
        .with_coordinate_mode(CoordinateMode::HalfPixelSymmetric)
        .with_nearest_mode(NearestMode::RoundPreferCeil)
        .with_cubic_coeff_a(-0.6)
        .with_exclude_outside(true)
        .with_aspect_policy(AspectPolicy::NotLarger);
    [
        ResizeConfig::new([5, 3], Resize::linear().with_dims([0, -1]).with_align_corners(true)),
        ResizeConfig::new(Scale([0.7]), Resize::cubic().with_antialias(true).with_onnx(attributes)),
    ]
}

fn the_module_does_what_the_method_does(device: &Device) {
    let x = Tensor::<1, Int>::arange(0..48, device).reshape([2, 3, 8]).float();
    for (config, dims) in configs().into_iter().zip([[5, 3, 3], [2, 3, 5]]) {
        let y = config.init().forward(x.clone());
        assert_eq!(y.dims(), dims);
        assert_eq!(y.into_data(), x.clone().resize(config.to, &config.options).into_data());
    }
}

#[test]
fn init_refuses_what_no_shape_would_fit() {
    for (config, reason) in [
        (ResizeConfig::new(Scale([0.0]), Resize::linear()), "scale [0.0] must be finite"),
        (ResizeConfig::new([2], Resize::linear().with_dims([0, 1])), "each of dims [0, 1]"),
        (ResizeConfig::new([2], Resize::nearest().with_antialias(true)), "antialias is for"),
    ] {
        let message = catch(|| config.init()).unwrap_err();
        assert!(message.starts_with("Resize: ") && message.contains(reason), "{message}");
    }
}

/// The files are what users have stored. They may gain neighbours, but must never change.
#[test]
fn stored_configs_open() {
    let files = [
        include_str!("../../fixtures/configs/resize.json"),
        include_str!("../../fixtures/configs/resize_onnx.json"),
    ];
    for (stored, want) in files.into_iter().zip(configs()) {
        assert_eq!(ResizeConfig::load_binary(stored.as_bytes()).unwrap(), want);
    }
}

#[test]
fn configs_come_back_from_every_format() {
    /// Serde buffers the input of a tagged enum, and then offers only some types.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "layer")]
    enum Layer {
        Resize(ResizeConfig),
    }
    for config in configs() {
        assert_eq!(ResizeConfig::load_binary(config_to_json(&config).as_bytes()).unwrap(), config);
        let bytes = postcard::to_allocvec(&config).unwrap();
        assert_eq!(postcard::from_bytes::<ResizeConfig>(&bytes).unwrap(), config);
        let bytes = rmp_serde::to_vec_named(&config).unwrap();
        assert_eq!(rmp_serde::from_slice::<ResizeConfig>(&bytes).unwrap(), config);
        let layer = Layer::Resize(config);
        assert_eq!(
            serde_json::from_str::<Layer>(&serde_json::to_string(&layer).unwrap()).unwrap(),
            layer
        );
    }
}

#[test]
fn unknown_keys_are_refused() {
    for (json, key) in [
        (r#"{"to": {"size": [2]}, "options": {"mode": "area"}, "dims": [0]}"#, "dims"),
        (r#"{"to": {"sizes": [2]}, "options": {"mode": "area"}}"#, "sizes"),
        (
            r#"{"to": {"size": [2]}, "options": {"mode": "linear", "anti_alias": true}}"#,
            "anti_alias",
        ),
        (r#"{"to": {"size": [2]}, "options": {"mode": "linear", "onnx": {"roi": []}}}"#, "roi"),
    ] {
        let message = ResizeConfig::load_binary(json.as_bytes()).unwrap_err().to_string();
        assert!(message.contains("unknown") && message.contains(&format!("`{key}`")), "{message}");
    }
}
