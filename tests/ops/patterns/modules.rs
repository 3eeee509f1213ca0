//! The pattern modules, and the format of their configs.

use burn::{config::config_to_json, prelude::*};
use burn_shapeops::{Reduce, nn::*, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::catch;

matrix!(modules_do_what_the_methods_do);

fn configs() -> (RearrangeConfig, RepeatConfig, ReduceConfig) {
    (
        RearrangeConfig::new("n (h d) -> h n d").with_sizes(&[("h", 2)]),
        RepeatConfig::new("h ... -> (h r) ... 2").with_sizes(&[("r", 3)]),
        ReduceConfig::new("h n d c -> n (d c)", Reduce::Max),
    )
}

fn modules_do_what_the_methods_do(device: &Device) {
    let (rearrange, repeat, reduce) = configs();
    let x = Tensor::<1, Int>::arange(0..8, device).reshape([2, 4]);
    let heads: Tensor<3, Int> = rearrange.init().forward(x.clone());
    assert_eq!(heads.to_data(), x.rearrange::<3>(&rearrange.pattern, &[("h", 2)]).into_data());
    let repeated: Tensor<4, Int> = repeat.init().forward(heads);
    assert_eq!(repeated.dims(), [6, 2, 2, 2]);
    let largest: Tensor<2, Int> = reduce.init().forward(repeated);
    assert!(largest.into_data().iter::<i32>().eq([2, 2, 3, 3, 6, 6, 7, 7]));
}

#[test]
fn displays_are_readable() {
    let (rearrange, _, reduce) = configs();
    assert_eq!(
        [rearrange.init().to_string(), reduce.init().to_string()],
        [
            r#"Rearrange {pattern: "n (h d) -> h n d", sizes: {"h": 2}}"#,
            r#"Reduce {pattern: "h n d c -> n (d c)", reduction: Max, sizes: {}}"#
        ]
    );
}

#[test]
fn init_refuses_what_no_shape_would_fit() {
    let rearrange = |pattern| catch(|| drop(RearrangeConfig::new(pattern).init()));
    for (outcome, reason) in [
        (rearrange("a (b -> a b"), "never closed"),
        (rearrange("(a b) -> a b"), "both lack a size"),
        (catch(|| drop(RepeatConfig::new("a -> a b").init())), "`b` needs a size"),
        (catch(|| drop(ReduceConfig::new("a -> b", Reduce::Sum).init())), "only on the right"),
    ] {
        let message = outcome.unwrap_err();
        assert!(message.contains(reason), "{message}");
    }
}

/// The files are what users have stored. They may gain neighbours, but must never change.
#[test]
fn stored_configs_open() {
    fn check<C: Config + PartialEq>(stored: &str, want: C) {
        assert_eq!(C::load_binary(stored.as_bytes()).unwrap(), want);
        assert_eq!(C::load_binary(config_to_json(&want).as_bytes()).unwrap(), want);
    }
    let (rearrange, repeat, reduce) = configs();
    check(include_str!("../../fixtures/configs/rearrange.json"), rearrange);
    check(include_str!("../../fixtures/configs/repeat.json"), repeat);
    check(include_str!("../../fixtures/configs/reduce.json"), reduce);
    check(r#"{"pattern": "a -> a"}"#, RearrangeConfig::new("a -> a"));
}

/// Serde buffers the input of these two, and then offers only some types.
#[test]
fn configs_open_in_tagged_enums_and_flattened() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Layer {
        Rearrange(RearrangeConfig),
        Repeat(RepeatConfig),
        Pool {
            #[serde(flatten)]
            config: ReduceConfig,
        },
    }
    let (rearrange, repeat, config) = configs();
    let layers = [Layer::Rearrange(rearrange), Layer::Repeat(repeat), Layer::Pool { config }];
    let json = serde_json::to_string(&layers).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Layer>>(&json).unwrap(), layers);
}
