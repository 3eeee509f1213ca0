"""A resize of a tensor in PyTorch."""

from typing import Any

import torch.nn.functional as F

from ..workload import Workload
from .case import Form

LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def forms(workload: Workload) -> dict[str, Form]:
    """`F.interpolate`, where the resized axes follow two others or lie between two."""
    args, rank = workload.args, len(workload.shapes[0])
    dims = [dim % rank for dim in args["dims"]]
    if args["library"] != "pytorch" or len(dims) not in LINEAR:
        return {}
    options = {key: value for key, value in args.items() if key not in ("library", "dims")}
    if args["mode"] == "linear":
        options["mode"] = LINEAR[len(dims)]

    def interpolate(x: Any) -> Any:
        return F.interpolate(x, **options)

    if dims == list(range(2, rank)):
        return {"interpolate": interpolate}
    if dims == list(range(1, rank - 1)):
        return {
            "interpolate in channels_last": lambda x: interpolate(x.movedim(-1, 1)).movedim(1, -1)
        }
    return {}
