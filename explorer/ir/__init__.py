"""The two levels of a program: graphs of tensors (`graph`) and loops over buffers (`loops`).

Every node is immutable. The names here are the public ones, which your own passes match on and
build. Inside explorer, import names from the file that defines them.
"""

from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Body,
    Call,
    Constant,
    DTypeValue,
    ExternFunc,
    Function,
    GetItem,
    GlobalVar,
    If,
    MatchCast,
    PrimValue,
    ShapeValue,
    StringValue,
    Tuple,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.types import (
    AnyType,
    FuncType,
    PrimType,
    ShapeType,
    StringType,
    TensorType,
    TupleType,
)

__all__ = [
    "AnyType",
    "Binding",
    "BindingBlock",
    "Body",
    "Call",
    "Constant",
    "DTypeValue",
    "ExternFunc",
    "FuncType",
    "Function",
    "GetItem",
    "GlobalVar",
    "If",
    "MatchCast",
    "PrimType",
    "PrimValue",
    "ShapeType",
    "ShapeValue",
    "StringType",
    "StringValue",
    "TensorType",
    "Tuple",
    "TupleType",
    "Var",
    "type_of",
]
