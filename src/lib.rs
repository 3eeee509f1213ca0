// Of two definitions of a link the first counts, so these replace the README's relative ones.
//! [docs/porting.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/porting.md
//! [docs/patterns.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/patterns.md
//! [docs/batching.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/batching.md
//! [docs/windows.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/windows.md
//! [docs/splits.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/splits.md
//! [docs/resize.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/resize.md
//! [docs/semantics.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/semantics.md
//! [docs/performance.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/performance.md
//! [docs/examples.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/examples.md
//! [docs/architecture.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/architecture.md
//! [docs/testing.md]: https://docs.rs/crate/burn-shapeops/latest/source/docs/testing.md
//! [CHANGELOG.md]: https://docs.rs/crate/burn-shapeops/latest/source/CHANGELOG.md
//! [MIT]: https://docs.rs/crate/burn-shapeops/latest/source/LICENSE-MIT
//! [Apache-2.0]: https://docs.rs/crate/burn-shapeops/latest/source/LICENSE-APACHE
//! [credits]: https://docs.rs/crate/burn-shapeops/latest/source/examples/photos/CREDITS.md
//!
#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

mod capacity;
mod dispatch;
mod error;
mod kernels;
mod layout;
pub mod nn;
mod operand;
mod ops;
mod task;

pub use dispatch::is_accelerated;
pub use error::{Error, ErrorKind};
pub use ops::{
    args::Integer,
    contiguous::ContiguousExt,
    cyclic_shift::CyclicShiftExt,
    depth_space::{
        Block, BlockOrder, DepthSpaceExt, depth_to_space_output_shape, space_to_depth_output_shape,
    },
    image::{
        ImageExt, ImageOptions, ImageView, NormalizeExt, PerChannel, Pixels, Placement, Sample,
        image_batch, image_batch_with_lengths, image_from_bytes, image_into_bytes,
        image_into_bytes_async, image_to_tensor_output_shape, normalize_output_shape,
        try_image_batch, try_image_batch_with_lengths, try_image_from_bytes, try_image_into_bytes,
    },
    lengths::Lengths,
    list::TensorList,
    pad::{Border, Borders, Fill, PadExt, Pads, Widths, pad_output_shape},
    pattern::{PatternExt, PatternOp, Reduce, pattern_output_shape},
    repeat::{Counts, RepeatExt, repeat_output_shape},
    resize::{
        AspectPolicy, CoordinateMode, NearestMode, OnnxAttributes, Resize, ResizeExt, ResizeTo,
        Scale,
    },
    sequences::{SequenceExt, Sequences},
    side::Side,
    slice_sum::{SliceSumExt, Slices, slice_sum_output_shape},
    split::{Packing, SplitExt, pack, rearrange_list, try_pack, try_rearrange_list},
    stack::{
        StackOptions, pad_stack, pad_stack_with_lengths, try_pad_stack, try_pad_stack_with_lengths,
    },
    windows::{
        WindowPadding, WindowSteps, Windows, WindowsExt, overlap_add_output_shape,
        windows_output_shape,
    },
};
pub use task::ImageFilter;

/// The ops on backend primitives, for other Burn extensions.
///
/// A [`Plan`](backend::Plan) checks an op's arguments against a shape, once.
/// [`PlanOps`](backend::PlanOps) then runs it on the primitives of Flex, NdArray, CubeCL,
/// `Dispatch`, or `Fusion` and `Autodiff` around them. Some families also have the two under names
/// of their own, such as `PadPlan` and `PadOps`, with a method for each kind of tensor.
///
/// The traits are sealed. Their methods panic if a tensor is not what the plan was made for, or if
/// the device cannot hold the result.
pub mod backend {
    pub use crate::{
        dispatch::Operand,
        ops::{
            backend::{
                DepthSpaceOps, ImageOps, PadOps, PatternOps, PlanOps, RepeatOps, SliceSumOps,
                StackOps,
            },
            depth_space::DepthSpacePlan,
            image::ImagePlan,
            pad::PadPlan,
            pattern::PatternPlan,
            plan::Plan,
            repeat::RepeatPlan,
            slice_sum::SliceSumPlan,
            stack::StackPlan,
        },
    };
}

/// The tensor methods and their arguments. Import it beside `burn::prelude::*`.
pub mod prelude {
    pub use crate::{
        BlockOrder, Border, ContiguousExt, CyclicShiftExt, DepthSpaceExt, ImageExt, ImageOptions,
        NormalizeExt, PadExt, Pads, PatternExt, RepeatExt, Resize, ResizeExt, Scale, SequenceExt,
        SliceSumExt, SplitExt, StackOptions, Windows, WindowsExt, image_batch, image_from_bytes,
        image_into_bytes, pack, pad_stack, rearrange_list,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../docs/porting.md")]
struct PortingGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/patterns.md")]
struct PatternGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/resize.md")]
struct ResizeGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/batching.md")]
struct BatchingGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/windows.md")]
struct WindowsGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/splits.md")]
struct SplitsGuide;
