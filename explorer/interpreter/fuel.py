"""Interpreting kernels with a limit on the work, since a loop in Python is slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.interpreter.kernels import Frame
from explorer.interpreter.machine import Machine
from explorer.interpreter.threads import Threads
from explorer.ir import loops
from explorer.ir.module import Module
from explorer.ir.scalar import Expr

_LANES_PER_STATEMENT = 3000  # NumPy handles this many elements in the time of one statement


class TooCostlyError(Exception):
    """A run was given up, which says nothing about the program."""


@dataclass
class Fuel:
    left: float
    used: float = 0

    def burn(self, amount: float) -> None:
        self.left -= amount
        self.used += amount
        if self.left < 0:
            raise TooCostlyError


class MeteredThreads(Threads):
    fuel: Fuel

    def execute(self, statement: loops.Statement, active: Any) -> None:
        self.fuel.burn(1 + len(active) / _LANES_PER_STATEMENT)
        super().execute(statement, active)


class MeteredFrame(Frame):
    """Burns one unit of fuel for each statement."""

    def __init__(self, kernels: Mapping[str, loops.Kernel], fuel: Fuel) -> None:
        super().__init__(kernels, {}, {}, 0)
        self.fuel = fuel

    def threads(self, nest: loops.For, kind: Any) -> Any:
        if threads := super().threads(nest, MeteredThreads):
            threads.fuel = self.fuel
        return threads

    def value(self, expr: Expr) -> Any:
        value = super().value(expr)
        self.fuel.left -= value.size / _LANES_PER_STATEMENT
        return value

    def execute(self, statement: loops.Statement) -> None:
        self.fuel.burn(1)
        super().execute(statement)


class MeteredMachine(Machine):
    def __init__(self, module: Module, fuel: Fuel) -> None:
        super().__init__(module)
        self.fuel = fuel

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        return self.frame().call(name, args)

    def frame(self) -> MeteredFrame:
        return MeteredFrame(self.kernels, self.fuel)
