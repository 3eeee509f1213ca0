//! Checks the windows, and places them on the axes of a tensor.

use smallvec::SmallVec;

use super::options::Windows;
use crate::{
    error::{Call, Error, ensure},
    ops::pad::{Border, Widths},
};

/// The windows along one axis of a tensor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slide {
    pub axis: usize,
    /// The length of the axis, without its padding and with it.
    pub len: usize,
    pub padded: usize,
    pub before: usize,
    pub border: Border,
    /// The number of windows, and of taps in each.
    pub positions: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
}

pub(super) type Slides = SmallVec<[Slide; 3]>;

impl Windows {
    /// Checks that the lists agree in length. It needs no tensor.
    fn check_lists(&self, call: Call) -> Result<(), Error> {
        let Self { size, stride, dilation, padding, borders, dims, .. } = self;
        let axes = size.len();
        ensure!(call, axes > 0, "size [] must have an entry for at least one axis");
        let each = |name: &str, list: &dyn std::fmt::Debug, len: usize| {
            ensure!(
                call,
                len == axes,
                "{name} {list:?} must have as many entries as size {size:?}"
            );
            Ok(())
        };
        each("stride", stride, stride.len())?;
        each("dilation", dilation, dilation.len())?;
        each("padding", padding, padding.len())?;
        if borders.len() != 1 {
            each("borders", borders, borders.len())?;
        }
        dims.as_ref().map_or(Ok(()), |dims| each("dims", dims, dims.len()))
    }

    /// Checks entry `i` of each list. An error calls the axis by the number `axis`.
    fn check_entry(&self, call: Call, i: usize, axis: isize) -> Result<(), Error> {
        let lists = [("size", &self.size), ("stride", &self.stride), ("dilation", &self.dilation)];
        for (name, list) in lists {
            ensure!(call, list[i] > 0, "{name} {} on axis {axis} must be positive", list[i]);
        }
        let widths @ Widths(before, after) = self.padding[i];
        ensure!(call, before >= 0 && after >= 0, "padding {widths:?} on axis {axis} is negative");
        Ok(())
    }

    /// The checks that a module can make before it sees an input.
    pub(super) fn check(&self, call: Call) -> Result<(), Error> {
        self.check_lists(call)?;
        let axes = self.axes();
        let dim = |i: usize| self.dims().map_or(i as isize - axes as isize, |dims| dims[i]);
        (0..axes).try_for_each(|i| self.check_entry(call, i, dim(i)))
    }

    /// The axes that the windows slide along, in a tensor of this rank.
    pub(super) fn axes_in(&self, call: Call, rank: usize) -> Result<SmallVec<[usize; 4]>, Error> {
        self.check_lists(call)?;
        ensure!(
            call,
            self.axes() <= rank,
            "size {:?} has too many axes for rank {rank}",
            self.size
        );
        match self.dims() {
            Some(dims) => call.distinct_axes(dims, rank),
            None => Ok((rank - self.axes()..rank).collect()),
        }
    }

    /// Places entry `i` of each list on an axis of this length.
    pub(super) fn slide(
        &self,
        call: Call,
        i: usize,
        axis: usize,
        len: usize,
    ) -> Result<Slide, Error> {
        self.check_entry(call, i, axis as isize)?;
        let (taps, stride, dilation) = (self.size[i], self.stride[i], self.dilation[i]);
        let widths @ Widths(before, after) = self.padding[i];
        let padded = (len as i128).saturating_add(before).saturating_add(after);
        if padded > isize::MAX as i128 {
            let reason =
                format_args!("with padding {widths:?}, the length of axis {axis} overflows");
            return Err(call.too_large(reason));
        }
        let span = (taps - 1).saturating_mul(dilation).saturating_add(1);
        ensure!(
            call,
            span <= padded,
            "a window of size {taps} with dilation {dilation} spans {span} elements, and axis \
             {axis} has {padded} with its padding"
        );
        let positions = (padded - span) / stride + 1;
        // A step that is never taken may be of any size. The others lie within the padded axis.
        let step = |step: i128, count: i128| if count > 1 { step as usize } else { 1 };
        Ok(Slide {
            axis,
            len,
            padded: padded as usize,
            before: before as usize,
            border: self.borders[i % self.borders.len()],
            positions: positions as usize,
            taps: taps as usize,
            stride: step(stride, positions),
            dilation: step(dilation, taps),
        })
    }
}
