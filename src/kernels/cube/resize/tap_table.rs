//! A band as a shader reads it.

use std::sync::Arc;

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::BufferArg;

use crate::{
    error::{Call, Error},
    kernels::{
        cube::support::{
            launch::bind,
            table::{Content, Table},
        },
        recent::{Measured, Recent},
    },
    task::{Band, Sampling, Weighing},
};

/// The most taps that a unit adds along one axis. A longer sum takes several launches, which
/// bounds every loop, and shares the sum between many units.
const MOST_TURNS: usize = 64;

/// The first tap of each output, then the second of each, and so on, so that neighbouring units read
/// neighbouring entries. An output with fewer taps has entries with the weight 0.
///
/// An entry is one vector of words: the index, and then floats of 32 bits that add up to the weight.
/// An f32 takes one of them, and an f64 three.
#[derive(Clone)]
pub(super) struct TapTable {
    pub outputs: usize,
    /// The entries for each output.
    pub turns: usize,
    /// The words in an entry.
    pub entry: usize,
    words: Arc<Vec<u32>>,
}

impl Measured for Vec<TapTable> {
    fn bytes(&self) -> usize {
        self.iter().map(|table| size_of_val(&table.words[..])).sum()
    }
}

impl TapTable {
    /// The tables that resize an axis when they are applied in turn, with weights of dtype `real`.
    pub fn stages(call: Call, sampling: &Sampling, real: DType) -> Result<Arc<Vec<Self>>, Error> {
        static STAGES: Recent<(Sampling, DType), Vec<TapTable>> = Recent::new();
        STAGES.get((*sampling, real), || {
            let bands = Band::new(call, sampling)?.in_stages(call, MOST_TURNS)?;
            bands.iter().map(|band| Self::new(call, band, real)).collect()
        })
    }

    /// The table that leaves an axis of this length as it is.
    pub fn copy(call: Call, len: usize, real: DType) -> Result<Self, Error> {
        Ok(Self::stages(call, &Sampling::new([len; 2], Weighing::Area), real)?[0].clone())
    }

    /// A bound on the bytes of each of the tables for a sampling, or for its transpose.
    pub fn most_bytes(sampling: &Sampling, dtype: DType) -> u64 {
        let [input, output] = sampling.lens.map(|len| len as u64);
        // When an axis shrinks, up to five outputs weigh an input. When it grows, the input at an
        // edge can have twice its share of them.
        let entries = 5 * input + 2 * sampling.most_taps() as u64 * output;
        entries * (Self::words_in_entry(dtype) * size_of::<u32>()) as u64
    }

    fn words_in_entry(dtype: DType) -> usize {
        if dtype == DType::F64 { 4 } else { 2 }
    }

    fn new(call: Call, band: &Band<f64>, real: DType) -> Result<Self, Error> {
        let (outputs, turns, entry) = (band.output(), band.most_taps(), Self::words_in_entry(real));
        let mut words = call.reserve((outputs * entry).saturating_mul(turns))?;
        for tap in band.by_turns() {
            let (index, mut weight) = tap.map_or((0, 0.0), |tap| (tap.index, tap.weight));
            words.push(index);
            for _ in 1..entry {
                words.push((weight as f32).to_bits());
                weight -= f64::from(weight as f32);
            }
        }
        Ok(Self { outputs, turns, entry, words: Arc::new(words) })
    }

    pub fn entries(&self) -> usize {
        self.outputs * self.turns
    }

    /// The entries, on the device of `x`.
    pub fn beside(&self, x: &CubeTensor) -> BufferArg {
        let (shape, content) = ([self.words.len()].into(), Content::Words(self.words.clone()));
        bind(Table { dtype: DType::U32, shape, content }.beside(x), self.entry * size_of::<u32>())
    }
}
