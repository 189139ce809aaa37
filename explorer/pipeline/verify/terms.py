"""How many terms an operator adds up for each element of its result."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.ops import TensorOperator

_KIN = {
    "convolution_transposed": "convolution",
    "diagonals": "create",
    "gather_nd": "gather",
    "pooling_adaptive": "pooling",
}


def family_of(op: TensorOperator) -> str:
    """The file of `ops/` that defines it or its kin, such as "convolution"."""
    file = type(op).__module__.rpartition(".")[2]
    return _KIN.get(file, file)


def terms_of(op: TensorOperator, args: Sequence[Any], size: int, passes_once: bool = False) -> int:
    """`size` counts the result's elements. With `passes_once`, a shared total counts only once."""
    parts = (part for arg in args for part in (arg if type(arg) is tuple else (arg,)))
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if not arrays or not size:
        return 1
    first, family = arrays[0], family_of(op)
    if op.name == "matmul":
        return int(first.shape[-1])
    if family == "convolution":
        return arrays[1].size // max(min(arrays[1].shape[:2]), 1) or 1
    if family == "einsum":
        return math.isqrt(math.prod(array.size for array in arrays) // size) + first.size // size
    if family == "attention":
        return int(max(arrays[1].shape[1:], default=1) + first.shape[-1])
    if family == "pooling" and hasattr(op, "pool_size"):
        return int(math.prod(op.pool_size))
    if family in ("softmax", "normalization", "scan") and not passes_once and first.ndim:
        axes = getattr(op, "axes", getattr(op, "axis", None))
        if op.name == "nn.batch_norm" or axes is None:
            return first.size if getattr(op, "training", True) else 1
        return math.prod(first.shape[axis] for axis in np.atleast_1d(axes))
    return max(first.size // size, 1) if family != "gather" else 1
