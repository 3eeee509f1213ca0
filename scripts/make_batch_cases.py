"""Writes the project's own conformance cases of the batch ops, with PyTorch and Pillow.

python scripts/make_batch_cases.py
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from make_cases import OUTPUT, Json, array, case, from_torch, sample, write
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torchvision.transforms.v2 import functional as vision


def stacks() -> Iterator[Json]:
    for side, name in [("after", "right"), ("before", "left")]:

        def padded(*items: Any, name: str = name) -> Any:
            return pad_sequence(list(items), batch_first=True, padding_value=1, padding_side=name)

        args = {"value": 1, "side": side, "multiple": [1, 1]}
        yield from_torch("pad_stack", args, [sample("f32", n, 3) for n in (2, 5, 0, 1)], padded)
        for dtype in ["i32", "u8", "bool"]:
            items = [sample(dtype, n) for n in (3, 7, 1)]
            batch = padded(*map(torch.tensor, items))
            yield case("pad_stack", args | {"multiple": [1]}, dtype, items, batch, oracle="pytorch")

    def to_multiples(*maps: Any) -> Any:
        return torch.stack([F.pad(x, [0, 8 - x.shape[2], 0, 4 - x.shape[1]]) for x in maps])

    args = {"value": 0, "side": "after", "multiple": [1, 4, 4]}
    maps = [sample("f32", 2, 3, 5), sample("f32", 2, 4, 2)]
    yield from_torch("pad_stack", args, maps, to_multiples)


def rows() -> Iterator[Json]:
    counts = [[2, 0, 3], [1, 1, 0], [0, 0, 0]]
    for dim, shape, size in [(1, (3, 3, 2), None), (1, (3, 3, 2), 4), (2, (3, 2, 3), 7)]:

        def regulated(x: Any, dim: int = dim, size: int | None = size) -> Any:
            items = zip(x.movedim(dim, 1), torch.tensor(counts), strict=True)
            y = pad_sequence([item.repeat_interleave(n, 0) for item, n in items], batch_first=True)
            return F.pad(y, [0, 0, 0, (size or y.shape[1]) - y.shape[1]]).movedim(1, dim)

        args: Json = {"dim": dim, "counts": counts, "output_size": size}
        yield from_torch("repeat_rows", args, [sample("f32", *shape)], regulated)

    args = {"dim": 1, "counts": [[1, -1]], "output_size": None}
    inputs = [array(sample("f32", 1, 2))]
    yield {"op": "repeat_rows", "args": args, "dtype": "f32", "inputs": inputs, "error": "negative"}


def windows() -> Iterator[Json]:
    mean, std, margin = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], 12
    images = [sample("u8", *shape, 3) for shape in [(4, 7), (2, 3), (6, 2), (1, 1)]]
    origins, mirrors = [[1, 1], [-1, -1], [4, -2], [3, 0]], [False, True, True, False]

    def transformed(image: Any, origin: list[int], mirror: bool, fill: list[int] | None) -> Any:
        x = torch.tensor(image).permute(2, 0, 1)
        x = vision.pad(x, [margin], fill) if fill else x
        x = vision.normalize(vision.to_dtype(x, torch.float32, scale=True), mean, std)
        x = x if fill else vision.pad(x, [margin])
        x = vision.crop(x, origin[0] + margin, origin[1] + margin, 3, 5)
        return vision.horizontal_flip(x) if mirror else x

    for fill, row_padding in [([114, 0, 255], 0), (None, 5)]:
        args: Json = {"size": [3, 5], "origins": origins, "mirror": mirrors}
        args |= {"row_padding": row_padding, "mean": mean, "std": std}
        args |= {"fill": fill} if fill else {}
        each = zip(images, origins, mirrors, strict=True)
        batch = torch.stack([transformed(x, origin, mirror, fill) for x, origin, mirror in each])
        yield case("image_windows", args, "u8", images, batch, oracle="pytorch", tolerance=2e-6)


def resized_windows() -> Iterator[Json]:
    """Black and white noise, on which a wrong weight, order of the axes or clamp shows most."""
    rng, size, margin = np.random.default_rng(0), [6, 7], 9
    shapes = [(23, 17, 3), (4, 5, 3), (9, 2, 3), (12, 12, 3)]
    images = [(255 * rng.integers(0, 2, shape)).astype(np.uint8) for shape in shapes]
    crops = [[2, 1, 20, 15], [0, 0, 4, 5], [3, 0, 2, 2], [1, 4, 11, 8]]
    sizes, origins = [[6, 7], [11, 13], [7, 82], [3, 4]], [[0, 0], [4, 7], [0, 38], [-2, -1]]
    mirrors = [True, False, False, True]

    def transformed(index: int, name: str, border: str | None) -> Any:
        (top, left, height, width), (y, x) = crops[index], origins[index]
        crop = Image.fromarray(images[index]).crop((left, top, left + width, top + height))
        resized = crop.resize((sizes[index][1], sizes[index][0]), Image.Resampling[name.upper()])
        mode: Json = {"mode": border} if border else {"constant_values": 114}
        padded = np.pad(np.asarray(resized), [(margin, margin), (margin, margin), (0, 0)], **mode)
        window = padded[y + margin :, x + margin :][: size[0], : size[1]]
        return (window[:, ::-1] if mirrors[index] else window).transpose(2, 0, 1) / 255

    filters = ["bilinear", "bicubic", "nearest"]
    borders = [("bilinear", "reflect"), ("bicubic", "edge"), ("nearest", "symmetric")]
    for name, border in [*((name, None) for name in filters), *borders]:
        args: Json = {"size": size, "crops": crops, "resized": sizes, "filter": name}
        args |= {"origins": origins, "mirror": mirrors, "row_padding": 2, "mean": [0], "std": [1]}
        args |= {"border": border} if border else {"fill": [114]}
        batch = np.stack([transformed(i, name, border) for i in range(len(images))]).round(7)
        tolerance = 1e-6 if name == "nearest" else 1.01 / 255
        yield case("image_windows", args, "u8", images, batch, oracle="pillow", tolerance=tolerance)

    args = {"size": size, "crops": [[1, 0, 4, 5]], "origins": [[0, 0]], "mean": [0], "std": [1]}
    refused = {"inputs": [array(images[1])], "error": "the crop is not inside the image"}
    yield {"op": "image_windows", "args": args, "dtype": "u8", **refused}


if __name__ == "__main__":
    write([*stacks(), *rows(), *windows(), *resized_windows()], OUTPUT.with_name("batches.jsonl"))
