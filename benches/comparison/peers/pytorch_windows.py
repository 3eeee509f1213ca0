"""Sliding windows and their overlap-add in PyTorch."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import einops
import numpy as np
import torch
import torch.nn.functional as F

from ..workload import Workload
from .case import Form

MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}
COLUMNS = {"b c h w i j", "b (c i j) (h w)"}


@dataclass(frozen=True)
class Slide:
    """The windows along one axis of this length."""

    axis: int
    length: int
    size: int
    stride: int
    dilation: int
    padding: list[int]

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def padded(self) -> int:
        return self.length + sum(self.padding)

    @property
    def positions(self) -> int:
        return (self.padded - self.span) // self.stride + 1

    def taps(self, device: str) -> Any:
        """The index on the padded axis of each tap of each window."""
        starts = torch.arange(self.positions, device=device) * self.stride
        return (starts[:, None] + torch.arange(self.size, device=device) * self.dilation).flatten()


def forms(workload: Workload, device: str) -> dict[str, Form]:
    return (windows if workload.op == "windows" else overlap_add)(workload, device)


def slides_of(workload: Workload, rank: int, lengths: list[int]) -> list[Slide]:
    lists = (workload.args[key] for key in ("size", "stride", "dilation", "padding"))
    axes = (dim % rank for dim in workload.args["dims"])
    return [Slide(*fields) for fields in zip(axes, lengths, *lists, strict=True)]


def fold_options(slides: list[Slide], rank: int) -> dict[str, Any] | None:
    """The options of `F.unfold` and `F.fold`, for windows on the last one or two axes."""
    last = [s.axis for s in slides] == list(range(rank))[-len(slides) :]
    if len(slides) > 2 or not last or any(s.padding[0] != s.padding[1] for s in slides):
        return None
    pair = [Slide(0, 1, 1, 1, 1, [0, 0]), *slides][-2:]
    return {
        "kernel_size": [s.size for s in pair],
        "stride": [s.stride for s in pair],
        "dilation": [s.dilation for s in pair],
        "padding": [s.padding[0] for s in pair],
    }


def has_columns(workload: Workload) -> bool:
    return {side.strip() for side in workload.args.get("pattern", "").split("->")} == COLUMNS


def padder(workload: Workload, slides: list[Slide], device: str) -> Form:
    """`F.pad` where it has the mode and the axes, and else a selection along each axis."""
    mode, rank = workload.args["mode"], len(workload.shapes[0])
    widths = {s.axis: s.padding for s in slides if any(s.padding)}
    if not widths:
        return lambda x: x
    first = min(s.axis for s in slides)
    flat = [w for axis in reversed(range(first, rank)) for w in widths.get(axis, [0, 0])]
    if mode == "constant":
        return partial(F.pad, pad=flat, value=workload.args.get("value", 0))
    if mode in MODES and first in (1, 2) and rank - first <= 3:
        return partial(F.pad, pad=flat, mode=MODES[mode])
    sources = {
        s.axis: torch.from_numpy(np.pad(np.arange(s.length), s.padding, mode)).to(device)
        for s in slides
    }

    def select(x: Any) -> Any:
        for axis, indices in sources.items():
            x = x.index_select(axis, indices)
        return x

    return select


def windows(workload: Workload, device: str) -> dict[str, Form]:
    args, shape = workload.args, workload.shapes[0]
    slides = slides_of(workload, len(shape), [shape[dim] for dim in args["dims"]])
    pad, taps = padder(workload, slides, device), [s.taps(device) for s in slides]

    def arranged(x: Any) -> Any:
        return einops.rearrange(x, args["pattern"]) if "pattern" in args else x

    def unfolded(x: Any) -> Any:
        x = pad(x)
        for s in slides:
            x = x.unfold(s.axis, s.span, s.stride)
            x = x[..., :: s.dilation] if s.dilation > 1 else x
        return arranged(x)

    def selected(x: Any) -> Any:
        x = pad(x)
        for s, indices in zip(slides, taps, strict=True):
            x = x.index_select(s.axis, indices).unflatten(s.axis, (-1, s.size))
            x = x.movedim(s.axis + 1, -1)
        return arranged(x)

    forms: dict[str, Form] = {"Tensor.unfold": unfolded, "index_select": selected}
    options = fold_options(slides, len(shape))
    if options and has_columns(workload) and "f" in workload.dtype:
        if args["mode"] == "constant" and not args.get("value"):
            forms["F.unfold"] = partial(F.unfold, **options)
        else:
            forms["F.unfold"] = lambda x: F.unfold(pad(x), **options | {"padding": 0})
    return forms


def overlap_add(workload: Workload, device: str) -> dict[str, Form]:
    args, count = workload.args, len(workload.args["dims"])
    names = args["pattern"].split("->")[1].split() if "pattern" in args else []
    rank = len(names or workload.shapes[0]) - count
    slides = slides_of(workload, rank, args["output_size"])
    taps = [s.taps(device) for s in slides]
    sizes: dict[str, int] = {}
    for i, s in enumerate(slides if names else []):
        sizes |= {names[s.axis]: s.positions, names[rank + i]: s.size}

    def plain(x: Any) -> Any:
        return einops.rearrange(x, args["pattern"], **sizes) if names else x

    def indexed(x: Any) -> Any:
        for s, indices in zip(reversed(slides), reversed(taps), strict=True):
            x = x.movedim(-1, s.axis + 1).flatten(s.axis, s.axis + 1)
            zeros = x.new_zeros((*x.shape[: s.axis], s.padded, *x.shape[s.axis + 1 :]))
            x = zeros.index_add_(s.axis, indices, x).narrow(s.axis, s.padding[0], s.length)
        return x

    def as_istft(x: Any) -> Any:
        """`torch.istft` adds its frames up with the gradient of `Tensor.unfold`."""
        for s in reversed(slides):
            padded = [*x.shape[: s.axis], s.padded, *x.shape[s.axis + 1 : -1]]
            x = torch.ops.aten.unfold_backward(x, padded, s.axis, s.size, s.stride)
            x = x.narrow(s.axis, s.padding[0], s.length)
        return x

    forms: dict[str, Form] = {"index_add_": lambda x: indexed(plain(x))}
    if all(s.dilation == 1 for s in slides):
        forms["unfold_backward"] = lambda x: as_istft(plain(x))
    if options := fold_options(slides, rank):
        fold: Form = partial(F.fold, output_size=(1, *args["output_size"])[-2:], **options)

        def folded(x: Any) -> Any:
            leading, size = x.shape[: rank - count], math.prod(args["size"])
            columns = x.reshape(math.prod(leading), -1, size).mT
            return fold(columns).reshape(*leading, *args["output_size"])

        forms["F.fold"] = fold if has_columns(workload) else lambda x: folded(plain(x))
    if args["reduction"] == "sum":
        return forms

    # The counts are made here, outside the timing.
    one_item = [1] * rank + args["size"]
    for s in slides:
        one_item[s.axis] = s.positions
    counts = indexed(torch.ones(one_item, device=device)).clamp(min=1)
    dtypes = {"f16": torch.float16, "bf16": torch.bfloat16, "f64": torch.float64}
    counts = counts.to(dtypes.get(workload.dtype, torch.float32))
    return {name: partial(divided, form, counts) for name, form in forms.items()}


def divided(form: Form, counts: Any, x: Any) -> Any:
    return form(x) / counts
