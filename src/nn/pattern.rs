use std::collections::BTreeMap;

use burn::{
    module::Module,
    tensor::{Tensor, kind::Basic},
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{
    error::{Call, Error, OrPanic, ensure},
    ops::{
        pattern::{self, PatternExt, PatternOp, check_pattern},
        stored,
    },
};

type Sizes = BTreeMap<String, usize>;

fn borrowed(sizes: &Sizes) -> SmallVec<[(&str, usize); 8]> {
    sizes.iter().map(|(name, &len)| (name.as_str(), len)).collect()
}

fn owned(config: &'static str, list: &[(&str, usize)]) -> Result<Sizes, Error> {
    let mut sizes = Sizes::new();
    for &(name, len) in list {
        let first = *sizes.entry(name.into()).or_insert(len);
        ensure!(Call::new(config, &[]), first == len, "`{name}` has two sizes, {first} and {len}");
    }
    Ok(sizes)
}

/// What the three configs have in common.
macro_rules! pattern_config {
    ($config:ty) => {
        impl $config {
            /// Sets the lengths that an input's shape leaves open.
            ///
            /// # Panics
            ///
            /// If a name is given two different lengths.
            #[track_caller]
            pub fn with_sizes(self, sizes: &[(&str, usize)]) -> Self {
                Self { sizes: owned(stringify!($config), sizes).or_panic(), ..self }
            }

            #[track_caller]
            fn checked(&self, op: PatternOp) -> Self {
                check_pattern(op, &self.pattern, &borrowed(&self.sizes)).or_panic();
                self.clone()
            }
        }

        super::config!($config);
    };
}
pattern_config!(RearrangeConfig);
pattern_config!(RepeatConfig);
pattern_config!(ReduceConfig);

/// The configuration of a [`Rearrange`].
///
/// ```
/// use burn_shapeops::nn::RearrangeConfig;
///
/// let config = RearrangeConfig::new("n (h d) -> h n d").with_sizes(&[("h", 8)]);
/// assert_eq!(config.sizes["h"], 8);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RearrangeConfig {
    /// The pattern, in einops' notation.
    pub pattern: String,
    /// The lengths of its axes that an input's shape leaves open.
    #[serde(default, deserialize_with = "stored::sizes")]
    pub sizes: BTreeMap<String, usize>,
}

impl RearrangeConfig {
    /// A configuration with no sizes.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), sizes: Sizes::new() }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If the pattern is malformed, or does not go with the op or the sizes.
    #[track_caller]
    pub fn init(&self) -> Rearrange {
        let Self { pattern, sizes } = self.checked(PatternOp::Rearrange);
        Rearrange { pattern, sizes }
    }
}

/// Applies [`PatternExt::rearrange`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::nn::RearrangeConfig;
///
/// let patches = RearrangeConfig::new("b c (h p) (w q) -> b (h w) (p q c)")
///     .with_sizes(&[("p", 4), ("q", 4)])
///     .init();
/// let tokens: Tensor<3> = patches.forward(Tensor::<4>::zeros([1, 3, 8, 8], &Device::default()));
/// assert_eq!(tokens.dims(), [1, 4, 48]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Rearrange {
    #[module(skip)]
    pattern: String,
    #[module(skip)]
    sizes: Sizes,
}

impl Rearrange {
    /// Rearranges a tensor of any kind. Panics as [`PatternExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, const R: usize, K: Basic>(
        &self,
        input: Tensor<D, K>,
    ) -> Tensor<R, K> {
        input.rearrange(&self.pattern, &borrowed(&self.sizes))
    }
}

super::display!(Rearrange { pattern: "{:?}", sizes: "{:?}" });

/// The configuration of a [`Repeat`].
///
/// ```
/// use burn_shapeops::nn::RepeatConfig;
///
/// assert_eq!(RepeatConfig::new("d -> n d").with_sizes(&[("n", 3)]).sizes["n"], 3);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RepeatConfig {
    /// The pattern, in einops' notation.
    pub pattern: String,
    /// The lengths of its new axes, and of others that an input's shape leaves open.
    #[serde(default, deserialize_with = "stored::sizes")]
    pub sizes: BTreeMap<String, usize>,
}

impl RepeatConfig {
    /// A configuration with no sizes.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), sizes: Sizes::new() }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If the pattern is malformed, or does not go with the op or the sizes.
    #[track_caller]
    pub fn init(&self) -> Repeat {
        let Self { pattern, sizes } = self.checked(PatternOp::Repeat);
        Repeat { pattern, sizes }
    }
}

/// Applies [`PatternExt::repeat_pattern`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::nn::RepeatConfig;
///
/// let upsample = RepeatConfig::new("... h w -> ... (h 2) (w 2)").init();
/// let y: Tensor<3> = upsample.forward(Tensor::<3>::zeros([3, 4, 5], &Device::default()));
/// assert_eq!(y.dims(), [3, 8, 10]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Repeat {
    #[module(skip)]
    pattern: String,
    #[module(skip)]
    sizes: Sizes,
}

impl Repeat {
    /// Repeats a tensor of any kind. Panics as [`PatternExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, const R: usize, K: Basic>(
        &self,
        input: Tensor<D, K>,
    ) -> Tensor<R, K> {
        input.repeat_pattern(&self.pattern, &borrowed(&self.sizes))
    }
}

super::display!(Repeat { pattern: "{:?}", sizes: "{:?}" });

/// The configuration of a [`Reduce`].
///
/// ```
/// use burn_shapeops::{Reduce, nn::ReduceConfig};
///
/// assert_eq!(ReduceConfig::new("b n d -> b d", Reduce::Mean).reduction, Reduce::Mean);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ReduceConfig {
    /// The pattern, in einops' notation.
    pub pattern: String,
    /// How the elements along the dropped axes are combined.
    pub reduction: pattern::Reduce,
    /// The lengths of its axes that an input's shape leaves open.
    #[serde(default, deserialize_with = "stored::sizes")]
    pub sizes: BTreeMap<String, usize>,
}

impl ReduceConfig {
    /// A configuration with no sizes.
    pub fn new(pattern: impl Into<String>, reduction: pattern::Reduce) -> Self {
        Self { pattern: pattern.into(), reduction, sizes: Sizes::new() }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If the pattern is malformed, or does not go with the op or the sizes.
    #[track_caller]
    pub fn init(&self) -> Reduce {
        let Self { pattern, reduction, sizes } = self.checked(PatternOp::Reduce(self.reduction));
        Reduce { pattern, reduction, sizes }
    }
}

/// Applies [`PatternExt::reduce_pattern`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Reduce, nn::ReduceConfig};
///
/// let pool = ReduceConfig::new("b c h w -> b c", Reduce::Mean).init();
/// let y: Tensor<2> = pool.forward(Tensor::<4>::ones([1, 2, 3, 3], &Device::default()));
/// assert_eq!(y.into_data(), TensorData::from([[1f32, 1.]]));
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Reduce {
    #[module(skip)]
    pattern: String,
    #[module(skip)]
    reduction: pattern::Reduce,
    #[module(skip)]
    sizes: Sizes,
}

impl Reduce {
    /// Reduces a tensor of any kind that the reduction takes. Panics as [`PatternExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, const R: usize, K: Basic>(
        &self,
        input: Tensor<D, K>,
    ) -> Tensor<R, K> {
        input.reduce_pattern(&self.pattern, self.reduction, &borrowed(&self.sizes))
    }
}

super::display!(Reduce { pattern: "{:?}", reduction: "{:?}", sizes: "{:?}" });
