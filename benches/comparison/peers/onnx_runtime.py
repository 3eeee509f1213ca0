"""ONNX Runtime on the CPU, with its inputs and its output bound, so that neither is copied."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime

from ..settings import Settings
from ..workload import Json, Workload
from . import arrays, portable
from . import onnx_graph as xp
from .case import Case, Form, Job, Started
from .onnx_graph import Value

FATAL_ONLY = 4


def start(settings: Settings) -> Started:
    # A form that fails is reported once, by its caller.
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    return Started(onnxruntime.__version__)


def moves_bf16(workload: Workload) -> bool:
    """Several operators lack bf16, but move its bits as well if they are called f16."""
    computes = workload.op in ("normalize", "to_tensor", "slice_sum", "reduce_pattern")
    return workload.dtype == "bf16" and not computes and not workload.args.get("value")


def forms(case: Case) -> dict[str, Form]:
    workload = replace(case.workload, dtype="f16") if moves_bf16(case.workload) else case.workload
    shared = portable.forms(xp, workload) | portable.pattern("einops.array_api", workload)
    return operators(workload) | shared


def operators(workload: Workload) -> dict[str, Form]:
    """The operators that do an op at once, for the arguments and dtypes that they take."""
    op, args, dtype, rank = workload.op, workload.args, workload.dtype, len(workload.shapes[0])
    if op == "pad" and dtype in ("f32", "f64", "f16", "i64", "i32", "i8", "u8"):
        modes = portable.pad_modes(args)
        return {"Pad": lambda x: pad(x, args)} if modes and "symmetric" not in modes else {}
    if op == "repeat" and isinstance(args["counts"], int) and args["dim"] is not None:
        return {"Resize": lambda x: resize(x, args)} if dtype in ("f32", "u8") else {}
    if op in ("depth_to_space", "space_to_depth") and rank == 4 and dtype in ("f32", "f64", "u8"):
        plain = not (args.get("swap_hw") or args.get("channels_last"))
        square = args["block"] == args["block"][:1] * 2
        if plain and square and op == "depth_to_space":
            return {"DepthToSpace": lambda x: depth_to_space(x, args)}
        if plain and square and args["order"] == "dcr" and dtype != "u8":
            return {"SpaceToDepth": lambda x: space_to_depth(x, args)}
    if op == "to_tensor" or op == "normalize" and dtype == "f32" and "dim" not in args:
        return {"BatchNormalization": lambda x: normalize(x, workload)}
    return {}


def pad(x: Value, args: Json) -> Value:
    value = xp.asarray(arrays.convert(args.get("value", 0), x.dtype))
    for mode, widths in portable.pad_modes(args).items():
        shape = [length + sum(pair) for length, pair in zip(x.shape, widths, strict=True)]
        pads = xp.integers([pair[side] for side in (0, 1) for pair in widths])
        x = xp.apply("Pad", [x, pads, value], shape, mode=mode)
    return x


def resize(x: Value, args: Json) -> Value:
    axis = args["dim"] % x.ndim
    shape = xp.resized(x, axis, x.shape[axis] * args["counts"])
    scales = xp.asarray(np.divide(shape, x.shape, dtype=np.float32))
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return xp.apply("Resize", [x, None, scales], shape, **nearest)


def depth_to_space(x: Value, args: Json) -> Value:
    (n, c, h, w), size = x.shape, args["block"][0]
    shape = [n, c // size**2, h * size, w * size]
    return xp.apply("DepthToSpace", [x], shape, blocksize=size, mode=args["order"].upper())


def space_to_depth(x: Value, args: Json) -> Value:
    (n, c, h, w), size = x.shape, args["block"][0]
    return xp.apply("SpaceToDepth", [x], [n, c * size**2, h // size, w // size], blocksize=size)


def normalize(x: Value, workload: Workload) -> Value:
    """One pass, where `Sub` and `Div` take two."""
    if workload.op == "to_tensor":
        x = xp.astype(xp.permute_dims(x, portable.planes(x.ndim)), xp.F32)
    batch = xp.reshape(x, [int(np.prod(x.shape[:-3])), *x.shape[-3:]])
    mean, std = (np.resize(values, x.shape[-3]) for values in portable.statistics(workload))
    terms = [np.ones_like(mean), np.zeros_like(mean), mean, std**2]
    inputs = [batch, *(xp.asarray(term.astype(np.float32)) for term in terms)]
    return xp.reshape(xp.apply("BatchNormalization", inputs, batch.shape, epsilon=0.0), x.shape)


def job(form: Form, case: Case) -> Job:
    as_f16 = moves_bf16(case.workload)
    stored = [x.view(np.float16) if as_f16 else x for x in case.inputs]
    leaves = inputs = [xp.leaf("input", x) for x in stored]
    if case.workload.permuted:
        inputs = [xp.permute_dims(x, [0, x.ndim - 1, *range(1, x.ndim - 1)]) for x in leaves]
    y = form(*inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = case.settings.threads, FATAL_ONLY
    model = xp.model(leaves, y).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def memory(x: Any) -> tuple[Any, ...]:
        return "cpu", 0, xp.element_type(x.dtype), x.shape, x.ctypes.data

    binding, output = session.io_binding(), np.zeros(y.source.shape, y.dtype)
    for i, x in enumerate(stored):
        binding.bind_input(f"input{i}", *memory(x))
    binding.bind_output(session.get_outputs()[0].name, *memory(output))
    result = output.reshape(y.shape).view(arrays.BF16 if as_f16 else y.dtype)
    # The second closure also keeps the bound output alive.
    return Job(lambda: session.run_with_iobinding(binding), lambda _: [result])
