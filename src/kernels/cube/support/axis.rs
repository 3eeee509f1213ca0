//! What happens to each axis of a move, as a shader is told it.
//!
//! `source_index` follows these from an output to its input, and `push::preimage` the other way.

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, server::Handle, std::FastDivmod};

use super::{
    launch::{Indices, bind},
    table::{Content, Table},
    walk::{Lens, lens},
};
use crate::{
    kernels::trace,
    layout::MappedAxis,
    task::{Edge, Kernel, Padding, Rule},
};

/// A [`Rule`]. The variant is compiled into the shader, and its fields are arguments.
#[derive(CubeType, CubeLaunch)]
#[allow(dead_code, reason = "the host makes an `AxisRuleArgs`, which is derived from this")]
pub(crate) enum AxisRule {
    Keep,
    Repeat {
        count: usize,
    },
    /// The kept elements are `step` apart in the input.
    Slice {
        kept: Kept,
        step: usize,
    },
    Constant {
        kept: Kept,
        before: Bits,
        after: Bits,
    },
    Replicate {
        kept: Kept,
        outputs: usize,
    },
    Cycle {
        kept: Kept,
        cycle: Period,
    },
    Runs {
        runs: Runs,
    },
    /// Runs, with the index that each output reads.
    Listed {
        sources: Box<[u32]>,
    },
    Sequences {
        runs: Runs,
        padded: PaddedSide,
    },
}

/// `len` elements from input `start` on, which begin at output `before`.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Kept {
    pub start: usize,
    pub len: usize,
    pub before: usize,
}

/// A constant, repeated to fill two words.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Bits {
    pub low: u32,
    pub high: u32,
}

/// A reflection or a wrap, as `Padding::cycle` gives it.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Period {
    pub divisor: FastDivmod<usize>,
    pub period: usize,
    pub shift: usize,
    pub mirror: usize,
    /// The outputs are this many whole periods, and `rest` more.
    pub turns: usize,
    pub rest: usize,
}

/// The padded side of a [`Rule::Sequences`].
#[derive(CubeType, CubeLaunch)]
pub(crate) struct PaddedSide {
    pub divisor: FastDivmod<usize>,
    pub size: usize,
    pub fill: Bits,
    #[cube(comptime)]
    pub before: bool,
    /// Whether it is the side that is written.
    #[cube(comptime)]
    pub pads: bool,
}

/// Rows of `count` run ends.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Runs {
    pub ends: Box<[u32]>,
    pub count: usize,
    /// The positions of the result that share a row. Merging may have hidden the axis of the rows.
    item: FastDivmod<usize>,
    #[cube(comptime)]
    per_item: bool,
}

#[cube]
impl Runs {
    /// Where the row for this flat position of the result begins.
    pub fn row(&self, position: usize) -> usize {
        let mut first = 0usize;
        if comptime![self.per_item] {
            let (item, _within) = self.item.div_mod(position);
            first = item * self.count;
        }
        first
    }
}

/// A [`MappedAxis`], as a shader is told it.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct RuledAxis {
    pub stride: usize,
    pub rule: AxisRule,
}

/// Axes, the fastest first, with their lengths in the result.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct RuledAxes {
    pub lens: Lens,
    pub each: Sequence<RuledAxis>,
}

/// The table of a [`Rule::Runs`], on the device.
pub(crate) enum RunTable {
    Ends { ends: Handle, rows: usize },
    Sources(Handle),
}

impl RunTable {
    /// Up to this many outputs have their sources listed, whatever the size of the result.
    const LISTED: usize = 1 << 14;

    /// The kernel's run ends: those that the host knows, or the `scanned` ones, which are contiguous.
    pub fn ends(kernel: &Kernel, x: &CubeTensor, scanned: Option<CubeTensor>) -> Option<Self> {
        let Some(known) = &kernel.run_ends else {
            return scanned.map(|table| {
                let rows = table.meta.shape().iter().rev().skip(1).product();
                Self::Ends { ends: table.handle, rows }
            });
        };
        let (shape, content) = ([known.len()].into(), Content::Integers(known.clone()));
        Some(Self::Ends { ends: Table { dtype: DType::U32, shape, content }.beside(x), rows: 1 })
    }

