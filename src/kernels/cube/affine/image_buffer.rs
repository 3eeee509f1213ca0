//! The one buffer in which the windows of a batch cross to the device.
//!
//! It begins with an entry of [`ENTRY`] words for each image, and a word for each channel's fill.
//! Then follows what each window covers of its image, from a word's boundary on. A row has no gap
//! after it, and keeps its arrangement so that the host copies it in one piece.
//!
//! The images are plain: the host has already resized them, and made their borders.

use burn::tensor::{DType, TensorData};

use crate::{
    error::{Call, Error},
    task::{HostImage, HostImages},
};

pub(super) const ENTRY: usize = 8;
/// The word at which the image's samples begin.
pub(super) const START: usize = 0;
/// The window's rows and columns that lie on the image, with the columns counted after mirroring.
pub(super) const TOP: usize = 1;
pub(super) const ROWS: usize = 2;
pub(super) const LEFT: usize = 3;
pub(super) const COLUMNS: usize = 4;
/// The samples from one column, and from one channel, to the next.
pub(super) const COLUMN_STRIDE: usize = 5;
pub(super) const CHANNEL_STRIDE: usize = 6;
pub(super) const MIRROR: usize = 7;

/// In place of a fill: the result is 0 outside the image.
pub(super) const NO_FILL: u32 = u32::MAX;

/// The words of the buffer, unless they are too many to count in one of them.
pub(crate) fn len(call: Call, images: &HostImages) -> Result<usize, Error> {
    let each = (0..images.count).map(|index| words(images, &(images.get)(index)) as u128);
    let len = (images.count * ENTRY + images.channels) as u128 + each.sum::<u128>();
    // The samples of a window are counted in a word too, and it may hold four.
    match len < 1 << 30 {
        true => Ok(len as usize),
        false => Err(call.too_large(format_args!(
            "the windows hold {} bytes, and a GPU takes less than 4 GiB in one call",
            4 * len
        ))),
    }
}

/// The buffer, given its [`len`].
pub(crate) fn pack(call: Call, images: &HostImages, len: usize) -> Result<TensorData, Error> {
    let mut buffer = call.reserve::<u8>(4 * len)?;
    let mut start = images.count * ENTRY + images.channels;
    for image in (0..images.count).map(images.get) {
        buffer.extend_from_slice(bytemuck::cast_slice(&entry(images, &image, start)));
        start += words(images, &image);
    }
    for channel in 0..images.channels {
        buffer.extend(images.fill.map_or(NO_FILL, |fill| fill[channel] as u32).to_ne_bytes());
    }
    for image in (0..images.count).map(images.get).filter(|image| words(images, image) > 0) {
        let [rows, columns] = image.covered(images.size);
        let [row_stride, column_stride, channel_stride] = image.strides;
        let on_image = |axis: usize, index: usize| index.wrapping_add_signed(image.origin[axis]);
        let left = on_image(1, columns.start) * column_stride;
        let size = images.sample.size();
        // Each plane, or the one that holds all channels.
        for plane in 0..images.channels / column_stride {
            for row in rows.clone() {
                let first = plane * channel_stride + on_image(0, row) * row_stride + left;
                let line = &image.bytes[first * size..][..columns.len() * column_stride * size];
                buffer.extend_from_slice(line);
            }
        }
        buffer.resize(buffer.len().next_multiple_of(4), 0);
    }
    Ok(TensorData::from_bytes_vec(buffer, [len], DType::U32))
}

fn words(images: &HostImages, image: &HostImage) -> usize {
    let [rows, columns] = image.covered(images.size);
    (rows.len() * columns.len() * images.channels).div_ceil(4 / images.sample.size())
}

fn entry(images: &HostImages, image: &HostImage, start: usize) -> [u32; ENTRY] {
    let [rows, columns] = image.shown(images.size);
    let planar = image.strides[1] < images.channels;
    let mut entry = [0; ENTRY];
    entry[START] = start;
    entry[TOP] = rows.start;
    entry[ROWS] = rows.len();
    entry[LEFT] = columns.start;
    entry[COLUMNS] = columns.len();
    entry[COLUMN_STRIDE] = image.strides[1];
    entry[CHANNEL_STRIDE] = if planar { rows.len() * columns.len() } else { 1 };
    entry[MIRROR] = image.mirror.into();
    entry.map(|field| field as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_samples_inside_the_windows_are_copied() {
        let bytes: Vec<u8> = (0..=255).collect();
        let image = HostImage::whole(&bytes, [8, 16, 2]);
        let planar = HostImage { strides: [16, 1, 128], origin: [6, 15], ..image };
        let all = [
            HostImage { origin: [-2, 3], ..image },
            HostImage { origin: [0, 16], ..image },
            planar,
        ];
        let get = |index: usize| all[index];
        let (sample, call) = (DType::U8, Call::new("test", &[]));
        let images =
            HostImages { count: 3, size: [3, 3], channels: 2, sample, fill: None, get: &get };
        let buffer = pack(call, &images, len(call, &images).unwrap()).unwrap();
        let samples = &buffer.as_bytes()[4 * (3 * ENTRY + 2)..];
        assert_eq!(samples, [6, 7, 8, 9, 10, 11, 0, 0, 111, 127, 239, 255]);
    }
}
