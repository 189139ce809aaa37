"""The operators of the graph language, one file for each family.

Importing a family registers it. `OPERATORS["nn.relu"].call(x)` is what `R.nn.relu(x)` means.
"""

from explorer.ops import (  # noqa: F401
    calls,
    create,
    effects,
    elementwise,
    layout,
    linear_algebra,
    memory,
    reduce,
    shape_values,
    softmax,
)
from explorer.ops.base import OPERATORS, Operator, TensorOperator

__all__ = ["OPERATORS", "Operator", "TensorOperator"]
