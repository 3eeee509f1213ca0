//! A naive reference, element by element. It shares no code with the crate.

use burn::tensor::{DType, Slice};
use burn_shapeops::{Border, Fill};

use crate::support::op::{Blocks, Op, Statistics, float};

/// A value, with its derivative by each input element that it depends on.
#[derive(Clone, Debug, Default)]
pub struct Term {
    pub value: f64,
    pub slopes: Vec<(usize, f64)>,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub terms: Vec<Term>,
}

fn constant(value: f64) -> Term {
    Term { value, slopes: Vec::new() }
}

pub fn linear<'a>(parts: impl IntoIterator<Item = (f64, &'a Term)>) -> Term {
    let mut sum = Term::default();
    for (weight, term) in parts {
        sum.value += weight * term.value;
        sum.slopes.extend(term.slopes.iter().map(|&(input, slope)| (input, weight * slope)));
    }
    sum.slopes.sort_by_key(|slope| slope.0);
    sum.slopes.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
    sum
}

pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(|mut flat: usize| {
        let mut index = vec![0; shape.len()];
        for axis in (0..shape.len()).rev() {
            (index[axis], flat) = (flat % shape[axis], flat / shape[axis]);
        }
        index
    })
}

impl Array {
    /// An input whose elements are numbered from `first`.
    pub fn input(values: &[f64], shape: &[usize], first: usize) -> Self {
        let term = |(i, &value)| Term { value, slopes: vec![(first + i, 1.0)] };
        Self { shape: shape.to_vec(), terms: values.iter().enumerate().map(term).collect() }
    }

    pub fn from_fn(shape: Vec<usize>, f: impl FnMut(Vec<usize>) -> Term) -> Self {
        Self { terms: indices(&shape).map(f).collect(), shape }
    }

    pub fn flat(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.shape).fold(0, |flat, (i, len)| flat * len + i)
    }

    pub fn at(&self, index: &[usize]) -> Term {
        self.terms[self.flat(index)].clone()
    }

    /// Replaces each line along `axis` by one of length `len`.
    fn map_lines(&self, axis: usize, len: usize, f: impl Fn(Vec<Term>) -> Vec<Term>) -> Self {
        let (mut shape, mut lines) = (self.shape.clone(), self.shape.clone());
        (shape[axis], lines[axis]) = (len, 1);
        let mut result = Self::from_fn(shape, |_| Term::default());
        for mut index in indices(&lines) {
            let mut at = |p| {
                index[axis] = p;
                index.clone()
            };
            let line = f((0..self.shape[axis]).map(|p| self.at(&at(p))).collect());
            assert_eq!(line.len(), len);
            for (p, term) in line.into_iter().enumerate() {
                let flat = result.flat(&at(p));
                result.terms[flat] = term;
            }
        }
        result
    }
}

pub fn apply(op: &Op, x: Array, other: Option<Array>, dtype: DType) -> Array {
    let rank = x.shape.len();
    let axis = |dim: isize| dim.rem_euclid(rank as isize) as usize;
    let mut y = match op {
        Op::DepthToSpace(blocks) => depth_to_space(blocks, &x),
        Op::SpaceToDepth(blocks) => space_to_depth(blocks, &x),
        Op::Pattern(pattern) => crate::patterns::reference::apply(pattern, &x),
        Op::Sliding(sliding) => crate::windows::reference::apply(sliding, x, dtype),
        Op::Repeat { dim: None, counts } => {
            repeat(Array { shape: vec![x.terms.len()], ..x }, 0, counts, None)
        }
        Op::Repeat { dim: Some(dim), counts } => repeat(x, axis(*dim), counts, None),
        Op::RepeatTensor { dim, counts, output_size } => {
            repeat(x, axis(*dim), counts, *output_size)
        }
        Op::Pad { widths, borders } => (0..rank).fold(x, |x, axis| {
            let len = (x.shape[axis] as i64 + widths[axis].0 + widths[axis].1) as usize;
            x.map_lines(axis, len, |line| pad(line, widths[axis], borders[axis], dtype))
        }),
        Op::CyclicShift { shifts, dims } => shifts.iter().zip(dims).fold(x, |x, (&shift, &dim)| {
            let len = x.shape[axis(dim)];
            x.map_lines(axis(dim), len, |mut line| {
                line.rotate_right(shift.rem_euclid(len.max(1) as isize) as usize);
                line
            })
        }),
        Op::Resize(resizing) => {
            let matrices = crate::resize::reference::matrices(resizing, &x.shape);
            matrices.into_iter().fold(x, |x, (axis, matrix)| {
                x.map_lines(axis, matrix.len(), |line| {
                    let sum =
                        |row: &Vec<(usize, f64)>| linear(row.iter().map(|&(j, w)| (w, &line[j])));
                    matrix.iter().map(sum).collect()
                })
            })
        }
        Op::ToTensor(statistics) => {
            let mut shape = x.shape.clone();
            shape[rank - 3..].rotate_right(1);
            let planes = Array::from_fn(shape, |mut index| {
                index[rank - 3..].rotate_left(1);
                linear([(1.0 / 255.0, &x.at(&index))])
            });
            return statistics.iter().fold(planes, |x, s| affine(&x, rank - 3, s, false));
        }
        Op::Normalize(dim, statistics) => affine(&x, axis(*dim), statistics, false),
        Op::Denormalize(dim, statistics) => affine(&x, axis(*dim), statistics, true),
        Op::SliceSum(dim, slice) => {
            let mut slices = vec![Slice::full(); rank];
            slices[axis(*dim)] = *slice;
            return apply(&Op::SliceSumDims(slices), x, other, dtype);
        }
        Op::SliceSumDims(slices) => {
            let other = other.unwrap();
            let picked = picked(slices, &other.shape);
            Array::from_fn(x.shape.clone(), |index| {
                linear([(1.0, &x.at(&index)), (1.0, &other.at(&pick(&picked, &index)))])
            })
        }
        Op::SliceAdd(slices) => {
            let (other, picked, mut x) = (other.unwrap(), picked(slices, &x.shape), x);
            for index in indices(&other.shape) {
                let flat = x.flat(&pick(&picked, &index));
                x.terms[flat] = linear([(1.0, &x.terms[flat]), (1.0, &other.at(&index))]);
            }
            x
        }
    };
    y.terms.iter_mut().for_each(|term| term.value = wrapped(term.value, dtype));
    y
}

