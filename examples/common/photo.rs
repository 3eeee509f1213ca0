//! Opens a photo as a viewer would show it.

use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Limits};

/// Unlike `image::open`, this trusts the content over the file's name, and applies the orientation
/// that a camera leaves in EXIF.
pub fn open(path: &Path) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    // As `ImageReader::decode` does, so that a damaged header cannot ask for all memory.
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}
