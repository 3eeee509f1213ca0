//! The computed pad modes, line by line and in place. Floats work in `f64`, integers in `i128`.

use std::cmp::Ordering;

use burn::tensor::{DType, bf16, f16};

use super::{
    exact::Exact,
    numbers::with_integer,
    threads,
    view::{Sink, View},
};
use crate::kernels::{BorderFill, Formula, Statistic, strided::Strided};

pub(super) fn fill(border: &BorderFill, x: Sink) {
    match x.dtype.is_float() {
        true => for_each_line(border, &x, None, Codec::float(x.dtype), fill_side),
        false => for_each_line(border, &x, None, Codec::integer(x.dtype), fill_side),
    }
}

/// `forward` is what the forward pass wrote, for an order statistic.
pub(super) fn adjoint(border: &BorderFill, forward: Option<&View>, grad: Sink) {
    for_each_line(border, &grad, forward, Codec::float(grad.dtype), adjoint_side);
}

/// Converts between an element's bytes and a number.
struct Codec<N> {
    size: usize,
    load: fn(&[u8]) -> N,
    store: fn(N, &mut [u8]),
}

macro_rules! codec {
    ($ty:ty, $load:expr, $store:expr) => {
        Codec {
            size: size_of::<$ty>(),
            load: |bytes| $load(bytemuck::pod_read_unaligned::<$ty>(bytes)),
            store: |value, bytes| bytes.copy_from_slice(bytemuck::bytes_of::<$ty>(&$store(value))),
        }
    };
}

impl Codec<f64> {
    fn float(dtype: DType) -> Self {
        match dtype {
            DType::F64 => codec!(f64, f64::from, f64::from),
            DType::F16 => codec!(f16, f64::from, f16::from_f64),
            DType::BF16 => codec!(bf16, f64::from, bf16::from_f64),
            _ => codec!(f32, f64::from, |value| value as f32),
        }
    }
}

impl Codec<i128> {
    fn integer(dtype: DType) -> Self {
        let stored = match (dtype, dtype.size()) {
            (DType::Bool(_), 4) => DType::U32,
            (DType::Bool(_), _) => DType::U8,
            _ => dtype,
        };
        with_integer!(stored, T => codec!(T, i128::from, |value| value as T), _ => unreachable!("not a float"))
    }
}

/// One side of one line. Indices count from that side's edge: inward, or outward in the border.
struct Side<'a, N> {
    border: &'a BorderFill,
    index: usize,
    codec: &'a Codec<N>,
    line: &'a Sink<'a>,
    forward: Option<&'a View<'a>>,
    /// The line's first element and stride, in `line` and in `forward`.
    offsets: [isize; 2],
    strides: [isize; 2],
}

impl<N: Exact> Side<'_, N> {
    fn inside(&self, i: usize) -> usize {
        self.border.widths[0] + if self.index == 0 { i } else { self.border.kept - 1 - i }
    }

    fn outside(&self, distance: usize) -> usize {
        let before = self.border.widths[0];
        if self.index == 0 { before - 1 - distance } else { before + self.border.kept + distance }
    }

    fn byte(&self, operand: usize, p: usize) -> isize {
        (self.offsets[operand] + p as isize * self.strides[operand]) * self.codec.size as isize
    }

    fn get(&self, p: usize) -> N {
        // SAFETY: one thread has this line, and the slice does not outlive the call.
        (self.codec.load)(unsafe { self.line.values(self.byte(0, p), self.codec.size) })
    }

    fn set(&self, p: usize, value: N) {
        // SAFETY: one thread has this line, and the slice does not outlive the call.
        (self.codec.store)(value, unsafe { self.line.values(self.byte(0, p), self.codec.size) });
    }

    /// The values that a statistic is taken of, with their positions, in the line's order.
    fn window(&self, len: usize) -> impl Iterator<Item = (N, usize)> + Clone {
        let start = self.inside(0).min(self.inside(len - 1));
        (start..start + len).map(|p| match self.forward {
            Some(x) => {
                ((self.codec.load)(&x.bytes[self.byte(1, p) as usize..][..self.codec.size]), p)
            }
            None => (self.get(p), p),
        })
    }
}

