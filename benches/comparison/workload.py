"""An op with its arguments and the shapes of its inputs, as the workload files name it."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Workload:
    id: str
    op: str
    args: Json
    dtype: str
    shapes: list[list[int]]
    backward: bool
    permuted: bool = False
    """Whether the inputs keep axis 1 last in memory."""

    def slack(self) -> float:
        """How far two right results can lie apart, beyond the rounding of their dtype."""
        if self.op == "image_windows" and "resized" in self.args:
            # Whole samples are rounded after each axis, and the libraries differ in the order.
            return float(2 / 255 / min(self.args["std"]))
        if self.op == "resize" and not self.args.get("mode", "nearest").startswith("nearest"):
            # PyTorch places the outputs in f32, so its error grows with the length of the axis.
            # The inputs differ from their neighbours by less than 2^7.
            return float(sum(self.shapes[0][dim] for dim in self.args["dims"]) * 2**8 / 2**23)
        return 0

    def in_memory_order(self) -> "Workload | None":
        """The same work on a permuted workload's memory, where the op has such a spelling."""
        args, rank = dict(self.args), len(self.shapes[0])
        if self.op == "normalize":
            args.setdefault("dim", -3)
        if self.op == "pad":
            args = {k: channels_last(v) if isinstance(v, list) else v for k, v in args.items()}
        elif self.op in ("normalize", "repeat", "slice_sum") and args["dim"] is not None:
            args["dim"] = channels_last(list(range(rank))).index(args["dim"] % rank)
        elif len(args.get("block", ())) == rank - 2 > 0 and not args.get("channels_last"):
            args["channels_last"] = True
        else:
            return None
        shapes = list(map(channels_last, self.shapes))
        return replace(self, args=args, shapes=shapes, permuted=False)


def channels_last(axes: list[T]) -> list[T]:
    return [axes[0], *axes[2:], axes[1]]
