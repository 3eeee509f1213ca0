"""Times the whole jobs with our ops, with stock Burn and in PyTorch."""

import tempfile
from pathlib import Path

from .ours import Benchmark
from .peers import Peer
from .report import Column, ratio
from .workload import Json

COLUMNS = [
    Column("Ours, ms", lambda row: row["ours_us"] / 1000, "{:.1f}"),
    Column("Against stock", lambda row: ratio(row, "stock_us")),
    Column("Against PyTorch", lambda row: ratio(row, "torch_us")),
    Column("Our moves, as a share", lambda row: ratio(row, "our_moves_us"), "{:.1%}"),
    Column("Those against stock", lambda row: ratio(row, "stock_moves_us", "our_moves_us")),
]


def measure(ours: Benchmark, torch: Peer, wanted: str | None) -> list[Json]:
    """Prints the table, and returns its rows."""
    with tempfile.TemporaryDirectory() as folder:
        rows = ours.run_jobs(wanted, Path(folder))
        print(f"| Job | {' | '.join(column.title for column in COLUMNS)} |")
        print("| --- |" + " ---: |" * len(COLUMNS))
        for row in rows:
            row["torch_us"] = torch.measure_job(row, Path(folder, row["id"]))
            print(f"| {row['id']} | {' | '.join(c.show(c.value(row)) for c in COLUMNS)} |")
    return rows
