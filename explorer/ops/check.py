"""What an operator may ask while it works out its result type."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.diagnostics import ShapeError
from explorer.ir.dtypes import is_float, is_integer
from explorer.ir.types import TensorType
from explorer.symbolic import Dim, Relation, Symbol, bcast, bounds, constant_difference

_MUST_BROADCAST = "sizes that broadcast must be equal or 1"


@dataclass(frozen=True)
class Requirement(Relation):
    """Something that sizes must satisfy, and that could not be proved while compiling."""

    why: str


class ShapeCheck:
    """Refuses what is certainly wrong, and records in `requirements` what only might be."""

    def __init__(self) -> None:
        self.requirements: list[Requirement] = []
        self.unknowns: set[Symbol] = set()

    def unknown(self, at_most: Dim | None = None) -> Dim:
        """A size that types cannot state. A result that depends on it keeps only its rank."""
        self.unknowns.add(size := Symbol("?"))
        return size

    def equal(self, a: Dim, b: Dim, why: str) -> Dim:
        """Require `a == b`, and return `a`. `why` reads like "the inner dimensions must match"."""
        if a != b:
            if constant_difference(a, b):
                raise ShapeError(f"{why}, but they are {a} and {b}.")
            self.requirements.append(Requirement(a, "==", b, why))
        return a

    def at_least(self, a: Dim, b: Dim, why: str) -> None:
        """Require `a >= b`."""
        margin = bounds(a - b)
        if margin.high < 0:
            raise ShapeError(f"{why}, but {a} is less than {b}.")
        if margin.low < 0:
            self.requirements.append(Requirement(a, ">=", b, why))

    def broadcast(self, a: Dim, b: Dim) -> Dim:
        """The size of an axis on which sizes `a` and `b` meet."""
        if a == b or 1 in (a, b):
            return b if a == 1 else a
        why = _MUST_BROADCAST
        if isinstance(a, int) and isinstance(b, int):
            raise ShapeError(f"{why}, but they are {a} and {b}.")
        self.requirements.append(Requirement(a, "broadcasts with", b, why))
        return self.unknown()

    def broadcast_shapes(self, *shapes: Sequence[Dim]) -> tuple[Dim, ...]:
        """NumPy's rule: align the shapes on the right and broadcast each axis."""
        result: list[Dim] = [1] * max(map(len, shapes))
        for shape in shapes:
            for axis in range(-len(shape), 0):
                result[axis] = self.broadcast(result[axis], shape[axis])
        return tuple(result)

    def axis(self, axis: int, ndim: int) -> int:
        """`axis` counted from the front."""
        if not -ndim <= axis < ndim:
            raise ShapeError(f"axis {axis} does not exist in a tensor of rank {ndim}.")
        return axis % ndim

    def axes(self, axes: Sequence[int], ndim: int) -> tuple[int, ...]:
        """Distinct axes, counted from the front."""
        counted = tuple(self.axis(axis, ndim) for axis in axes)
        if len(set(counted)) < len(counted):
            raise ShapeError(f"the axes {list(axes)} name one axis twice.")
        return counted

    def floating(self, x: TensorType) -> None:
        if x.dtype and not is_float(x.dtype):
            hint = 'Convert it first, as in R.astype(x, "float32").'
            raise ShapeError(f"it needs a floating-point tensor, but got {x}.", hint=hint)

    def integer(self, x: TensorType) -> None:
        if x.dtype and not is_integer(x.dtype):
            raise ShapeError(f"it needs an integer tensor, but got {x}.")

    def same_dtype(self, *tensors: TensorType) -> str | None:
        """The dtype that all share; None if that of any is unknown."""
        known = list(dict.fromkeys(x.dtype for x in tensors if x.dtype))
        if len(known) > 1:
            hint = "Convert one with R.astype, or give R.const the dtype."
            raise ShapeError(f"the operands are {known[0]} and {known[1]}.", hint=hint)
        return known[0] if all(x.dtype for x in tensors) else None


class ExactCheck(ShapeCheck):
    """Says what a broadcast gives, where the types of TVM would forget."""

    def broadcast(self, a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return super().broadcast(a, b)
        if a != b and 1 not in (a, b):
            self.requirements.append(Requirement(a, "broadcasts with", b, _MUST_BROADCAST))
        return bcast(a, b)
