"""Each side's speed on each workload, as a share of a copy's."""

from pathlib import Path

from .peers import TITLES
from .report import name, of_copy
from .workload import Json


def draw(rows: list[Json], path: Path) -> None:
    import matplotlib.pyplot as plt

    rows = [row for row in rows if of_copy(row)][::-1]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 0.24 * len(rows) + 1), layout="constrained")
    sides = {"ours": "burn-shapeops", "stock": "stock Burn"} | TITLES
    for (side, label), marker in zip(sides.items(), "os^vD", strict=True):
        shares = [of_copy(row, f"{side}_us") for row in rows]
        if any(shares):
            points = [share or float("nan") for share in shares]
            axes.scatter(points, list(map(name, rows)), label=label, marker=marker, s=22)
    axes.set(xlim=(0, 102), xlabel="Speed, as a share of a plain copy's (%)")
    axes.margins(y=0.02)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=len(sides))
    figure.savefig(path)
