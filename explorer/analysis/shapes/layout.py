"""Where things are in a function: who defines each name, and who reads it."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property

from explorer.analysis.invocations import invocation
from explorer.analysis.variables import names_read
from explorer.diagnostics import ShapeError, did_you_mean
from explorer.ir.graph import (
    Binding,
    Body,
    Call,
    ExternFunc,
    Function,
    GlobalVar,
    If,
    MatchCast,
    Var,
)
from explorer.ir.walk import Name, all_bindings, bodies_of, definable_symbols, names_in
from explorer.ops import Operator, TensorOperator
from explorer.ops.calls import CallDPSPacked, CallPurePacked, CallTIR
from explorer.symbolic import Symbol

# Operators that neither write to an operand nor return one.
_HARMLESS = ("print", "assert_op", "shape_of", "shape_to_tensor", "tensor_to_shape")
# These lend Python their operands read-only, but nothing stops a kernel writing to its inputs.
_LEND = (CallTIR, CallDPSPacked, CallPurePacked)


class Layout:
    """Holds the parts of a function but not the function, which an analysis must not keep alive.

    `written_by` gives the positions of the parameters that a member writes to, or None if any.
    """

    def __init__(
        self,
        params: tuple[Var, ...],
        body: Body,
        written_by: Callable[[str], Container[int] | None] = lambda name: (),
    ) -> None:
        self.params, self.body, self._written_by = params, body, written_by
        self.top_level = body.bindings
        self.bindings = list(all_bindings(body))
        local = (b.value for b in self.bindings if isinstance(b.value, Function))
        self.variables = [*params, *(b.var for b in self.bindings)]
        self.variables += [param for function in local for param in function.params]

    @cached_property
    def symbols(self) -> list[Symbol]:
        scalars = [var for var in self.variables if isinstance(var, Symbol)]
        return [*definable_symbols(var.type for var in self.variables), *scalars]

    @cached_property
    def _by_name(self) -> dict[str, Var]:
        return {var.name: var for var in reversed(self.variables)}

    def variable(self, value: object) -> Var:
        """A variable, given as itself, as its binding, or by its name."""
        if isinstance(value, Var | Binding):
            return value if isinstance(value, Var) else value.var
        if isinstance(value, str) and value in self._by_name:
            return self._by_name[value]
        hint = did_you_mean(str(value), self._by_name)
        raise ShapeError(f"The function has no value `{value}`.", hint=hint)

    @cached_property
    def defined_inside(self) -> set[Symbol]:
        return set(self.symbols).difference(definable_symbols(p.type for p in self.params))

    @cached_property
    def _positions(self) -> dict[Name, int]:
        """The top-level binding that defines each name, perhaps deep inside it."""
        positions: dict[Name, int] = dict.fromkeys(
            definable_symbols(p.type for p in self.params), -1
        )
        for position, top in enumerate(self.top_level):
            for binding in _within(top):
                positions[binding.var] = position
                if isinstance(binding.value, Function):
                    positions.update(dict.fromkeys(binding.value.params, position))
            if isinstance(top.value, MatchCast):
                for symbol in definable_symbols([top.value.type]):
                    positions.setdefault(symbol, position)
        return positions

    def ancestors(self, var: Var, done: Container[Var]) -> list[Binding]:
        """The top-level bindings that `var` needs and that are not `done`, in program order."""
        found: set[int] = set()
        pending: list[Name] = [var]
        while pending:
            position = self._positions.get(pending.pop(), -1)
            if position >= 0 and position not in found and self.top_level[position].var not in done:
                found.add(position)
                pending += (x for b in _within(self.top_level[position]) for x in mentions(b))
        return [self.top_level[position] for position in sorted(found)]

    @cached_property
    def exposed(self) -> set[Name]:
        """Variables whose contents something may overwrite, perhaps through another name."""
        exposed: set[Name] = set()
        for binding in self.bindings:
            value = binding.value
            if isinstance(value, Call):
                exposed.update(self._exposed_by(value))
            elif isinstance(value, If | Function):
                exposed.update(x for body in bodies_of(value) for x in names_in(body.result))
        for binding in reversed(self.bindings) if exposed else ():
            if binding.var in exposed and not isinstance(binding.value, Call):
                exposed.update(names_in(binding.value))
        return exposed

    def _exposed_by(self, call: Call) -> Iterable[Name]:
        op = call.callee
        if isinstance(op, TensorOperator) or (isinstance(op, Operator) and op.name in _HARMLESS):
            return ()
        target, args = invocation(call)
        if type(op) not in _LEND or not isinstance(target, GlobalVar | ExternFunc):
            return names_in(call)
        written = self._written_by(target.name)
        args = [arg for i, arg in enumerate(args) if written is None or i in written]
        return [name for arg in args for name in names_in(arg)]

    @cached_property
    def may_hold_minus_one(self) -> set[Name]:
        """Shapes that reach a reshape, or something that we do not follow."""
        found: set[Name] = set(names_in(self.body.result))
        for binding in self.bindings:
            op = binding.value.callee if isinstance(binding.value, Call) else None
            takes_sizes = isinstance(op, TensorOperator) and op.name != "reshape"
            if not takes_sizes and not isinstance(binding.value, MatchCast):
                found.update(mentions(binding))
        return found


def _within(binding: Binding) -> Iterator[Binding]:
    yield binding
    for body in bodies_of(binding.value):
        yield from all_bindings(body)


def mentions(binding: Binding) -> Iterator[Name]:
    """What the binding reads itself, and what its bodies return."""
    yield from names_read(binding)
    for body in bodies_of(binding.value):
        yield from names_in(body.result)
