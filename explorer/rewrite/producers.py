"""Looking back from an operand to the call that made it, for passes that match several calls."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from explorer.ir.graph import Binding, Call, Constant, Function, Operand, Value, Var
from explorer.ir.inference import type_of
from explorer.ir.types import TensorType
from explorer.ir.walk import all_bindings, bodies_of, names_in, variables_in
from explorer.ops import Operator
from explorer.ops.layout import PermuteDims
from explorer.rewrite.rewriter import Rewriter
from explorer.symbolic import Dim


class Producers:
    """A call is offered only if it could be repeated here, and would give the same value."""

    def __init__(self, rw: Rewriter) -> None:
        self._rw = rw
        self._homes: dict[Var, tuple[Binding, Function]] = {}
        self._readers: dict[str, dict[str, list[Value]]] = {}  # by function, then by variable

    def bindings(self, *operators: str) -> Iterator[Binding]:
        """Walk the functions that call one of `operators`, less what touches changing memory."""
        rw = self._rw
        self._readers = {
            name: _readers_in(function)
            for name, function in rw.module.graphs.items()
            if any(is_call(b.value, *operators) for b in all_bindings(function.body))
        }
        # One walk for them all, since each walk looks anew at the effects of the whole module.
        for binding in rw.bindings(*self._readers) if self._readers else ():
            self._homes[binding.var] = binding, rw.enclosing_function
            if not rw.effects.touches_changing_storage(binding):
                yield binding

    def call(self, operand: Value, *operators: str) -> Call | None:
        """The call that made `operand`, if it is to one of `operators`."""
        value = self._definition(operand)
        return value if isinstance(value, Call) and is_call(value, *operators) else None

    def constant(self, operand: Operand) -> NDArray[Any] | None:
        """The array, if `operand` is a constant or only rearranges one. Nothing is copied."""
        view = self.call(operand, "permute_dims", "reshape", "expand_dims")
        value = self._definition(view.args[0] if view else operand)
        if not isinstance(value, Constant):
            return None
        if view and isinstance(view.callee, PermuteDims):
            return view.callee.reference(value.array)
        sizes: Any = shape_of(operand)
        is_fixed = sizes is not None and all(isinstance(size, int) for size in sizes)
        return value.array.reshape(sizes) if is_fixed else None

    def readers(self, operand: Operand) -> list[Value]:
        """What read this variable when the walk began. A result counts as a reader."""
        readers = self._readers[self._rw.function_name]
        return readers.get(operand.name, []) if isinstance(operand, Var) else []

    def made(self, *operands: Operand) -> list[Binding]:
        """The bindings of these variables, to name as the origin of what replaces them."""
        return [self._homes[x][0] for x in operands if isinstance(x, Var) and x in self._homes]

    def _definition(self, operand: Value) -> Value | None:
        rw = self._rw
        if not isinstance(operand, Var):
            return operand
        if operand in self._homes:
            binding, function = self._homes[operand]
            if function is not rw.enclosing_function or rw.effects.touches_changing_storage(
                binding
            ):
                return None
        value = rw.definition(operand)
        is_usable = value is not None and all(name in rw.scope for name in names_in(value))
        return value if is_usable else None


def is_call(value: Value, *operators: str) -> bool:
    """Whether `value` calls one of the operators of these names."""
    callee = value.callee if isinstance(value, Call) else None
    return isinstance(callee, Operator) and callee.name in operators


def shape_of(operand: Operand) -> tuple[Dim, ...] | None:
    type = type_of(operand)
    return type.shape if isinstance(type, TensorType) else None


def _readers_in(function: Function) -> dict[str, list[Value]]:
    values = [function, *(binding.value for binding in all_bindings(function.body))]
    readers = defaultdict(list)
    results = [body.result for value in values for body in bodies_of(value)]
    for value in (*values, *results):
        for var in variables_in(value):
            readers[var.name].append(value)
    return readers
