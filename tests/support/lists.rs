//! The ops on lists of tensors and on packed sequences, as the case and workload files name them.

use burn::{
    prelude::*,
    tensor::{DType, kind::Basic},
};
use burn_shapeops::{Fill, Packing, PatternOp, Reduce, Sequences, Side, prelude::*};
use serde_json::Value;

use super::{
    op::{fill, get},
    pattern::Pattern,
    tensor::Any,
};

#[derive(Clone, Debug)]
pub enum ListOp {
    Split { dim: isize, sizes: Vec<i64> },
    RearrangeSplit(Pattern),
    RearrangeList(Pattern),
    Pack(String),
    Unpack { pattern: String, shapes: Vec<Vec<i64>> },
    PadPacked { lengths: SequenceLengths, side: Side, fill: Fill, size: Option<usize> },
    PackPadded { lengths: SequenceLengths, side: Side },
    SegmentReduce { lengths: SequenceLengths, reduce: Reduce },
}

#[derive(Clone, Debug)]
pub struct SequenceLengths {
    pub list: Vec<i64>,
    /// What the op is given.
    pub sequences: Sequences,
}

impl SequenceLengths {
    /// With a `device`, the op gets them as a tensor there.
    pub fn new(list: Vec<i64>, device: Option<&Device>) -> Self {
        let tensor = |device| Tensor::<1, Int>::from_data(&list[..], device).into();
        Self { sequences: device.map_or_else(|| (&list).into(), tensor), list }
    }
}

impl ListOp {
    /// `None` for any other op.
    pub fn parse(name: &str, args: &Value, device: &Device) -> Option<Self> {
        let on_device = (args["in_tensor"] == true).then_some(device);
        let lengths = || SequenceLengths::new(get(&args["lengths"]), on_device);
        let side = if args["side"] == "before" { Side::Before } else { Side::After };
        Some(match name {
            "split" => Self::Split { dim: get(&args["dim"]), sizes: get(&args["sizes"]) },
            "rearrange_split" => Self::RearrangeSplit(Pattern::parse("rearrange", args)),
            "rearrange_list" => Self::RearrangeList(Pattern::parse("rearrange", args)),
            "pack" => Self::Pack(get(&args["pattern"])),
            "unpack" => {
                Self::Unpack { pattern: get(&args["pattern"]), shapes: get(&args["shapes"]) }
            }
            "pad_packed" => {
                let (fill, size) = (fill(&args["value"]), get(&args["size"]));
                Self::PadPacked { lengths: lengths(), side, fill, size }
            }
            "pack_padded" => {
                let mut lengths = lengths();
                let total = lengths.list.iter().map(|&len| i128::from(len)).sum::<i128>();
                lengths.sequences = lengths.sequences.with_total(total);
                Self::PackPadded { lengths, side }
            }
            "segment_reduce" => {
                Self::SegmentReduce { lengths: lengths(), reduce: get(&args["reduction"]) }
            }
            _ => return None,
        })
    }

    pub fn rearrangement(text: &str, sizes: &[(&'static str, usize)]) -> Pattern {
        Pattern::new(PatternOp::Rearrange, text, sizes)
    }

    /// The name that the op's errors begin with.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Split { .. } => "split_sizes",
            Self::RearrangeSplit(_) => "rearrange_split",
            Self::RearrangeList(_) => "rearrange_list",
            Self::Pack(_) => "pack",
            Self::Unpack { .. } => "unpack",
            Self::PadPacked { .. } => "pad_packed",
            Self::PackPadded { .. } => "pack_padded",
            Self::SegmentReduce { .. } => "segment_reduce",
        }
    }

