"""The reference: what programs mean, in NumPy. It shares no arithmetic with the compiler."""

import math
from typing import Any

from explorer.interpreter.fuel import Fuel, MeteredMachine
from explorer.interpreter.machine import Frame, Machine, check_runnable
from explorer.interpreter.registry import register_func
from explorer.ir.graph import Binding, Call, Var
from explorer.ir.inference import type_of
from explorer.ir.module import Module, Program, as_module

__all__ = ["evaluate_call", "interpret", "register_func"]


def interpret(mod: Program, *arrays: Any, entry: str | None = None) -> Any:
    """Run a program with NumPy, at any stage of compilation.

    A graph function returns its result. A kernel takes its outputs as arguments and writes to them.
    """
    module = as_module(mod)
    check_runnable(module)
    return Machine(module).member(module.entry(entry))(*arrays)


def evaluate_call(module: Module, call: Call, statements: float = math.inf) -> Any:
    """The value of a call whose operands are all constants. Raises `RunError` if it would fail.

    Raises `TooCostlyError` if its kernels would take longer than so many `statements`.
    """
    machine = MeteredMachine(module, Fuel(statements))
    return machine.drive(machine.value(Binding(Var("result", type_of(call)), call), Frame()))
