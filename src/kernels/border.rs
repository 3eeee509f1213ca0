//! The pad modes that compute their border.

use burn::tensor::{DType, bf16, f16};

/// Fills the `widths` on both sides of the `kept` elements of `axis`, on every line along it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BorderFill {
    pub axis: usize,
    pub widths: [usize; 2],
    pub kept: usize,
    pub formula: Formula,
}

/// Pairs hold the side before, then the side after.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Formula {
    Constant([Number; 2]),
    /// Odd reflection. The mirror image skips `skip` elements: 1 for reflect, 0 for symmetric.
    Odd {
        skip: usize,
    },
    Ramp([Number; 2]),
    /// A statistic of this many elements next to the border.
    Statistic(Statistic, [usize; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Maximum,
    Minimum,
    Mean,
    Median,
}

/// A value of any dtype, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

/// One element of an odd reflection: `x[index]`, or `2 * near - x[index]` if `mirrored`, plus
/// `drift * (near - far)`. `near` and `far` are the edge elements, and `index` counts from `near`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OddTerm {
    pub index: usize,
    pub mirrored: bool,
    pub drift: usize,
}

impl BorderFill {
    /// The longest line that a GPU takes. One workgroup walks it, and its integer arithmetic
    /// counts on this bound.
    const LONGEST_GPU_LINE: usize = 1 << 20;
    /// The most reflections that a GPU takes, since one unit sums an element's images.
    const MOST_GPU_REFLECTIONS: usize = 1 << 12;

    pub fn len(&self) -> usize {
        self.widths[0] + self.kept + self.widths[1]
    }

    /// Whether the gradient depends on the values.
    pub fn depends_on_order(&self) -> bool {
        matches!(self.formula, Formula::Statistic(statistic, _) if statistic != Statistic::Mean)
    }

    pub fn needs_host(&self) -> bool {
        self.len() > Self::LONGEST_GPU_LINE
            || match self.formula {
                Formula::Statistic(Statistic::Median, _) => true,
                Formula::Odd { .. } => self.len() / self.kept > Self::MOST_GPU_REFLECTIONS,
                _ => false,
            }
    }

    /// The element that lies `distance` past the first of the border.
    pub fn odd_term(&self, skip: usize, distance: usize) -> OddTerm {
        let span = self.kept - skip;
        let (turns, offset) = (distance / span, distance % span + skip);
        let mirrored = turns.is_multiple_of(2);
        OddTerm {
            index: if mirrored { offset } else { self.kept - 1 - offset },
            mirrored,
            drift: turns.next_multiple_of(2),
        }
    }
}

impl Number {
    /// The value's bits in `dtype`, which must be able to hold it.
    pub fn bits(self, dtype: DType) -> u64 {
        match (self, dtype) {
            (Self::Int(value), _) => value as u64 & (u64::MAX >> (64 - 8 * dtype.size())),
            (Self::Float(value), DType::F64) => value.to_bits(),
            (Self::Float(value), DType::F16) => f16::from_f64(value).to_bits().into(),
            (Self::Float(value), DType::BF16) => bf16::from_f64(value).to_bits().into(),
            (Self::Float(value), _) => (value as f32).to_bits().into(),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}
