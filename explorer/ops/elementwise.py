"""The families of operators that work on each element alone. Their members are table rows."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.arithmetic import promotion_rank
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Call, Operand, PrimValue, Var
from explorer.ir.types import PrimType, TensorType, Type
from explorer.ops import whole
from explorer.ops.base import Example, ShapePreserving, TensorOperator, operator
from explorer.ops.builtin import Spelling
from explorer.ops.check import ShapeCheck
from explorer.ops.operands import TensorOrScalar, as_tensor
from explorer.ops.precision import working_dtype
from explorer.ops.values import Array


@cache
def _widest(*dtypes: Any) -> str:
    """Cached, since NumPy takes longer to name a dtype than to add two small arrays."""
    return max(map(str, dtypes), key=promotion_rank)


class Elementwise(TensorOperator):
    """Converts the operands to one dtype, applies a function, and converts the result back."""

    on_arrays: ClassVar[Callable[..., Any]]
    on_elements: ClassVar[Callable[..., te.Scalar]]
    gives_bool: ClassVar[bool] = False
    widens: ClassVar[bool] = False  # whether 16-bit floats are worked on as float32

    def dtypes(self, operands: Any) -> tuple[str, str]:
        """The dtype to work in, and that of the result."""
        dtype = _widest(*[x.dtype for x in operands])
        inside = working_dtype(dtype) if self.widens or dtype == "bool" else dtype
        return inside, "bool" if self.gives_bool else dtype

    def reference(self, *operands: Array) -> Any:
        inside, outside = self.dtypes(operands)
        arrays = (np.asarray(x, inside) for x in operands)
        result = np.asarray(type(self).on_arrays(*arrays)).astype(outside, copy=False)
        return result if any(isinstance(x, np.ndarray) for x in operands) else result[()]

    def compute(self, *operands: te.Tensor) -> te.Tensor:
        inside, outside = self.dtypes(operands)

        def element(*values: te.Scalar) -> te.Scalar:
            return type(self).on_elements(*(x.astype(inside) for x in values)).astype(outside)

        return whole.elementwise(self.name.split(".")[-1], element, *operands)

    def check_dtype(self, check: ShapeCheck, x: TensorType) -> None:
        """Refuse a dtype that the function is not defined for."""


class OfFloats(Elementwise):
    widens = True

    def check_dtype(self, check: ShapeCheck, x: TensorType) -> None:
        check.floating(x)


class OfIntegers(Elementwise):
    def check_dtype(self, check: ShapeCheck, x: TensorType) -> None:
        if is_float(x.dtype):
            raise ShapeError(f"it needs integers or booleans, but got {x}.")


class Unary(Elementwise, ShapePreserving):
    examples: ClassVar[tuple[Example, ...]] = (
        Example(("n", 5)),
        Example(()),
        Example((2, "n"), operand_dtype="int32"),
    )

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        self.check_dtype(check, x)
        return TensorType(x.shape, "bool" if self.gives_bool else x.dtype)

    infer_unranked = infer


class FloatUnary(OfFloats, Unary):
    examples = (Example(("n", 5)), Example(()))


class Predicate(Unary):
    gives_bool = True


class Activation(FloatUnary):
    """The same as its base, but for the name of the operand."""

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return super().infer(check, data)


class Arithmetic(Elementwise):
    examples: ClassVar[tuple[Example, ...]] = (
        Example(("n", 5), (5,)),
        Example(("n", 1), ("m",)),
        Example((), (2, 3)),
        Example(("n",), 2.5),
    )

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        # Here a bare integer is an int32 if it fits, as in TVM, so an int64 is printed in full.
        small = {k: v for k, v in given.items() if type(v) is int and -(2**31) <= v < 2**31}
        return {name: np.int32(value) for name, value in small.items()}

    def spell(self, call: Call) -> Spelling:
        return self.name, tuple(x.expr if isinstance(x, PrimValue) else x for x in call.args), {}

    def infer(self, check: ShapeCheck, x1: TensorOrScalar, x2: TensorOrScalar) -> Type:
        a, b = as_tensor(x1), as_tensor(x2)
        self.check_dtype(check, a)
        dtype = "bool" if self.gives_bool else check.same_dtype(a, b)
        if dtype and not (isinstance(x1, TensorType) or isinstance(x2, TensorType)):
            return PrimType(dtype)
        if a.shape is None or b.shape is None:
            return TensorType(dtype=dtype)
        return TensorType(check.broadcast_shapes(a.dims, b.dims), dtype)

    infer_unranked = infer

    def shape_var(self, args: tuple[Operand, ...], views: list[Any]) -> Var | None:
        a, b = map(as_tensor, views)
        return a.shape_var if a.shape_var is b.shape_var else None


class FloatArithmetic(OfFloats, Arithmetic):
    pass


class Bitwise(OfIntegers, Arithmetic):
    examples = (Example(("n", 5), (5,), operand_dtype="int32"),)


class Comparison(Arithmetic):
    gives_bool = True


def row(
    name: str,
    family: type[Elementwise],
    doc: str,
    on_arrays: Callable[..., Any],
    on_elements: Callable[..., te.Scalar],
) -> None:
    """Define an operator by its NumPy function and its function on elements."""
    class_name = name.split(".")[-1].title().replace("_", "")
    members = {"__doc__": doc, "on_arrays": on_arrays, "on_elements": on_elements}
    # The class lives in the module of the table, where pickle and the manual look for it.
    table = sys._getframe(1).f_globals
    members["__module__"] = table["__name__"]
    table[class_name] = operator(name)(type(class_name, (family,), members))
