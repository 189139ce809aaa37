"""How scripts call an operator. All of it is read off the operator's class, and cached."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar

from explorer.diagnostics import ShapeError, did_you_mean
from explorer.ops.operands import ANNOTATIONS, Kind

T = TypeVar("T")


def _per_class(function: Callable[[Any], T]) -> Callable[[Any], T]:
    return cache(function)  # mypy takes a class that defines __hash__ to be unhashable itself


@lru_cache(maxsize=1024)
def call_form(
    cls: Any, count: int, keywords: tuple[str, ...]
) -> tuple[tuple[str, ...], Mapping[str, Any]]:
    """Checks one way to call an operator. Gives the positions' names, and all the defaults."""
    signature = signature_of(cls)
    bind_arguments(cls.name, signature, (None,) * count, dict.fromkeys(keywords))
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    return tuple(defaults)[:count], defaults


def bind_arguments(
    name: str, signature: inspect.Signature, args: tuple[Any, ...], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """Match a call of `R.<name>` to its parameters, as Python would."""
    for keyword in keywords:
        if keyword not in signature.parameters:
            hint = did_you_mean(keyword, signature.parameters)
            raise ShapeError(f"R.{name} has no parameter `{keyword}`.", hint=hint)
    try:
        bound = signature.bind(*args, **keywords)
    except TypeError as error:
        hint = f"Write R.{name}({', '.join(signature.parameters)})."
        raise ShapeError(f"R.{name}: {error}.", hint=hint) from None
    bound.apply_defaults()
    return dict(bound.arguments)


@_per_class
def signature_of(cls: Any) -> inspect.Signature:
    """How scripts call the operator: its operands, then its attributes."""
    _, _, *operands = inspect.signature(cls.infer).parameters.values()
    parameters = [*operands, *inspect.signature(cls).parameters.values()]
    plain = (p.replace(annotation=p.empty) for p in parameters)
    # An optional operand may come before a required attribute, which Python itself disallows.
    return inspect.Signature(list(plain), __validate_parameters__=False)


@_per_class
def field_types(cls: Any) -> Mapping[str, Any]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


@_per_class
def operand_kinds_of(cls: Any) -> Mapping[str, Kind]:
    kinds = ANNOTATIONS | {annotation | None: kind for annotation, kind in ANNOTATIONS.items()}
    hints = typing.get_type_hints(cls.infer)
    return {name: kinds[hint] for name, hint in hints.items() if name not in ("check", "return")}
