"""Operators that are called for what they do, not for what they return."""

from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call, Operand, Tuple
from explorer.ir.inference import type_of
from explorer.ir.relations import Fit, fit
from explorer.ir.types import VOID, PrimType, TensorType, Type
from explorer.ops.base import operator
from explorer.ops.builtin import Builtin, Spelling
from explorer.ops.operands import Kind, to_operand


@operator("print")
class Print(Builtin):
    """Prints the values, in place of the `{}`s of `format` or else with spaces between."""

    is_pure = False

    @classmethod
    def build(cls, *values: Any, format: Any = "") -> Call:
        shown = (to_operand(value, Kind.TENSOR_OR_SCALAR) for value in values)
        return Call(cls(), (to_operand(format), *shown))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return VOID

    def spell(self, call: Call) -> Spelling:
        return self.name, call.args[1:], {"format": call.args[0]}


@operator("assert_op")
class AssertOp(Builtin):
    """Stops the run with a message, formatted as by `print`, unless `condition` holds."""

    is_pure = False

    @classmethod
    def build(cls, condition: Any, format_args: Any = None, format: Any = "") -> Call:
        values = to_operand(() if format_args is None else format_args)
        listed = values.fields if isinstance(values, Tuple) else (values,)
        return Call(cls(), (to_operand(condition), to_operand(format), *listed))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        actual = type_of(args[0])
        if actual != PrimType("bool") and fit(actual, TensorType((), "bool")) is Fit.NEVER:
            raise ShapeError(f"R.assert_op: the condition must be one boolean, but is {actual}.")
        return VOID

    def spell(self, call: Call) -> Spelling:
        condition, format, *values = call.args
        return self.name, (condition, values) if values else (condition,), {"format": format}
