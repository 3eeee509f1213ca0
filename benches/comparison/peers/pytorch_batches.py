"""What a data loader's `collate_fn` does, in PyTorch and torchvision."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from ..workload import Json, Workload
from .case import Form


def forms(workload: Workload, device: str) -> dict[str, Form]:
    match workload.op:
        case "pad_stack":
            return pad_stack(workload.args, workload.shapes)
        case "repeat_rows":
            return repeat_rows(workload.args, len(workload.shapes[0]), device)
        case "image_windows":
            return image_windows(workload.args, workload.shapes, device)
    return {}


def pad_stack(args: Json, shapes: list[list[int]]) -> dict[str, Form]:
    value, before = args.get("value", 0), args.get("side") == "before"
    multiples = args.get("multiple") or [1] * len(shapes[0])
    size = [-(-max(lens) // n) * n for *lens, n in zip(*shapes, multiples, strict=True)]

    def padded(x: Any) -> Any:
        missing = [full - own for full, own in zip(size[::-1], x.shape[::-1], strict=False)]
        widths = [width for n in missing for width in ((n, 0) if before else (0, n))]
        return F.pad(x, widths, value=value) if any(missing) else x

    def copied(*items: Any) -> Any:
        batch = items[0].new_full([len(items), *size], value)
        for i, item in enumerate(items):
            spans = zip(size, item.shape, strict=True)
            batch[(i, *(slice(full - n, None) if before else slice(n) for full, n in spans))] = item
        return batch

    forms: dict[str, Form] = {}
    if all(shape[1:] == shapes[0][1:] for shape in shapes):
        side = "left" if before else "right"
        forms["pad_sequence"] = lambda *items: padded(pad_sequence(list(items), True, value, side))
    return forms | {
        "pad, stack": lambda *items: torch.stack(list(map(padded, items))),
        "fill, copy": copied,
    }


def repeat_rows(args: Json, rank: int, device: str) -> dict[str, Form]:
    """The counts are a tensor, so what follows from them is timed too."""
    counts, dim = torch.tensor(args["counts"], device=device), args["dim"] % rank
    batch, length = counts.shape

    def sources() -> Any:
        """Each output position's source. Past a row's end it is `length`."""
        ends = counts.cumsum(1)
        size = int(ends.max()) if args["output_size"] is None else args["output_size"]
        positions = torch.arange(size, device=device).repeat(batch, 1)
        return torch.searchsorted(ends, positions, right=True)

    def with_zeros(x: Any) -> Any:
        return F.pad(x, [0, 0] * (rank - 1 - dim) + [0, 1])

    def gathered(x: Any) -> Any:
        index = sources()
        index = index.view([batch, *[1] * (dim - 1), -1, *[1] * (rank - 1 - dim)])
        return with_zeros(x).gather(dim, index.expand(*x.shape[:dim], -1, *x.shape[dim + 1 :]))

    def selected(x: Any) -> Any:
        index = sources() + (length + 1) * torch.arange(batch, device=device)[:, None]
        return (
            with_zeros(x).flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)
        )

    def row_by_row(x: Any) -> Any:
        """FastSpeech 2's length regulator."""
        rows = [row.repeat_interleave(n, dim - 1) for row, n in zip(x, counts, strict=True)]
        size = args["output_size"] or max(row.shape[dim - 1] for row in rows)
        inner = [0, 0] * (rank - 1 - dim)
        return torch.stack([F.pad(row, [*inner, 0, size - row.shape[dim - 1]]) for row in rows])

    forms: dict[str, Form] = {"index_select": selected} if dim == 1 else {}
    return forms | {"gather": gathered, "repeat_interleave, stack": row_by_row}


def decoded(image: Any, args: Json) -> Any:
    """An `(H, W, C)` image on the host, with the workload's padding after each row."""
    height, width, channels = image.shape
    rows: Any = F.pad(image.view(height, -1), [0, args.get("row_padding", 0)])
    return rows[:, : width * channels].unflatten(1, (width, channels))


