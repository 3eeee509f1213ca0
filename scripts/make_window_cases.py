"""Writes the project's own conformance cases for the window ops, from NumPy 2 and PyTorch.

python scripts/make_window_cases.py
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import einops
import numpy as np
import torch
import torch.nn.functional as F
from make_cases import OUTPUT, Json, array, case, from_torch, sample, write
from numpy.lib.stride_tricks import sliding_window_view

PLAIN, COLUMNS = "b c h w i j", "b (c i j) (h w)"
# The options of `F.unfold` and `F.fold`, on an image of 5 by 6.
IMAGE = (1, 2, 5, 6)
COLUMN_OPTIONS: list[Json] = [
    {"kernel_size": (3, 3), "stride": (1, 1), "dilation": (1, 1), "padding": (1, 1)},
    {"kernel_size": (2, 3), "stride": (2, 1), "dilation": (1, 2), "padding": (0, 2)},
    {"kernel_size": (2, 2), "stride": (3, 2), "dilation": (1, 1), "padding": (0, 0)},
]


def arguments(dims: list[int], size: list[int], **others: Any) -> Json:
    ones, padding = [1] * len(dims), [[0, 0]] * len(dims)
    return {
        "dims": dims,
        "size": size,
        "stride": ones,
        "dilation": ones,
        "padding": padding,
    } | others


def numpy_windows(x: Any, args: Json) -> Any:
    widths, index = [[0, 0]] * x.ndim, [slice(None)] * x.ndim
    for dim, padding, stride in zip(args["dims"], args["padding"], args["stride"], strict=True):
        widths[dim], index[dim] = padding, slice(None, None, stride)
    value = {"constant_values": args["value"]} if "value" in args else {}
    spans = [(n - 1) * step + 1 for n, step in zip(args["size"], args["dilation"], strict=True)]
    view = sliding_window_view(np.pad(x, widths, args["mode"], **value), spans, args["dims"])
    y = view[(*index, *(slice(None, None, step) for step in args["dilation"]))]
    return einops.rearrange(y, args["pattern"]) if "pattern" in args else y


def from_numpy() -> Iterator[Json]:
    def windows(dtype: str, shape: list[int], args: Json) -> Json:
        x = sample(dtype, *shape)
        return case("windows", args, dtype, [x], numpy_windows(x, args), oracle="numpy")

    uneven = arguments([2, 0], [3, 2], stride=[2, 1], dilation=[1, 3], padding=[[5, 1], [0, 2]])
    for mode, dtype in [("edge", "f64"), ("reflect", "i32"), ("symmetric", "u8"), ("wrap", "bool")]:
        yield windows(dtype, [3, 2, 4], uneven | {"mode": mode})
    yield windows("f32", [3, 2, 4], uneven | {"mode": "constant", "value": 7})
    tokens = arguments([2, 3], [3, 3], stride=[2, 2], padding=[[1, 1], [1, 0]], mode="reflect")
    yield windows("f32", list(IMAGE), tokens | {"pattern": f"{PLAIN} -> b (h w) (i j c)"})
    yield windows("f32", [2, 0], arguments([1], [2], padding=[[2, 1]], mode="constant", value=3))
    yield windows("f32", [0, 4], arguments([1], [2], mode="constant"))


def blended(columns: Any, options: Json) -> Any:
    counts = F.fold(torch.ones_like(columns), IMAGE[2:], **options)
    return F.fold(columns, IMAGE[2:], **options) / counts.clamp(min=1)


def from_pytorch() -> Iterator[Json]:
    for options in COLUMN_OPTIONS:
        padding = [[width, width] for width in options["padding"]]
        steps = {key: options[key] for key in ("stride", "dilation")}
        args = arguments([2, 3], options["kernel_size"], padding=padding, **steps)
        x, there = sample("f32", *IMAGE), {"mode": "constant", "pattern": f"{PLAIN} -> {COLUMNS}"}
        yield from_torch("windows", args | there, [x], partial(F.unfold, **options))

        columns = sample("f32", *F.unfold(torch.tensor(x), **options).shape)
        args |= {"output_size": IMAGE[2:], "pattern": f"{COLUMNS} -> {PLAIN}"}
        fold = partial(F.fold, output_size=IMAGE[2:], **options)
        yield from_torch("overlap_add", args | {"reduction": "sum"}, [columns], fold)
        mean, args = partial(blended, options=options), args | {"reduction": "mean"}
        yield from_torch("overlap_add", args, [columns], mean, tolerance=1e-6)

    # The frames of `torch.stft`, and the sum in `torch.istft`.
    args = arguments([-1], [8], stride=[2], padding=[[4, 4]])
    yield from_torch(
        "windows",
        args | {"mode": "reflect"},
        [sample("f32", 2, 13)],
        lambda x: F.pad(x, (4, 4), "reflect").unfold(-1, 8, 2),
    )
    yield from_torch(
        "overlap_add",
        args | {"output_size": [13], "reduction": "sum"},
        [sample("f32", 2, 7, 8)],
        lambda x: F.fold(x.mT, (1, 13), (1, 8), padding=(0, 4), stride=(1, 2))[:, 0, 0],
    )


def refused() -> Iterator[Json]:
    back = {"output_size": [8], "reduction": "sum"}
    for op, args, reason in [
        ("windows", arguments([0], [3], dilation=[2], mode="edge"), "a window that is too long"),
        ("windows", arguments([0], [2], stride=[0], mode="edge"), "a stride of 0"),
        ("overlap_add", arguments([0], [3], **back), "another number of windows"),
    ]:
        inputs = [array(sample("f32", 4, 3))]
        yield {"op": op, "args": args, "dtype": "f32", "inputs": inputs, "error": reason}


if __name__ == "__main__":
    write([*from_numpy(), *from_pytorch(), *refused()], OUTPUT.with_name("windows.jsonl"))
