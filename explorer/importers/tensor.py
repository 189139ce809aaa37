"""A value of the model that is being imported, with arithmetic that writes bindings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from explorer.ir.graph import Operand, ShapeValue
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array
from explorer.symbolic import Dim

if TYPE_CHECKING:
    from explorer.diagnostics import Span
    from explorer.importers.graph import Graph

Like: TypeAlias = "Tensor | Dim | float"


def _infix(name: str) -> tuple[Any, Any]:
    return lambda a, b: a.apply(name, a.like(b)), lambda a, b: a.like(b).apply(name, a)


@dataclass(eq=False)
class Tensor:
    """`data` holds the elements, if they are few and known: numbers, or sizes such as `n + 1`.

    A result of shape arithmetic has only `data`. It gets a `value` if an operator ever reads it.
    `counts` says that the elements are 0, 1, 2 and so on, however many they are.
    """

    graph: Graph
    dtype: str
    shape: tuple[Dim, ...]
    value: Operand | None = None
    data: Array | None = None
    counts: bool = False
    name: str | None = None
    span: Span | None = None

    __add__, __radd__ = _infix("add")
    __sub__, __rsub__ = _infix("subtract")
    __mul__, __rmul__ = _infix("multiply")
    __truediv__, __rtruediv__ = _infix("divide")
    __floordiv__, __rfloordiv__ = _infix("floor_divide")
    __mod__, __rmod__ = _infix("floor_mod")
    __and__, __or__ = _infix("logical_and")[0], _infix("logical_or")[0]
    __lt__, __le__ = _infix("less")[0], _infix("less_equal")[0]
    __gt__, __ge__ = _infix("greater")[0], _infix("greater_equal")[0]
    equals, at_least, at_most = _infix("equal")[0], _infix("maximum")[0], _infix("minimum")[0]

    def __neg__(self) -> Tensor:
        return self.apply("negative")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numbers(self) -> Array | None:
        """The elements, if they are known and none is symbolic."""
        return None if self.data is None or self.data.dtype == object else self.data

    def axis(self, axis: int) -> int:
        """`axis` counted from the front."""
        return ShapeCheck().axis(axis, self.ndim)

    def apply(self, name: str, *operands: Any, **attributes: Any) -> Tensor:
        """`R.<name>(self, *operands, **attributes)`."""
        return self.graph.call(name, self, *operands, **attributes)

    def like(self, other: Like) -> Tensor:
        """A number or a size as a tensor of this one's dtype."""
        return other if isinstance(other, Tensor) else self.graph.known(other, self.dtype)

    def astype(self, dtype: str) -> Tensor:
        return self if dtype == self.dtype else self.apply("astype", dtype)

    def reshape(self, *shape: Dim) -> Tensor:
        return self if shape == self.shape else self.apply("reshape", ShapeValue(shape))

    def entry(self, position: int) -> Tensor:
        """One element of a vector."""
        return self.apply("take", self.graph.known(position), axis=0)

    def where(self, condition: Tensor, otherwise: Like) -> Tensor:
        """This tensor where `condition` holds."""
        return condition.apply("where", self, self.like(otherwise))
