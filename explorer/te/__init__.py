"""Tensor expressions: define a tensor element by element, and get the loops that compute it."""

from explorer.te.kernel import create_prim_func
from explorer.te.procedure import Procedure
from explorer.te.reduction import Index, Reduction, max, min, prod, reduce_axis, sum
from explorer.te.scalar import Scalar, const, every, exp, if_then_else, intrinsic, maximum, minimum
from explorer.te.tensor import Tensor, compute, placeholder, var

__all__ = [
    "Index",
    "Procedure",
    "Reduction",
    "Scalar",
    "Tensor",
    "compute",
    "const",
    "create_prim_func",
    "every",
    "exp",
    "if_then_else",
    "intrinsic",
    "max",
    "maximum",
    "min",
    "minimum",
    "placeholder",
    "prod",
    "reduce_axis",
    "sum",
    "var",
]
