"""Splits, lists and packed sequences, in PyTorch and einops."""

from typing import Any

import einops
import torch
from torch.nn.utils.rnn import pad_sequence

from ..workload import Json, Workload
from .case import Form

OPS = {"split", "rearrange_split", "rearrange_list", "pack", "unpack"}
OPS |= {"pad_packed", "pack_padded", "segment_reduce"}


def forms(workload: Workload, device: str) -> dict[str, Form]:
    args = workload.args
    match workload.op:
        case "split":
            return {"split": lambda x: x.split(args["sizes"], args["dim"])}
        case "rearrange_split":

            def rearranged(x: Any) -> Any:
                return einops.rearrange(x, args["pattern"], **args["sizes"])

            return {
                "rearrange, unbind": lambda x: rearranged(x).unbind(),
                "rearrange, copy, unbind": lambda x: rearranged(x).contiguous().unbind(),
            }
        case "rearrange_list":
            return rearrange_list(args)
        case "pack":
            return {"einops": lambda *items: einops.pack(items, args["pattern"])[0]}
        case "unpack":
            return {"einops": lambda x: einops.unpack(x, args["shapes"], args["pattern"])}
        case "segment_reduce":
            return segment_reduce(args, device)
        case "pad_packed":
            return pad_packed(args, args["size"] or max(args["lengths"]), device)
    return pack_padded(args, workload.shapes[0][1], device)


def rearrange_list(args: Json) -> dict[str, Form]:
    """Where the items keep their axes, a stack straight into the list's place is one pass."""
    pattern, sizes = args["pattern"], args["sizes"]
    forms: dict[str, Form] = {"einops": lambda *x: einops.rearrange(list(x), pattern, **sizes)}
    left, right = (side.split() for side in pattern.split("->"))
    if left[0] in right and [name for name in right if name != left[0]] == left[1:]:
        forms["stack"] = lambda *items: torch.stack(items, right.index(left[0]))
    return forms


def rows(args: Json, size: int, device: str) -> Any:
    """The rows of the flattened batch that hold the sequences. They are made outside the timing."""
    before = args["side"] == "before"
    spans = (
        torch.arange(n) + i * size + (size - n if before else 0)
        for i, n in enumerate(args["lengths"])
    )
    return torch.cat(list(spans)).to(device)


def pad_packed(args: Json, size: int, device: str) -> dict[str, Form]:
    lengths, value, places = args["lengths"], args["value"], rows(args, size, device)

    def scattered(x: Any) -> Any:
        """FlashAttention's `pad_input`."""
        batch = x.new_full([len(lengths) * size, *x.shape[1:]], value)
        return batch.index_copy_(0, places, x).unflatten(0, (len(lengths), size))

    forms: dict[str, Form] = {"index_copy": scattered}
    if size == max(lengths):
        side = "left" if args["side"] == "before" else "right"
        forms["pad_sequence"] = lambda x: pad_sequence(x.split(lengths), True, value, side)
    return forms


def pack_padded(args: Json, size: int, device: str) -> dict[str, Form]:
    places, before = rows(args, size, device), args["side"] == "before"
    spans = [slice(size - n, size) if before else slice(n) for n in args["lengths"]]
    return {
        "index_select": lambda x: x.flatten(0, 1).index_select(0, places),
        "cat": lambda x: torch.cat([item[span] for item, span in zip(x, spans, strict=True)]),
    }


def segment_reduce(args: Json, device: str) -> dict[str, Form]:
    lengths, reduction = torch.tensor(args["lengths"], device=device), args["reduction"]
    owners = torch.repeat_interleave(lengths)

    def added(x: Any) -> Any:
        sums = x.new_zeros([len(lengths), *x.shape[1:]]).index_add_(0, owners, x)
        return sums if reduction == "sum" else sums / lengths.view(-1, *[1] * (x.ndim - 1))

    forms: dict[str, Form] = {
        "segment_reduce": lambda x: torch.segment_reduce(x, reduction, lengths=lengths, unsafe=True)
    }
    return forms | ({"index_add": added} if reduction in ("sum", "mean") else {})
