"""Tensors defined element by element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explorer.diagnostics import ShapeError
from explorer.ir.arithmetic import as_expr
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.symbolic import Dim, Symbol
from explorer.te.reduction import Index, Reduction
from explorer.te.scalar import Scalar, ScalarLike, const, unwrap

if TYPE_CHECKING:
    from explorer.te.procedure import Procedure


@dataclass(frozen=True, eq=False)
class Compute:
    """The element at `axes` is `body`."""

    axes: tuple[Index, ...]
    body: Expr | Reduction


@dataclass(frozen=True, slots=True, eq=False)
class Tensor(Buffer):
    """A buffer that knows how it is computed. A placeholder has no `op`."""

    op: Compute | Procedure | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: ScalarLike | Sequence[ScalarLike]) -> Scalar:
        indices = key if isinstance(key, Sequence) else (key,)
        if len(indices) != self.ndim:
            counts = f"{self.ndim} dimensions, but is given {len(indices)} indices"
            raise ShapeError(f"`{self.name}` has {counts}.")
        return Scalar(Load(self, tuple(as_expr(unwrap(index)) for index in indices)))


def var(name: str, dtype: str = "int64") -> Symbol:
    """A size that is not known until the kernel runs."""
    return Symbol(name, dtype)


def placeholder(shape: Sequence[Dim], dtype: str = "float32", name: str = "placeholder") -> Tensor:
    """An input."""
    return Tensor(name, tuple(shape), dtype)


def compute(
    shape: Sequence[Dim], fcompute: Callable[..., ScalarLike | Reduction], name: str = "tensor"
) -> Tensor:
    """The tensor whose element at each index is `fcompute(*index)`."""
    axes = tuple(Index("ijkabcdefgh"[d % 11], extent) for d, extent in enumerate(shape))
    element = fcompute(*axes)
    body = element if isinstance(element, Reduction) else const(element).expr
    dtype = body.element.dtype if isinstance(body, Reduction) else body.dtype
    return Tensor(name, tuple(shape), dtype, op=Compute(axes, body))
