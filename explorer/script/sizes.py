"""Sizes as scripts write them: `4`, `T.int64(4)`, `n`, `"n"` or `"n * 2"`."""

import typing
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from explorer.diagnostics import ShapeError
from explorer.ir.arithmetic import as_dim
from explorer.ir.graph import PrimValue
from explorer.ir.scalar import Expr
from explorer.symbolic import Dim, Symbol, is_dim

# The parser at work, if there is one, reads quoted sizes in its own scope.
quoted_reader: ContextVar[Callable[[str], Any] | None] = ContextVar("quoted_reader", default=None)

_shared: WeakValueDictionary[str, Symbol] = WeakValueDictionary()


def shared_symbol(name: str) -> Symbol:
    """Outside a parser there is no scope, so one name is always one symbol."""
    return _shared.setdefault(name, Symbol(name))


def to_size(value: Any) -> Dim:
    if type(value) is int:
        if abs(value) >= 2**63:
            raise ShapeError("A size must fit in 64 bits.")
        return value
    if isinstance(value, typing.TypeVar):
        value = value.__name__
    if isinstance(value, str):
        value = (quoted_reader.get() or _read_without_parser)(value)
    if isinstance(value, PrimValue):
        value = value.expr
    if isinstance(value, np.integer):
        value = int(value)
    dim = as_dim(value, is_size=True) if isinstance(value, Expr) else value
    if not is_dim(dim) or isinstance(dim, bool):
        found = f"this {value.dtype} expression" if isinstance(value, Expr) else repr(value)[:60]
        raise ShapeError(
            f"A size cannot be {found}.",
            hint="A size is a short expression of integers, symbols, + - * // %, T.min and T.max.",
        )
    return dim


def _read_without_parser(text: str) -> Any:
    from explorer.script.program import read_size

    return read_size(text)
