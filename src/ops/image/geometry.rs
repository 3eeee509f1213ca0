//! The crop, the resize and the window of one image, and where they take its points.

use crate::error::{Call, Error, ensure};

/// The longest side of an image that is resized, before and after. It bounds the tables of weights,
/// and keeps the product of two sides exact in an f64.
const LONGEST_RESIZED: usize = 1 << 24;

/// Where the points of an image land in its window: `point * scale + offset`, on each axis.
///
/// Points are `[y, x]`, and are measured from the top left corner, as the corners of boxes are. So
/// the first pixel's centre is `[0.5, 0.5]`. In a mirrored view the scale of `x` is negative, and a
/// box's left and right change places.
///
/// ```
/// use burn_shapeops::ImageView;
///
/// let pixels = vec![0u8; 100 * 200 * 3];
/// let placement = ImageView::new(&pixels, [100, 200, 3]).with_letterbox().placement([64, 64]);
/// assert_eq!((placement.scale, placement.offset), ([0.32, 0.32], [16.0, 0.0]));
/// assert_eq!(placement.to_window([100.0, 50.0]), [48.0, 16.0]);
/// assert_eq!(placement.to_image([48.0, 16.0]), [100.0, 50.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// The window's pixels for each of the image's, down and across.
    pub scale: [f64; 2],
    /// Where the image's top left corner lands.
    pub offset: [f64; 2],
}

impl Placement {
    /// Takes a point `[y, x]` of the image, such as a label's, to the window.
    pub fn to_window(&self, point: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| point[axis] * self.scale[axis] + self.offset[axis])
    }

    /// Takes a point `[y, x]` of the window, such as a detector's, back to the image.
    pub fn to_image(&self, point: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (point[axis] - self.offset[axis]) / self.scale[axis])
    }
}

/// The steps as the user gave them. Some depend on the window's size, which comes only later.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Geometry {
    pub crop: Option<Crop>,
    pub sizing: Sizing,
    pub position: Position,
    pub mirror: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Crop {
    pub corner: [i128; 2],
    pub size: [usize; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Sizing {
    #[default]
    Unchanged,
    Exact([usize; 2]),
    ShorterSide(usize),
    FitWindow,
}

/// Where the window lies on the resized image.
#[derive(Clone, Copy, Debug)]
pub(super) enum Position {
    At([i128; 2]),
    Center,
}

impl Default for Position {
    fn default() -> Self {
        Self::At([0; 2])
    }
}

impl Geometry {
    /// The crop of an image of this size, which is all of it unless one was given.
    pub fn crop_of(&self, image: [usize; 2]) -> Crop {
        self.crop.unwrap_or(Crop { corner: [0; 2], size: image })
    }

    /// The size that a crop of this size gets.
    pub fn resized(&self, crop: [usize; 2], window: [usize; 2]) -> [usize; 2] {
        match self.sizing {
            Sizing::Unchanged => crop,
            Sizing::Exact(size) => size,
            // An empty crop has no proportions, and `check` refuses it.
            Sizing::ShorterSide(len) if crop.contains(&0) => [len; 2],
            Sizing::FitWindow if crop.contains(&0) => window,
            Sizing::ShorterSide(len) => {
                let shorter = crop[0].min(crop[1]) as u128;
                let scaled = |side: usize| side as u128 * len as u128 / shorter;
                crop.map(|side| scaled(side).try_into().unwrap_or(usize::MAX))
            }
            Sizing::FitWindow => {
                let [down, across] = [0, 1].map(|axis| window[axis] as f64 / crop[axis] as f64);
                // A thin strip keeps one row or column.
                crop.map(|side| {
                    (side as f64 * down.min(across)).round_ties_even().max(1.0) as usize
                })
            }
        }
    }

    /// The window's first row and column, on a resized image of this size.
    pub fn origin(&self, resized: [usize; 2], window: [usize; 2]) -> [i128; 2] {
        match self.position {
            Position::At(origin) => origin,
            Position::Center => [0, 1].map(|axis| {
                // torchvision rounds half a pixel to the even origin where it crops. Where it pads,
                // the odd pixel goes after the image.
                let spare = resized[axis] as i128 - window[axis] as i128;
                spare / 2 + i128::from(spare % 4 == 3)
            }),
        }
    }

    pub fn placement(&self, image: [usize; 2], window: [usize; 2]) -> Placement {
        let Crop { corner, size } = self.crop_of(image);
        let resized = self.resized(size, window);
        let origin = self.origin(resized, window);
        let mut scale = [0, 1].map(|axis| match size[axis] {
            0 => 1.0,
            len => resized[axis] as f64 / len as f64,
        });
        let mut offset =
            [0, 1].map(|axis| 0.0 - corner[axis] as f64 * scale[axis] - origin[axis] as f64);
        if self.mirror {
            (scale[1], offset[1]) = (-scale[1], window[1] as f64 - offset[1]);
        }
        Placement { scale, offset }
    }

    /// Checks the steps for the image with this index and size.
    pub fn check(
        &self,
        call: Call,
        index: usize,
        image: [usize; 2],
        window: [usize; 2],
    ) -> Result<(), Error> {
        let Crop { corner, size } = self.crop_of(image);
        let inside =
            |axis: usize| (0..=image[axis] as i128 - size[axis] as i128).contains(&corner[axis]);
        ensure!(
            call,
            inside(0) && inside(1),
            "item {index}: a crop of size {size:?} at {corner:?} is not inside the image of size {image:?}"
        );
        let resized = self.resized(size, window);
        if !matches!(self.sizing, Sizing::Unchanged) {
            ensure!(
                call,
                !size.contains(&0) && !resized.contains(&0),
                "item {index}: cannot resize {size:?} to {resized:?}, since a side is 0"
            );
            if resized != size && size.iter().chain(&resized).any(|&side| side > LONGEST_RESIZED) {
                return Err(call.too_large(format_args!(
                    "item {index}: cannot resize {size:?} to {resized:?}, since a side is above {LONGEST_RESIZED}"
                )));
            }
        }
        let origin = self.origin(resized, window);
        let fits = |at: i128| isize::try_from(at).is_ok();
        match (0..2).all(|axis| fits(origin[axis]) && fits(origin[axis] + window[axis] as i128)) {
            true => Ok(()),
            false => Err(call.too_large(format_args!(
                "item {index}: a window of size {window:?} at origin {origin:?} overflows"
            ))),
        }
    }
}
