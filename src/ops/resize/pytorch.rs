//! The conventions of PyTorch's `interpolate`.

use super::{
    options::{Interpolation, Resize},
    to::Stretch,
};
use crate::task::{Centres, Curve, Rounding, Weighing};

/// How one of `axes` resized axes is weighed, or `None` if it stays as it is.
pub(super) fn weighing(options: &Resize, stretch: Stretch, axes: usize) -> Option<Weighing> {
    let Stretch { input, output, scale } = stretch;
    let &Resize { mode, align_corners, antialias, .. } = options;
    // A scale such as 1.1 leaves a short axis's length as it is. Some modes then shift its values
    // all the same, and PyTorch's kernels for the others copy the axis.
    let shifts = match mode {
        Interpolation::Nearest => axes != 2,
        Interpolation::NearestExact => true,
        Interpolation::Cubic => !align_corners && !antialias,
        Interpolation::Linear | Interpolation::Area => false,
    };
    if input == output && !(shifts && scale.is_some_and(|scale| scale != 1.0)) {
        return None;
    }

    let (step, divisor) = stretch.ratio();
    let nearest = |shift| {
        let step = scale.map_or(input as f32 / output as f32, |scale| scale.recip() as f32).into();
        Weighing::Nearest(Centres { shift, step, divisor: 1.0, offset: 0.0 }, Rounding::Down)
    };
    let curve = |curve| {
        let centres = match align_corners {
            true => Centres::corners(input as f64, output as f64),
            false => Centres::half_pixel(step, divisor),
        };
        if !antialias {
            return Weighing::Curve { centres, curve, stretch: 1.0, exclude_outside: false };
        }
        // With both options, PyTorch takes the corners' step but does not align the corners.
        let centres = Centres::half_pixel(centres.step, centres.divisor);
        let stretch = (centres.step / centres.divisor).max(1.0);
        Weighing::Curve { centres, curve, stretch, exclude_outside: true }
    };
    Some(match mode {
        Interpolation::Nearest => nearest(0.0),
        Interpolation::NearestExact => nearest(0.5),
        Interpolation::Linear => curve(Curve::Linear),
        // The first is Pillow's cubic, and the second OpenCV's.
        Interpolation::Cubic => curve(Curve::Cubic(if antialias { -0.5 } else { -0.75 })),
        Interpolation::Area => Weighing::Area,
    })
}