/// Only narrow integers can wrap, as the tests' values are small and never negative if unsigned.
fn wrapped(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::U8 => value as i64 as u8 as f64,
        DType::I8 => value as i64 as i8 as f64,
        DType::U16 => value as i64 as u16 as f64,
        DType::I16 => value as i64 as i16 as f64,
        DType::U32 => value as i64 as u32 as f64,
        _ => value,
    }
}

/// The index in the deep tensor of `index` in the wide one, whose shape is `wide`.
fn deep_index(blocks: &Blocks, wide: &[usize], mut index: Vec<usize>) -> Vec<usize> {
    let (channel, first) = block_axes(blocks, wide.len());
    let mut digits = Vec::new();
    for (i, &size) in blocks.block.iter().enumerate() {
        digits.push((index[first + i] % size, size));
        index[first + i] /= size;
    }
    if blocks.swap_hw {
        digits[blocks.block.len() - 2..].reverse();
    }
    digits.insert(if blocks.crd { 0 } else { digits.len() }, (index[channel], wide[channel]));
    index[channel] = digits.iter().fold(0, |index, (digit, size)| index * size + digit);
    index
}

/// The channel axis and the first spatial one.
pub fn block_axes(blocks: &Blocks, rank: usize) -> (usize, usize) {
    let first = rank - blocks.block.len() - 1;
    if blocks.channels_last { (rank - 1, first) } else { (first, first + 1) }
}

fn depth_to_space(blocks: &Blocks, x: &Array) -> Array {
    let ((channel, first), mut wide) = (block_axes(blocks, x.shape.len()), x.shape.clone());
    for (i, size) in blocks.block.iter().enumerate() {
        wide[channel] /= size;
        wide[first + i] *= size;
    }
    Array::from_fn(wide.clone(), |index| x.at(&deep_index(blocks, &wide, index)))
}

fn space_to_depth(blocks: &Blocks, x: &Array) -> Array {
    let ((channel, first), mut deep) = (block_axes(blocks, x.shape.len()), x.shape.clone());
    for (i, size) in blocks.block.iter().enumerate() {
        deep[channel] *= size;
        deep[first + i] /= size;
    }
    let mut y = Array::from_fn(deep, |_| Term::default());
    for index in indices(&x.shape) {
        let flat = y.flat(&deep_index(blocks, &x.shape, index.clone()));
        y.terms[flat] = x.at(&index);
    }
    y
}

fn repeat(x: Array, axis: usize, counts: &[i64], size: Option<usize>) -> Array {
    let counts = || counts.iter().cycle().take(x.shape[axis]).map(|&count| count.max(0) as usize);
    let len = size.unwrap_or_else(|| counts().sum());
    x.map_lines(axis, len, |line| {
        let runs = line
            .into_iter()
            .zip(counts())
            .flat_map(|(term, count)| std::iter::repeat_n(term, count));
        runs.chain(std::iter::repeat(constant(0.0))).take(len).collect()
    })
}

fn pad(line: Vec<Term>, (before, after): (i64, i64), border: Border, dtype: DType) -> Vec<Term> {
    let kept = &line[(-before).max(0) as usize..line.len() - (-after).max(0) as usize];
    let reversed: Vec<_> = kept.iter().rev().cloned().collect();
    let mut padded = extend(&reversed, before.max(0) as usize, border, 0, dtype);
    padded.reverse();
    padded.extend_from_slice(kept);
    padded.extend(extend(kept, after.max(0) as usize, border, 1, dtype));
    padded
}

