//! Where the outputs of a resized axis lie on its input, and how each weighs the elements there.

use std::ops::Range;

/// How one axis is resized. It stands for a [`Band`](super::Band), which kernels make from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sampling {
    /// The lengths of the axis before and after the resize, whether transposed or not.
    pub lens: [usize; 2],
    pub weighing: Weighing,
    /// Whether this is the adjoint, which goes from the second length back to the first.
    pub transposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Weighing {
    /// The one input that the centre rounds to.
    Nearest(Centres, Rounding),
    /// The mean of the inputs that the output overlaps.
    Area,
    /// The inputs around the centre, each weighed by its distance.
    Curve {
        centres: Centres,
        curve: Curve,
        /// What the curve is widened by, so that a shrinking axis does not alias. It is 1 or more.
        stretch: f64,
        /// Whether places outside the axis get no weight. Otherwise they repeat the edge.
        exclude_outside: bool,
    },
}

/// Output `p` is centred on the input at `(p + shift) * step / divisor + offset`.
///
/// The step and the divisor stay apart, so that a centre that falls on an element is exactly there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Centres {
    pub shift: f64,
    pub step: f64,
    pub divisor: f64,
    pub offset: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Down,
    Up,
    HalfDown,
    HalfUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Curve {
    Linear,
    /// Keys' cubic, with this slope at a distance of 1.
    Cubic(f64),
}

/// A smaller weight is a zero with a rounding error, and must not pass on an infinity.
const NEGLIGIBLE: f64 = 1e-12;

impl Sampling {
    /// The longest axis, before or after. Its band then has fewer than 2^32 taps.
    pub const LONGEST: usize = 1 << 28;

    pub fn new(lens: [usize; 2], weighing: Weighing) -> Self {
        Self { lens, weighing, transposed: false }
    }

    pub fn transpose(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }

    /// The length that the axis has in the kernel's input.
    pub fn input(&self) -> usize {
        self.lens[usize::from(self.transposed)]
    }

    /// The length that it has in the kernel's result.
    pub fn output(&self) -> usize {
        self.lens[usize::from(!self.transposed)]
    }

    /// Whether each output is a copy of one input, so that no arithmetic is done.
    pub fn picks(&self) -> bool {
        matches!(self.weighing, Weighing::Nearest(..)) && !self.transposed
    }

    /// The resized axes, in the order in which to resize them one after the other.
    ///
    /// Those that shrink go first, so that nothing in between is larger than both the input and the
    /// result. A later axis is dearer to resize, so it goes where the tensor is smaller.
    pub fn in_order(samplings: &[Option<Self>]) -> Vec<(usize, Self)> {
        let resized = || samplings.iter().enumerate().filter_map(|(axis, s)| Some((axis, (*s)?)));
        let shrinks = |(_, sampling): &(usize, Self)| sampling.output() < sampling.input();
        resized().filter(shrinks).chain(resized().rev().filter(|axis| !shrinks(axis))).collect()
    }

    /// A bound on the inputs that one output of the resize weighs.
    pub fn most_taps(&self) -> usize {
        let [input, output] = self.lens;
        let taps = match self.weighing {
            Weighing::Nearest(..) => 1,
            Weighing::Area => input.div_ceil(output) + 1,
            Weighing::Curve { curve, stretch, .. } => (2.0 * curve.radius() * stretch) as usize + 1,
        };
        taps.min(input)
    }

