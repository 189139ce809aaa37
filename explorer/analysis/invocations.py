"""What a call runs, however it is spelled, and what a kernel may overwrite when it does.

A kernel may write to any tensor that it is given. It can be reached by its name, by a string,
through a variable or as a closure.
"""

from collections.abc import Sequence
from functools import cached_property

from explorer.analysis.kernel_access import written_params
from explorer.analysis.variables import values_in
from explorer.ir.graph import Call, ExternFunc, Function, GlobalVar, Operand, Tuple, Value, Var
from explorer.ir.module import Module
from explorer.ir.types import AnyType, FuncType, TupleType
from explorer.ir.walk import leaves, variables_in
from explorer.ops.base import Operator
from explorer.ops.calls import CallDPSPacked, CallPurePacked, CallTIR, CallTIRInplace, InvokeClosure
from explorer.ops.memory import CallTIRDyn

_TAKE_A_TUPLE = (CallTIR, CallTIRInplace, CallDPSPacked, CallTIRDyn, InvokeClosure)
_MAY_HOLD_FUNCTION = (FuncType, TupleType, AnyType)


def invocation(value: Value) -> tuple[Operand | None, Sequence[Operand]]:
    """The function that `value` runs, or None, and the operands that it hands over."""
    if not isinstance(value, Call):
        return None, ()
    callee, args = value.callee, value.args
    if not isinstance(callee, Operator):
        return (callee if isinstance(callee, Operand) else None), args
    if isinstance(callee, _TAKE_A_TUPLE):
        return args[0], args[1].fields if isinstance(args[1], Tuple) else args[1:]
    return (args[0], args[1:]) if isinstance(callee, CallPurePacked) else (None, ())


def global_callee(value: Value) -> str | None:
    """The member of the module that `value` calls directly."""
    callee = value.callee if isinstance(value, Call) else None
    return callee.name if isinstance(callee, GlobalVar) else None


class Invocations:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._positions = written_params(module)

    def graph(self, target: object) -> Function | None:
        """The graph function that `target` refers to, if it is a global that does."""
        member = self._module.functions.get(target.name) if isinstance(target, GlobalVar) else None
        return member if isinstance(member, Function) else None

    def is_ours(self, target: object) -> bool:
        """Whether `target` is known to be a function of the module, rather than Python's."""
        return self.graph(target) is not None or self._name_of(target) in self._positions

    def may_run_function(self, value: Value) -> bool:
        """Whether `value` may run a graph function, or calls a member of the module directly."""
        target, _ = invocation(value)
        if isinstance(target, ExternFunc):  # Python may call a function that it is handed
            return any(isinstance(var.type, _MAY_HOLD_FUNCTION) for var in variables_in(value))
        return isinstance(target, Var) or bool(self.graph(target) or global_callee(value))

    def written_by_kernel(self, call: Call) -> list[Var]:
        """The variables that a kernel may write through, when this call runs it."""
        target, args = invocation(call)
        if isinstance(target, Var):  # we do not track what it holds, nor what a closure captured
            return variables_in(call) if self._a_writer_is_a_value else []
        written = self._positions.get(self._name_of(target), ())
        return [var for i, arg in enumerate(args) if i in written for var in variables_in(arg)]

    @cached_property
    def _a_writer_is_a_value(self) -> bool:
        for function in self._module.graphs.values():
            for value in values_in(function):
                target, args = invocation(value)
                mentioned = leaves(value if target is None else Tuple(tuple(args)))
                if any(self._positions.get(self._name_of(leaf)) for leaf in mentioned):
                    return True
        return False

    def _name_of(self, target: object) -> str:
        member = self._module.functions.get(target.name) if isinstance(target, GlobalVar) else None
        named = member if isinstance(member, ExternFunc) else target
        return named.name if isinstance(named, GlobalVar | ExternFunc) else ""
