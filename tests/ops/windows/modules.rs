//! `Unfold` and `Fold`.

use burn::{
    prelude::*,
    tensor::{
        module::{fold4d, unfold4d},
        ops::UnfoldOptions,
    },
};
use burn_shapeops::{Reduce, nn::*, prelude::*};

use crate::support::catch;

matrix!(they_agree_with_burns, they_take_any_number_of_axes);

fn they_agree_with_burns(device: &Device) {
    let x = Tensor::<1, Int>::arange(0..252, device).float().reshape([2, 3, 6, 7]);
    let window =
        Windows::new([2, 3]).with_stride([2, 1]).with_padding([1, 2]).with_dilation([1, 2]);
    let options = || UnfoldOptions::new([2, 1], [1, 2], [1, 2]);
    let columns: Tensor<3> = UnfoldConfig::new(window.clone()).init().forward(x.clone());
    assert_eq!(columns.to_data(), unfold4d(x, [2, 3], options()).into_data());
    let sums: Tensor<4> = FoldConfig::new(window, vec![6, 7]).init().forward(columns.clone());
    assert_eq!(sums.into_data(), fold4d(columns, [6, 7], [2, 3], options()).into_data());
}

fn they_take_any_number_of_axes(device: &Device) {
    // A video without a batch, as PyTorch allows for an image.
    let x = Tensor::<1, Int>::arange(0..120, device).float().reshape([2, 3, 4, 5]);
    let window = Windows::new([2, 2, 2]).with_reduction(Reduce::Mean);
    let columns: Tensor<2> = UnfoldConfig::new(window.clone()).init().forward(x.clone());
    assert_eq!(columns.dims(), [16, 24]);
    let back: Tensor<4> = FoldConfig::new(window, vec![3, 4, 5]).init().forward(columns);
    assert_eq!(back.into_data(), x.into_data());
}

#[test]
fn init_refuses_what_fits_no_tensor() {
    let unfold = |window| catch(|| drop(UnfoldConfig::new(window).init()));
    let fold =
        |window, size: &[usize]| catch(|| drop(FoldConfig::new(window, size.to_vec()).init()));
    let new = || Windows::new([3, 3]);
    for (outcome, reason) in [
        (unfold(new().with_stride([0, 1])), "Unfold: stride 0 on axis -2 must be positive"),
        (unfold(new().with_dims([1, 2])), "Unfold: the windows must be on the last axes"),
        (unfold(new().with_border(Border::Median(None))), "Unfold: border Median(None) computes"),
        (fold(new(), &[4]), "Fold: output_size [4] must have as many entries as size [3, 3]"),
        (fold(new(), &[4, 2]), "Fold: a window of size 3 with dilation 1 spans 3 elements"),
        (fold(new().with_reduction(Reduce::Min), &[4, 4]), "Fold: the reduction is Min"),
    ] {
        let message = outcome.unwrap_err();
        assert!(message.starts_with(reason), "{message}");
    }
}
