"""Writes the project's own conformance cases of `resize`, with results from PyTorch and ONNX.

python scripts/make_resize_cases.py
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from make_cases import OUTPUT, Json, array, case, from_torch, sample, write
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

# PyTorch finds its weights in f32, and we in f64.
TOLERANCE = 1e-4
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def interpolate(x: Any, args: Json) -> Any:
    """`F.interpolate` on any axes."""
    dims = [dim % x.ndim for dim in args["dims"]]
    last = list(range(x.ndim - len(dims), x.ndim))
    options = {key: value for key, value in args.items() if key not in ("library", "dims")}
    if args["mode"] == "linear":
        options["mode"] = LINEAR[len(dims)]
    x = x.movedim(dims, last)
    y = F.interpolate(x.reshape(1, -1, *x.shape[-len(dims) :]), **options)
    return y.reshape(*x.shape[: -len(dims)], *y.shape[2:]).movedim(last, dims)


def pytorch(shape: list[int], dims: list[int], mode: str, **more: Any) -> Json:
    args = {"library": "pytorch", "dims": dims, "mode": mode, **more}
    tolerance = 0 if mode.startswith("nearest") else TOLERANCE
    resized = partial(interpolate, args=args)
    found = from_torch("resize", args, [sample("f32", *shape)], resized, tolerance=tolerance)
    return found | {"grad_tolerance": TOLERANCE}


def pytorch_cases() -> Iterator[Json]:
    for mode in ["nearest", "nearest-exact", "linear", "area"]:
        yield pytorch([2, 7], [-1], mode, size=[10])
        yield pytorch([3, 5, 4], [0, 1], mode, scale_factor=[1.7, 0.7])
        yield pytorch([2, 3, 4], [2, 0, 1], mode, size=[3, 5, 2])
    for mode in ["linear", "bicubic"]:
        for corners, antialias in [(False, False), (True, False), (False, True), (True, True)]:
            flags = {"align_corners": corners, "antialias": antialias}
            yield pytorch([11, 3], [0, 1], mode, size=[4, 7], **flags)
            yield pytorch([4, 9], [-2, -1], mode, scale_factor=[1.6, 0.4], **flags)
    # These differ from the exact indices.
    yield pytorch([2], [0], "nearest", size=[82])
    yield pytorch([2], [0], "nearest-exact", size=[61])

    # The scale is not 1, but the length stays. PyTorch's gradients do not match its values there.
    for mode, antialias in [
        ("nearest", False),
        ("linear", False),
        ("bicubic", False),
        ("bicubic", True),
    ]:
        args: Json = {"library": "pytorch", "dims": [0, 1], "mode": mode, "antialias": antialias}
        args["scale_factor"], x = [2.0, 1.25], sample("f32", 2, 3)
        y = interpolate(torch.tensor(x), args)
        yield case("resize", args, "f32", [x], y, oracle="pytorch", tolerance=TOLERANCE)

    args = {"library": "pytorch", "dims": [0, 1], "mode": "nearest", "size": [5, 3]}
    for dtype in ["i32", "u8", "bool"]:
        x = sample(dtype, 3, 4, 2)
        y = interpolate(torch.tensor(x.astype(np.float32)), args).numpy().astype(x.dtype)
        yield case("resize", args, dtype, [x], y, oracle="pytorch")
    args, x = args | {"mode": "bicubic", "antialias": True}, sample("f64", 3, 8)
    y = interpolate(torch.tensor(x), args)
    yield case("resize", args, "f64", [x], y, oracle="pytorch", tolerance=1e-12)


def onnx(shape: list[int], **args: Any) -> Json:
    """The reference implementation's result, which ONNX Runtime must give too."""
    x, key = sample("f32", 1, 1, *shape), "scales" if "scales" in args else "sizes"
    target = np.array(args[key], np.float32 if key == "scales" else np.int64)
    names = ["x", "", key] if key == "scales" else ["x", "", "", key]
    attributes = {name: value for name, value in args.items() if name != key}
    node = helper.make_node("Resize", names, ["y"], axes=[2, 3], **attributes)
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4)] for name in "xy"]
    graph = helper.make_graph(
        [node], "resize", ends[0], ends[1], [numpy_helper.from_array(target, key)]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    y = np.asarray(ReferenceEvaluator(model).run(None, {"x": x}))[0]
    other = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]
    np.testing.assert_allclose(other, y, TOLERANCE, TOLERANCE, err_msg=str(args))
    args = {"library": "onnx", "dims": [2, 3], **args}
    return case("resize", args, "f32", [x], y, oracle="onnx", tolerance=TOLERANCE)


def onnx_cases() -> Iterator[Json]:
    coordinate_modes = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]
    for coordinates in [*coordinate_modes, "align_corners"]:
        placed = partial(onnx, coordinate_transformation_mode=coordinates)
        scaled = partial(placed, scales=[1.5, 0.75])
        yield scaled([3, 6], mode="linear")
        yield scaled([3, 6], mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
        yield placed([4, 3], mode="linear", sizes=[1, 7])
        yield placed([9, 3], mode="cubic", sizes=[4, 5], antialias=1)
        yield placed([9, 3], mode="linear", sizes=[4, 5], antialias=1, exclude_outside=1)
        for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
            yield placed([3, 6], mode="nearest", sizes=[6, 3], nearest_mode=rounding)
    # In f32, output 9 lies just short of the middle of two inputs.
    tied = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "round_prefer_ceil"}
    yield onnx([10, 1], mode="nearest", sizes=[12, 1], **tied)
    for policy in ["not_larger", "not_smaller"]:
        yield onnx([4, 5], mode="linear", sizes=[7, 3], keep_aspect_ratio_policy=policy)


def errors() -> Iterator[Json]:
    reasons: list[tuple[str, Json]] = [
        ("a negative scale", {"dims": [0], "scale_factor": [-1.0]}),
        ("an axis out of range", {"dims": [2], "size": [3]}),
        ("antialias on a nearest resize", {"dims": [0], "size": [3], "antialias": True}),
    ]
    for reason, more in reasons:
        args, inputs = (
            {"library": "pytorch", "mode": "nearest", **more},
            [array(sample("f32", 2, 2))],
        )
        yield {"op": "resize", "args": args, "dtype": "f32", "inputs": inputs, "error": reason}


if __name__ == "__main__":
    write([*pytorch_cases(), *onnx_cases(), *errors()], OUTPUT.with_name("resize.jsonl"))
