//! What a kernel is to do, as plain data. Nothing here knows strides, a backend or `Tensor`.

mod adjoint;
mod affine;
mod axis_map;
mod band;
mod border;
mod extra;
mod host_image;
mod kernel;
mod moves;
mod number;
mod parts;
mod sampling;
mod segment;
mod sequences;
mod stack;
pub(crate) mod sub_axis;

pub(crate) use adjoint::Saves;
pub(crate) use affine::{Affine, Arrangement, Coefficients, Direction, Packed};
pub(crate) use axis_map::{AxisMap, Edge, Padding, Rule};
pub(crate) use band::{Band, Tap};
pub(crate) use border::{BorderFill, BorderFormula, ComputedPad, OddTerm, Statistic};
pub(crate) use extra::Extra;
pub use host_image::ImageFilter;
pub(crate) use host_image::{HostImage, HostImages};
pub(crate) use kernel::{Density, Kernel, Task};
#[cfg(feature = "cube")]
pub(crate) use moves::Counter;
pub(crate) use moves::Move;
pub(crate) use number::Number;
pub(crate) use parts::{Cut, Parts};
pub(crate) use sampling::{Centres, Curve, Rounding, Sampling, Weighing};
pub(crate) use segment::Origin;
pub(crate) use sequences::SequenceRule;
pub(crate) use stack::Stack;
pub(crate) use sub_axis::{Place, Reducer, SubAxis};
