//! Draws each photo, and then for each point the same photo, dark wherever it is unlike that point.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use burn::prelude::*;
use burn_shapeops::prelude::*;
use image::RgbImage;

/// The brightness that is left to a patch that has nothing in common with the point.
const DARKEST: f32 = 0.08;
/// The side of the white square that marks a point, in pixels.
const MARK: usize = 4;

/// A place in a photo, as shares of its height and of its width.
#[derive(Clone, Copy, Debug)]
pub struct Point([f64; 2]);

impl FromStr for Point {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = |(x, y): (&str, &str)| Some([y.trim().parse().ok()?, x.trim().parse().ok()?]);
        let shares = text.split_once(',').and_then(numbers);
        let shares: [f64; 2] = shares.context("it must be two numbers, such as 0.5,0.25")?;
        ensure!(shares.iter().all(|share| (0.0..=1.0).contains(share)), "each must be from 0 to 1");
        Ok(Self(shares))
    }
}

impl Point {
    /// The row and the column of its patch.
    fn in_grid(self, grid: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| ((self.0[axis] * grid[axis] as f64) as usize).min(grid[axis] - 1))
    }
}

/// `photos` are `[N, 3, H, W]` from 0 to 1, and their `features` are `[N, rows, columns, D]`.
pub fn draw(photos: Tensor<4>, features: Tensor<4>, points: &[Point]) -> RgbImage {
    let ([_, _, height, width], [_, rows, columns, _]) = (photos.dims(), features.dims());
    let directions = features.clone() / features.square().sum_dim(3).sqrt();
    let lit = |point: &Point| {
        let [row, column] = point.in_grid([rows, columns]);
        let own = directions.clone().slice(s![.., row, column]);
        let cosines: Tensor<4> =
            (directions.clone() * own).sum_dim(3).rearrange("n h w 1 -> n 1 h w", &[]);
        let light = cosines.clamp_min(0).square() * (1.0 - DARKEST) + DARKEST;
        let [top, left] = [(row, height / rows), (column, width / columns)]
            .map(|(index, patch)| index * patch + (patch - MARK) / 2);
        (photos.clone() * light.resize([height, width], &Resize::linear()))
            .slice_fill(s![.., .., top..top + MARK, left..left + MARK], 1)
    };
    let panels: Vec<_> = std::iter::once(photos.clone()).chain(points.iter().map(lit)).collect();
    let picture: Tensor<3> = rearrange_list(panels, "panel n c h w -> c (n h) (panel w)", &[]);

    let [_, height, width] = picture.dims().map(|len| len as u32);
    let bytes = image_into_bytes(picture, &ImageOptions::new());
    RgbImage::from_vec(width, height, bytes).expect("it has three channels")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patches_like_the_point_stay_bright() {
        // The first and the last of three patches point the same way.
        let device = Device::flex();
        let features = Tensor::from_floats([[[[1., 0.], [0., 1.], [3., 0.]]]], &device);
        let grey = Tensor::full([1, 3, 15, 45], 0.8, &device);
        let picture = draw(grey, features, &["0,1".parse().unwrap()]);

        assert_eq!(picture.dimensions(), (90, 15));
        let top_of_patches = [52, 67, 82].map(|x| picture[(x, 0)][0]);
        assert_eq!((top_of_patches, picture[(52, 7)][0]), ([204, 16, 204], 255));
    }

    #[test]
    fn a_point_is_two_shares() {
        assert_eq!("1, 0.25".parse::<Point>().unwrap().in_grid([8, 10]), [2, 9]);
        assert!(["0.5", "2,0", "nan,0", "a,b"].iter().all(|text| text.parse::<Point>().is_err()));
    }
}
