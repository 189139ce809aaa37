"""What a call runs, however it is spelled, and what a kernel may overwrite when it does.

A kernel may write to any tensor that it is given. It can be reached by its name, by a string,
through a variable or as a closure.
"""

from collections.abc import Sequence
from functools import cached_property

from explorer.analysis.kernel_access import written_params
from explorer.analysis.variables import values_in
from explorer.ir.graph import Call, ExternFunc, GlobalVar, Operand, Tuple, Value, Var
from explorer.ir.module import Module
from explorer.ir.walk import leaves, variables_in
from explorer.ops.base import Operator
from explorer.ops.calls import CallDPSPacked, CallPurePacked, CallTIR, CallTIRInplace, InvokeClosure
from explorer.ops.memory import CallTIRDyn

_TAKE_A_TUPLE = (CallTIR, CallTIRInplace, CallDPSPacked, CallTIRDyn, InvokeClosure)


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


class KernelWrites:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._positions = written_params(module)

    def is_kernel(self, target: Operand | None) -> bool:
        return self._name_of(target) in self._positions

    def by(self, call: Call) -> list[Var]:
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

    def _name_of(self, target: Operand | None) -> str:
        member = self._module.functions.get(target.name) if isinstance(target, GlobalVar) else None
        named = member if isinstance(member, ExternFunc) else target
        return named.name if isinstance(named, GlobalVar | ExternFunc) else ""
