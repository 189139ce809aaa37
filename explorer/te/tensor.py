"""Tensors, and the inputs that they start from."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

from explorer.diagnostics import ExplorerError, ShapeError, did_you_mean
from explorer.diagnostics.surrogates import escaping
from explorer.ir import dtypes
from explorer.ir.arithmetic import as_expr
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.ir.types import shape_text
from explorer.symbolic import Dim, Symbol
from explorer.te.reduction import Index, Reduction
from explorer.te.scalar import Scalar, ScalarLike, extent_of, unwrap

if TYPE_CHECKING:
    from explorer.te.procedure import Procedure

VOID = "void"

_numbers = itertools.count()


@dataclass(frozen=True, eq=False)
class Compute:
    """The element at `axis` is `body`."""

    axis: tuple[Index, ...]
    body: Expr | Reduction

    @property
    def reduce_axis(self) -> tuple[Index, ...]:
        return self.body.axes if isinstance(self.body, Reduction) else ()


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Tensor(Buffer):
    """A buffer that knows how it is computed. A placeholder has no `op`.

    A call that returns nothing is a tensor too, of dtype "void" and with no buffer of its own.
    """

    op: Compute | Procedure | None = None
    outputs: tuple[Tensor, ...] = field(default=(), kw_only=True)  # what such a call writes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def buffer(self) -> Buffer | None:
        return None if self.dtype == VOID else self

    @property
    def axis(self) -> tuple[Index, ...]:
        return self.op.axis if isinstance(self.op, Compute) else ()

    @property
    def reduce_axis(self) -> tuple[Index, ...]:
        return self.op.reduce_axis if isinstance(self.op, Compute) else ()

    @property
    def domain(self) -> tuple[Dim, ...]:
        """What the loops cover. It is smaller than `shape` if the storage is padded."""
        return tuple(i.extent for i in self.axis) if isinstance(self.op, Compute) else self.shape

    def tuple_get(self, index: int) -> Tensor:
        """One of the tensors that a call which returns nothing writes."""
        if not 0 <= index < len(self.outputs):
            raise ExplorerError(
                f"`{self.name}` has {len(self.outputs)} outputs, so no output {index}."
            )
        return self.outputs[index]

    def __getitem__(self, key: ScalarLike | Sequence[ScalarLike]) -> Scalar:
        indices = tuple(
            as_expr(unwrap(i)) for i in (key if isinstance(key, list | tuple) else (key,))
        )
        if self.dtype == VOID:
            hint = "Read what it writes with .tuple_get(i)."
            raise ShapeError(f"`{self.name}` is a call that returns nothing.", hint=hint)
        if len(indices) != self.ndim:
            counts = f"{self.ndim} dimensions, but is given {len(indices)} indices"
            raise ShapeError(f"`{self.name}` has {counts}.")
        for index in indices:
            if not dtypes.is_integer(index.dtype):
                raise ShapeError(f"An index of `{self.name}` is {index.dtype}, not an integer.")
        return Scalar(Load(self, indices))

    def __call__(self, *indices: ScalarLike) -> Scalar:
        return self[indices]

    def __iter__(self) -> NoReturn:
        raise TypeError(f"`{self.name}` has no elements until the kernel runs")

    @escaping
    def __repr__(self) -> str:
        return f"Tensor({self.name}: {self.dtype}{shape_text(self.shape)})"


def var(name: str = "n", dtype: str = "int64") -> Symbol:
    """A size, or a scalar parameter, that is not known until the kernel runs."""
    return Symbol(name, checked_dtype(dtype), signed=dtypes.is_float(dtype))


def placeholder(
    shape: Sequence[Dim] | Dim, dtype: str = "float32", name: str = "placeholder"
) -> Tensor:
    """An input."""
    return Tensor(name, shape_of(shape), checked_dtype(dtype))


def shape_of(shape: Sequence[Dim] | Dim) -> tuple[Dim, ...]:
    """What the user gave as a shape, simplified. A lone size is a shape of rank 1."""
    dims = tuple(map(extent_of, shape if isinstance(shape, list | tuple) else (shape,)))
    if any(isinstance(dim, int) and dim < 0 for dim in dims):
        raise ShapeError(f"The shape {shape_text(dims)} has a negative size.")
    return dims


def checked_dtype(dtype: str) -> str:
    if dtype not in dtypes.DTYPES:
        raise ShapeError(f"{dtype!r} is not a dtype.", hint=did_you_mean(str(dtype), dtypes.DTYPES))
    return dtype


def unique_name(prefix: str) -> str:
    return f"{prefix}_{next(_numbers)}"