class Window(NamedTuple):
    """The rows and columns that an image and its window share, as each of them counts them."""

    source: tuple[slice, slice]
    target: tuple[slice, slice]
    mirror: bool

    def planes(self, image: Any) -> Any:
        planes = image[self.source].permute(2, 0, 1)
        return planes.flip(2) if self.mirror else planes


def window(shape: list[int], origin: list[int], size: list[int], mirror: bool) -> Window:
    def overlap(axis: int, flipped: bool) -> tuple[slice, slice]:
        first = min(max(-origin[axis], 0), size[axis])
        end = min(max(shape[axis] - origin[axis], first), size[axis])
        source = slice(first + origin[axis], end + origin[axis]) if end > first else slice(0)
        return source, slice(size[axis] - end, size[axis] - first) if flipped else slice(first, end)

    rows, columns = overlap(0, False), overlap(1, mirror)
    return Window((rows[0], columns[0]), (rows[1], columns[1]), mirror)


def image_windows(args: Json, shapes: list[list[int]], device: str) -> dict[str, Form]:
    from torchvision.transforms import InterpolationMode
    from torchvision.transforms.v2 import functional as vision

    size, fill = args["size"], args.get("fill")
    crops = args.get("crops") or [[0, 0, *shape[:2]] for shape in shapes]
    sizes = args.get("resized") or [crop[2:] for crop in crops]
    each = zip(sizes, args["origins"], args["mirror"], strict=True)
    windows = [window(shape, origin, size, mirror) for shape, origin, mirror in each]
    mean, std = (torch.tensor(args[key], device=device).view(-1, 1, 1) for key in ("mean", "std"))
    scale, shift, shape = 1 / (255 * std), -mean / std, [len(shapes), shapes[0][2], *size]
    whole = all(w.target == (slice(0, size[0]), slice(0, size[1])) for w in windows)

    def transformed(image: Any, window: Window) -> Any:
        rows, columns = window.target
        margins = [columns.start, rows.start, size[1] - columns.stop, size[0] - rows.stop]
        x = window.planes(image)
        x = vision.pad(x, margins, fill) if fill and any(margins) else x
        x = vision.to_dtype(x, torch.float32, scale=True)
        x = vision.normalize(x, args["mean"], args["std"], inplace=True)
        return vision.pad(x, margins) if not fill and any(margins) else x

    def stacked(*images: Any) -> Any:
        return torch.stack(list(map(transformed, images, windows))).to(device)

    def as_bytes(*images: Any) -> Any:
        """timm's `fast_collate`: the batch is converted once, on the device."""
        batch = torch.empty(shape, dtype=images[0].dtype)
        if not whole:
            batch[:] = torch.tensor(fill).view(-1, 1, 1)
        for planes, image, window in zip(batch, images, windows, strict=True):
            planes[(..., *window.target)] = window.planes(image)
        batch = batch.to(device).float()
        return torch.addcmul(shift, batch, scale, out=batch)

    def into_zeros(*images: Any) -> Any:
        """DETR's batch, with each image normalized where it lands."""
        batch = (torch.empty if whole else torch.zeros)(shape, device=device)
        for planes, image, window in zip(batch, images, windows, strict=True):
            target = planes[(..., *window.target)].copy_(window.planes(image))
            torch.addcmul(shift, target, scale, out=target)
        return batch

    def after_resizing(form: Form) -> Form:
        """On uint8 with the channels last, which is torchvision's fast path on a CPU."""
        mode = InterpolationMode(args.get("filter", "bilinear").replace("nearest", "nearest-exact"))

        def resized(image: Any, crop: list[int], size: list[int]) -> Any:
            return vision.resized_crop(image.permute(2, 0, 1), *crop, size, mode).permute(1, 2, 0)

        return lambda *images: form(*map(resized, images, crops, sizes))

    forms: dict[str, Form] = {}
    if "border" in args:
        return forms
    if fill or whole:
        forms["bytes, normalize"] = as_bytes
    if not fill or whole:
        forms["zeros, normalize"] = into_zeros
    forms["torchvision"] = stacked
    if "crops" in args or "resized" in args:
        return {f"resize, {name}": after_resizing(form) for name, form in forms.items()}
    return forms
