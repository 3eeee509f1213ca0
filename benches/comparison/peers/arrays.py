"""The Rust benchmark's inputs and results, as NumPy arrays."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from ..workload import Workload, channels_last

# NumPy has no bf16, so such an array holds the bits, in a record that no other dtype equals.
BF16 = np.dtype([("bf16", np.uint16)])
# As in the Rust benchmark.
PERIOD, TOLERANCE, HALF_TOLERANCE = 113, 1e-5, 2e-2


def dtype(name: str) -> Any:
    if name in ("bf16", "bool"):
        return BF16 if name == "bf16" else np.dtype(bool)
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def convert(values: Any, to: Any) -> Any:
    if to != BF16:
        return np.asarray(values).astype(to)
    bits = np.asarray(values, np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.asarray(nearest_even, np.uint16).view(BF16)


def inputs(workload: Workload) -> list[Any]:
    """Their axes are in memory order."""
    period = convert(7 * np.arange(PERIOD) % PERIOD, dtype(workload.dtype))

    def filled(shape: list[int]) -> Any:
        size = math.prod(shape)
        return np.tile(period, size // PERIOD + 1)[:size].reshape(shape)

    return [filled(channels_last(s) if workload.permuted else s) for s in workload.shapes]


def read_dump(path: Path) -> list[Any]:
    """Each tensor is a line of JSON with its shape and dtype, and then its bytes."""
    results = []
    with path.open("rb") as file:
        while line := file.readline():
            header = json.loads(line)
            results.append(np.empty(header["shape"], dtype(header["dtype"])))
            file.readinto(results[-1].reshape(-1).view(np.uint8).data)
    return results


def check(results: list[Any], ours: list[Any], slack: float = 0) -> None:
    """Raises an error unless they agree, but for rounding and for `slack` more."""
    for got, want in zip(results, ours, strict=True):
        if math.prod(want.shape) == 1 or got.ndim == 1:
            got = got.reshape(want.shape)
        if got.shape != want.shape or got.itemsize != want.itemsize:
            raise ValueError(
                f"it gives {got.dtype} {got.shape}, and ours {want.dtype} {want.shape}"
            )
        bits = f"u{want.itemsize}"
        if np.array_equal(got.view(bits), want.view(bits)):
            continue
        got, want, half = widened(got), widened(want), want.itemsize == 2
        allowed = (HALF_TOLERANCE if half else TOLERANCE) * np.maximum(1, np.abs(want))
        if wrong := np.count_nonzero(~(np.abs(got - want) <= allowed + slack)):
            raise ValueError(f"{wrong} of its {want.size} values differ from ours")


def widened(x: Any) -> Any:
    if x.dtype == BF16:
        return (x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return x.astype(np.result_type(x.dtype, np.float32), copy=False)
