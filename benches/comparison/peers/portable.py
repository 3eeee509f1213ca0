"""The forms that every peer can write.

`xp` is the peer's namespace, with these functions of the array API standard: `asarray`, `astype`,
`broadcast_to`, `concat`, `flip`, `permute_dims`, `reshape` and `take`. Indices and statistics are
made here, outside the timing.
"""

import importlib
import itertools
import math
from functools import partial
from typing import Any, cast

import numpy as np

from ..workload import Json, Workload
from . import arrays
from .case import Form

MOVING_MODES = {"constant", "edge", "reflect", "symmetric", "wrap"}


def forms(xp: Any, workload: Workload) -> dict[str, Form]:
    args, shape, dtype = workload.args, workload.shapes[0], arrays.dtype(workload.dtype)
    match workload.op:
        case "depth_to_space" | "space_to_depth":
            return shuffle(xp, args, shape, workload.op == "depth_to_space")
        case "repeat":
            return repeat(xp, args, shape)
        case "pad":
            return pad(xp, args, shape, dtype)
        case "slice_sum":
            index = on_axis(args["dim"] % len(shape), slice(args["begin"], args["end"]))
            return {"add": lambda a, b: a + b[index]}
        case "normalize":
            mean, std = (xp.asarray(arrays.convert(v, dtype)) for v in statistics(workload))
            return {"subtract, divide": lambda x: (x - mean) / std}
        case "to_tensor":
            return to_tensor(xp, workload)
    return {}


def pattern(einops: str, workload: Workload) -> dict[str, Form]:
    """`einops` names a module of that package, which only these ops need."""
    if workload.op not in ("rearrange", "repeat_pattern", "reduce_pattern"):
        return {}
    name, args = workload.op.removesuffix("_pattern"), workload.args
    function = getattr(importlib.import_module(einops), name)
    positional = [args["pattern"], *([args["reduction"]] if name == "reduce" else [])]
    return {"einops": lambda x: function(x, *positional, **args["sizes"])}


