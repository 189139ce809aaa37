"""Checking the attributes that a user typed against an operator's field annotations."""

import numbers
import types
import typing
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from explorer.diagnostics import ShapeError, did_you_mean
from explorer.ir.dtypes import DTYPES
from explorer.ir.graph import DTypeValue, PrimValue, StringValue, Tuple
from explorer.ir.scalar import Literal as Number

DType: TypeAlias = Annotated[str, "dtype"]


def convert(name: str, value: Any, annotation: Any) -> Any:
    """`value` in the one form that `annotation` stores, so that equal attributes are equal."""
    value = _plain(value)
    if isinstance(value, np.dtype):
        value = value.name
    if isinstance(value, str) and value in ("void", "") and annotation == DType | None:
        return None  # how older scripts say "no dtype"
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    options = typing.get_args(annotation) if is_union else (annotation,)
    for option in options:
        if (converted := _convert(value, option)) is not NotImplemented:
            return converted
    hint = did_you_mean(value, DTYPES) if DType in options and isinstance(value, str) else None
    wanted = " or ".join(map(_describe, options))
    raise ShapeError(f"`{name}` must be {wanted}, but is {value!r}.", hint=hint)


def _plain(value: Any) -> Any:
    match value:
        case Number(plain) | StringValue(plain) | DTypeValue(plain):
            return plain
        case PrimValue(inner) | Tuple(inner):
            return _plain(inner)
        case list() | tuple():
            return tuple(map(_plain, value))
    return value


def _convert(value: Any, option: Any) -> Any:
    origin, arguments = typing.get_origin(option), typing.get_args(option)
    if origin is tuple:
        items = [
            _convert(v, arguments[0]) for v in (value if isinstance(value, tuple) else [value])
        ]
        return NotImplemented if any(item is NotImplemented for item in items) else tuple(items)
    if option == DType or origin is Literal:
        allowed = DTYPES if option == DType else arguments
        return value if isinstance(value, str) and value in allowed else NotImplemented
    if option is bool:
        return bool(value) if isinstance(value, int) and value in (0, 1) else NotImplemented
    if option in (int, float):
        fits = isinstance(value, numbers.Integral if option is int else numbers.Real)
        fits = fits and not (isinstance(value, int) and abs(value) >= 2**63)
        return option(value) if fits else NotImplemented
    return value if isinstance(value, option) else NotImplemented


def _describe(option: Any) -> str:
    if typing.get_origin(option) is Literal:
        return " or ".join(f'"{choice}"' for choice in typing.get_args(option))
    if typing.get_origin(option) is tuple:
        return f"a list in which each is {_describe(typing.get_args(option)[0])}"
    words = {int: "an integer", float: "a number", bool: "True or False", str: "a string"}
    return "a dtype" if option == DType else words.get(option, "None")
