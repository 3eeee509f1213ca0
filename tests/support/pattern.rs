//! A pattern op with its arguments, and a naive reading of it that shares no code with the crate.

use std::sync::Mutex;

use burn::{prelude::*, tensor::kind::Basic};
use burn_shapeops::{PatternExt, PatternOp, Reduce};
use serde_json::Value;

use super::{op::length, tensor::Any};

/// The highest rank of an input or a result.
pub const MAX_RANK: usize = 8;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub op: PatternOp,
    pub text: String,
    pub sizes: Vec<(&'static str, usize)>,
    /// The result's rank for each rank of the input, worked out ahead so that it is not timed.
    ranks: [usize; MAX_RANK + 1],
}

/// A valid pattern on a shape: the length of each sub-axis, and those in each axis of each side.
pub struct Axes {
    pub lens: Vec<usize>,
    pub left: Vec<Vec<usize>>,
    pub right: Vec<Vec<usize>>,
}

impl Axes {
    pub fn size(&self, sub_axes: &[usize]) -> usize {
        sub_axes.iter().map(|&sub_axis| self.lens[sub_axis]).product()
    }

    pub fn output(&self) -> Vec<usize> {
        match self.right.is_empty() {
            true => vec![1],
            false => self.right.iter().map(|group| self.size(group)).collect(),
        }
    }
}

/// The words in each axis of each side, with an ellipsis spelled out for an input of this rank.
fn sides(text: &str, rank: usize) -> [Vec<Vec<String>>; 2] {
    let groups = |side: &str| {
        let mut groups = Vec::new();
        for (i, part) in side.split(['(', ')']).enumerate() {
            let words = part.split_whitespace().map(String::from);
            match i % 2 {
                0 => groups.extend(words.map(|word| vec![word])),
                _ => groups.push(words.collect()),
            }
        }
        groups
    };
    let (left, right) = text.split_once("->").unwrap_or((text, ""));
    let covered = (rank + 1).saturating_sub(groups(left).len());
    let spelled: String = (0..covered).map(|i| format!(" _{i} ")).collect();
    [left, right].map(|side| groups(&side.replace("...", &spelled)))
}

/// A copy of `name` that lasts, and that a leak check does not count as lost.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let name = &*name.to_owned().leak();
    NAMES.lock().unwrap().push(name);
    name
}

impl Pattern {
    pub fn new(op: PatternOp, text: &str, sizes: &[(&'static str, usize)]) -> Self {
        let ranks = std::array::from_fn(|rank| sides(text, rank)[1].len().max(1));
        Self { op, text: text.into(), sizes: sizes.to_vec(), ranks }
    }

    pub fn parse(name: &str, args: &Value) -> Self {
        let op = match name {
            "rearrange" => PatternOp::Rearrange,
            "repeat_pattern" => PatternOp::Repeat,
            _ => PatternOp::Reduce(serde_json::from_value(args["reduction"].clone()).unwrap()),
        };
        let len = |len: &Value| length(len.as_u64().unwrap_or(u64::MAX));
        let sizes = args["sizes"].as_object().into_iter().flatten();
        let sizes: Vec<_> = sizes.map(|(name, size)| (lasting(name), len(size))).collect();
        Self::new(op, args["pattern"].as_str().expect("a pattern"), &sizes)
    }

    pub fn with_sizes<'a>(&self, sizes: impl Iterator<Item = (&'a str, usize)>) -> Self {
        Self { sizes: sizes.map(|(name, len)| (lasting(name), len)).collect(), ..self.clone() }
    }

    /// The result's rank, for an input of this one.
    pub fn output_rank(&self, input: usize) -> usize {
        self.ranks[input]
    }

    /// The name that the op's errors begin with.
    pub fn name(&self) -> &'static str {
        match self.op {
            PatternOp::Rearrange => "rearrange",
            PatternOp::Repeat => "repeat_pattern",
            _ => "reduce_pattern",
        }
    }

    pub fn reduce(&self) -> Option<Reduce> {
        if let PatternOp::Reduce(reduce) = self.op { Some(reduce) } else { None }
    }

    pub fn axes(&self, shape: &[usize]) -> Axes {
        let (mut words, mut lens) = (Vec::new(), Vec::new());
        let mut sub_axis = |word: &String| {
            let number = word.parse::<usize>().ok();
            let seen = words.iter().position(|seen| seen == word).filter(|_| number.is_none());
            seen.unwrap_or_else(|| {
                let size = self.sizes.iter().find(|size| size.0 == word).map(|size| size.1);
                words.push(word.clone());
                lens.push(number.or(size));
                lens.len() - 1
            })
        };
        let [left, right]: [Vec<Vec<usize>>; 2] = sides(&self.text, shape.len())
            .map(|side| side.iter().map(|axis| axis.iter().map(&mut sub_axis).collect()).collect());
        for (group, len) in left.iter().zip(shape) {
            let known: usize = group.iter().filter_map(|&i| lens[i]).product();
            group.iter().for_each(|&i| lens[i] = lens[i].or_else(|| Some(len / known)));
        }
        Axes { lens: lens.into_iter().map(Option::unwrap).collect(), left, right }
    }

    /// Calls the op's tensor method.
    pub fn apply<const D: usize, K: Basic>(&self, x: Tensor<D, K>) -> Any {
        macro_rules! ranks {
            ($($rank:literal)*) => {
                match self.ranks[D] {
                    $($rank => self.with_rank::<D, $rank, K>(x),)*
                    // It may be refused for another reason than its rank.
                    _ => self.with_rank::<D, MAX_RANK, K>(x),
                }
            };
        }
        ranks!(1 2 3 4 5 6 7)
    }

    fn with_rank<const D: usize, const R: usize, K: Basic>(&self, x: Tensor<D, K>) -> Any {
        let y: Tensor<R, K> = match self.op {
            PatternOp::Reduce(reduce) => x.reduce_pattern(&self.text, reduce, &self.sizes),
            PatternOp::Repeat => x.repeat_pattern(&self.text, &self.sizes),
            _ => x.rearrange(&self.text, &self.sizes),
        };
        Any(y.into_dispatch())
    }
}
