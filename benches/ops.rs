//! Times our ops beside the best composition of stock Burn ops and a plain copy.
//!
//! `cargo bench --features wgpu --bench ops -- --device flex`; `docs/performance.md` has the method.

#[path = "ops/check.rs"]
mod check;
#[path = "ops/copy.rs"]
mod copy;
#[path = "ops/draw.rs"]
mod draw;
#[path = "ops/draw_images.rs"]
mod draw_images;
#[path = "ops/draw_patterns.rs"]
mod draw_patterns;
#[path = "ops/draw_resizes.rs"]
mod draw_resizes;
#[path = "ops/draw_windows.rs"]
mod draw_windows;
#[path = "ops/jobs/mod.rs"]
mod jobs;
#[path = "ops/memory.rs"]
mod memory;
#[path = "ops/next.rs"]
mod next;
#[path = "ops/report.rs"]
mod report;
#[path = "ops/seeds.rs"]
mod seeds;
#[path = "ops/stock.rs"]
mod stock;
#[path = "ops/stock_batches.rs"]
mod stock_batches;
#[path = "ops/stock_lists.rs"]
mod stock_lists;
#[path = "ops/stock_patterns.rs"]
mod stock_patterns;
#[path = "ops/stock_resize.rs"]
mod stock_resize;
#[path = "ops/stock_windows.rs"]
mod stock_windows;
#[path = "ops/subject.rs"]
mod subject;
#[path = "../tests/support/mod.rs"]
mod support;
#[path = "ops/sweeps.rs"]
mod sweeps;
#[path = "ops/timing.rs"]
mod timing;
#[path = "ops/views.rs"]
mod views;
#[path = "ops/workload.rs"]
mod workload;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Parser, builder::PossibleValuesParser};
use serde::Serialize;

use workload::{Method, Workload};

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = "flex", value_parser = PossibleValuesParser::new(support::DEVICES))]
    device: String,
    /// A JSON list of workloads, instead of the bundled ones.
    #[arg(long)]
    workloads: Option<PathBuf>,
    /// Run the sweeps over counts, blocks, row lengths, channels, widths and layouts instead.
    #[arg(long, conflicts_with = "workloads")]
    sweeps: bool,
    /// Draw this many workloads at random instead.
    #[arg(long, conflicts_with_all = ["workloads", "sweeps"], value_parser = clap::value_parser!(u16).range(1..))]
    draw: Option<u16>,
    /// The family of ops that they are drawn from.
    #[arg(long, value_enum, default_value_t = Family::Core, requires = "draw")]
    family: Family,
    /// The seed that they are drawn from.
    #[arg(long, default_value_t = 0, requires = "draw")]
    seed: u64,
    /// Run only the workloads whose id contains this.
    #[arg(long, default_value = "")]
    filter: String,
    /// Make every workload this many times as large.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    scale: u16,
    #[command(flatten)]
    method: Method,
    /// Put each op between elementwise ops, which fusion can join to some stock forms.
    #[arg(long)]
    chain: bool,
    /// Time each op together with elementwise ops, a sum, a reshape, a product or a convolution after it.
    #[arg(long, conflicts_with_all = ["chain", "json"])]
    next: bool,
    /// Time whole steps of a training run instead, with our ops and with stock Burn.
    #[arg(long, conflicts_with_all = ["workloads", "sweeps", "draw", "next", "chain"])]
    jobs: bool,
    /// Write the medians to this file.
    #[arg(long)]
    json: Option<PathBuf>,
    /// Write the workloads to this file, and time nothing.
    #[arg(long)]
    write_workloads: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each family has its own draw, so that a new one does not change what a seed gives for another.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Family {
    /// Shuffles of depth and space, repeats, pads, the image tensors' ops and sliced sums
    Core,
    /// `image_batch` on photos that it crops and resizes
    Images,
    /// `rearrange` and `repeat_pattern`
    Patterns,
    /// `windows` and `overlap_add`
    Windows,
    /// `resize` of tensors
    Resize,
}

impl Args {
    fn workloads(&self) -> Result<Vec<Workload>> {
        let mut workloads: Vec<Workload> = match (&self.workloads, self.draw) {
            (Some(path), _) => {
                let name = || path.display().to_string();
                serde_json::from_slice(&fs::read(path).with_context(name)?).with_context(name)?
            }
            (None, Some(count)) => match self.family {
                Family::Core => draw::workloads(count.into(), self.seed),
                Family::Images => draw_images::workloads(count.into(), self.seed),
                Family::Patterns => draw_patterns::workloads(count.into(), self.seed),
                Family::Windows => draw_windows::workloads(count.into(), self.seed),
                Family::Resize => draw_resizes::workloads(count.into(), self.seed),
            },
            (None, None) if self.sweeps => sweeps::all(),
            (None, None) => serde_json::from_str(include_str!("workloads.json"))?,
        };
        workloads.retain(|workload| workload.id.contains(&self.filter));
        ensure!(!workloads.is_empty(), "no workload has {:?} in its id", self.filter);
        let adjusted = |workload: Workload| Workload {
            chain: self.chain,
            ..workload.scaled(self.scale.into())
        };
        Ok(workloads.into_iter().map(adjusted).collect())
    }
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    fs::write(path, serde_json::to_string_pretty(value)?)
        .with_context(|| path.display().to_string())
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.jobs {
        let device = support::device(&args.device);
        report::header(&device);
        let rows = jobs::run(&args.filter, &device, &args.method)?;
        ensure!(!rows.is_empty(), "no job has {:?} in its id", args.filter);
        return args.json.map_or(Ok(()), |path| write_json(&path, &rows));
    }
    let workloads = args.workloads()?;
    if let Some(path) = &args.write_workloads {
        return write_json(path, &workloads);
    }

    let device = support::device(&args.device);
    report::header(&device);
    if args.next {
        return next::run(&workloads, &device, &args.method);
    }
    report::titles();
    let mut rows = Vec::new();
    for workload in workloads {
        for backward in [false, true].into_iter().filter(|&backward| workload.backward || !backward)
        {
            let row = support::catch(|| workload.measure(&device, backward, &args.method))
                .unwrap_or_else(|panic| Err(anyhow!(panic)))
                .with_context(|| workload.id.clone())?;
            row.print();
            rows.push(row);
        }
    }
    report::summary(&rows, args.sweeps);
    args.json.map_or(Ok(()), |path| write_json(&path, &rows))
}
