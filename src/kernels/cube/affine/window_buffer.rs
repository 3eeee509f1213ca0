//! The one buffer in which the windows of a batch cross to the device.
//!
//! It begins with an entry of [`ENTRY`] words for each image, and a word for each channel's fill.
//! Then follows what each window covers of its image, from a word's boundary on. A row has no gap
//! after it, and keeps its arrangement so that the host copies it in one piece.

use burn::tensor::{DType, TensorData};

use crate::{
    error::{Call, Error},
    task::{Window, Windows},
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
pub(crate) fn len(call: Call, windows: &Windows) -> Result<usize, Error> {
    let images = (0..windows.count).map(|index| words(windows, &(windows.get)(index)) as u128);
    let len = (windows.count * ENTRY + windows.channels) as u128 + images.sum::<u128>();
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
pub(crate) fn pack(call: Call, windows: &Windows, len: usize) -> Result<TensorData, Error> {
    let mut buffer = call.reserve::<u8>(4 * len)?;
    let mut start = windows.count * ENTRY + windows.channels;
    for window in (0..windows.count).map(windows.get) {
        buffer.extend_from_slice(bytemuck::cast_slice(&entry(windows, &window, start)));
        start += words(windows, &window);
    }
    for channel in 0..windows.channels {
        buffer.extend(windows.fill.map_or(NO_FILL, |fill| fill[channel] as u32).to_ne_bytes());
    }
    for window in (0..windows.count).map(windows.get).filter(|window| words(windows, window) > 0) {
        let [rows, columns] = window.covered(windows.size);
        let [row_stride, column_stride, channel_stride] = window.strides;
        let on_image = |axis: usize, index: usize| index.wrapping_add_signed(window.origin[axis]);
        let left = on_image(1, columns.start) * column_stride;
        let size = windows.sample.size();
        // Each plane, or the one that holds all channels.
        for plane in 0..windows.channels / column_stride {
            for row in rows.clone() {
                let first = plane * channel_stride + on_image(0, row) * row_stride + left;
                let line = &window.bytes[first * size..][..columns.len() * column_stride * size];
                buffer.extend_from_slice(line);
            }
        }
        buffer.resize(buffer.len().next_multiple_of(4), 0);
    }
    Ok(TensorData::from_bytes_vec(buffer, [len], DType::U32))
}

fn words(windows: &Windows, window: &Window) -> usize {
    let [rows, columns] = window.covered(windows.size);
    (rows.len() * columns.len() * windows.channels).div_ceil(4 / windows.sample.size())
}

fn entry(windows: &Windows, window: &Window, start: usize) -> [u32; ENTRY] {
    let [rows, columns] = window.shown(windows.size);
    let planar = window.strides[1] < windows.channels;
    let mut entry = [0; ENTRY];
    entry[START] = start;
    entry[TOP] = rows.start;
    entry[ROWS] = rows.len();
    entry[LEFT] = columns.start;
    entry[COLUMNS] = columns.len();
    entry[COLUMN_STRIDE] = window.strides[1];
    entry[CHANNEL_STRIDE] = if planar { rows.len() * columns.len() } else { 1 };
    entry[MIRROR] = window.mirror.into();
    entry.map(|field| field as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_samples_inside_the_windows_are_copied() {
        let bytes: Vec<u8> = (0..=255).collect();
        let image = Window::whole(&bytes, [8, 16, 2]);
        let planar = Window { strides: [16, 1, 128], origin: [6, 15], ..image };
        let all =
            [Window { origin: [-2, 3], ..image }, Window { origin: [0, 16], ..image }, planar];
        let get = |index: usize| all[index];
        let (sample, call) = (DType::U8, Call::new("test", &[]));
        let windows =
            Windows { count: 3, size: [3, 3], channels: 2, sample, fill: None, get: &get };
        let buffer = pack(call, &windows, len(call, &windows).unwrap()).unwrap();
        let samples = &buffer.as_bytes()[4 * (3 * ENTRY + 2)..];
        assert_eq!(samples, [6, 7, 8, 9, 10, 11, 0, 0, 111, 127, 239, 255]);
    }
}
