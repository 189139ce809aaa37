"""Why a binding might be more than a name for a value.

Most bindings can be merged, moved or dropped freely. The exceptions are impure calls, allocations,
and anything that touches a tensor which is overwritten in place. To find those tensors we follow
the edges of the graph in `sharing.py` from every write. The cost is linear.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from enum import Enum

from explorer.analysis.call_graph import call_graph, reachable, reversed_edges
from explorer.analysis.invocations import Invocations, global_callee
from explorer.analysis.purity import FORCE_PURE, executed_bindings, executed_values, is_impure_call
from explorer.analysis.sharing import Shares, sharing_graph, variables_within
from explorer.ir.graph import Binding, Call, ExternFunc, Function, GlobalVar, If, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ir.walk import Name, all_bindings, bodies_of, variables_in
from explorer.ops.base import Operator, TensorOperator


class Effect(Enum):
    IMPURE = "impure"
    ALLOCATES = "allocates"
    OVERWRITES = "overwrites"


class Effects:
    """The effects of one module's bindings. Questions go by id, so edited bindings can ask too."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._calls = Invocations(module)
        self._bindings = {b.id: b for f in module.graphs.values() for b in _in_running_order(f)}
        self._position = {id: position for position, id in enumerate(self._bindings)}
        self._local = {b.var for b in self._bindings.values() if isinstance(b.value, Function)}
        self._shares: Shares = {}
        self._writable: set[Hashable] = set()
        self._overwritten: set[Hashable] = set()
        self._changing: set[Hashable] = set()
        self._writers: set[NodeId] = set()
        self._write_positions: list[int] = []
        if any(self._written(b.value, assume_writable=True) for b in self._bindings.values()):
            self._follow_writes()

    def of(self, binding: Binding) -> Effect | None:
        """What running the binding does, besides producing its value."""
        calls = [value for value in executed_values(binding.value) if isinstance(value, Call)]
        if any(map(is_impure_call, calls)):
            return Effect.IMPURE
        if binding.id in self._writers:
            return Effect.OVERWRITES
        if any(isinstance(call.callee, Operator) and call.callee.allocates for call in calls):
            return Effect.ALLOCATES
        return None

    def is_overwritten(self, binding: Binding) -> bool:
        """Whether the storage of the binding's value may be written to later."""
        known = self._bindings.get(binding.id)
        return known is not None and known.var in self._overwritten

    def overwrites(self, var: Var) -> bool:
        """Whether the program may write to the storage of this variable or parameter."""
        return var in self._overwritten

    def reads_changing_storage(self, binding: Binding) -> bool:
        """Whether something that the binding reads is overwritten, before it or after."""
        known = self._bindings.get(binding.id)
        return bool(
            self._changing
            and known
            and not self._changing.isdisjoint(variables_within(known.value))
        )

    def touches_changing_storage(self, binding: Binding) -> bool:
        """Whether the binding's value, or something that it reads, is ever overwritten."""
        return self.is_overwritten(binding) or self.reads_changing_storage(binding)

    def inputs_change(self, earlier: Binding, later: Binding) -> bool:
        """Whether what `later` reads may be overwritten between the two."""
        if not self.reads_changing_storage(later):
            return False
        start, end = self._position.get(earlier.id, -1), self._position[later.id]
        return bisect_right(self._write_positions, start) < bisect_right(self._write_positions, end)

    def may_write(self, operand: Value) -> bool:
        """Whether a Python function called by `call_packed` may write to this argument.

        It may write to the program's inputs and to explicit allocations, and to any variable once
        RemovePurityChecking has made in-place calls look like the others. Other tensors reach it
        read-only, which is what lets passes merge them.
        """
        return not self._writable.isdisjoint(variables_in(operand))

    def private_storage(self) -> dict[Name, Hashable]:
        """Groups the variables that may share an overwritten tensor, if nothing else can see it.

        Parameters, closures and impure calls all let a tensor be seen from elsewhere.
        """
        if not self._writers:
            return {}
        neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
        for holder, origins in self._shares.items():
            for origin in () if isinstance(holder, str) and holder in self._module else origins:
                neighbours[holder].append(origin)
                neighbours[origin].append(holder)
        plain = {b.var for b in self._bindings.values() if self._only_shares(b)}
        groups: dict[Name, Hashable] = {}
        seen: set[Hashable] = set()
        for id in self._writers:
            if (var := self._bindings[id].var) not in seen:
                seen |= (group := reachable([var], neighbours))
                if group <= plain:
                    groups.update(dict.fromkeys(plain & group, id))
        return groups

    def _only_shares(self, binding: Binding) -> bool:
        """Whether all that the binding can do to other tensors is to share them with its result."""
        value = binding.value
        if (
            isinstance(value, Function)
            or is_impure_call(value)
            or self._calls.may_run_function(value)
        ):
            return False
        return set(self._written(value)) <= set(self._shares.get(binding.var, ()))

    def _written(self, value: Value, assume_writable: bool = False) -> list[Var]:
        """The variables that this call itself writes through."""
        if not isinstance(value, Call) or isinstance(callee := value.callee, TensorOperator):
            return []
        by_kernel = self._calls.written_by_kernel(value)
        if isinstance(callee, Operator):
            return by_kernel + [v for x in callee.overwritten(value.args) for v in variables_in(x)]
        if not _calls_outside(value) or callee in self._local or self._calls.is_ours(callee):
            return by_kernel
        every = [var for arg in value.args for var in variables_in(arg)]
        return by_kernel + [var for var in every if assume_writable or var in self._writable]

    def _follow_writes(self) -> None:
        self._shares = sharing_graph(self._module, self._calls)
        sources: list[Hashable] = []
        for name, function in self._module.graphs.items():
            sources += function.params if function.is_public or name == "main" else ()
            sources += _lent_without_checks(function)
        for binding in self._bindings.values():
            if self.of(binding) is Effect.ALLOCATES:
                sources.append(binding.var)
        shared_by = reversed_edges(self._shares)

        self._writable = reachable(sources, shared_by)
        targets = {id: self._written(binding.value) for id, binding in self._bindings.items()}
        self._overwritten = reachable((v for t in targets.values() for v in t), self._shares)
        self._changing = reachable(self._overwritten, shared_by)
        harmless = self._harmless_functions({id for id in targets if targets[id]})
        for id, binding in self._bindings.items():
            if targets[id] or self._writes_inside(binding.value, harmless):
                self._writers.add(id)
                self._write_positions.append(self._position[id])

    def _harmless_functions(self, writes: set[NodeId]) -> set[str]:
        """The graph functions that lead to no write, and to no call of an unknown function."""
        callers = reversed_edges(call_graph(self._module))
        graphs = self._module.graphs
        suspects = [
            name
            for name, function in graphs.items()
            for b in all_bindings(function.body)
            if b.id in writes
            or (self._calls.may_run_function(b.value) and not global_callee(b.value))
        ]
        return graphs.keys() - reachable(suspects, callers)

    def _writes_inside(self, value: Value, harmless: set[str]) -> bool:
        if global_callee(value) in harmless:
            return False
        if isinstance(value, If):
            return any(b.id in self._writers for body in bodies_of(value) for b in body.bindings)
        # A function can only overwrite what it is handed or has captured.
        return self._calls.may_run_function(value) and not self._changing.isdisjoint(
            variables_in(value)
        )


def _calls_outside(call: Call) -> bool:
    if isinstance(call.callee, Var | GlobalVar):
        # An impure function held in a variable may be a registered one, or a kernel.
        return is_impure_call(call)
    return isinstance(call.callee, ExternFunc)


def _lent_without_checks(function: Function) -> Iterator[Var]:
    """What functions that are pure by decree, local ones too, hand to registered functions."""
    for holder in (function, *(binding.value for binding in all_bindings(function.body))):
        if isinstance(holder, Function) and holder.attrs.get(FORCE_PURE):
            for binding in executed_bindings(holder.body):
                if isinstance(binding.value, Call) and _calls_outside(binding.value):
                    yield from variables_in(binding.value)


def _in_running_order(function: Function) -> Iterator[Binding]:
    def visit(value: Value) -> Iterator[Binding]:
        for body in bodies_of(value):
            for binding in body.bindings:
                if not isinstance(binding.value, Call):
                    yield from visit(binding.value)
                yield binding

    return visit(function)
