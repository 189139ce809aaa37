"""Operators that make a tensor from attributes, a shape or a few numbers."""

from typing import Any

import numpy as np

from explorer.diagnostics import ParseError, ShapeError
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ir.dtypes import is_float
from explorer.ir.graph import ShapeValue
from explorer.ops.values import Array


@converts("Constant", 11, 12, 13, 19, 21, 23, 24, 25)
def constant(g: Graph, **attributes: Any) -> Tensor:
    match list(attributes.items()):
        case [("value" | "sparse_value", array)]:
            return g.constant(array)
        case [("value_int" | "value_ints", numbers)]:
            return g.constant(np.array(numbers, "int64"))
        case [("value_float" | "value_floats", numbers)]:
            return g.constant(np.array(numbers, "float32"))
    raise ParseError("A Constant must have exactly one value, made of numbers.")


@converts("ConstantOfShape", 9, 20, 21, 23, 24, 25)
def constant_of_shape(g: Graph, shape: Tensor, *, value: Array | None = None) -> Tensor:
    fill = np.zeros((), "float32") if value is None else value
    if fill.size != 1:
        raise ShapeError(f"`value` must have one element, but has {fill.size}.")
    return g.call("full", ShapeValue(tuple(g.sizes(shape, "shape"))), g.constant(fill.reshape(())))


@converts("Range", 11, 27)
def arange(g: Graph, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    dtype, bounds = start.dtype, [x.reshape() for x in (start, limit, delta)]
    known = [x.data.item() for x in bounds if x.data is not None]
    are_sizes = not is_float(dtype) and len(known) == 3
    if are_sizes and (isinstance(known[2], int) or g.proves(known[2], ">=", 0)):
        result = g.call("arange", *known, dtype=dtype)
        result.counts = known[::2] == [0, 1]
        return result

    wide = "float64" if is_float(dtype) else "int64"
    start, limit, delta = (x.astype(wide) for x in bounds)
    if is_float(dtype):
        count = ((limit - start) / delta).apply("ceil").astype("int64")
    else:
        count = -((start - limit) // delta)
    [length] = g.sizes(count.at_least(0), "count")
    steps: Tensor = start + g.call("arange", length, dtype=wide) * delta
    return steps.astype(dtype)