    /// The rank of the results, for inputs of this one. For `unpack` it is the highest of them.
    fn rank(&self, input: usize) -> usize {
        match self {
            Self::Split { .. } | Self::SegmentReduce { .. } => input,
            Self::RearrangeSplit(pattern) => pattern.output_rank(input) - 1,
            Self::RearrangeList(pattern) => pattern.output_rank(input + 1),
            Self::Pack(pattern) => pattern.split_whitespace().count(),
            Self::Unpack { shapes, .. } => {
                input - 1 + shapes.iter().map(Vec::len).max().unwrap_or(0)
            }
            Self::PadPacked { .. } => input + 1,
            Self::PackPadded { .. } => input - 1,
        }
    }

    /// Calls it on inputs that the caller keeps.
    pub fn apply(&self, inputs: &[Any]) -> Vec<Any> {
        let (dtype, rank) =
            inputs.first().map_or((DType::F32, 1), |x| (x.dtype(), x.shape().len()));
        macro_rules! ranks {
            ($($rank:literal)*) => {
                match self.rank(rank).max(1) {
                    $(
                        $rank if dtype.is_bool() => self.typed::<$rank, Bool>(inputs),
                        $rank if dtype.is_float() => self.typed::<$rank, Float>(inputs),
                        $rank => self.typed::<$rank, Int>(inputs),
                    )*
                    rank => panic!("rank {rank} is not covered"),
                }
            };
        }
        ranks!(1 2 3 4 5 6 7)
    }

    /// The ops go by the shapes of their inputs, and not by the rank in their type. So every input
    /// is passed as a `Tensor<R>`, which spares the build a function for each pair of ranks.
    fn typed<const R: usize, K: Basic>(&self, inputs: &[Any]) -> Vec<Any> {
        let list = || inputs.iter().map(|x| Tensor::<R, K>::from_dispatch(x.0.clone()));
        let x = || list().next().expect("an input");
        let results: Vec<Tensor<R, K>> = match self {
            Self::Split { dim, sizes } => x().split_sizes(*dim, sizes),
            Self::RearrangeSplit(pattern) => x().rearrange_split(&pattern.text, &pattern.sizes),
            Self::RearrangeList(Pattern { text, sizes, .. }) => {
                vec![rearrange_list(list().collect::<Vec<_>>(), text, sizes)]
            }
            Self::Pack(pattern) => vec![pack(list().collect::<Vec<_>>(), pattern).0],
            Self::Unpack { pattern, shapes } => return unpack(x(), pattern, shapes),
            Self::PadPacked { lengths, side, fill, size } => {
                let options = StackOptions::new().with_side(*side).with_fill(*fill).with_dims([0]);
                vec![x().pad_packed(&lengths.sequences, &options.with_size(size.as_slice())).0]
            }
            Self::PackPadded { lengths, side } => {
                vec![x().pack_padded(lengths.sequences.clone().with_side(*side))]
            }
            Self::SegmentReduce { lengths, reduce } => {
                vec![x().segment_reduce(&lengths.sequences, *reduce)]
            }
        };
        results.into_iter().map(|y| Any(y.into_dispatch())).collect()
    }
}

/// A `Vec` holds one rank. So the shorter shapes get axes of length 1, which their parts then lose.
fn unpack<const R: usize, K: Basic>(
    x: Tensor<R, K>,
    pattern: &str,
    shapes: &[Vec<i64>],
) -> Vec<Any> {
    let longest = shapes.iter().map(Vec::len).max().unwrap_or(0);
    let lengthened =
        shapes.iter().map(|shape| [&vec![1; longest - shape.len()], &shape[..]].concat());
    let parts: Vec<Tensor<R, K>> = x.unpack(&Packing::new(pattern, lengthened));
    let star = pattern.split_whitespace().position(|word| word == "*").expect("it was unpacked");
    let shortened = |(part, shape): (Tensor<R, K>, &Vec<i64>)| {
        let (mut dims, part) = (part.dims().to_vec(), Any(part.into_dispatch()));
        dims.drain(star..star + longest - shape.len());
        match dims.len() {
            0 => part.reshape([1]),
            rank if rank < R => part.reshape(dims),
            _ => part,
        }
    };
    parts.into_iter().zip(shapes).map(shortened).collect()
}
