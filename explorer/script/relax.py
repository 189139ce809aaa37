"""`R`: the names that graph functions are written with.

`R.add(x, y)` and the other operators also work from plain Python, where they build a `Call`.
"""

import builtins
import typing

from explorer.diagnostics import UnknownNameError, did_you_mean
from explorer.script import relax_operators, relax_values
from explorer.script.dialects import register_dialect
from explorer.script.ir_builder.relax import dataflow, emit, func_attr, output
from explorer.script.relax_parser import GraphDialect
from explorer.script.relax_types import Any, Callable, Prim, Shape, Tensor, Tuple
from explorer.script.relax_values import const, dtype, match_cast, prim_value, shape

__all__ = [
    "Any",
    "Callable",
    "ExternFunc",
    "Object",
    "Prim",
    "Shape",
    "ShapeExpr",
    "Tensor",
    "Tuple",
    "TupleGetItem",
    "const",
    "dataflow",
    "dtype",
    "emit",
    "func_attr",
    "function",
    "match_cast",
    "output",
    "prim_value",
    "shape",
    "str",
    "tuple",
]

function = register_dialect(
    "relax", GraphDialect(), options={"pure": True, "private": False, "check_well_formed": True}
)

Object = Any
ExternFunc = relax_values.extern_func
ShapeExpr = shape
TupleGetItem = relax_values.tuple_get_item
str = relax_values.str_
tuple = relax_values.tuple_


def __getattr__(name: builtins.str) -> typing.Any:
    try:
        return relax_operators.lookup(name)
    except UnknownNameError as error:
        raise UnknownNameError(error.message, hint=did_you_mean(name, __dir__())) from None


def __dir__() -> list[builtins.str]:
    return sorted({*__all__, *relax_operators.names_under("")})
