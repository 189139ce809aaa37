"""The plain data in a program: names, and attributes under string keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.diagnostics import ParseError
from explorer.ir.graph import Constant
from explorer.ir.scalar import Literal


def add_attributes(existing: dict[str, Any], new: object) -> None:
    for key, value in _mapping(new).items():
        if key in existing:
            raise ParseError(f"The attribute `{key}` is set twice.")
        if key == "global_symbol" and not (isinstance(value, str) and value):
            raise ParseError("`global_symbol` must be a name, in quotes.")
        existing[key] = value


def to_text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise ParseError(f"{what} must be a string.")
    return value


def _mapping(attrs: object) -> dict[str, Any]:
    if not isinstance(attrs, Mapping) or not all(isinstance(key, str) for key in attrs):
        raise ParseError('Attributes are a dictionary with string keys, as in {"key": 1}.')
    return {key: _value(value) for key, value in attrs.items()}


def _value(value: object) -> Any:
    match value:
        case None | bool() | int() | float() | str() | Literal() | Constant():
            return value
        case np.generic():
            return value.item()
        case list() | tuple():
            return tuple(map(_value, value))
        case Mapping():
            return _mapping(value)
    raise ParseError(
        f"An attribute cannot hold a {type(value).__name__}.",
        hint="Attributes hold numbers, strings, and lists and dictionaries of these.",
    )
