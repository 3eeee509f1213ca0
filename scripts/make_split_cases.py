"""Writes the project's own cases of splits, lists and packed sequences, with PyTorch and einops.

python scripts/make_split_cases.py
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import einops
import torch
from make_cases import OUTPUT, RNG, Json, array, from_torch, sample, write
from torch.nn.utils.rnn import pad_sequence


def with_several(op: str, args: Json, shape: list[int], f: Callable[[Any], Any]) -> Json:
    """A case with a list of results, of which the loss does not use the second."""
    x = torch.tensor(sample("f32", *shape), requires_grad=True)
    parts = list(f(x))
    upstreams = [torch.tensor(RNG.integers(-4, 5, tuple(y.shape)), dtype=y.dtype) for y in parts]
    (grad,) = torch.autograd.grad(parts[:1] + parts[2:], x, upstreams[:1] + upstreams[2:])
    return {
        **{"op": op, "args": args, "dtype": "f32", "oracle": "pytorch", "tolerance": 0},
        "inputs": [array(x.detach())],
        "outputs": [array(y.detach()) for y in parts],
        "upstreams": [None if i == 1 else g.flatten().tolist() for i, g in enumerate(upstreams)],
        "grads": [grad.flatten().tolist()],
    }


def ranges() -> Iterator[Json]:
    for dim, sizes in [(0, [1, 1, 2]), (1, [2, 1, 0, 3]), (-1, [4, 4, 8])]:
        split = partial(torch.split, split_size_or_sections=sizes, dim=dim)
        yield with_several("split", {"dim": dim, "sizes": sizes}, [4, 6, 16], split)

    shapes = [[], [2, 3], [0], [2]]
    unpack = partial(einops.unpack, packed_shapes=shapes, pattern="b * d")
    yield with_several("unpack", {"pattern": "b * d", "shapes": shapes}, [2, 9, 3], unpack)
    items = [sample("f32", 2, *shape, 3) for shape in shapes]
    yield from_torch("pack", {"pattern": "b * d"}, items, lambda *x: einops.pack(x, "b * d")[0])


def patterns() -> Iterator[Json]:
    for whole, parts, sizes, shape in [
        ("b n (k h d)", "k b h n d", {"k": 3, "h": 2}, [2, 3, 24]),
        ("... (d k)", "k ... d", {"k": 2}, [3, 10]),
        ("(i h) (j w)", "(i j) h w", {"i": 2, "j": 3}, [4, 9]),
    ]:
        split = partial(einops.rearrange, pattern=f"{whole} -> {parts}", **sizes)
        args: Json = {"pattern": f"{whole} -> {parts}", "sizes": sizes}
        yield with_several("rearrange_split", args, shape, split)

        def joined(*items: Any, back: str = f"{parts} -> {whole}", sizes: Json = sizes) -> Any:
            return einops.rearrange(list(items), back, **sizes)

        args = {"pattern": f"{parts} -> {whole}", "sizes": sizes}
        yield from_torch("rearrange_list", args, list(split(sample("f32", *shape))), joined)


def spelled(case: Json) -> Json:
    """JSON has no NaN and no infinity, so those become strings."""
    data = [value if math.isfinite(value) else str(value) for value in case["output"]["data"]]
    return case | {"output": case["output"] | {"data": data}}


def sequences() -> Iterator[Json]:
    lengths = [3, 0, 5, 1]
    for side, name, in_tensor in [("after", "right", False), ("before", "left", True)]:
        args: Json = {"lengths": lengths, "side": side, "in_tensor": in_tensor}

        def padded(x: Any, name: str = name) -> Any:
            return pad_sequence(x.split(lengths), True, -1, name)

        def packed(x: Any) -> Any:
            return x[padded(torch.ones(sum(lengths))) > 0]

        more = {"size": 5, "value": -1}
        yield from_torch("pad_packed", args | more, [sample("f32", 9, 3)], padded)
        yield from_torch("pack_padded", args, [sample("f32", 4, 5, 4)], packed)

        for reduction in ["sum", "mean", "max", "min"]:
            reduced = partial(torch.segment_reduce, reduce=reduction, lengths=torch.tensor(lengths))
            args = {"lengths": lengths, "reduction": reduction, "in_tensor": in_tensor}
            inputs = [sample("f32", 9, 3)]
            yield spelled(from_torch("segment_reduce", args, inputs, reduced, tolerance=1e-6))

    refused = {"dtype": "f32", "inputs": [array(sample("f32", 8))], "error": "nine rows are needed"}
    yield {"op": "segment_reduce", "args": {"lengths": lengths, "reduction": "sum"}, **refused}


if __name__ == "__main__":
    write([*ranges(), *patterns(), *sequences()], OUTPUT.with_name("splits.jsonl"))