fn for_each_line<N: Exact>(
    border: &BorderFill,
    x: &Sink,
    forward: Option<&View>,
    codec: Codec<N>,
    work: fn(&Side<N>),
) {
    assert_eq!(x.shape[border.axis], border.len());
    let (offset, strides) = forward.map_or((x.offset, &x.strides), |y| (y.offset, &y.strides));
    let mut axes: Vec<_> = Strided::axes(&x.shape, [&x.strides, strides]).collect();
    let strides = axes.remove(border.axis).strides;
    let lines = Strided::new([x.offset, offset], axes);
    let apart = lines.row().strides;
    threads::for_each_range(lines.len(), x.shape.num_elements() * codec.size, |range| {
        for (first, count) in lines.rows(range) {
            for line in 0..count as isize {
                let offsets = [0, 1].map(|operand| first[operand] + line * apart[operand]);
                for index in (0..2).filter(|&index| border.widths[index] > 0) {
                    work(&Side {
                        border,
                        index,
                        codec: &codec,
                        line: x,
                        forward,
                        offsets,
                        strides,
                    });
                }
            }
        }
    });
}

fn fill_side<N: Exact>(side: &Side<N>) {
    let (border, width) = (side.border, side.border.widths[side.index]);
    let write = |value: &dyn Fn(usize) -> N| {
        (0..width).for_each(|distance| side.set(side.outside(distance), value(distance)))
    };
    let inside = |i| side.get(side.inside(i));
    match border.formula {
        Formula::Constant(values) => write(&|_| N::from_number(values[side.index])),
        Formula::Ramp(ends) => {
            let (end, edge) = (N::from_number(ends[side.index]), inside(0));
            write(&|distance| N::ramp(end, edge, width - 1 - distance, width));
        }
        Formula::Odd { skip } => write(&|distance| {
            let term = border.odd_term(skip, distance);
            N::odd(term, inside(term.index), inside(0), inside(border.kept - 1))
        }),
        Formula::Statistic(statistic, lengths) => {
            let window = side.window(lengths[side.index]);
            let value = match statistic {
                Statistic::Mean => N::mean(window.map(|(value, _)| value)),
                Statistic::Median => match window.clone().find(|(value, _)| value.is_nan()) {
                    Some((nan, _)) => nan,
                    None => N::mean(middles(window).into_iter().map(|(value, _)| value)),
                },
                _ => extreme(window, statistic),
            };
            write(&|_| value);
        }
    }
}

fn adjoint_side(side: &Side<f64>) {
    let (border, width) = (side.border, side.border.widths[side.index]);
    let grads = (0..width).map(|distance| (side.get(side.outside(distance)), distance));
    let add = |p, grad| side.set(p, side.get(p) + grad);
    match border.formula {
        Formula::Constant(_) => unreachable!("a constant has no gradient"),
        Formula::Ramp(_) => {
            let shares = grads.map(|(grad, distance)| grad * (width - 1 - distance) as f64);
            add(side.inside(0), shares.sum::<f64>() / width as f64);
        }
        Formula::Odd { skip } => {
            let mut sums = vec![0.0; border.kept.min(width + skip)];
            let (mut near, mut far) = (0.0, 0.0);
            for (grad, distance) in grads {
                let term = border.odd_term(skip, distance);
                sums[term.index] += if term.mirrored { -grad } else { grad };
                near += grad * (term.drift + 2 * usize::from(term.mirrored)) as f64;
                far -= if term.drift > 0 { grad * term.drift as f64 } else { 0.0 };
            }
            sums[0] += near;
            sums.into_iter().enumerate().for_each(|(i, sum)| add(side.inside(i), sum));
            add(side.inside(border.kept - 1), far);
        }
        Formula::Statistic(statistic, lengths) => {
            let (total, len) = (grads.map(|(grad, _)| grad).sum::<f64>(), lengths[side.index]);
            let window = side.window(len);
            let takers: Vec<_> = match statistic {
                Statistic::Mean => {
                    return (0..len).for_each(|i| add(side.inside(i), total / len as f64));
                }
                Statistic::Median => middles(window),
                _ => {
                    let best = extreme(window.clone(), statistic);
                    window.filter(|(value, _)| value.order(best).is_eq()).collect()
                }
            };
            takers.iter().for_each(|&(_, p)| add(p, total / takers.len() as f64));
        }
    }
}

fn extreme<N: Exact>(window: impl Iterator<Item = (N, usize)>, statistic: Statistic) -> N {
    let better = if statistic == Statistic::Maximum { Ordering::Greater } else { Ordering::Less };
    let pick = |best: N, value: N| {
        if !best.is_nan() && (value.is_nan() || value.order(best) == better) { value } else { best }
    };
    window.map(|(value, _)| value).reduce(pick).expect("a window is not empty")
}

/// The middle one or two of a stable sort.
fn middles<N: Exact>(window: impl Iterator<Item = (N, usize)>) -> Vec<(N, usize)> {
    let mut window: Vec<_> = window.collect();
    let ranks = (window.len() - 1) / 2..=window.len() / 2;
    ranks
        .map(|rank| {
            *window.select_nth_unstable_by(rank, |a, b| a.0.order(b.0).then(a.1.cmp(&b.1))).1
        })
        .collect()
}
