"""PyTorch in eager mode, on the CPU or on CUDA."""

import itertools
import math
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from ..settings import Settings
from ..workload import Json, Workload
from . import arrays, portable, pytorch_batches, pytorch_lists, pytorch_resize, pytorch_windows
from .case import Case, Form, Job, Started

MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}
# As in the Rust benchmark.
BEYOND_GPU_CACHE, MOST_INPUT_SETS = 128 << 20, 16


def from_numpy(x: Any, device: str) -> Any:
    if x.dtype == arrays.BF16:
        return from_numpy(x.view(np.int16), device).view(torch.bfloat16)
    # A copy, so that PyTorch's allocator decides the alignment and the page size.
    return torch.from_numpy(x).to(device, copy=True)


def to_numpy(x: Any) -> Any:
    if x.dtype == torch.bfloat16:
        return to_numpy(x.detach().view(torch.int16)).view(arrays.BF16)
    return x.numpy(force=True)


def namespace(device: str) -> Any:
    return SimpleNamespace(
        asarray=partial(from_numpy, device=device),
        broadcast_to=torch.broadcast_to,
        concat=torch.cat,
        flip=torch.flip,
        permute_dims=torch.permute,
        reshape=torch.reshape,
        take=lambda x, indices, axis: x.index_select(axis, indices),
    )


def start(settings: Settings) -> Started:
    torch.set_num_threads(settings.threads)
    if settings.torch_device == "cpu":
        return Started(str(torch.__version__))
    card = torch.cuda.get_device_name()
    return Started(f"{torch.__version__} on {card}", torch.cuda.mem_get_info()[0] >> 20)


def forms(case: Case) -> dict[str, Form]:
    workload, device = case.workload, case.settings.torch_device
    match workload.op:
        case "to_tensor" | "normalize":
            return image(workload, device)
        case "windows" | "overlap_add":
            return pytorch_windows.forms(workload, device)
        case op if op in pytorch_lists.OPS:
            return pytorch_lists.forms(workload, device)
        case "resize":
            return pytorch_resize.forms(workload)
        case "depth_to_space" | "space_to_depth":
            own = shuffle(workload)
        case "repeat":
            own = repeat(workload.args, device)
        case "pad":
            own = pad(workload.args)
        case _:
            own = portable.pattern("einops", workload) | pytorch_batches.forms(workload, device)
    return own | portable.forms(namespace(device), workload)


def shuffle(workload: Workload) -> dict[str, Form]:
    args, size = workload.args, workload.args["block"][0]
    if args["block"] != [size, size] or args["order"] != "crd" or args.get("swap_hw"):
        return {}
    builtin = F.pixel_shuffle if workload.op == "depth_to_space" else F.pixel_unshuffle
    if args.get("channels_last"):
        return {builtin.__name__: lambda x: builtin(x.movedim(-1, -3), size).movedim(-3, -1)}
    return {builtin.__name__: lambda x: builtin(x, size)}


def repeat(args: Json, device: str) -> dict[str, Form]:
    dim, counts = args["dim"], args["counts"]
    if isinstance(counts, list):
        each, size = torch.tensor(counts, device=device), sum(counts)
        return {"repeat_interleave": lambda x: x.repeat_interleave(each, dim, output_size=size)}
    return {"repeat_interleave": lambda x: x.repeat_interleave(counts, dim)}


def pad(args: Json) -> dict[str, Form]:
    modes, rank = portable.pad_modes(args), len(args["widths"])
    if not modes or not modes.keys() <= MODES.keys():
        return {}

    def builtin(order: list[int]) -> Form:
        steps = list[Form]()
        for mode, widths in modes.items():
            pairs = list(
                itertools.dropwhile(lambda pair: not any(pair), (widths[a] for a in order))
            )
            # The modes that move take up to three axes, after one or two others.
            pairs = [[0, 0]] * (rank - 2 - len(pairs)) + pairs
            flat = [width for pair in reversed(pairs) for width in pair]
            value = args.get("value") if mode == "constant" else None
            steps.append(partial(F.pad, pad=flat, mode=MODES[mode], value=value))
        return portable.in_turn(steps)

    forms = {}
    first = next(axis for axis, pair in enumerate(args["widths"]) if any(pair))
    if list(modes) == ["constant"] or rank <= 5 and first >= max(1, rank - 3):
        forms["pad"] = builtin(list(range(rank)))
    if 3 <= rank <= 5 and not any(args["widths"][0] + args["widths"][-1]):
        planar = builtin([0, rank - 1, *range(1, rank - 1)])
        forms["pad in channels_last"] = lambda x: planar(x.movedim(-1, 1)).movedim(1, -1)
    return forms


def image(workload: Workload, device: str) -> dict[str, Form]:
    normalize, (mean, std) = workload.op == "normalize", portable.statistics(workload)
    dtype = arrays.dtype(workload.dtype if normalize else "f32")
    mean, std, scale, shift = (
        from_numpy(arrays.convert(values, dtype), device)
        for values in (mean, std, 1 / std, -mean / std)
    )
    if normalize:
        return {
            "addcmul": lambda x: torch.addcmul(shift, x, scale),
            "subtract, divide": lambda x: x.sub(mean).div_(std),
        }

    def finish(x: Any) -> Any:
        return torch.addcmul(shift, x, scale, out=x) if "mean" in workload.args else x.mul_(scale)

    layout = torch.contiguous_format
    return {
        "permute, convert": lambda x: finish(
            x.movedim(-1, -3).contiguous().to(std.dtype, copy=x.dtype == std.dtype)
        ),
        "convert permuted": lambda x: finish(
            x.movedim(-1, -3).to(std.dtype, memory_format=layout, copy=True)
        ),
    }


def job(form: Form, case: Case) -> Job:
    workload, device = case.workload, case.settings.torch_device
    sets = 1
    if device == "cuda":
        torch.cuda.empty_cache()
        size = sum(x.nbytes for x in case.inputs)
        sets = min(MOST_INPUT_SETS, math.ceil(BEYOND_GPU_CACHE / size))

    def leaf(stored: Any) -> Any:
        if workload.op == "image_windows":
            return pytorch_batches.decoded(from_numpy(stored, "cpu"), workload.args)
        x = from_numpy(stored, device)
        return (x.movedim(-1, 1) if workload.permuted else x).requires_grad_(case.backward)

    def dense(x: Any) -> Any:
        """A strided view has moved nothing yet."""
        in_input_order = case.keeps_order() and x.ndim > 2 and x.movedim(1, -1).is_contiguous()
        return x if in_input_order else x.contiguous()

    inputs = itertools.cycle([list(map(leaf, case.inputs)) for _ in range(sets)])

    def run() -> list[Any]:
        leaves = next(inputs)
        y = form(*leaves)
        results = [dense(y)] if isinstance(y, torch.Tensor) else list(map(dense, y))
        if not case.backward:
            return results
        seeds = list(map(torch.ones_like, results))
        return [*results, *map(dense, torch.autograd.grad(results, leaves, seeds))]

    sync = torch.cuda.synchronize if device == "cuda" else None
    return Job(run, lambda results: list(map(to_numpy, results)), sync)
