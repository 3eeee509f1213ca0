//! The helpers that size and place an image, and the placement that they report.

use burn::prelude::*;
use burn_shapeops::{ImageFilter, ImageView, image_batch_with_lengths, prelude::*};

matrix!(points_follow_their_pixels, lengths_count_the_resized_image);

/// The size that the image gets, and the window's origin on it. No samples are needed for that.
fn layout(
    [height, width]: [usize; 2],
    steps: fn(ImageView<u8>) -> ImageView<u8>,
    window: [usize; 2],
) -> ([usize; 2], [isize; 2]) {
    let placement = steps(ImageView::new(&[], [height, width, 3])).placement(window);
    let [down, across] = placement.scale;
    let size = [height as f64 * down, width as f64 * across].map(|side| side.round() as usize);
    (size, placement.offset.map(|offset| -offset as isize))
}

/// The values are those of torchvision's `Resize(256)` and `CenterCrop(224)`.
#[test]
fn the_shorter_side_and_the_centre_round_as_torchvision_does() {
    let evaluation = |size| layout(size, |x| x.with_shorter_side(256).with_center_crop(), [224; 2]);
    assert_eq!(evaluation([375, 500]), ([256, 341], [16, 58]));
    assert_eq!(evaluation([688, 434]), ([405, 256], [90, 16]));
    assert_eq!(evaluation([256, 343]), ([256, 343], [16, 60]));
    assert_eq!(evaluation([1, 3]), ([256, 768], [16, 272]));

    let origin = |len| layout([len, 8], |x| x.with_center_crop(), [8, 8]).1[0];
    assert_eq!([1, 4, 5, 7, 8, 9, 10, 11, 13].map(origin), [-3, -2, -1, 0, 0, 0, 1, 2, 2]);
}

/// Ultralytics rounds each side half to even, and puts an odd pixel of padding after the image.
#[test]
fn a_letterbox_shrinks_or_grows_the_image_to_fit() {
    let letterbox = |size, window| layout(size, |x| x.with_letterbox(), window);
    assert_eq!(letterbox([750, 1158], [640, 640]), ([415, 640], [-112, 0]));
    assert_eq!(letterbox([100, 33], [640, 640]), ([640, 211], [0, -214]));
    assert_eq!(letterbox([1080, 1920], [384, 640]), ([360, 640], [-12, 0]));
    assert_eq!(letterbox([5, 16], [8, 8]), ([2, 8], [-3, 0]));
    assert_eq!(letterbox([1, 5000], [8, 8]), ([1, 8], [-3, 0]));
    let top_left = layout([100, 33], |x| x.with_letterbox().with_origin(0, 0), [640, 640]);
    assert_eq!(top_left, ([640, 211], [0, 0]));
}

/// Each pixel holds its own row and column, so the batch says where its pixels came from.
fn points_follow_their_pixels(device: &Device) {
    let pixels: Vec<u8> = (0..40).flat_map(|y| (0..60).flat_map(move |x| [y, x])).collect();
    let image = ImageView::new(&pixels, [40, 60, 2]).with_filter(ImageFilter::Nearest);
    let views = [
        image.with_origin(3, 4),
        image.with_crop(5, 7, [20, 31]).with_resize([9, 47]).with_origin(1, 20).with_mirror(true),
        image.with_center_crop().with_shorter_side(11).with_crop(2, 1, [37, 50]),
        image.with_crop(1, 1, [21, 30]).with_letterbox().with_mirror(true),
    ];
    let x = image_batch(&views, [7, 10], &ImageOptions::new().with_scale(1.0), device);
    let values: Vec<f64> = x.into_data().iter().collect();
    for (view, planes) in views.iter().zip(values.chunks(2 * 70)) {
        let placement = view.placement([7, 10]);
        for index in 0..70 {
            let centre = [index / 10, index % 10].map(|at| at as f64 + 0.5);
            let point = placement.to_image(centre);
            for axis in 0..2 {
                let from_pixel = point[axis] - (planes[axis * 70 + index] + 0.5);
                assert!(from_pixel.abs() <= 0.5 + 1e-9, "{view:?} at {centre:?}");
                assert!((placement.to_window(point)[axis] - centre[axis]).abs() < 1e-9);
            }
        }
    }
}

fn lengths_count_the_resized_image(device: &Device) {
    let view = ImageView::new(&[9u8; 200], [10, 20, 1]).with_letterbox();
    let views = [view, view.with_border(Border::Edge), view.with_crop(0, 0, [10, 5])];
    let (_, lengths) = image_batch_with_lengths(&views, [8, 8], &ImageOptions::new(), device);
    assert!(lengths.along(2).into_data().iter::<i32>().eq([4, 4, 8]));
    assert!(lengths.along(3).into_data().iter::<i32>().eq([8, 8, 4]));
}
