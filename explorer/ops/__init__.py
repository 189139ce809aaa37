"""The operators of the graph language, one file for each family.

Importing a family registers it. `OPERATORS["nn.relu"].call(x)` is what `R.nn.relu(x)` means.
"""

from explorer.ops import (  # noqa: F401
    activations,
    binary,
    calls,
    create,
    effects,
    gather,
    join,
    layout,
    linear_algebra,
    memory,
    moments,
    reduce,
    reshape,
    shape_values,
    slicing,
    softmax,
    unary,
)
from explorer.ops.base import OPERATORS, Operator, TensorOperator

__all__ = ["OPERATORS", "Operator", "TensorOperator"]
