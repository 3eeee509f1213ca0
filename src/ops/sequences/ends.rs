//! Turns the lengths of sequences into the table of their ends, and runs a kernel with it.

use std::sync::Arc;

use burn::{
    backend::{Dispatch, DispatchDevice, TensorMetadata},
    tensor::DType,
};
use smallvec::SmallVec;

use super::argument::GivenLengths;
use crate::{
    dispatch::{KnownDevice, Operand, host, route},
    error::{Call, Error, ensure},
    ops::{args::widened, lengths::Spans},
    task::{Extra, Kernel, Task},
};

/// What is known of some sequences.
pub(super) enum Ends {
    /// Their lengths, which the host has.
    Listed(Vec<i128>),
    /// Their lengths, which only the device has. They may be wrong.
    Unscanned(Operand<Dispatch>),
    /// Their ends, as an earlier op left them on the device, and the rows that those stop at.
    Scanned(Operand<Dispatch>, usize),
}

impl Ends {
    /// The sequences of an op whose input is on this device.
    pub fn new(call: Call, given: GivenLengths, device: &DispatchDevice) -> Result<Self, Error> {
        let ends = match given {
            GivenLengths::List(lengths) => Self::Listed(lengths),
            GivenLengths::Tensor(lengths) => Self::Unscanned(Operand::Int(*lengths)),
            GivenLengths::Batch(lengths) => match (&lengths.spans, lengths.listed()) {
                (_, Some(listed)) => Self::Listed(listed.map(|span| span.len() as i128).collect()),
                (Spans::Packed { ends, total, .. }, None) => {
                    Self::Scanned(Operand::Int((**ends).clone()), *total)
                }
                (_, None) => Self::Unscanned(Operand::Int(lengths.along(1).into_dispatch())),
            },
        };
        match &ends {
            Self::Listed(_) => {}
            Self::Unscanned(x) | Self::Scanned(x, _) => {
                route::check_device(call, "lengths", &x.device(), device)?
            }
        }
        Ok(ends)
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Listed(lengths) => lengths.len(),
            Self::Unscanned(x) | Self::Scanned(x, _) => x.shape()[0],
        }
    }

    /// The same sequences, listed. `instead` tells a user who cannot wait for the device what to do.
    pub fn read(self, call: Call, instead: &str) -> Result<Self, Error> {
        let read = |x: Operand<Dispatch>| match x.shape()[0] {
            0 => Ok(Vec::new()),
            _ => {
                host::wait(call.op, instead, host::read(call.op, x)).map(|x| widened(&x).collect())
            }
        };
        Ok(Self::Listed(match self {
            Self::Listed(lengths) => lengths,
            Self::Unscanned(lengths) => read(lengths)?,
            Self::Scanned(ends, _) => {
                let ends = read(ends)?;
                ends.iter().zip([0].iter().chain(&ends)).map(|(end, start)| end - start).collect()
            }
        }))
    }

    /// The sum of the lengths, if the host knows it. Listed lengths are checked: none may be
    /// negative, or exceed `most`, which is the length of `axis`.
    pub fn total(&self, call: Call, (most, axis): (usize, usize)) -> Result<Option<i128>, Error> {
        match self {
            Self::Listed(lengths) => {
                let (_, total) = call.running_total("length", lengths.iter().copied())?;
                for (index, &len) in lengths.iter().enumerate() {
                    ensure!(
                        call,
                        len <= most as i128,
                        "length {len} at index {index} exceeds axis {axis}, which has length {most}"
                    );
                }
                Ok(Some(total))
            }
            Self::Unscanned(_) => Ok(None),
            Self::Scanned(_, total) => Ok(Some(*total as i128)),
        }
    }

    /// Checks that the device can run `kernel`, whose table these sequences of `total` rows are, on an
    /// input of this dtype. Then completes the kernel with the table, or makes that on the device.
    pub fn table(
        self,
        call: Call,
        kernel: &mut Kernel,
        total: usize,
        (dtype, device): (DType, &DispatchDevice),
    ) -> Result<Extra<Operand<Dispatch>>, Error> {
        let (count, end_dtype) = (self.count(), route::run_end_dtype::<Dispatch>(device));
        // Without rows or without sequences, there is nothing that only the device could know.
        let ends = if total == 0 || count == 0 { Self::Listed(vec![0; count]) } else { self };
        let task = Task::Scan { limit: total, dtype: end_dtype };
        let scan = Kernel::new(call.op, [count].into(), [count].into(), task);
        let mut kernels = SmallVec::<[_; 2]>::new();
        kernels.extend(matches!(ends, Self::Unscanned(_)).then_some((&scan, end_dtype)));
        kernels.push((&*kernel, dtype));
        route::check_fallback::<Dispatch>(kernel, dtype, device)?;
        route::check_room(device.kind(), &kernels)?;
        drop(kernels);
        Ok(match ends {
            Self::Listed(lengths) => {
                kernel.run_ends =
                    Some(Arc::new(call.running_total("length", lengths.into_iter())?.0));
                Extra::None
            }
            Self::Unscanned(lengths) => Extra::RunEnds(route::unary(&scan, lengths)),
            Self::Scanned(ends, _) => Extra::RunEnds(ends),
        })
    }
}
