//! Times our ops beside the best composition of stock Burn ops and a plain copy.
//!
//! `cargo bench --features wgpu --bench ops -- --device flex`; `docs/performance.md` has the method.

#[path = "ops/copy.rs"]
mod copy;
#[path = "ops/memory.rs"]
mod memory;
#[path = "ops/report.rs"]
mod report;
#[path = "ops/stock.rs"]
mod stock;
#[path = "../tests/support/mod.rs"]
mod support;
#[path = "ops/sweeps.rs"]
mod sweeps;
#[path = "ops/timing.rs"]
mod timing;
#[path = "ops/workload.rs"]
mod workload;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, builder::PossibleValuesParser};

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
    /// Write the medians to this file.
    #[arg(long)]
    json: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut workloads: Vec<Workload> = match &args.workloads {
        Some(path) => {
            let name = || path.display().to_string();
            serde_json::from_slice(&fs::read(path).with_context(name)?).with_context(name)?
        }
        None if args.sweeps => sweeps::all(),
        None => serde_json::from_str(include_str!("workloads.json"))?,
    };
    workloads.retain(|workload| workload.id.contains(&args.filter));
    ensure!(!workloads.is_empty(), "no workload has {:?} in its id", args.filter);

    let device = support::device(&args.device);
    report::header(&device);
    let mut rows = Vec::new();
    for workload in workloads {
        let workload = Workload { chain: args.chain, ..workload.scaled(args.scale.into()) };
        for backward in [false, true].into_iter().filter(|&backward| workload.backward || !backward)
        {
            let row = workload
                .measure(&device, backward, &args.method)
                .with_context(|| workload.id.clone())?;
            row.print();
            rows.push(row);
        }
    }
    report::summary(&rows, args.sweeps);
    if let Some(path) = &args.json {
        fs::write(path, serde_json::to_string_pretty(&rows)?)
            .with_context(|| path.display().to_string())?;
    }
    Ok(())
}