/// The `width` terms that follow `line`. For side 0 the line comes reversed.
fn extend(line: &[Term], width: usize, border: Border, side: usize, dtype: DType) -> Vec<Term> {
    if width == 0 {
        return Vec::new();
    }
    let (len, integer) = (line.len(), !dtype.is_float());
    let number = |fills: [Fill; 2]| float(&serde_json::to_value(fills[side]).unwrap());
    let mean = |terms: &[&Term]| {
        let value = terms.iter().map(|term| term.value).sum::<f64>() / terms.len() as f64;
        let value = if integer { value.round_ties_even() } else { value };
        Term { value, ..linear(terms.iter().map(|&term| (1.0 / terms.len() as f64, term))) }
    };
    let statistic = |lengths: Option<(usize, usize)>, pick: &dyn Fn(Vec<&Term>) -> Vec<&Term>| {
        let count = lengths.map_or(len, |(before, after)| [before, after][side].min(len));
        let mut window: Vec<_> = line[len - count..].iter().collect();
        if side == 0 {
            window.reverse();
        }
        let is_nan = |term: &Term| term.value.is_nan();
        window.sort_by(|a, b| a.value.partial_cmp(&b.value).unwrap_or(is_nan(a).cmp(&is_nan(b))));
        let has_nan = is_nan(window[count - 1]);
        let term = mean(&pick(window));
        vec![Term { value: if has_nan { f64::NAN } else { term.value }, ..term }; width]
    };
    let mirror = |skip: usize, odd: bool| {
        let mut all = line.to_vec();
        while all.len() < len + width {
            let (edge, end) = (all[all.len() - 1].clone(), all.len());
            for i in 0..(len - skip).max(1) {
                let image = &all[if len == 1 { 0 } else { end - 1 - skip - i }];
                let mut term =
                    if odd { linear([(2.0, &edge), (-1.0, image)]) } else { image.clone() };
                term.value = wrapped(term.value, dtype);
                all.push(term);
            }
        }
        all[len..len + width].to_vec()
    };
    match border {
        Border::Constant(before, after) => vec![constant(number([before, after])); width],
        Border::Edge => vec![line[len - 1].clone(); width],
        Border::Wrap => line.iter().cycle().take(width).cloned().collect(),
        Border::Reflect => mirror(1, false),
        Border::Symmetric => mirror(0, false),
        Border::ReflectOdd => mirror(1, true),
        Border::SymmetricOdd => mirror(0, true),
        Border::LinearRamp(before, after) => {
            let (end, edge) = (number([before, after]), &line[len - 1]);
            let step = |step: usize| {
                let value = end + (edge.value - end) * step as f64 / width as f64;
                Term {
                    value: if integer { value.floor() } else { value },
                    ..linear([(step as f64 / width as f64, edge)])
                }
            };
            (0..width).rev().map(step).collect()
        }
        Border::Maximum(lengths) => statistic(lengths, &|w| tied_with(w.len() - 1, w)),
        Border::Minimum(lengths) => statistic(lengths, &|w| tied_with(0, w)),
        Border::Mean(lengths) => statistic(lengths, &|window| window),
        Border::Median(lengths) => {
            statistic(lengths, &|w| w[(w.len() - 1) / 2..=w.len() / 2].to_vec())
        }
        _ => unimplemented!("{border:?}"),
    }
}

/// The terms of a sorted window that equal the one at `index`, or its NaNs if it has any.
fn tied_with(index: usize, mut window: Vec<&Term>) -> Vec<&Term> {
    let (value, has_nan) = (window[index].value, window[window.len() - 1].value.is_nan());
    window.retain(|term| if has_nan { term.value.is_nan() } else { term.value == value });
    window
}

fn affine(x: &Array, axis: usize, Statistics { mean, std }: &Statistics, inverse: bool) -> Array {
    Array::from_fn(x.shape.clone(), |index| {
        let [mean, std] = [mean, std].map(|values| values[index[axis] % values.len()]);
        let (slope, offset) = if inverse { (std, mean) } else { (1.0 / std, -mean / std) };
        linear([(slope, &x.at(&index)), (1.0, &constant(offset))])
    })
}

/// The indices that the slices take along each axis.
pub fn picked(slices: &[Slice], shape: &[usize]) -> Vec<Vec<usize>> {
    let along = |(axis, &len): (usize, &usize)| {
        let Slice { start, end, step } = slices.get(axis).copied().unwrap_or_default();
        let clamp =
            |i: isize| (if i < 0 { i + len as isize } else { i }).clamp(0, len as isize) as usize;
        let mut all: Vec<_> = (clamp(start)..end.map_or(len, clamp)).collect();
        if step < 0 {
            all.reverse();
        }
        all.into_iter().step_by(step.unsigned_abs()).collect()
    };
    shape.iter().enumerate().map(along).collect()
}

fn pick(picked: &[Vec<usize>], index: &[usize]) -> Vec<usize> {
    picked.iter().zip(index).map(|(picked, &i)| picked[i]).collect()
}
