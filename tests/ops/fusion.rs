//! Calls that must not lead Burn's fusion into one of its faults.

use burn::tensor::{Device, Slice};
use burn_shapeops::Border;

use crate::{
    check::Call,
    layout::Layout,
    support::op::Op,
    thresholds::{pad, repeat, statistics},
};

matrix!(results_with_unit_axes, inputs_with_unit_axes, zeros_beside_empty_tensors);

/// Burn gets a product's gradient wrong if a factor's fastest axis has length 1.
fn results_with_unit_axes(device: &Device) {
    let calls = [
        Call::new(repeat(0, &[3]), &[&[4, 8, 1]], "f32"),
        Call::new(pad(2, &[(-2, 0), (0, 0)], Border::Edge), &[&[3, 36]], "f32"),
        Call::new(pad(2, &[(-2, 0), (2, 2)], Border::Edge), &[&[3, 36]], "f32"),
        Call::new(pad(3, &[(-1, 0), (0, 0), (2, 2)], Border::Wrap), &[&[2, 8, 12]], "f32"),
    ];
    for call in calls {
        call.with_layout(Layout::Permuted).check(device);
    }
}

/// In place, Burn misreads an input whose axis of length 1 has an odd stride.
fn inputs_with_unit_axes(device: &Device) {
    for shape in [&[1, 8][..], &[8, 1], &[1, 4, 8], &[4, 1, 8], &[1, 3, 8], &[1, 4, 2, 8]] {
        for layout in [Layout::Pitched, Layout::Permuted, Layout::ChannelsLast] {
            for (dim, &channels) in (0..).zip(shape) {
                for op in [Op::Normalize, Op::Denormalize] {
                    let call = Call::new(op(dim, statistics(channels)), &[shape], "f32");
                    call.with_layout(layout).check(device);
                }
            }
            let sum = Op::SliceSum(0, Slice::full());
            Call::new(sum, &[shape, shape], "f32").with_layout(layout).check(device);
        }
    }
}

/// Burn fuses a length of 1 with a length of 0, and then writes nothing.
fn zeros_beside_empty_tensors(device: &Device) {
    let slices = vec![Slice::new(0, None, -2), Slice::new(1, Some(-1), 3)];
    let calls = [
        Call::new(repeat(2, &[0]), &[&[1, 16, 1, 2, 6]], "f32"),
        Call::new(pad(2, &[(-1, 0), (0, 0)], Border::Edge), &[&[1, 8]], "f32"),
        Call::new(Op::SliceAdd(slices), &[&[1, 1], &[1, 0]], "f32"),
        Call::new(Op::SliceSum(0, Slice::from(0..0)), &[&[0, 8], &[1, 8]], "f32"),
    ];
    for call in calls {
        // With and without gradient checkpointing.
        for seed in [1, 2] {
            Call { seed, ..call.clone() }.check(device);
        }
    }
}
