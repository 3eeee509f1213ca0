"""Times each workload with our benchmark and then with PyTorch, and prints the ratios.

python benches/compare.py --device flex --chart docs/cpu.svg
"""

import argparse
import ctypes
import json
import os
import platform
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import peer
import torch
from peer import Json

HERE = Path(__file__).resolve().parent
SHORTEST_COPY_US = 10
LARGE_BYTES = 16 << 20
# glibc hands freed memory back whenever the top of its heap happens to be free, and the next pass
# then pays for page faults. Both sides run with that off, so that neither wins by such luck.
MMAP_FROM, TRIM_FROM = 32 << 20, 1 << 30
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
SETTLED_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(MMAP_FROM),
    "MALLOC_TRIM_THRESHOLD_": str(TRIM_FROM),
}


def settle_malloc() -> None:
    """Gives PyTorch the heap that our side has, which starts a new process for each workload."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, MMAP_FROM)
        libc.mallopt(M_TRIM_THRESHOLD, TRIM_FROM)
        libc.malloc_trim(0)


def build(device: str) -> str:
    """Builds the Rust benchmark, and returns its path."""
    features = ["--features", "wgpu"] if device == "wgpu" else []
    command = ["cargo", "bench", "--no-run", "--bench", "ops", "--message-format=json", *features]
    lines = subprocess.check_output(command, cwd=HERE.parent, text=True).splitlines()
    return str(next(path for line in lines if (path := json.loads(line).get("executable"))))


def run_ours(binary: str, options: list[str], workload: Json, threads: int) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "workloads.json"), Path(folder, "result.json")
        source.write_text(json.dumps([workload]))
        command = [binary, *options, "--workloads", str(source), "--json", str(result)]
        env = os.environ | SETTLED_MALLOC | {"RAYON_NUM_THREADS": str(threads)}
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
        return list(json.loads(result.read_text()))


def ratio(row: Json, key: str) -> float | None:
    return float(row[key] / row["ours_us"]) if row[key] and row["ours_us"] else None


def of_copy(row: Json) -> float | None:
    share = ratio(row, "copy_us")
    return min(100, 100 * share) if share and row["copy_us"] >= SHORTEST_COPY_US else None


RATIOS: list[tuple[str, str, Callable[[Json], float | None]]] = [
    ("Share of a copy", "{:.0f}%", of_copy),
    ("Against stock", "{:.2f}x", lambda row: ratio(row, "stock_us")),
    ("Against PyTorch", "{:.2f}x", lambda row: ratio(row, "torch_us")),
]


def name(row: Json) -> str:
    return str(row["id"] + (" + backward" if row["pass"] != "forward" else ""))


def print_row(row: Json) -> None:
    cells = [("{:.1f}", row["ours_us"]), *((form, f(row)) for _, form, f in RATIOS)]
    text = " | ".join("-" if value is None else form.format(value) for form, value in cells)
    print(f"| {name(row)} | {text} |", flush=True)


def print_summary(title: str, rows: list[Json]) -> None:
    print(f"\n{title}:")
    for label, form, f in RATIOS:
        if values := [(value, name(row)) for row in rows if (value := f(row))]:
            mean, (worst, where) = statistics.geometric_mean(v for v, _ in values), min(values)
            print(f"- {label}: mean {form.format(mean)}, worst {form.format(worst)} ({where})")


def draw(rows: list[Json], path: Path) -> None:
    import matplotlib.pyplot as plt

    rows = [row for row in rows if of_copy(row)][::-1]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 0.24 * len(rows) + 1), layout="constrained")
    series = [
        ("ours_us", "burn-shapeops", "o"),
        ("stock_us", "stock Burn", "s"),
        ("torch_us", "PyTorch", "^"),
    ]
    for key, label, marker in series:
        shares = [
            min(100, 100 * row["copy_us"] / row[key]) if row[key] else float("nan") for row in rows
        ]
        axes.scatter(shares, list(map(name, rows)), label=label, marker=marker, s=22)
    axes.set(xlim=(0, 102), xlabel="Speed, as a share of a plain copy's (%)")
    axes.margins(y=0.02)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=3)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="flex", choices=["flex", "ndarray", "wgpu"])
    parser.add_argument("--torch-device", choices=["cpu", "cuda"], help="default: cuda for wgpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--workloads", type=Path, default=HERE / "workloads.json")
    parser.add_argument("--queued-mib", type=int, help="default: a third of a CUDA card's memory")
    parser.add_argument("--binary", help="a built benchmark; by default cargo builds it")
    parser.add_argument("--json", type=Path, help="write the medians here")
    parser.add_argument("--chart", type=Path, help="draw a chart here, with matplotlib")
    args = parser.parse_args()

    binary = args.binary or build(args.device)
    device = args.torch_device or ("cuda" if args.device == "wgpu" else "cpu")
    torch.set_num_threads(args.threads)
    where = torch.cuda.get_device_name() if device == "cuda" else f"{args.threads} threads"
    print(f"{args.device} beside PyTorch {torch.__version__} on {where}\n")
    print("| Workload | Ours, µs | " + " | ".join(label for label, _, _ in RATIOS) + " |")
    print("| --- |" + " ---: |" * (1 + len(RATIOS)))
    card_mib = torch.cuda.mem_get_info()[0] >> 20 if device == "cuda" else 0
    queued_mib = args.queued_mib or card_mib // 3 or 1024
    options = ["--device", args.device, "--queued-mib", str(queued_mib)]
    rows = []
    for workload in json.loads(args.workloads.read_text()):
        settle_malloc()
        for row in run_ours(binary, options, workload, args.threads):
            backward = row["pass"] != "forward"
            row["torch_us"] = row["ours_us"] and peer.best_us(
                workload, backward, device, row["queued"]
            )
            torch.cuda.empty_cache()
            print_row(row)
            rows.append(row)
    print_summary("All workloads", rows)
    print_summary("Forward only", [row for row in rows if row["pass"] == "forward"])
    print_summary("16 MiB or more", [row for row in rows if row["bytes"] >= LARGE_BYTES])
    if args.json:
        args.json.write_text(json.dumps(rows, indent=2))
    if args.chart:
        draw(rows, args.chart)


if __name__ == "__main__":
    main()
