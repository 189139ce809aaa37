"""Tensors that are filled in step by step, because no formula gives one element alone.

    steps = te.Procedure()
    totals = steps.tensor(x.shape, x.dtype, "totals")
    with steps.loop(n) as i:
        steps.store(totals, i, x[i] + te.if_then_else(i > 0, totals[i - 1], 0))

The loops run exactly as written: nothing fuses or schedules them.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from explorer.ir.loop_walk import all_statements, expressions_in
from explorer.ir.loops import For, IfElse, Let, Statement, Store
from explorer.ir.scalar import Expr, Load
from explorer.symbolic import Dim, Symbol
from explorer.te.scalar import Scalar, ScalarLike, const
from explorer.te.tensor import VOID, Tensor


class Procedure:
    """Collects statements and the `tensors` that they write. It also `reads` some as a whole."""

    def __init__(self) -> None:
        self.body: list[Statement] = []
        self.tensors: list[Tensor] = []
        self.reads: list[Tensor] = []

    def tensor(self, shape: Sequence[Dim], dtype: str, name: str) -> Tensor:
        """A tensor with no contents until they are stored."""
        self.tensors.append(Tensor(name, tuple(shape), dtype, op=self))
        return self.tensors[-1]

    def store(
        self, tensor: Tensor, index: ScalarLike | Sequence[ScalarLike], value: ScalarLike
    ) -> None:
        target = tensor[index].expr
        assert isinstance(target, Load)
        self.body.append(Store(tensor, target.indices, const(value, tensor.dtype).expr))

    def let(self, name: str, value: ScalarLike) -> Scalar:
        """The value as it is now, whatever is stored later."""
        expr = const(value).expr
        self.body.append(Let(var := Symbol(name, expr.dtype, signed=True), expr))
        return Scalar(var)

    @contextmanager
    def loop(self, extent: ScalarLike, name: str = "i") -> Iterator[Scalar]:
        var = Symbol(name, signed=True)
        with self._nested() as body:
            yield Scalar(var)
        self.body.append(For(var, const(0).expr, const(extent).expr, tuple(body)))

    @contextmanager
    def grid(self, shape: Sequence[Dim]) -> Iterator[list[Scalar]]:
        """Visits every index of this shape, in row-major order."""
        with ExitStack() as loops:
            yield [loops.enter_context(self.loop(n, f"i{d}")) for d, n in enumerate(shape)]

    @contextmanager
    def when(self, condition: Scalar) -> Iterator[None]:
        with self._nested() as body:
            yield
        self.body.append(IfElse(condition.expr, tuple(body)))

    def expressions(self) -> Iterator[Expr]:
        for statement in all_statements(tuple(self.body)):
            yield from expressions_in(statement)

    @contextmanager
    def _nested(self) -> Iterator[list[Statement]]:
        outer, self.body = self.body, []
        yield self.body
        self.body = outer


@dataclass(frozen=True, eq=False)
class VoidCall:
    """A call that returns nothing. Index it, or unpack it, for the tensors that it writes."""

    name: str
    procedure: Procedure
    attrs: Mapping[str, Any]

    dtype = VOID

    def as_tensor(self, name: str) -> Tensor:
        # A procedure that writes nothing itself stands for the tensors that it gathers.
        outputs = self.procedure.tensors or (() if self.procedure.body else self.procedure.reads)
        return Tensor(name, (), VOID, op=self.procedure, outputs=tuple(outputs))

    def tuple_get(self, index: int) -> Tensor:
        return self.as_tensor(self.name).tuple_get(index)

    __getitem__ = tuple_get

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.as_tensor(self.name).outputs)

    def __len__(self) -> int:
        return len(self.as_tensor(self.name).outputs)
