"""Builds ONNX graphs. This module is the array API namespace of its `Value`s."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from . import arrays

OPSET, IR_VERSION = 21, 10
F32 = np.dtype(np.float32)


@dataclass(eq=False)
class Node:
    op: str
    """An operator, or "input"."""
    shape: tuple[int, ...]
    dtype: Any
    inputs: Sequence["Node | None"] = ()
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Value:
    """A node's result in any shape.

    The `Reshape` is added only once an operator reads the value. It costs nothing inside a graph,
    but would be a copy at its end.
    """

    source: Node
    shape: tuple[int, ...]

    @property
    def dtype(self) -> Any:
        return self.source.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def node(self) -> Node:
        if self.shape == self.source.shape:
            return self.source
        return Node("Reshape", self.shape, self.dtype, [self.source, integers(self.shape).source])

    def __array_namespace__(self) -> Any:
        return sys.modules[__name__]

    def __getitem__(self, slices: tuple[slice, ...]) -> "Value":
        axis = len(slices) - 1
        span = range(self.shape[axis])[slices[axis]]
        bounds = [integers([bound]) for bound in (span.start, span.stop, axis)]
        return apply("Slice", [self, *bounds], resized(self, axis, len(span)))

    def __add__(self, other: "Value") -> "Value":
        return computed("Add", [self, other], self.shape)

    def __sub__(self, other: "Value") -> "Value":
        return computed("Sub", [self, other], self.shape)

    def __truediv__(self, other: "Value") -> "Value":
        return computed("Div", [self, other], self.shape)


def leaf(op: str, like: Any, **attributes: Any) -> Value:
    return Value(Node(op, like.shape, like.dtype, attributes=attributes), like.shape)


def apply(
    op: str, inputs: Sequence[Value | None], shape: Sequence[int], **attributes: Any
) -> Value:
    """The result has the first input's dtype."""
    assert inputs[0] is not None
    nodes = [value.node() if value else None for value in inputs]
    return Value(Node(op, tuple(shape), inputs[0].dtype, nodes, attributes), tuple(shape))


def computed(op: str, inputs: list[Value], shape: Sequence[int], **attributes: Any) -> Value:
    """ONNX Runtime has no arithmetic in bf16 on the CPU, so that goes through f32."""
    wide = [astype(x, F32) if x.dtype == arrays.BF16 else x for x in inputs]
    return astype(apply(op, wide, shape, **attributes), inputs[0].dtype)


def element_type(dtype: Any) -> int:
    return int(
        TensorProto.BFLOAT16 if dtype == arrays.BF16 else helper.np_dtype_to_tensor_dtype(dtype)
    )


def resized(x: Value, axis: int, length: int) -> list[int]:
    return [*x.shape[:axis], length, *x.shape[axis + 1 :]]


def integers(values: Sequence[int]) -> Value:
    return asarray(np.array(values, np.int64))


def asarray(x: Any) -> Value:
    tensor = helper.make_tensor("", element_type(x.dtype), x.shape, x.tobytes(), raw=True)
    return leaf("Constant", x, value=tensor)


def astype(x: Value, dtype: Any) -> Value:
    if x.dtype == dtype:
        return x
    before = x.source.inputs[0] if x.source.op == "Cast" else None
    if before and before.dtype == dtype:
        return Value(before, x.shape)
    return Value(Node("Cast", x.shape, dtype, [x.node()], {"to": element_type(dtype)}), x.shape)


def reshape(x: Value, shape: Sequence[int]) -> Value:
    return Value(x.source, tuple(shape))


def expand_dims(x: Value, axis: int) -> Value:
    return reshape(x, [*x.shape[:axis], 1, *x.shape[axis:]])


def permute_dims(x: Value, axes: Sequence[int]) -> Value:
    return apply("Transpose", [x], [x.shape[axis] for axis in axes], perm=list(axes))


def broadcast_to(x: Value, shape: Sequence[int]) -> Value:
    return apply("Expand", [x, integers(shape)], shape)


def concat(parts: list[Value], axis: int) -> Value:
    length = np.sum([part.shape[axis] for part in parts]).item()
    return apply("Concat", parts, resized(parts[0], axis, length), axis=axis)


def flip(x: Value, axes: Sequence[int]) -> Value:
    starts, ends, steps = ([bound] * len(axes) for bound in (-1, -sys.maxsize, -1))
    return apply("Slice", [x, *map(integers, (starts, ends, axes, steps))], x.shape)


def take(x: Value, indices: Value, axis: int) -> Value:
    return apply("Gather", [x, indices], resized(x, axis, indices.shape[0]), axis=axis)


def reduced(op: str, x: Value, axis: Sequence[int]) -> Value:
    shape = [length for i, length in enumerate(x.shape) if i not in axis]
    return computed(op, [x, integers(axis)], shape, keepdims=0)


sum, mean, max, min = (partial(reduced, f"Reduce{name}") for name in ("Sum", "Mean", "Max", "Min"))


def model(inputs: list[Value], output: Value) -> Any:
    """Its inputs are called `input0` and so on. The output has the shape of `output.source`."""
    names: dict[Node, str] = {x.source: f"input{i}" for i, x in enumerate(inputs)}
    nodes = []

    def visit(node: Node | None) -> str:
        if node and node not in names:
            operands = list(map(visit, node.inputs))
            names[node] = f"value{len(names)}"
            nodes.append(helper.make_node(node.op, operands, [names[node]], **node.attributes))
        return names[node] if node else ""

    def declared(node: Node) -> Any:
        return helper.make_tensor_value_info(visit(node), element_type(node.dtype), node.shape)

    result = output.source
    if result.op == "input":
        result = apply("Identity", [Value(result, result.shape)], result.shape).source
    ends = [declared(x.source) for x in inputs], [declared(result)]
    graph = helper.make_graph(nodes, "workload", *ends)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
