"""Writes the project's own conformance cases for the pattern ops, from einops on PyTorch.

python scripts/make_pattern_cases.py
"""

import json
from collections.abc import Iterator
from typing import Any

import einops
import torch
from make_cases import OUTPUT, Json, array, case, from_torch, sample

Call = tuple[str, tuple[int, ...], dict[str, int]]

REARRANGE: list[Call] = [
    ("b c (h p) (w q) -> b (h w) (p q c)", (1, 2, 4, 6), {"p": 2, "q": 3}),
    ("b h n d -> b n (h d)", (2, 2, 3, 2), {}),
    ("b n (qkv h d) -> qkv b h n d", (1, 2, 12), {"qkv": 3, "h": 2}),
    ("... (h w) -> w (...) h", (2, 2, 6), {"h": 2}),
    ("a ... b -> (b ... a)", (2, 3), {}),
    ("1 länge () -> () länge", (1, 3, 1), {}),
    ("(a b c) (d e f g) -> (g a e c) (f b d)", (8, 8), {"a": 2, "b": 2, "d": 1, "e": 2, "f": 2}),
]
REPEAT: list[Call] = [
    ("h w -> (h 2) (w 3)", (2, 3), {}),
    ("h w -> (2 w) n h", (2, 3), {"n": 2}),
    ("b (g d) ... -> b (g r d) ...", (1, 6, 2), {"g": 2, "r": 2}),
]
REDUCE: list[Call] = [
    ("c (h 2) (w 2) -> c h w", (2, 4, 4), {}),
    ("b (g c) ... -> g () b", (2, 6, 2, 2), {"g": 3}),
    ("... ->", (3, 4), {}),
]
EMPTY: list[tuple[str, Call]] = [
    ("rearrange", ("(a b) c -> c b a", (0, 3), {"a": 2})),
    ("repeat_pattern", ("a -> a n", (2,), {"n": 0})),
    ("sum", ("a b -> a", (2, 0), {})),
]
REFUSED: list[tuple[str, Call]] = [
    ("rearrange", ("a b -> a b -> b a", (2, 6), {})),
    ("rearrange", ("a (b) -> b", (2, 6), {})),
    ("rearrange", ("a _ -> _ a", (2, 6), {})),
    ("rearrange", ("a 1 -> a", (2, 6), {})),
    ("rearrange", ("(...) -> ...", (2, 6), {})),
    ("rearrange", ("a (b c) -> c b a", (2, 6), {"c": 4})),
    ("repeat_pattern", ("a b -> a b 0", (2, 6), {})),
    ("repeat_pattern", ("a (b 2) -> a b 2", (2, 6), {})),
    ("sum", ("a b -> a c", (2, 6), {"c": 1})),
    ("mean", ("a b -> a", (2, 6), {})),
    ("max", ("a b -> a", (2, 0), {})),
]


def named(kind: str, call: Call) -> tuple[str, Json]:
    """The op and its arguments. A kind is an op, or one of `reduce_pattern`'s reductions."""
    args = {"pattern": call[0], "sizes": call[2]}
    if kind in ("rearrange", "repeat_pattern"):
        return kind, args
    return "reduce_pattern", {**args, "reduction": kind}


def run(kind: str, call: Call, x: Any) -> Any:
    pattern, _, sizes = call
    y = einops.reduce(x, pattern, kind.removesuffix("_pattern"), **sizes)
    return torch.atleast_1d(y).to(x.dtype)


def with_gradient(kind: str, call: Call) -> Json:
    # Few values, so that a maximum has ties.
    x = sample("f32", *call[1]) % (5 if kind in ("max", "min") else 1000)
    tolerance = 1e-6 if kind == "mean" else 0
    return from_torch(*named(kind, call), [x], lambda x: run(kind, call, x), tolerance=tolerance)


def plain(kind: str, call: Call, dtype: str) -> Json:
    x = sample(dtype, *call[1])
    return case(*named(kind, call), dtype, [x], run(kind, call, torch.tensor(x)))


def refused(kind: str, call: Call) -> Json:
    x, (op, args) = sample("i32", *call[1]), named(kind, call)
    try:
        run(kind, call, torch.tensor(x))
    except (einops.EinopsError, ValueError, NotImplementedError, IndexError) as error:
        reason = type(error).__name__
        return {"op": op, "args": args, "dtype": "i32", "inputs": [array(x)], "error": reason}
    raise SystemExit(f"einops accepts {call}")


def cases() -> Iterator[Json]:
    for kinds, calls in [
        (["rearrange"], REARRANGE),
        (["repeat_pattern"], REPEAT),
        (["sum", "mean", "max", "min"], REDUCE),
    ]:
        for kind in kinds:
            yield from (with_gradient(kind, call) for call in calls)
            dtypes = {"mean": [], "sum": ["i32", "u8"]}.get(kind, ["i32", "u8", "bool"])
            yield from (plain(kind, calls[0], dtype) for dtype in dtypes)
    yield from (plain(kind, call, "f32") for kind, call in EMPTY)
    yield from (refused(kind, call) for kind, call in REFUSED)


def main() -> None:
    oracle = {"oracle": "einops"}
    records = [{"id": f"{c['op']}#{i}", **c, **oracle} for i, c in enumerate(cases())]
    lines = [json.dumps(record, separators=(",", ":")) for record in records]
    OUTPUT.with_name("patterns.jsonl").write_text("\n".join(lines) + "\n")
    print(f"wrote {len(lines)} cases")


if __name__ == "__main__":
    main()
