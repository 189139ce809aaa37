"""The operators of the graph language, one file for each family.

Importing a family registers it. `OPERATORS["nn.relu"].call(x)` is what `R.nn.relu(x)` means.
"""

from explorer.ir.graph import INFIX
from explorer.ops import (  # noqa: F401
    activations,
    attention,
    binary,
    calls,
    convolution,
    convolution_transposed,
    create,
    diagonals,
    effects,
    einsum,
    gather,
    gather_nd,
    join,
    layout,
    linear_algebra,
    losses,
    memory,
    moments,
    normalization,
    pooling,
    pooling_adaptive,
    quantize,
    reduce,
    reshape,
    scan,
    scatter,
    search,
    shape_values,
    slicing,
    softmax,
    sorting,
    unary,
)
from explorer.ops.base import OPERATORS, Operator, TensorOperator

__all__ = ["OPERATORS", "Operator", "TensorOperator"]

_SIGNS = {
    **{"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "floor_divide"},
    **{"%": "mod", "**": "power", "@": "matmul", "unary -": "negative"},
    **{"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"},
    **{"==": "equal", "!=": "not_equal"},
}
INFIX.update({sign: OPERATORS[name].call for sign, name in _SIGNS.items()})
