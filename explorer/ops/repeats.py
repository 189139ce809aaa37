"""Networks repeat their layers, so calls that are alike share their operator and their type."""

from typing import Any

from explorer.ir.graph import Constant, Operand, ShapeValue, Var
from explorer.ir.inference import type_of
from explorer.ir.types import ShapeType, TensorType
from explorer.symbolic import Compound

MOST_SHARED = 2048
_shared_operators: dict[tuple[type, str], Any] = {}


def operator_with(cls: Any, attributes: dict[str, Any]) -> Any:
    """Checking attributes is slow, so equal ones that are written as literals share an operator."""
    if attributes and not _is_literal([*attributes.values()]):
        return cls(**attributes).normalised()
    if (made := _shared_operators.get(key := (cls, repr(attributes)))) is None:
        if len(_shared_operators) >= MOST_SHARED:
            _shared_operators.clear()
        made = _shared_operators[key] = cls(**attributes).normalised()
    return made


def _is_literal(value: object) -> bool:
    if type(value) is list or type(value) is tuple:
        return all(map(_is_literal, value))
    return value is None or type(value) in (int, str, bool, float)


def plain_type(operand: Operand) -> TensorType | ShapeType | None:
    """The operand's type, if a result can depend on nothing else about it."""
    if type(operand) is ShapeValue:
        return None if Compound in map(type, operand.dims) else ShapeType(operand.dims)
    if type(operand) not in (Var, Constant) or type(tensor := type_of(operand)) is not TensorType:
        return None
    # Equal compound sizes may be spelled differently.
    return None if Compound in map(type, tensor.shape or ()) else tensor
