"""The table of ratios, and its summaries."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .peers import TITLES
from .workload import Json

# A shorter copy measures the call, not the memory.
SHORTEST_COPY_US = 10
LARGE_BYTES = 16 << 20


def name(row: Json) -> str:
    return str(row["id"] + (" + backward" if row["pass"] != "forward" else ""))


def ratio(row: Json, key: str, to: str = "ours_us") -> float | None:
    return float(row[key] / row[to]) if row.get(key) and row.get(to) else None


def of_copy(row: Json, key: str = "ours_us") -> float | None:
    share = ratio(row, "copy_us", key)
    return min(100, 100 * share) if share and row["copy_us"] >= SHORTEST_COPY_US else None


def against_best_peer(row: Json) -> float | None:
    return min(filter(None, (ratio(row, f"{peer}_us") for peer in TITLES)), default=None)


class Column(NamedTuple):
    title: str
    value: Callable[[Json], float | None]
    format: str = "{:.2f}x"

    def show(self, value: float | None) -> str:
        return "-" if value is None else self.format.format(value)


class Table:
    def __init__(self, peers: list[str], huge_pages: bool) -> None:
        self.columns = [
            Column("Share of a copy", of_copy, "{:.0f}%"),
            Column("Against stock", partial(ratio, key="stock_us")),
            *(
                Column(f"Against {TITLES[peer]}", partial(ratio, key=f"{peer}_us"))
                for peer in peers
            ),
        ]
        if len(peers) > 1:
            self.columns.append(Column("Against the best peer", against_best_peer))
        if huge_pages:
            gain = partial(ratio, key="small_pages_us", to="huge_pages_us")
            self.columns.append(Column("Gain from huge pages", gain))

    def print_header(self) -> None:
        print(f"| Workload | Ours, µs | {' | '.join(column.title for column in self.columns)} |")
        print("| --- |" + " ---: |" * (1 + len(self.columns)))

    def print_row(self, row: Json) -> None:
        columns = [Column("Ours", lambda row: row["ours_us"], "{:.1f}"), *self.columns]
        cells = " | ".join(column.show(column.value(row)) for column in columns)
        print(f"| {name(row)} | {cells} |", flush=True)

    def print_summaries(self, rows: list[Json]) -> None:
        self._print_summary("All workloads", rows)
        self._print_summary("Forward only", [row for row in rows if row["pass"] == "forward"])
        self._print_summary("With backward", [row for row in rows if row["pass"] != "forward"])
        self._print_summary("16 MiB or more", [row for row in rows if row["bytes"] >= LARGE_BYTES])

    def _print_summary(self, title: str, rows: list[Json]) -> None:
        if rows:
            print(f"\n{title}:")
        for column in self.columns:
            if values := sorted((v, name(row)) for row in rows if (v := column.value(row))):
                mean = statistics.geometric_mean(value for value, _ in values)
                (tenth, _), (worst, where) = values[(len(values) - 1) // 10], values[0]
                print(
                    f"- {column.title}: mean {column.show(mean)}, tenth percentile "
                    f"{column.show(tenth)}, worst {column.show(worst)} ({where})"
                )
