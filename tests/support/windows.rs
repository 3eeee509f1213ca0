//! `windows` or `overlap_add` with its arguments.

use burn::{prelude::*, tensor::kind::Basic};
use burn_shapeops::{Border, PatternOp, Reduce, Windows, WindowsExt};
use serde_json::Value;

use super::{
    op::{border, get, length},
    pattern::{MAX_RANK, Pattern},
    tensor::Any,
};

/// The windows along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    pub dim: isize,
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: (usize, usize),
    pub border: Border,
}

#[derive(Clone, Debug)]
pub struct Sliding {
    pub slides: Vec<Slide>,
    /// From the plain layout for `windows`, and to it for `overlap_add`.
    pub pattern: Option<Pattern>,
    /// `Some` for `overlap_add`.
    pub output_size: Option<Vec<usize>>,
    pub reduction: Reduce,
    /// The crate's form of the above, made ahead so that it is not timed.
    windows: Box<Windows>,
}

impl Slide {
    /// Windows of this size that step by 1, without padding.
    pub fn new(dim: isize, size: usize) -> Self {
        Self { dim, size, stride: 1, dilation: 1, padding: (0, 0), border: Border::constant(0) }
    }

    pub fn axis(&self, rank: usize) -> usize {
        self.dim.rem_euclid(rank as isize) as usize
    }

    /// The distance from a window's first tap to beyond its last.
    pub fn span(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    pub fn padded(&self, len: usize) -> usize {
        self.padding.0 + len + self.padding.1
    }

    /// The number of windows on an axis of this length.
    pub fn positions(&self, len: usize) -> usize {
        (self.padded(len) - self.span()) / self.stride + 1
    }
}

impl Sliding {
    /// A call of `windows`, or with a pattern of `windows_as`.
    pub fn windows(slides: &[Slide], pattern: Option<&str>) -> Self {
        fn each<T>(slides: &[Slide], field: impl Fn(&Slide) -> T) -> Vec<T> {
            slides.iter().map(field).collect()
        }
        let windows = Windows::new(each(slides, |slide| slide.size))
            .with_dims(each(slides, |slide| slide.dim))
            .with_stride(each(slides, |slide| slide.stride))
            .with_dilation(each(slides, |slide| slide.dilation))
            .with_padding(each(slides, |slide| slide.padding))
            .with_border(each(slides, |slide| slide.border));
        let pattern = pattern.map(|text| Pattern::new(PatternOp::Rearrange, text, &[]));
        Self {
            slides: slides.to_vec(),
            pattern,
            output_size: None,
            reduction: Reduce::Sum,
            windows: Box::new(windows),
        }
    }

    /// A call of `overlap_add`, or with a pattern of `overlap_add_from`.
    pub fn overlap_add(
        slides: &[Slide],
        pattern: Option<&str>,
        size: &[usize],
        reduction: Reduce,
    ) -> Self {
        let call = Self::windows(slides, pattern);
        let windows = Box::new(call.windows.with_reduction(reduction));
        Self { output_size: Some(size.to_vec()), reduction, windows, ..call }
    }

    pub fn parse(name: &str, args: &Value) -> Self {
        let number = |value: &Value| length(get(value));
        let slide = |(i, dim)| Slide {
            dim,
            size: number(&args["size"][i]),
            stride: number(&args["stride"][i]),
            dilation: number(&args["dilation"][i]),
            padding: (number(&args["padding"][i][0]), number(&args["padding"][i][1])),
            border: if name == "windows" { border(args, i) } else { Border::constant(0) },
        };
        let slides: Vec<_> =
            get::<Vec<isize>>(&args["dims"]).into_iter().enumerate().map(slide).collect();
        let pattern = args["pattern"].as_str();
        if name == "windows" {
            return Self::windows(&slides, pattern);
        }
        let size: Vec<_> = get::<Vec<u64>>(&args["output_size"]).into_iter().map(length).collect();
        Self::overlap_add(&slides, pattern, &size, get(&args["reduction"]))
    }

    /// The name that the op's errors begin with.
    pub fn name(&self) -> &'static str {
        if self.output_size.is_some() { "overlap_add" } else { "windows" }
    }

    /// The shape of the plain windows on a tensor of this shape.
    pub fn plain_shape(&self, source: &[usize]) -> Vec<usize> {
        let mut plain = source.to_vec();
        for slide in &self.slides {
            let axis = slide.axis(source.len());
            plain[axis] = slide.positions(source[axis]);
            plain.push(slide.size);
        }
        plain
    }

    /// The pattern of an `overlap_add_from`, with the sizes of its positions and taps. Its right
    /// side must be names alone.
    pub fn sized_pattern(&self) -> Option<Pattern> {
        let (pattern, size) = (self.pattern.as_ref()?, self.output_size.as_ref()?);
        let names: Vec<_> = pattern.text.split_once("->")?.1.split_whitespace().collect();
        let rank = names.len() - self.slides.len();
        let sizes = self.slides.iter().zip(size).enumerate().flat_map(|(i, (slide, &len))| {
            [(names[slide.axis(rank)], slide.positions(len)), (names[rank + i], slide.size)]
        });
        Some(pattern.with_sizes(sizes))
    }

    /// Calls the op's tensor method.
    pub fn apply<const D: usize, K: Basic>(&self, x: Tensor<D, K>) -> Any {
        let rearranged = |rank: usize| self.pattern.as_ref().map_or(rank, |p| p.output_rank(rank));
        let rank = match self.output_size {
            None => rearranged((D + self.slides.len()).min(MAX_RANK)),
            Some(_) => rearranged(D).saturating_sub(self.slides.len()),
        };
        macro_rules! ranks {
            ($($rank:literal)*) => {
                match rank {
                    $($rank => self.with_rank::<D, $rank, K>(x),)*
                    // It may be refused for another reason than its rank.
                    _ => self.with_rank::<D, MAX_RANK, K>(x),
                }
            };
        }
        ranks!(1 2 3 4 5 6 7)
    }

    fn with_rank<const D: usize, const R: usize, K: Basic>(&self, x: Tensor<D, K>) -> Any {
        let y: Tensor<R, K> = match (&self.pattern, &self.output_size) {
            (None, None) => x.windows(&self.windows),
            (Some(pattern), None) => x.windows_as(&self.windows, &pattern.text),
            (None, Some(size)) => x.overlap_add(&self.windows, size),
            (Some(pattern), Some(size)) => x.overlap_add_from(&pattern.text, &self.windows, size),
        };
        Any(y.into_dispatch())
    }
}