    /// Calls `weigh` on each input that output `p` of the resize weighs, in rising order.
    /// `scratch` is room for [`most_taps`](Self::most_taps) weights.
    #[inline]
    pub(super) fn for_each_tap(
        &self,
        p: usize,
        scratch: &mut Vec<f64>,
        mut weigh: impl FnMut(usize, f64),
    ) {
        let last = self.lens[0] as i64 - 1;
        match self.weighing {
            Weighing::Nearest(centres, rounding) => {
                weigh(rounding.apply(centres.in_f32(p)).clamp(0, last) as usize, 1.0);
            }
            Weighing::Area => {
                let inputs = self.overlap(p);
                let weight = 1.0 / inputs.len() as f64;
                inputs.for_each(|index| weigh(index, weight));
            }
            Weighing::Curve { centres, curve, stretch, exclude_outside } => {
                let (centre, reach) = (centres.at(p), curve.radius() * stretch);
                let places = floor(centre - reach) + 1..floor(centre + reach) + 1;
                let first = places.start.clamp(0, last);
                scratch.clear();
                for place in places.filter(|place| !exclude_outside || (0..=last).contains(place)) {
                    let weight = curve.at((place as f64 - centre).abs() / stretch);
                    match scratch.get_mut((place.clamp(0, last) - first) as usize) {
                        Some(edge) => *edge += weight,
                        None => scratch.push(weight),
                    }
                }
                let total: f64 = scratch.iter().sum();
                for (&weight, index) in scratch.iter().zip(first as usize..) {
                    if weight.abs() > NEGLIGIBLE {
                        weigh(index, weight / total);
                    }
                }
            }
        }
    }

    /// The inputs that output `p` overlaps, if both axes cover the same stretch.
    fn overlap(&self, p: usize) -> Range<usize> {
        let ([input, output], p) = (self.lens.map(|len| len as u64), p as u64);
        (p * input / output) as usize..((p + 1) * input).div_ceil(output) as usize
    }
}

impl Centres {
    /// The two axes begin together, and an output is `step / divisor` inputs wide.
    pub fn half_pixel(step: f64, divisor: f64) -> Self {
        Self { shift: 0.5, step, divisor, offset: -0.5 }
    }

    /// The first output lies on the first input, and the others follow `step / divisor` apart.
    pub fn from_first(step: f64, divisor: f64) -> Self {
        Self { shift: 0.0, step, divisor, offset: 0.0 }
    }

    /// The first outputs and the last lie on each other. A single output lies on the first input.
    pub fn corners(input: f64, output: f64) -> Self {
        match output > 1.0 {
            true => Self::from_first(input - 1.0, output - 1.0),
            false => Self::from_first(0.0, 1.0),
        }
    }

    fn at(&self, p: usize) -> f64 {
        (p as f64 + self.shift) * self.step / self.divisor + self.offset
    }

    /// The centre as PyTorch and ONNX Runtime find it. Its error can decide which input is nearest.
    fn in_f32(&self, p: usize) -> f32 {
        (p as f32 + self.shift as f32) * self.step as f32 / self.divisor as f32 + self.offset as f32
    }
}

impl Rounding {
    fn apply(self, centre: f32) -> i64 {
        // As in ONNX Runtime, a centre this close to the middle of two inputs is a tie.
        const TIE: f64 = 1e-6;
        let centre = f64::from(centre);
        match self {
            Self::Down => floor(centre),
            Self::Up => -floor(-centre),
            Self::HalfDown => -floor(0.5 + TIE - centre),
            Self::HalfUp => floor(centre + 0.5 + TIE),
        }
    }
}

impl Curve {
    /// The distance from which it is 0.
    pub fn radius(self) -> f64 {
        match self {
            Self::Linear => 1.0,
            Self::Cubic(_) => 2.0,
        }
    }

    /// Its value at a distance that is within its radius.
    fn at(self, distance: f64) -> f64 {
        match self {
            Self::Linear => 1.0 - distance,
            Self::Cubic(a) if distance < 1.0 => {
                ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0
            }
            Self::Cubic(a) => a * (distance - 1.0) * (distance - 2.0) * (distance - 2.0),
        }
    }
}

/// On baseline x86-64, `f64::floor` is a call into the C library.
fn floor(value: f64) -> i64 {
    let towards_zero = value as i64;
    towards_zero - i64::from((towards_zero as f64) > value)
}
