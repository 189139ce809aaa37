"""The types of graph values. They hold what TVM would infer, and no more."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from explorer.symbolic import Dim

if TYPE_CHECKING:
    from explorer.ir.graph import Var

UNKNOWN_RANK = -1


def shape_text(shape: tuple[Dim, ...] | None, ndim: int = UNKNOWN_RANK) -> str:
    """`(n, 4)`, or `(?, ?)` if only the rank is known, or `(...)` if nothing is."""
    if shape is None and ndim == UNKNOWN_RANK:
        return "(...)"
    dims = ["?"] * ndim if shape is None else [str(dim) for dim in shape]
    return f"({', '.join(dims)}{',' if len(dims) == 1 else ''})"


@dataclass(frozen=True, slots=True)
class TensorType:
    """Any part may be unknown. `shape_var` stands in for `shape`, as in `R.Tensor(s)`."""

    shape: tuple[Dim, ...] | None = None
    dtype: str | None = None
    ndim: int = UNKNOWN_RANK
    shape_var: Var | None = None

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "ndim", len(self.shape))

    @property
    def dims(self) -> tuple[Dim, ...]:
        """The shape, for callers that have made sure there is one."""
        assert self.shape is not None
        return self.shape

    def __str__(self) -> str:
        return f"{self.dtype or 'Tensor'}{shape_text(self.shape, self.ndim)}"


@dataclass(frozen=True, slots=True)
class ShapeType:
    """A shape. Its sizes, or even how many there are, may be unknown."""

    values: tuple[Dim, ...] | None = None
    ndim: int = UNKNOWN_RANK

    def __post_init__(self) -> None:
        if self.values is not None:
            object.__setattr__(self, "ndim", len(self.values))

    @property
    def dims(self) -> tuple[Dim, ...]:
        """The values, for callers that have made sure there are some."""
        assert self.values is not None
        return self.values

    def __str__(self) -> str:
        return f"Shape{shape_text(self.values, self.ndim)}"


@dataclass(frozen=True, slots=True)
class PrimType:
    """A scalar."""

    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype} scalar"


@dataclass(frozen=True, slots=True)
class TupleType:
    """A tuple. With no fields, it is the result of what returns nothing."""

    fields: tuple[Type, ...] = ()

    def __str__(self) -> str:
        return f"Tuple({', '.join(map(str, self.fields))})"


@dataclass(frozen=True, slots=True)
class FuncType:
    """`params` is None for a function from outside, whose calls state their own result type."""

    params: tuple[Type, ...] | None
    result: Type
    pure: bool = True

    def __str__(self) -> str:
        params = "..." if self.params is None else ", ".join(map(str, self.params))
        return f"Function({params}) -> {self.result}"


@dataclass(frozen=True, slots=True)
class StringType:
    """A string."""

    def __str__(self) -> str:
        return "String"


@dataclass(frozen=True, slots=True)
class AnyType:
    """Nothing is known of the value."""

    def __str__(self) -> str:
        return "Any"


Type: TypeAlias = TensorType | ShapeType | PrimType | TupleType | FuncType | StringType | AnyType

VOID = TupleType()
