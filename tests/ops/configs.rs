//! The stored form of the configs.

use burn::{config::config_to_json, prelude::*, tensor::FloatDType};
use burn_shapeops::{Fill, Reduce, Side, nn::*, prelude::*};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::support::catch;

/// Reads a config back from each place that a user may keep it, in JSON and in MessagePack, and
/// by itself through postcard, which does not describe what it holds.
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
    round_trip(config.clone());

    // Something follows the config, so a read of too much or too little would show.
    let bytes = postcard::to_allocvec(&(&config, "end")).unwrap();
    let (read, end): (C, &str) = postcard::from_bytes(&bytes).unwrap();
    assert_eq!((config_to_json(&read), end), (config_to_json(&config), "end"));
}

fn load<C: Config>(json: &str) -> C {
    C::load_binary(json.as_bytes()).unwrap()
}

fn every_border() -> Vec<Border> {
    vec![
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
    ]
}

/// The files are what users have stored. They may gain neighbours, but must never change.
#[test]
fn stored_configs_open() {
    fn check<C: Config + Clone>(stored: &str, want: C) {
        // Git may have checked the file out with CRLF line ends.
        assert!(config_to_json(&want).lines().eq(stored.lines()), "{stored}");
        // The text tells -0.0 from 0.0, and makes NaN equal to itself.
        assert_eq!(config_to_json(&load::<C>(stored)), config_to_json(&want));
        check_anywhere(want);
    }
    macro_rules! stored {
        ($name:literal) => {
            include_str!(concat!("../fixtures/configs/", $name, ".json"))
        };
    }
    check(stored!("pad"), PadConfig::new([(1, 2), (0, -3)].into()).with_borders(every_border()));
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

/// A value of each config that commit 403c756 has.
fn first_configs() -> ([PadConfig; 5], DepthToSpaceConfig, SpaceToDepthConfig, ImageNormalizeConfig)
{
    let pads = [
        [(1, 2), (0, -3)].into(),
        Pads::all(2),
        Pads::dim(-1, (6, 0)),
        Pads::torch(&[1, -1]),
        Pads::onnx(&[1, 2], Some(&[-1])),
    ];
    (
        pads.map(|pads| PadConfig::new(pads).with_borders(every_border())),
        DepthToSpaceConfig::new(vec![1, 2, 2], BlockOrder::CRD),
        SpaceToDepthConfig::new(vec![2, 2], BlockOrder::DCR.swap_hw().channels_last()),
        ImageNormalizeConfig::new().with_mean(vec![0.485, 0.1 + 0.2]).with_std(vec![0.229]),
    )
}

/// A value of each config that commit 12c2d2f added or changed, but for `StackOptions`.
fn second_configs()
-> (ImageNormalizeConfig, RearrangeConfig, RepeatConfig, ReduceConfig, ImageOptions) {
    (
        ImageNormalizeConfig::new().with_statistics(0.45, [0.1, 0.2]).with_dim(1),
        RearrangeConfig::new("n (h d) -> h n d").with_sizes(&[("h", 2)]),
        RepeatConfig::new("h -> h r").with_sizes(&[("r", 3)]),
        ReduceConfig::new("h n -> n", Reduce::Max),
        ImageOptions::new()
            .with_mean([0.485, 0.456, 0.406])
            .with_std(0.25)
            .with_scale(1023.5)
            .with_bgr(true)
            .with_drop_alpha(true)
            .with_fill([114, 0, 7])
            .with_dtype(FloatDType::F16),
    )
}

fn stack_options() -> StackOptions {
    StackOptions::new().with_fill(-0.5).with_side(Side::Before).with_size([9]).with_multiple([2, 4])
}

/// Each file was written by the commit that it is named after.
#[test]
fn the_files_of_both_releases_open() {
    fn check<T: Serialize + DeserializeOwned>(want: T, [json, compact, named]: [&[u8]; 3]) {
        let reads: [T; 3] = [
            serde_json::from_slice(json).unwrap(),
            rmp_serde::from_slice(compact).unwrap(),
            rmp_serde::from_slice(named).unwrap(),
        ];
        for read in reads {
            assert_eq!(
                serde_json::to_string(&read).unwrap(),
                serde_json::to_string(&want).unwrap()
            );
        }
    }
    macro_rules! files {
        ($commit:literal) => {
            [
                include_bytes!(concat!("../fixtures/configs/", $commit, ".json")),
                include_bytes!(concat!("../fixtures/configs/", $commit, ".msgpack")),
                include_bytes!(concat!("../fixtures/configs/", $commit, "_named.msgpack")),
            ]
        };
    }
    check(first_configs(), files!("403c756"));
    check((first_configs(), second_configs(), stack_options()), files!("12c2d2f"));
    // That commit could not read a fill back from postcard, so the file has none.
    let stored = postcard::from_bytes(include_bytes!("../fixtures/configs/12c2d2f.postcard"));
    assert_eq!(stored, Ok(second_configs()));
}

#[test]
fn every_config_and_variant_makes_the_round_trip() {
    let (pads, up, down, normalize) = first_configs();
    pads.into_iter().for_each(check_anywhere);
    check_anywhere(PadConfig::new(Pads::onnx(&[1, 2], None)));
    check_anywhere(up);
    check_anywhere(down);
    check_anywhere(normalize);
    let (video, rearrange, repeat, _, image) = second_configs();
    check_anywhere(video);
    check_anywhere(rearrange);
    check_anywhere(repeat);
    for reduction in [Reduce::Sum, Reduce::Mean, Reduce::Max, Reduce::Min] {
        check_anywhere(ReduceConfig::new("h n -> n", reduction));
    }
    check_anywhere(image.clone());
    check_anywhere(image.with_scale(f64::INFINITY));
    check_anywhere(stack_options());
    check_anywhere(stack_options().with_dims([-1, 0]));
    for fill in [Fill::from(true), 1.0.into(), 1e300.into(), 5e-324.into(), f32::MIN.into()] {
        check_anywhere(StackOptions::new().with_fill(fill));
    }
}

/// Loads the config's JSON with an unknown key added to each of its objects in turn, and then with each key
/// given twice.
fn check_keys<C: Config>(config: C) {
    fn objects(value: &Value, path: String, found: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    objects(field, format!("{path}/{key}"), found);
                }
                found.push(path);
            }
            Value::Array(items) => {
                for (i, item) in items.iter().enumerate() {
                    objects(item, format!("{path}/{i}"), found);
                }
            }
            _ => {}
        }
    }
    let (json, mut paths) = (serde_json::to_value(&config).unwrap(), Vec::new());
    objects(&json, String::new(), &mut paths);
    for path in paths {
        let object = json.pointer(&path).unwrap().as_object().unwrap();
        let load_with = |first: String| {
            let mut json = json.clone();
            *json.pointer_mut(&path).unwrap() = json!("here");
            let changed = json!(object).to_string().replacen('{', &format!("{{{first},"), 1);
            let text = json.to_string().replace(r#""here""#, &changed);
            C::load_binary(text.as_bytes()).expect_err(&text).to_string()
        };
        // The keys of a pattern's sizes are the user's own, and `init` checks them.
        if path != "/sizes" {
            let error = load_with(r#""boarder": 1"#.into());
            assert!(error.contains("boarder"), "{path}: {error}");
        }
        for (key, value) in object {
            load_with(format!("{key:?}: {value}"));
        }
    }
}

#[test]
fn an_unknown_or_repeated_key_is_refused_at_every_level() {
    let (pads, up, down, _) = first_configs();
    pads.into_iter().for_each(check_keys);
    check_keys(up);
    check_keys(down);
    let (normalize, rearrange, repeat, reduce, image) = second_configs();
    check_keys(normalize);
    check_keys(rearrange);
    check_keys(repeat);
    check_keys(reduce);
    check_keys(image);
    check_keys(stack_options());

    let misspelt = PadConfig::load_binary(br#"{"pads": {"all": 1}, "borders": ["reflekt"]}"#);
    assert!(misspelt.unwrap_err().to_string().contains("reflekt"));
    let twice = catch(|| RepeatConfig::new("a -> a b").with_sizes(&[("b", 2), ("b", 3)]));
    assert_eq!(twice.unwrap_err(), "RepeatConfig: `b` has two sizes, 2 and 3");
}

#[test]
fn a_flattened_config_leaves_its_neighbours_their_keys() {
    #[derive(Deserialize)]
    struct Layer {
        name: String,
        #[serde(flatten)]
        pad: PadConfig,
    }
    let layer: Layer = serde_json::from_str(r#"{"name": "in", "pads": {"all": 1}}"#).unwrap();
    assert_eq!((&layer.name[..], layer.pad), ("in", PadConfig::new(Pads::all(1))));
}

#[test]
fn one_value_stands_for_a_list_as_in_the_methods() {
    let normalize = ImageNormalizeConfig::new().with_statistics(0.5, 2);
    assert_eq!(load::<ImageNormalizeConfig>(r#"{"mean": 0.5, "std": 2}"#), normalize);
    let up = DepthToSpaceConfig::new(vec![3, 3], BlockOrder::CRD);
    assert_eq!(load::<DepthToSpaceConfig>(r#"{"block": 3, "order": {"mode": "crd"}}"#), up);
    let pad = |border| PadConfig::new(Pads::dim(1, 2)).with_border(border);
    for (json, border) in
        [(r#""edge""#, Border::Edge), (r#"{"constant": [true, 1]}"#, Border::constant(1))]
    {
        let json = format!(r#"{{"pads": {{"dim": [1, 2]}}, "borders": {json}}}"#);
        assert_eq!(load::<PadConfig>(&json), pad(border));
    }
    assert_eq!(load::<StackOptions>(r#"{"fill": true}"#), StackOptions::new().with_fill(true));

    // This could mean one pair, or two axes.
    assert!(PadConfig::load_binary(br#"{"pads": {"trailing": [1, 2]}}"#).is_err());
    assert!(PadConfig::load_binary(br#"{"pads": {"all": [1, 2, 3]}}"#).is_err());
    assert!(ImageOptions::load_binary(br#"{"std": true}"#).is_err());
    assert!(StackOptions::load_binary(br#"{"fill": "1e999"}"#).is_err());
}

#[test]
fn windows_are_stored() {
    let window = Windows::new([3, 5])
        .with_stride([2, 1])
        .with_dilation(2)
        .with_padding([(1, 0), (2, 2)])
        .with_border([Border::constant(-0.5), Border::Reflect])
        .with_reduction(Reduce::Mean);
    let fold = FoldConfig::new(window.clone(), vec![8, 9]);
    assert_eq!(load::<FoldConfig>(include_str!("../fixtures/configs/fold.json")), fold);
    check_anywhere(fold.clone());
    check_keys(fold);
    check_anywhere(window.clone().with_dims([-1, 0]));
    check_anywhere(UnfoldConfig::new(window.clone()));
    check_keys(UnfoldConfig::new(window));

    assert_eq!(load::<Windows>(r#"{"size": [3, 3]}"#), Windows::new([3, 3]));
    let short = r#"{"size": [3, 3], "stride": 2, "padding": [1, 2], "borders": "edge"}"#;
    let want = Windows::new([3, 3]).with_stride(2).with_padding([1, 2]).with_border(Border::Edge);
    assert_eq!(load::<Windows>(short), want);
}
