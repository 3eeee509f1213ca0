"""Times each workload with our benchmark, then with PyTorch, XLA and ONNX Runtime.

python benches/compare.py --device flex --chart docs/cpu.svg
python benches/compare.py --draw 100 --seed 1233 --rounds 7 --budget-ms 100
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from comparison import chart, jobs, pages, report
from comparison.ours import GPUS, Benchmark, build
from comparison.peers import TITLES, Peer
from comparison.settings import Settings
from comparison.workload import Json, Workload


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, source = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    source("--workloads", type=Path, help="a JSON list, instead of the bundled one")
    source("--draw", type=int, metavar="N", help="draw this many workloads at random instead")
    source("--jobs", action="store_true", help="time whole steps of a training run instead")
    add("--family", help="the family of ops that they are drawn from, such as images")
    add("--seed", type=int, help="the seed that they are drawn from")
    add("--filter", help="run only the workloads whose id contains this")
    add("--device", default="flex", choices=["flex", "ndarray", *GPUS])
    add("--torch-device", choices=["cpu", "cuda"], help="default: cuda for a GPU")
    add("--peers", nargs="*", choices=list(TITLES), help="default: all, or torch alone on cuda")
    add("--threads", type=int, default=os.cpu_count())
    add("--rounds", type=int, default=15, help="the samples that a median is taken of")
    add("--budget-ms", type=int, default=500, help="a form that has used this stops at 3 samples")
    add("--no-stock", action="store_true", help="leave out stock Burn")
    add("--huge-pages", action="store_true", help="also time what they add in a fresh process")
    add("--queued-mib", type=int, help="default: a third of a CUDA card's memory")
    add("--binary", help="a built benchmark; by default cargo builds it")
    add("--json", type=Path, help="write the medians here")
    add("--chart", type=Path, help="draw a chart here, with matplotlib")
    args = parser.parse_args()

    args.torch_device = args.torch_device or ("cuda" if args.device in GPUS else "cpu")
    if args.jobs:
        args.peers = ["torch"]
    if args.peers is None:
        args.peers = list(TITLES) if args.torch_device == "cpu" else ["torch"]
    if args.torch_device == "cuda" and set(args.peers) - {"torch"}:
        parser.error("only the torch peer runs on cuda")
    if (args.seed is not None or args.family) and args.draw is None:
        parser.error("--seed and --family need --draw")
    if args.huge_pages and not pages.has_huge_pages():
        parser.error("--huge-pages needs Linux, with transparent huge pages enabled")
    return args


def measure(workload: Workload, ours: Benchmark, peers: list[Peer], huge_pages: bool) -> list[Json]:
    """The workload's rows. Its peers run right after ours, since a machine's speed drifts."""
    with tempfile.TemporaryDirectory() as folder:
        rows = ours.run(workload, dump=Path(folder) if peers else None)
        for peer in peers:
            for row in rows:
                row |= peer.measure(workload, row, Path(folder, workload.id))
    if huge_pages:
        for key, enabled in [("huge_pages_us", True), ("small_pages_us", False)]:
            with pages.huge_pages(enabled):
                for row, fresh in zip(rows, ours.run_fresh(workload), strict=True):
                    row[key] = fresh["ours_us"]
    return rows


def main() -> None:
    args = arguments()
    binary = args.binary or build(args.device)
    settings = Settings(args.threads, args.rounds, args.budget_ms, args.torch_device)
    os.environ.update(settings.environment() | pages.NO_PAGE_FAULTS)
    peers = [Peer(name, settings) for name in args.peers]
    queued_mib = args.queued_mib or sum(peer.card_mib() for peer in peers) // 3 or 1024
    ours = Benchmark(binary, args.device, settings, queued_mib, stock=not args.no_stock)
    chosen = {key: getattr(args, key) for key in ("workloads", "draw", "family", "seed", "filter")}
    workloads = [] if args.jobs else ours.workloads(chosen)

    versions = "".join(f", beside {peer.version()}" for peer in peers)
    print(f"{args.device} on {args.threads} threads{versions}\n")
    if args.jobs:
        rows = jobs.measure(ours, peers[0], args.filter)
        if args.json:
            args.json.write_text(json.dumps(rows, indent=2))
        return
    table = report.Table(args.peers, args.huge_pages)
    table.print_header()
    rows = []
    for workload in workloads:
        for row in measure(workload, ours, peers, args.huge_pages):
            table.print_row(row)
            rows.append(row)
        if args.json:
            args.json.write_text(json.dumps(rows, indent=2))
    table.print_summaries(rows)
    if args.chart:
        chart.draw(rows, args.chart)


if __name__ == "__main__":
    main()
