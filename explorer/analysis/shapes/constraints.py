"""What a program needs of its sizes."""

from collections.abc import Mapping
from dataclasses import dataclass

from explorer.diagnostics import ShapeError, Span
from explorer.diagnostics.surrogates import escaping
from explorer.ir.identity import NodeId
from explorer.symbolic import Cause, Dim, Relation, Symbol, evaluate
from explorer.symbolic.dim import lone_apply


@dataclass(frozen=True, eq=False, repr=False)
class Constraint:
    """A relation that must hold, and that nothing before it proves.

    It is `conditional` inside a branch or local function, and `checked` if the program states the
    check itself, as an assertion, a cast or a parameter's type.
    """

    statement: Relation
    cause: Cause
    binding: NodeId | None = None
    subject: str | None = None
    conditional: bool = False
    checked: bool = False

    @property
    def text(self) -> str:
        return str(self.statement)

    @property
    def left(self) -> Dim:
        return self.statement.left

    @property
    def relation(self) -> str:
        return self.statement.relation

    @property
    def right(self) -> Dim:
        return self.statement.right

    @property
    def rule(self) -> str:
        return self.cause.rule

    @property
    def operator(self) -> str | None:
        return self.cause.operator

    @property
    def span(self) -> Span | None:
        return self.cause.span

    @property
    def line(self) -> int | None:
        return self.cause.line

    def holds(self, sizes: Mapping[str, int]) -> bool | None:
        """None if it depends on a size that is not given, such as one that data decides."""
        if any(symbol.name not in sizes for symbol in self.statement.symbols()):
            return None
        return self.statement.is_true(self._values(sizes))

    def instance(self, sizes: Mapping[str, int]) -> str:
        """The relation with numbers for its sides, as in `8 == 8`, where they are known."""
        values = self._values(sizes)

        def side(dim: Dim) -> str:
            try:
                if (atom := lone_apply(dim)) and atom.op == "%":  # `13 % 2` says more than `1`
                    return " % ".join(str(evaluate(x, values)) for x in atom.operands)
                return str(evaluate(dim, values))
            except ShapeError:
                return str(dim)

        a, b = side(self.left), side(self.right)
        if self.relation == ">=" and isinstance(self.left, int):
            return f"{b} <= {a}"
        return f"{a} {self.relation} {b}"

    def _values(self, sizes: Mapping[str, int]) -> dict[Symbol, int]:
        return {x: sizes[x.name] for x in self.statement.symbols() if x.name in sizes}

    @escaping
    def __repr__(self) -> str:
        return f"{self.statement}    {self.cause}"