    /// A list of sources, which spares each unit a search, if the host can make it and it is small
    /// beside the result. Otherwise the run ends.
    pub fn for_pull(kernel: &Kernel, x: &CubeTensor, scanned: Option<CubeTensor>) -> Option<Self> {
        let listed = kernel.run_ends.as_ref().and_then(|ends| {
            let map =
                kernel.task.maps().iter().find(|map| matches!(map.rule, Rule::Runs { .. }))?;
            let small = map.output <= Self::LISTED.max(kernel.output.num_elements() / 64);
            small.then(|| Table {
                dtype: DType::U32,
                shape: [map.output].into(),
                content: Content::Sources(*map, ends.clone()),
            })
        });
        listed
            .map(|table| Self::Sources(table.beside(x)))
            .or_else(|| Self::ends(kernel, x, scanned))
    }
}

/// Makes launch arguments of mapped axes.
pub(crate) struct AxesBuilder<'a> {
    pub indices: Indices,
    /// The bytes of an element, which a constant is repeated by.
    pub width: usize,
    pub table: Option<&'a RunTable>,
    /// The positions in the result: its elements, or groups of them.
    pub positions: usize,
}

impl AxesBuilder<'_> {
    pub fn axes(&self, axes: &[MappedAxis]) -> RuledAxesLaunch {
        let each = axes.iter().rev().map(|axis| self.axis(axis)).collect();
        RuledAxesLaunch::new(lens(axes.iter().map(MappedAxis::len)), each)
    }

    pub fn axis(&self, &MappedAxis { map, mut stride }: &MappedAxis) -> RuledAxisLaunch {
        let rule = match map.rule {
            Rule::Keep => AxisRuleArgs::Keep,
            Rule::Repeat { count } => AxisRuleArgs::Repeat { count },
            Rule::Slice { start, step } if step > 0 => {
                let kept = KeptLaunch::new(start, map.output, 0);
                AxisRuleArgs::Slice { kept, step: step as usize }
            }
            // Backwards through the input is forwards through it, and backwards through the output.
            Rule::Slice { start, step } => {
                let (last, step) = (map.output - 1, step.unsigned_abs());
                let before = self.indices.wrap(-(last as isize));
                stride = -stride;
                let kept = KeptLaunch::new(start - last * step, map.output, before);
                AxisRuleArgs::Slice { kept, step }
            }
            Rule::Pad { start, padding } => self.padding(start, padding, map.output),
            Rule::Runs { .. } => match self.table.expect("runs have a table") {
                RunTable::Ends { ends, rows } => {
                    trace("gpu run ends");
                    let ends = bind(ends.clone(), size_of::<u32>());
                    let runs = RunsLaunch::new(ends, map.input, self.positions / rows, *rows > 1);
                    AxisRuleArgs::Runs { runs }
                }
                RunTable::Sources(sources) => {
                    trace("gpu listed sources");
                    AxisRuleArgs::Listed { sources: bind(sources.clone(), size_of::<u32>()) }
                }
            },
            Rule::Sequences(rule) => {
                let Some(RunTable::Ends { ends, .. }) = self.table else {
                    unreachable!("sequences have a table of their ends")
                };
                let runs =
                    RunsLaunch::new(bind(ends.clone(), size_of::<u32>()), rule.count, 1, false);
                let (size, fill) = (rule.size, self.bits(rule.fill.unwrap_or(0)));
                let padded =
                    PaddedSideLaunch::new(size, size, fill, rule.before, rule.fill.is_some());
                AxisRuleArgs::Sequences { runs, padded }
            }
        };
        RuledAxisLaunch::new(self.indices.wrap(stride), rule)
    }

    fn bits(&self, constant: u64) -> BitsLaunch {
        let bits = constant * (u64::MAX / (u64::MAX >> (64 - 8 * self.width)));
        BitsLaunch::new(bits as u32, (bits >> 32) as u32)
    }

    fn padding(&self, start: usize, padding: Padding, outputs: usize) -> AxisRuleArgs {
        let kept = KeptLaunch::new(start, padding.kept, padding.before);
        match padding.edge {
            Edge::Constant(fills) => {
                let [before, after] = fills.map(|bits| self.bits(bits));
                AxisRuleArgs::Constant { kept, before, after }
            }
            Edge::Replicate => AxisRuleArgs::Replicate { kept, outputs },
            Edge::Reflect | Edge::Symmetric | Edge::Wrap => {
                let cycle = padding.cycle().expect("these edges are cycles");
                let (period, shift, mirror) = (cycle.period, cycle.shift, cycle.mirror);
                let (turns, rest) = (outputs / period, outputs % period);
                let cycle = PeriodLaunch::new(period, period, shift, mirror, turns, rest);
                AxisRuleArgs::Cycle { kept, cycle }
            }
        }
    }
}
