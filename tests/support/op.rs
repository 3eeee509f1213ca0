//! An op with its arguments, as the case and workload files name it.

use burn::{
    prelude::*,
    tensor::{
        Slice,
        kind::{Basic, Numeric},
    },
};
use burn_shapeops::{Fill, prelude::*};
use serde::Deserialize;
use serde_json::Value;

use super::{pattern::Pattern, resize::Resizing, tensor::Any, windows::Sliding};

#[derive(Clone, Debug)]
pub enum Op {
    DepthToSpace(Blocks),
    SpaceToDepth(Blocks),
    Pattern(Pattern),
    Sliding(Sliding),
    Repeat { dim: Option<isize>, counts: Vec<i64> },
    RepeatTensor { dim: isize, counts: Vec<i64>, output_size: Option<usize> },
    Pad { widths: Vec<(i64, i64)>, borders: Vec<Border> },
    CyclicShift { shifts: Vec<isize>, dims: Vec<isize> },
    Resize(Resizing),
    ToTensor(Option<Statistics>),
    Normalize(isize, Statistics),
    Denormalize(isize, Statistics),
    SliceSum(isize, Slice),
    SliceSumDims(Vec<Slice>),
    SliceAdd(Vec<Slice>),
}

#[derive(Clone, Debug)]
pub struct Blocks {
    pub block: Vec<usize>,
    pub crd: bool,
    pub swap_hw: bool,
    pub channels_last: bool,
}

#[derive(Clone, Debug)]
pub struct Statistics {
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
}

impl Blocks {
    pub fn order(&self) -> BlockOrder {
        let order = if self.crd { BlockOrder::CRD } else { BlockOrder::DCR };
        let order = if self.swap_hw { order.swap_hw() } else { order };
        if self.channels_last { order.channels_last() } else { order }
    }
}

/// A JSON number, or the name of a float that JSON lacks.
pub fn float(value: &Value) -> f64 {
    match value {
        Value::String(name) => name.parse().expect("nan, inf or -inf"),
        Value::Bool(value) => f64::from(*value),
        value => value.as_f64().expect("a number"),
    }
}

pub fn get<T: for<'de> Deserialize<'de>>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_else(|error| panic!("cannot read {value}: {error}"))
}

/// A length that no `usize` holds becomes one that no axis has.
pub fn length(len: u64) -> usize {
    len.try_into().unwrap_or(usize::MAX)
}

/// A fill value, which is 0 if it is absent.
pub fn fill(value: &Value) -> Fill {
    match value {
        Value::Null => Fill::from(0),
        Value::Bool(value) => Fill::from(*value),
        value => get(value),
    }
}

pub fn border(args: &Value, axis: usize) -> Border {
    let pair = |key: &str| match &args[key] {
        Value::Array(pairs) => [&pairs[axis][0], &pairs[axis][1]],
        both => [both; 2],
    };
    let fills = |key| pair(key).map(fill);
    let lengths = || {
        get::<Option<usize>>(pair("stat_length")[0])
            .map(|before| (before, get(pair("stat_length")[1])))
    };
    let mode = args["mode"].as_str().or_else(|| args["mode"][axis].as_str()).expect("a mode");
    match (mode, args["reflect_type"] == "odd") {
        ("constant", _) => Border::Constant(fills("value")[0], fills("value")[1]),
        ("linear_ramp", _) => Border::LinearRamp(fills("end_values")[0], fills("end_values")[1]),
        ("edge", _) => Border::Edge,
        ("wrap", _) => Border::Wrap,
        ("reflect", false) => Border::Reflect,
        ("reflect", true) => Border::ReflectOdd,
        ("symmetric", false) => Border::Symmetric,
        ("symmetric", true) => Border::SymmetricOdd,
        ("maximum", _) => Border::Maximum(lengths()),
        ("minimum", _) => Border::Minimum(lengths()),
        ("mean", _) => Border::Mean(lengths()),
        ("median", _) => Border::Median(lengths()),
        _ => panic!("unknown mode {mode}"),
    }
}

impl Op {
    pub fn parse(name: &str, args: &Value) -> Self {
        let blocks = || Blocks {
            block: get::<Vec<u64>>(&args["block"]).into_iter().map(length).collect(),
            crd: args["order"] == "crd",
            swap_hw: args["swap_hw"] == true,
            channels_last: args["channels_last"] == true,
        };
        let floats = |key: &str| args[key].as_array().expect("a list").iter().map(float).collect();
        let statistics = || Statistics { mean: floats("mean"), std: floats("std") };
        match name {
            "depth_to_space" => Self::DepthToSpace(blocks()),
            "space_to_depth" => Self::SpaceToDepth(blocks()),
            "rearrange" | "repeat_pattern" | "reduce_pattern" => {
                Self::Pattern(Pattern::parse(name, args))
            }
            "windows" | "overlap_add" => Self::Sliding(Sliding::parse(name, args)),
            "repeat" => {
                let counts = args["counts"]
                    .as_i64()
                    .map_or_else(|| get(&args["counts"]), |count| vec![count]);
                match args.get("output_size") {
                    None => Self::Repeat { dim: get(&args["dim"]), counts },
                    Some(size) => Self::RepeatTensor {
                        dim: get(&args["dim"]),
                        counts,
                        output_size: get(size),
                    },
                }
            }
            "pad" => {
                let widths: Vec<_> = get(&args["widths"]);
                Self::Pad {
                    borders: (0..widths.len()).map(|axis| border(args, axis)).collect(),
                    widths,
                }
            }
            "resize" => Self::Resize(Resizing::parse(args)),
            "to_tensor" => Self::ToTensor(args.get("mean").map(|_| statistics())),
            "normalize" => Self::Normalize(-3, statistics()),
            "slice_sum" => Self::SliceSum(
                get(&args["dim"]),
                Slice::new(get(&args["begin"]), get(&args["end"]), 1),
            ),
            _ => panic!("unknown op {name}"),
        }
    }

