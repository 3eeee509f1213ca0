//! The ops as modules, in the style of `burn::nn`.
//!
//! None has parameters, so they add nothing to a model's record, and weights from PyTorch load into
//! a model that holds them. `init` panics on a config that fits no tensor.
//!
//! A config can be stored as JSON, or in a binary format such as MessagePack or postcard, and opens
//! in every later release. Its JSON may leave out a field that has a default, and may give one value
//! in place of a list where the op's method takes one, as in `"mean": 0.5`. An unknown key is refused.

mod depth_space;
mod normalize;
mod pad;
mod pattern;
mod resize;
mod windows;

pub use depth_space::{DepthToSpace, DepthToSpaceConfig, SpaceToDepth, SpaceToDepthConfig};
pub use normalize::{ImageNormalize, ImageNormalizeConfig};
pub use pad::{Pad, PadConfig};
pub use pattern::{Rearrange, RearrangeConfig, Reduce, ReduceConfig, Repeat, RepeatConfig};
pub use resize::{Resize, ResizeConfig};
pub use windows::{Fold, FoldConfig, Unfold, UnfoldConfig};

/// Displays a module on one line, with these fields in these formats.
macro_rules! display {
    ($module:ty { $($field:ident: $format:literal),* }) => {
        impl burn::module::ModuleDisplay for $module {
            fn custom_settings(&self) -> Option<burn::module::DisplaySettings> {
                burn::module::DisplaySettings::new().with_new_line_after_attribute(false).optional()
            }

            fn custom_content(&self, content: burn::module::Content) -> Option<burn::module::Content> {
                content$(.add(stringify!($field), &format!($format, self.$field)))*.optional()
            }
        }
    };
}
use display;

/// Makes a struct a `Config`. Burn's derive ignores unknown keys, and refuses JSON that leaves out a
/// field with a default, so our configs derive serde's traits instead.
macro_rules! config {
    ($config:ty) => {
        impl burn::config::Config for $config {}

        impl std::fmt::Display for $config {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&burn::config::config_to_json(self))
            }
        }
    };
}
use config;
