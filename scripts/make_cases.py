"""Writes the project's own conformance cases, with results from NumPy 2 and PyTorch.

python scripts/make_cases.py
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

Json = dict[str, Any]
OUTPUT = Path(__file__).parent.parent / "tests/fixtures/cases/own.jsonl"
RNG = np.random.default_rng(0)
DTYPES = {"f32": "float32", "f64": "float64", "i32": "int32", "u8": "uint8", "bool": "bool"}


def sample(dtype: str, *shape: int) -> Any:
    """Distinct values, so that no order statistic has a tie."""
    values = RNG.permutation(int(np.prod(shape))).reshape(shape) * 3 + 1
    return (values % 2 if dtype == "bool" else values).astype(DTYPES[dtype])


def array(x: Any) -> Json:
    return {"shape": list(x.shape), "data": x.flatten().tolist()}


def case(op: str, args: Json, dtype: str, inputs: list[Any], output: Any, **more: Any) -> Json:
    arrays = {"inputs": [array(x) for x in inputs], "output": array(output)}
    return {"op": op, "args": args, "dtype": dtype, **arrays, "tolerance": 0, **more}


def from_torch(op: str, args: Json, inputs: list[Any], f: Callable[..., Any], **more: Any) -> Json:
    leaves = [torch.tensor(x, requires_grad=True) for x in inputs]
    y = f(*leaves)
    upstream = torch.tensor(RNG.integers(-4, 5, tuple(y.shape)), dtype=y.dtype)
    grads = [grad.flatten().tolist() for grad in torch.autograd.grad(y, leaves, upstream)]
    more |= {"upstream": upstream.flatten().tolist(), "grads": grads, "grad_tolerance": 1e-5}
    return case(op, args, "f32", inputs, y.detach(), oracle="pytorch", **more)


def pad(dtype: str, mode: str, **options: Any) -> Json:
    x, widths = sample(dtype, 3, 4), [[2, 1], [9, 2]]
    named = {("constant_values" if key == "value" else key): v for key, v in options.items()}

    def padded(x: Any) -> Any:
        return np.pad(x, widths, mode, **named)  # type: ignore[call-overload]

    more: Json = {"oracle": "numpy"}
    if dtype == "f64":
        # Every mode is linear between ties, so a small step gives the derivative.
        upstream = RNG.integers(-4, 5, padded(x).shape)
        steps = np.eye(x.size).reshape(x.size, *x.shape) / 1024
        grad = [((padded(x + step) - padded(x)) * upstream).sum() * 1024 for step in steps]
        more |= {"tolerance": 1e-12, "grad_tolerance": 1e-8}
        more |= {"upstream": upstream.flatten().tolist(), "grads": [grad]}
    return case("pad", {"widths": widths, "mode": mode, **options}, dtype, [x], padded(x), **more)


def pads() -> Iterator[Json]:
    for dtype in ["f64", "i32", "u8"]:
        for mode in ["edge", "reflect", "symmetric", "wrap", "maximum", "median"]:
            yield pad(dtype, mode)
        yield pad(dtype, "constant", value=[[1, 2], [3, 4]])
        yield pad(dtype, "reflect", reflect_type="odd")
        yield pad(dtype, "symmetric", reflect_type="odd")
        yield pad(dtype, "minimum", stat_length=2)
        yield pad(dtype, "mean", stat_length=[[1, 2], [3, 9]])
    yield pad("f64", "linear_ramp", end_values=[[1, 2], [3, 4]])
    yield pad("bool", "wrap")


def others() -> Iterator[Json]:
    crd = {"block": [2, 2], "order": "crd", "swap_hw": False, "channels_last": False}
    x = sample("f32", 1, 8, 2, 4)
    yield from_torch("depth_to_space", crd, [x], lambda x: F.pixel_shuffle(x, 2))
    yield from_torch("space_to_depth", crd, [x], lambda x: F.pixel_unshuffle(x, 2))
    yield from_torch(
        "depth_to_space",
        crd | {"order": "dcr"},
        [x],
        lambda x: x.reshape(2, 2, 2, 2, 4).permute(2, 3, 0, 4, 1).reshape(1, 2, 4, 8),
    )

    x, counts = sample("f32", 2, 3), [2, 0, 3]
    yield from_torch("repeat", {"dim": None, "counts": 2}, [x], lambda x: x.repeat_interleave(2))
    for size in [{}, {"output_size": None}, {"output_size": 5}]:
        args: Json = {"dim": -1, "counts": counts, **size}  # type: ignore[dict-item]
        yield from_torch(
            "repeat", args, [x], lambda x: x.repeat_interleave(torch.tensor(counts), 1)
        )

    args = {"widths": [[0, 0], [2, -1]], "mode": "constant", "value": 7}
    yield from_torch("pad", args, [x], lambda x: F.pad(x, (2, -1), value=7))
    args = {"dim": 1, "begin": -4, "end": -1}
    yield from_torch("slice_sum", args, [x, sample("f32", 2, 6)], lambda a, b: a + b[:, -4:-1])

    args = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    mean, std = (torch.tensor(args[key]).view(3, 1, 1) for key in ["mean", "std"])
    x = sample("f32", 3, 2, 3)
    yield from_torch("normalize", args, [x], lambda x: (x - mean) / std, tolerance=2e-6)
    for dtype in ["u8", "i32"]:
        x = sample(dtype, 4, 5, 3)
        planes = torch.tensor(x).permute(2, 0, 1) / 255
        yield case("to_tensor", {}, dtype, [x], planes, oracle="pytorch")
        planes = (planes - mean) / std
        yield case("to_tensor", args, dtype, [x], planes, oracle="pytorch", tolerance=2e-6)

    args, inputs = {"dim": 0, "counts": [1, 2]}, [array(sample("f32", 3))]
    yield {"op": "repeat", "args": args, "dtype": "f32", "inputs": inputs, "error": "two counts"}


def write(cases: list[Json], path: Path) -> None:
    named = ({"id": f"{c['op']}#{i}", **c} for i, c in enumerate(cases))
    path.write_text("".join(json.dumps(c, separators=(",", ":")) + "\n" for c in named))
    print(f"wrote {len(cases)} cases")


def main() -> None:
    if int(np.__version__.split(".")[0]) < 2:
        raise SystemExit("NumPy 1 pads wrongly where a width exceeds its axis; use NumPy 2")
    write([*pads(), *others()], OUTPUT)


if __name__ == "__main__":
    main()