    /// The name that the op's errors begin with.
    pub fn name(&self) -> &'static str {
        match self {
            Self::DepthToSpace(_) => "depth_to_space",
            Self::SpaceToDepth(_) => "space_to_depth",
            Self::Pattern(pattern) => pattern.name(),
            Self::Sliding(sliding) => sliding.name(),
            Self::Repeat { .. } | Self::RepeatTensor { .. } => "repeat_interleave",
            Self::Pad { .. } => "pad",
            Self::CyclicShift { .. } => "cyclic_shift",
            Self::Resize(_) => "resize",
            Self::ToTensor(_) => "image_to_tensor",
            Self::Normalize(..) => "normalize",
            Self::Denormalize(..) => "denormalize",
            Self::SliceSum(..) | Self::SliceSumDims(_) => "slice_sum",
            Self::SliceAdd(_) => "slice_add",
        }
    }

    /// Calls the op's tensor method.
    pub fn apply(&self, x: Any, other: Option<Any>) -> Any {
        macro_rules! ranks {
            ($($rank:literal)*) => {
                match x.shape().len() {
                    $($rank => self.with_rank::<$rank>(x, other),)*
                    rank => panic!("rank {rank} is not covered"),
                }
            };
        }
        ranks!(1 2 3 4 5 6 7 8)
    }

    fn with_rank<const D: usize>(&self, x: Any, other: Option<Any>) -> Any {
        let dtype = x.dtype();
        let float = |x: Any| Tensor::<D>::from_dispatch(x.0);
        Any(match self {
            Self::Normalize(-3, s) => float(x).normalize_channels(&s.mean, &s.std).into_dispatch(),
            Self::Normalize(dim, s) => {
                float(x).normalize_dim(*dim, &s.mean, &s.std).into_dispatch()
            }
            Self::Denormalize(-3, s) => {
                float(x).denormalize_channels(&s.mean, &s.std).into_dispatch()
            }
            Self::Denormalize(dim, s) => {
                float(x).denormalize_dim(*dim, &s.mean, &s.std).into_dispatch()
            }
            _ if dtype.is_bool() => return self.moving::<D, Bool>(x),
            _ if dtype.is_int() || dtype.is_uint() => return self.numeric::<D, Int>(x, other),
            _ => return self.numeric::<D, Float>(x, other),
        })
    }

    fn numeric<const D: usize, K: Numeric>(&self, x: Any, other: Option<Any>) -> Any {
        let typed = |x: Any| Tensor::<D, K>::from_dispatch(x.0);
        let other = || typed(other.expect("a second input"));
        Any(match self {
            Self::ToTensor(None) => typed(x).image_to_tensor().into_dispatch(),
            Self::ToTensor(Some(s)) => {
                typed(x).image_to_normalized(&s.mean, &s.std).into_dispatch()
            }
            Self::SliceSum(dim, slice) => typed(x).slice_sum(other(), *dim, *slice).into_dispatch(),
            Self::SliceSumDims(slices) => typed(x).slice_sum_dims(other(), slices).into_dispatch(),
            Self::SliceAdd(slices) => typed(x).slice_add(slices, other()).into_dispatch(),
            _ => return self.moving::<D, K>(x),
        })
    }

    fn moving<const D: usize, K: Basic>(&self, x: Any) -> Any {
        let x = Tensor::<D, K>::from_dispatch(x.0);
        let y = match self {
            Self::DepthToSpace(blocks) => x.depth_to_space(&blocks.block, blocks.order()),
            Self::SpaceToDepth(blocks) => x.space_to_depth(&blocks.block, blocks.order()),
            Self::Pattern(pattern) => return pattern.apply(x),
            Self::Sliding(sliding) => return sliding.apply(x),
            Self::Repeat { dim: None, counts } => {
                return Any(x.repeat_interleave_flat(counts).into_dispatch());
            }
            Self::Repeat { dim: Some(dim), counts } => x.repeat_interleave(*dim, counts),
            Self::RepeatTensor { dim, counts, output_size } => {
                let counts =
                    Tensor::from_data(TensorData::new(counts.clone(), [counts.len()]), &x.device());
                x.repeat_interleave_tensor(*dim, counts, *output_size)
            }
            Self::Pad { widths, borders } => x.pad_with(widths, borders),
            Self::CyclicShift { shifts, dims } => x.cyclic_shift(shifts, dims),
            Self::Resize(resizing) => x.resize(&resizing.to, &resizing.options),
            op => panic!("{op:?} does not take this kind of tensor"),
        };
        Any(y.into_dispatch())
    }
}
