"""The substitution that a walk applies to everything it meets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from explorer.ir.graph import GlobalVar, Operand, Var
from explorer.ir.types import Type
from explorer.ir.walk import Substitution, map_tuple, names_in_type
from explorer.symbolic import Dim, Symbol, substitute


class Edits(Substitution):
    """Also knows new signatures, and the sizes and aliases that hold only for a while."""

    def __init__(self, given: Substitution | None, signatures: Mapping[str, GlobalVar]) -> None:
        given = given or Substitution()
        super().__init__(given.variables, given.symbols)
        self._signatures = signatures
        self._learned: dict[Symbol, Dim] = {}  # in order, so that a body ends by popping
        self.aliases: dict[Var, Var] = {}  # applied last, and only in the current function

    def learn(self, sizes: Mapping[Symbol, Dim]) -> None:
        """Substitute these sizes in shapes, but not in scalars, until the current body ends."""
        self._learned.update({s: dim for s, dim in sizes.items() if s not in self._learned})

    def with_learned(self, type: Type) -> Type:
        """A type that was inferred from scalars may still mention a size that we have learned."""
        if not self._learned:
            return type
        sizes = (s for s in names_in_type(type) if isinstance(s, Symbol) and s in self._learned)
        return Substitution(symbols={s: self._learned[s] for s in sizes}).type(type)

    @contextmanager
    def body(self) -> Iterator[None]:
        depth = len(self._learned)
        yield
        while len(self._learned) > depth:
            self._learned.popitem()

    @contextmanager
    def function(self) -> Iterator[None]:
        outer, self.aliases = self.aliases, {}
        yield
        self.aliases = outer

    def dims(self, dims: tuple[Dim, ...]) -> tuple[Dim, ...]:
        dims = super().dims(dims) if self.symbols else dims
        if not self._learned:
            return dims
        return map_tuple(dims, (substitute(dim, self._learned) for dim in dims))

    def operand(self, operand: Operand) -> Operand:
        if type(operand) is Var:  # by far the commonest
            found = self.variables.get(operand, operand)
            return self.aliases.get(found, found) if isinstance(found, Var) else found
        if isinstance(operand, GlobalVar) and operand not in self.variables:
            new = self._signatures.get(operand.name, operand)
            return operand if new is operand or new.type == operand.type else new
        found = super().operand(operand)
        return self.aliases.get(found, found) if isinstance(found, Var) else found