def on_axis(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def shuffle(xp: Any, args: Json, shape: list[int], to_space: bool) -> dict[str, Form]:
    block, n, last = args["block"], len(args["block"]), args.get("channels_last")
    leading, image = shape[: -n - 1], shape[-n - 1 :]
    channels, spatial = (image[-1], image[:-1]) if last else (image[0], image[1:])
    lens = {"c": channels // math.prod(block) if to_space else channels}
    for i, size in enumerate(block):
        lens |= {f"b{i}": size, f"s{i}": spatial[i] if to_space else spatial[i] // size}
    depth = [f"b{i}" for i in range(n)]
    if args.get("swap_hw"):
        depth[-2:] = depth[-2:][::-1]
    depth.insert(0 if args["order"] == "crd" else n, "c")
    deep, wide = [[f"s{i}"] for i in range(n)], [[f"s{i}", f"b{i}"] for i in range(n)]
    deep.insert(n if last else 0, depth)
    wide.insert(n if last else 0, ["c"])
    source, target = (deep, wide) if to_space else (wide, deep)
    digits = list(itertools.chain(*source))
    split = [math.prod(leading), *(lens[digit] for digit in digits)]
    order = [0, *(1 + digits.index(digit) for digit in itertools.chain(*target))]
    output = leading + [math.prod(lens[digit] for digit in axis) for axis in target]
    return {"permute": lambda x: xp.reshape(xp.permute_dims(xp.reshape(x, split), order), output)}


def repeat(xp: Any, args: Json, shape: list[int]) -> dict[str, Form]:
    counts = args["counts"]
    shape = [math.prod(shape)] if args["dim"] is None else shape
    axis = (args["dim"] or 0) % len(shape)
    sources = np.arange(shape[axis]).repeat(counts)
    indices, output = xp.asarray(sources), [*shape[:axis], len(sources), *shape[axis + 1 :]]
    forms: dict[str, Form] = {"gather": lambda x: xp.take(xp.reshape(x, shape), indices, axis)}
    if isinstance(counts, int):
        one, many = ([*shape[: axis + 1], n, *shape[axis + 1 :]] for n in (1, counts))
        forms["broadcast"] = lambda x: xp.reshape(xp.broadcast_to(xp.reshape(x, one), many), output)
        forms["stack"] = lambda x: xp.reshape(
            xp.concat([xp.reshape(x, one)] * counts, axis + 1), output
        )
    return forms


def pad_modes(args: Json) -> dict[str, list[list[int]]]:
    """Each mode's widths, with 0 for the axes of other modes. Empty if one crops or computes."""
    widths, modes = args["widths"], args["mode"]
    modes = [modes] * len(widths) if isinstance(modes, str) else modes
    used = [mode for mode, pair in zip(modes, widths, strict=True) if any(pair)]
    plain = args.get("reflect_type") != "odd" and not isinstance(args.get("value"), list)
    if not (plain and set(used) <= MOVING_MODES and np.min(widths) >= 0):
        return {}
    return {
        mode: [pair if own == mode else [0, 0] for own, pair in zip(modes, widths, strict=True)]
        for mode in used
    }


def pad(xp: Any, args: Json, shape: list[int], dtype: Any) -> dict[str, Form]:
    if not (modes := pad_modes(args)):
        return {}
    value = xp.asarray(arrays.convert(np.full([1] * len(shape), args.get("value", 0)), dtype))

    def resized(x: Any, axis: int, length: int) -> list[int]:
        return [*x.shape[:axis], length, *x.shape[axis + 1 :]]

    def border(axis: int, mode: str, sources: list[int]) -> Form:
        """The cheapest spelling of the rows with these indices."""
        steps, span = set(np.diff(sources)), on_axis(axis, slice(min(sources), max(sources) + 1))
        if mode == "constant":
            return lambda x: xp.broadcast_to(value, resized(x, axis, len(sources)))
        if steps <= {1}:
            return lambda x: x[span]
        if steps == {-1}:
            return lambda x: xp.flip(x[span], [axis])
        if steps == {0}:
            return lambda x: xp.broadcast_to(x[span], resized(x, axis, len(sources)))
        return partial(take, xp.asarray(np.array(sources)), axis)

    def take(indices: Any, axis: int, x: Any) -> Any:
        return xp.take(x, indices, axis)

    def join(before: list[Form], after: list[Form], axis: int, x: Any) -> Any:
        return xp.concat([*(side(x) for side in before), x, *(side(x) for side in after)], axis)

    gathers, joins = list[Form](), list[Form]()
    for mode, widths in modes.items():
        for axis, (before, after) in enumerate(widths):
            if before or after:
                sources = np.pad(np.arange(shape[axis]), (before, after), cast(Any, mode))
                sides = sources[:before].tolist(), sources[before + shape[axis] :].tolist()
                left, right = ([border(axis, mode, side)] if side else [] for side in sides)
                gathers.append(partial(take, xp.asarray(sources), axis))
                joins.append(partial(join, left, right, axis))
    forms = {"concatenate": in_turn(joins)}
    if "constant" not in modes:
        forms["gather"] = in_turn(gathers)
    return forms


def in_turn(steps: list[Form]) -> Form:
    def form(x: Any) -> Any:
        for step in steps:
            x = step(x)
        return x

    return form


def statistics(workload: Workload) -> list[Any]:
    """The mean and the std, shaped to broadcast. Those of pixels are scaled to their range."""
    args, rank = workload.args, len(workload.shapes[0])
    shape = [-1] + [1] * (rank - 1 - args.get("dim", -3) % rank)
    scale = 1 if workload.op == "normalize" else 255
    both = args.get("mean", [0]), args.get("std", [1])
    return [scale * np.array(values, np.float64).reshape(shape) for values in both]


def planes(rank: int) -> list[int]:
    """The permutation that puts an image's channels before its rows."""
    return [*range(rank - 3), rank - 1, rank - 3, rank - 2]


def to_tensor(xp: Any, workload: Workload) -> dict[str, Form]:
    mean, std = (xp.asarray(values.astype(np.float32)) for values in statistics(workload))
    order = planes(len(workload.shapes[0]))

    def form(x: Any) -> Any:
        x = xp.astype(xp.permute_dims(x, order), std.dtype)
        return (x - mean if "mean" in workload.args else x) / std

    return {"permute, convert, divide": form}
