//! Runs a repeat whose counts stay on the device.
//!
//! That takes two passes. The first adds the counts up, which tells where the run of each element
//! ends: counts `2 0 3` give the ends `2 2 5`. The second looks each index of the result up in those.

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape},
};
use smallvec::SmallVec;

use crate::{
    dispatch::{KnownDevice, Operand, Primitives, route},
    error::{Call, Error, ensure},
    task::{Extra, Kernel, Task},
};

#[derive(Clone, Debug)]
pub(crate) struct CountedRepeat {
    /// The second pass.
    pub kernel: Kernel,
    /// The axis that repeats.
    pub axis: usize,
    /// The shape of the counts.
    pub counts: Shape,
}

impl CountedRepeat {
    /// The first pass, unless the result has no run.
    pub fn scan<B: Primitives>(&self, device: &B::Device) -> Option<Kernel> {
        let (limit, dtype) = (self.kernel.output[self.axis], route::run_end_dtype::<B>(device));
        let mut ends = self.counts.clone();
        ends[self.counts.len() - 1] = self.kernel.input[self.axis];
        let task = Task::Scan { limit, dtype };
        let scan = Kernel::new(self.kernel.op, self.counts.clone(), ends, task);
        (limit > 0 && !scan.is_all_zeros()).then_some(scan)
    }

    /// Checks that these are the planned counts, on the input's `device`.
    pub fn check_counts<B: Primitives>(
        &self,
        counts: &Operand<B>,
        device: &B::Device,
    ) -> Result<(), Error> {
        let call = Call::new(self.kernel.op, &self.kernel.input);
        let (shape, planned, dtype) = (&counts.shape()[..], &self.counts[..], counts.dtype());
        ensure!(call, shape == planned, "counts has shape {shape:?}; the plan is for {planned:?}");
        ensure!(call, dtype.is_int() || dtype.is_uint(), "counts has dtype {dtype:?}");
        route::check_device(call, "counts", &counts.device(), device)
    }

    /// Every check comes before the first pass, so that nothing runs if the second would fail.
    #[track_caller]
    pub fn run<B: Primitives>(
        &self,
        x: Operand<B>,
        counts: Operand<B>,
    ) -> Result<Operand<B>, Error> {
        let device = x.device();
        route::check_shape(self.kernel.op, &x.shape(), &self.kernel.input)?;
        self.check_counts(&counts, &device)?;
        let scan = self.scan::<B>(&device).filter(|_| !self.kernel.is_all_zeros());
        self.check_room::<B>(scan.as_ref(), x.dtype(), &device)?;
        let ends = match scan {
            Some(scan) => Extra::RunEnds(route::unary(&scan, counts)),
            None => Extra::None,
        };
        Ok(route::run(&self.kernel, x, ends))
    }

    fn check_room<B: Primitives>(
        &self,
        scan: Option<&Kernel>,
        dtype: DType,
        device: &B::Device,
    ) -> Result<(), Error> {
        route::check_fallback::<B>(&self.kernel, dtype, device)?;
        let scan = scan.map(|scan| (scan, scan.dtype(dtype)));
        let kernels: SmallVec<[_; 2]> = scan.into_iter().chain([(&self.kernel, dtype)]).collect();
        route::check_room(device.kind(), &kernels)
    }
}
