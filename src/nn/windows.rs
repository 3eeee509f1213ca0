use burn::{
    module::Module,
    tensor::{Tensor, kind::Basic},
};
use serde::{Deserialize, Serialize};

use crate::{
    Windows, WindowsExt,
    error::{Call, Error, OrPanic},
    ops::windows::{check_overlap_add, check_windows},
};

/// The plain layout of the windows, and PyTorch's layout of columns. With two axes they are
/// `... c p0 p1 t0 t1` and `... (c t0 t1) (p0 p1)`, where `p` is a position and `t` a tap.
fn layouts(op: &'static str, windows: &Windows) -> Result<[String; 2], Error> {
    if let Some(dims) = windows.dims() {
        let reason = format_args!("the windows must be on the last axes, and not on dims {dims:?}");
        return Err(Call::new(op, &[]).invalid(reason));
    }
    let [positions, taps] = ['p', 't'].map(|letter| {
        (0..windows.axes()).map(|i| format!("{letter}{i}")).collect::<Vec<_>>().join(" ")
    });
    Ok([format!("... c {positions} {taps}"), format!("... (c {taps}) ({positions})")])
}

/// The configuration of an [`Unfold`].
///
/// ```
/// use burn::config::Config;
/// use burn_shapeops::{Windows, nn::UnfoldConfig};
///
/// let config = UnfoldConfig::load_binary(br#"{"windows": {"size": [3, 3], "stride": 2}}"#).unwrap();
/// assert_eq!(config, UnfoldConfig::new(Windows::new([3, 3]).with_stride(2)));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UnfoldConfig {
    /// The windows. They slide along the last axes, and the channels come before those.
    pub windows: Windows,
}

super::config!(UnfoldConfig);

impl UnfoldConfig {
    /// A configuration with these windows.
    pub fn new(windows: Windows) -> Self {
        Self { windows }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If the windows fit no tensor, or name their axes.
    #[track_caller]
    pub fn init(&self) -> Unfold {
        let [plain, columns] = layouts("Unfold", &self.windows).or_panic();
        check_windows("Unfold", &self.windows).or_panic();
        Unfold { windows: self.windows.clone(), pattern: format!("{plain} -> {columns}") }
    }
}

/// PyTorch's `nn.Unfold`, on any number of spatial axes: each window becomes a column.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Windows, nn::UnfoldConfig};
///
/// let unfold = UnfoldConfig::new(Windows::new([3, 3]).with_padding(1)).init();
/// let columns: Tensor<3> = unfold.forward(Tensor::<4>::ones([1, 2, 4, 5], &Device::default()));
/// assert_eq!(columns.dims(), [1, 18, 20]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Unfold {
    #[module(skip)]
    windows: Windows,
    #[module(skip)]
    pattern: String,
}

impl Unfold {
    /// Turns `(.., C, spatial..)` into `(.., C * taps, windows)`. Panics as [`WindowsExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, const R: usize, K: Basic>(
        &self,
        input: Tensor<D, K>,
    ) -> Tensor<R, K> {
        input.windows_as(&self.windows, &self.pattern)
    }
}

super::display!(Unfold { windows: "{:?}" });

/// The configuration of a [`Fold`].
///
/// ```
/// use burn_shapeops::{Windows, nn::FoldConfig};
///
/// assert_eq!(FoldConfig::new(Windows::new([3, 3]), vec![4, 5]).output_size, [4, 5]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FoldConfig {
    /// The windows. They slide along the last axes of the result.
    pub windows: Windows,
    /// The result's length along each of those axes.
    pub output_size: Vec<usize>,
}

super::config!(FoldConfig);

impl FoldConfig {
    /// A configuration with these windows, on a result of this size.
    pub fn new(windows: Windows, output_size: Vec<usize>) -> Self {
        Self { windows, output_size }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If the windows do not fit the output size, or name their axes.
    #[track_caller]
    pub fn init(&self) -> Fold {
        let Self { windows, output_size } = self.clone();
        let [plain, columns] = layouts("Fold", &windows).or_panic();
        check_overlap_add("Fold", &windows, &output_size).or_panic();
        Fold { windows, output_size, pattern: format!("{columns} -> {plain}") }
    }
}

/// PyTorch's `nn.Fold`, on any number of spatial axes: adds up the columns of an [`Unfold`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Windows, nn::FoldConfig};
///
/// let fold = FoldConfig::new(Windows::new([3, 3]).with_padding(1), vec![4, 5]).init();
/// let x: Tensor<4> = fold.forward(Tensor::<3>::ones([1, 18, 20], &Device::default()));
/// assert_eq!(x.dims(), [1, 2, 4, 5]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Fold {
    #[module(skip)]
    windows: Windows,
    #[module(skip)]
    output_size: Vec<usize>,
    #[module(skip)]
    pattern: String,
}

impl Fold {
    /// Turns `(.., C * taps, windows)` into `(.., C, spatial..)`. Panics as [`WindowsExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, const R: usize, K: Basic>(
        &self,
        input: Tensor<D, K>,
    ) -> Tensor<R, K> {
        input.overlap_add_from(&self.pattern, &self.windows, &self.output_size)
    }
}

super::display!(Fold { windows: "{:?}", output_size: "{:?}" });
