use burn::{
    module::Module,
    tensor::{Tensor, kind::Basic},
};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Border, PadExt, Pads,
    error::OrPanic,
    ops::{pad::check_arguments, stored::OneOrList},
};

/// The configuration of a [`Pad`].
///
/// ```
/// use burn_shapeops::{Border, Pads, nn::PadConfig};
///
/// assert_eq!(PadConfig::new(Pads::all(1)).borders, [Border::constant(0)]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// The name that Burn's derive gives it, which some formats store.
#[serde(deny_unknown_fields, rename = "PadConfigSerde")]
#[non_exhaustive]
pub struct PadConfig {
    /// How much to pad.
    pub pads: Pads,
    /// One border for all the axes in `pads`, or one for each. The default is zeros.
    #[serde(default = "zeros", deserialize_with = "borders")]
    pub borders: Vec<Border>,
}

super::config!(PadConfig);

fn zeros() -> Vec<Border> {
    vec![Border::constant(0)]
}

fn borders<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Border>, D::Error> {
    OneOrList::deserialize(deserializer).map(OneOrList::into_list)
}

impl PadConfig {
    /// Pads by these widths with zeros.
    pub fn new(pads: Pads) -> Self {
        Self { pads, borders: zeros() }
    }

    /// Sets [`borders`](Self::borders).
    pub fn with_borders(self, borders: Vec<Border>) -> Self {
        Self { borders, ..self }
    }

    /// Uses one border for all the axes.
    pub fn with_border(self, border: Border) -> Self {
        self.with_borders(vec![border])
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If no tensor could be padded so: a flat list of widths is odd, an axis is named twice, the
    /// widths overflow, the borders are not one or one for each axis, or a `stat_length` is 0.
    #[track_caller]
    pub fn init(&self) -> Pad {
        check_arguments("Pad", &self.pads, &self.borders).or_panic();
        Pad { pads: self.pads.clone(), borders: self.borders.clone() }
    }
}

/// Applies [`PadExt::pad_with`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Border, nn::PadConfig};
///
/// let pad = PadConfig::new([(1, 1), (2, 2)].into()).with_border(Border::Reflect).init();
/// let x = Tensor::<4>::zeros([1, 3, 8, 8], &Device::default());
/// assert_eq!(pad.forward(x).dims(), [1, 3, 10, 12]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Pad {
    #[module(skip)]
    pads: Pads,
    #[module(skip)]
    borders: Vec<Border>,
}

impl Pad {
    /// Pads a tensor of any rank and kind. Panics as [`PadExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, K: Basic>(&self, input: Tensor<D, K>) -> Tensor<D, K> {
        input.pad_with(self.pads.clone(), &self.borders)
    }
}

super::display!(Pad { pads: "{:?}", borders: "{:?}" });
