"""The workloads in PyTorch: the forms that its users would write, and their timings."""

import itertools
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Json = dict[str, Any]
Form = Callable[..., Any]

DTYPES = {
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    "bf16": torch.bfloat16,
    "u8": torch.uint8,
    "bool": torch.bool,
}
MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}
# As in the Rust benchmark.
ROUNDS, FEWEST_SAMPLES, SAMPLE_S, BUDGET_S = 15, 3, 0.004, 0.5
BEYOND_GPU_CACHE, MOST_INPUT_SETS, GPU_SAMPLE_S = 128 << 20, 16, 0.016


def shuffle(args: Json, shape: list[int], to_space: bool) -> list[Form]:
    block, n, last = args["block"], len(args["block"]), args["channels_last"]
    leading, image = shape[: -n - 1], shape[-n - 1 :]
    channels, spatial = (image[-1], image[:-1]) if last else (image[0], image[1:])
    lens = {"c": channels // math.prod(block) if to_space else channels}
    for i, size in enumerate(block):
        lens |= {f"b{i}": size, f"s{i}": spatial[i] if to_space else spatial[i] // size}
    depth = [f"b{i}" for i in range(n)]
    if args["swap_hw"]:
        depth[-2:] = depth[-2:][::-1]
    depth.insert(0 if args["order"] == "crd" else n, "c")
    deep, wide = [[f"s{i}"] for i in range(n)], [[f"s{i}", f"b{i}"] for i in range(n)]
    deep.insert(n if last else 0, depth)
    wide.insert(n if last else 0, ["c"])
    source, target = (deep, wide) if to_space else (wide, deep)
    digits = list(itertools.chain(*source))
    split = [-1, *(lens[digit] for digit in digits)]
    order = [0, *(1 + digits.index(digit) for digit in itertools.chain(*target))]
    output = leading + [math.prod(lens[digit] for digit in axis) for axis in target]
    forms: list[Form] = [lambda x: x.view(split).permute(order).reshape(output)]
    if block == [block[0]] * 2 and args["order"] == "crd" and not (last or args["swap_hw"]):
        builtin = F.pixel_shuffle if to_space else F.pixel_unshuffle
        forms.append(lambda x: builtin(x, block[0]))
    return forms


def repeat(args: Json, device: str) -> list[Form]:
    dim, counts = args["dim"], args["counts"]
    if isinstance(counts, list):
        each, size = torch.tensor(counts, device=device), sum(counts)
        return [lambda x: x.repeat_interleave(each, dim, output_size=size)]
    forms: list[Form] = [lambda x: x.repeat_interleave(counts, dim)]
    if dim is not None:
        forms.append(
            lambda x: torch.stack([x] * counts, dim % x.ndim + 1).flatten(
                dim % x.ndim, dim % x.ndim + 1
            )
        )
    return forms


def pad(args: Json) -> list[Form]:
    widths, modes = args["widths"], args["mode"]
    modes = [modes] * len(widths) if isinstance(modes, str) else modes
    first = next((axis for axis, pair in enumerate(widths) if any(pair)), len(widths) - 1)
    if not set(modes) <= MODES.keys():
        return []

    def form(x: Any) -> Any:
        for mode in dict.fromkeys(modes[first:]):
            pairs = [w if m == mode else [0, 0] for w, m in zip(widths, modes, strict=True)][first:]
            flat = [width for pair in reversed(pairs) for width in pair]
            x = F.pad(x, flat, MODES[mode], args.get("value") if mode == "constant" else None)
        return x

    return [form]


def image(op: str, args: Json, dtype: Any, device: str) -> list[Form]:
    dtype = dtype if dtype.is_floating_point else torch.float32
    mean, std = (
        torch.tensor(args.get(key, [0]), dtype=dtype, device=device).view(-1, 1, 1)
        for key in ("mean", "std")
    )
    if op == "normalize":
        return [lambda x: x.sub(mean).div_(std)]

    def finish(x: Any) -> Any:
        return x.div_(255).sub_(mean).div_(std) if "mean" in args else x.div_(255)

    layout = torch.contiguous_format
    return [
        lambda x: finish(x.movedim(-1, -3).contiguous().to(dtype)),
        lambda x: finish(x.movedim(-1, -3).to(dtype, memory_format=layout, copy=True)),
    ]


def forms(workload: Json, device: str) -> list[Form]:
    op, args, shape = workload["op"], workload["args"], workload["shapes"][0]
    if op in ("depth_to_space", "space_to_depth"):
        return shuffle(args, shape, op == "depth_to_space")
    if op == "repeat":
        return repeat(args, device)
    if op == "pad":
        return pad(args)
    if op == "slice_sum":
        index = (slice(None),) * (args["dim"] % len(shape)) + (slice(args["begin"], args["end"]),)
        return [lambda a, b: a + b[index]]
    return image(op, args, DTYPES[workload["dtype"]], device)


def median_us(job: Callable[[], Any], device: str, queued: int) -> float:
    """On a GPU, the results of up to `queued` runs stay alive until a sync, as ours must."""

    def sample(runs: int) -> float:
        start = time.perf_counter()
        if device == "cuda":
            _results = [job() for _ in range(runs)]
            torch.cuda.synchronize()
        else:
            for _ in range(runs):
                job()
        return time.perf_counter() - start

    most, long_enough = (queued, GPU_SAMPLE_S) if device == "cuda" else (sys.maxsize, SAMPLE_S)
    runs, samples = 1, list[float]()
    sample(runs)
    while runs < most and min(sample(runs), sample(runs)) < long_enough:
        runs = min(most, 2 * runs)
    sample(runs)
    while len(samples) < FEWEST_SAMPLES or (len(samples) < ROUNDS and sum(samples) < BUDGET_S):
        samples.append(sample(runs))
    return statistics.median(samples) / runs * 1e6


def best_us(workload: Json, backward: bool, device: str, queued: int) -> float | None:
    """The time of the fastest form, with a contiguous result."""
    dtype = DTYPES[workload["dtype"]]
    size = sum(map(math.prod, workload["shapes"])) * dtype.itemsize
    sets = min(MOST_INPUT_SETS, math.ceil(BEYOND_GPU_CACHE / size)) if device == "cuda" else 1

    def tensor(shape: list[int]) -> Any:
        return torch.randint(113, shape, device=device).to(dtype).requires_grad_(backward)

    inputs = itertools.cycle([list(map(tensor, workload["shapes"])) for _ in range(sets)])

    def time_of(form: Form) -> float:
        def job() -> Any:
            xs = next(inputs)
            y = form(*xs).contiguous()
            return (y, torch.autograd.grad(y, xs, torch.ones_like(y))) if backward else y

        return median_us(job, device, queued)

    return min(map(time_of, forms(workload, device)), default=None)
