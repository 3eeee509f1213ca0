use burn::{
    config::Config,
    module::Module,
    tensor::{Tensor, kind::Basic},
};

use crate::{Border, PadExt, Pads};

/// The configuration of a [`Pad`].
///
/// ```
/// use burn_shapeops::{Border, Pads, nn::PadConfig};
///
/// assert_eq!(PadConfig::new(Pads::all(1)).borders, [Border::constant(0)]);
/// ```
#[derive(Config, Debug, PartialEq)]
#[non_exhaustive]
pub struct PadConfig {
    /// How much to pad.
    pub pads: Pads,
    /// One border for all the axes in `pads`, or one for each.
    #[config(default = "vec![Border::constant(0)]")]
    pub borders: Vec<Border>,
}

impl PadConfig {
    /// Uses one border for all the axes.
    pub fn with_border(self, border: Border) -> Self {
        self.with_borders(vec![border])
    }

    /// Makes the module.
    pub fn init(&self) -> Pad {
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
