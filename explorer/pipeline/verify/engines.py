"""The two ways to run a step: its kernels interpreted, or in native code."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.ir.fingerprint import structural_equal
from explorer.ir.graph import Call
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import CallKernel, Kernel
from explorer.ir.module import Module
from explorer.ir.threads import has_launch
from explorer.ir.walk import all_bindings
from explorer.ops import TensorOperator
from explorer.pipeline.step import Step
from explorer.pipeline.verify.observe import Kernels, Observer
from explorer.pipeline.verify.reference import Reference

_FEW_OPERATORS = 40
AS_THREADS = "interpreted as GPU threads"


class NotCompiledError(ExplorerError):
    """Unlike a `RunError`, this is not something that the program does."""


@dataclass(frozen=True)
class Engine:
    module: Module
    native: Kernels | None = None

    @property
    def name(self) -> str:
        if self.native:
            return "compiled"
        return AS_THREADS if _has_threads(self.module) else "interpreted"

    def observer(self, reference: Reference, fuel: float = math.inf) -> Observer:
        return Observer(self.module, reference.effectful, reference.script, self.native, fuel)


class Compiler:
    """Compiles each kernel once, however many steps leave it as it is."""

    def __init__(self) -> None:
        self._compiled: dict[str, list[tuple[Kernel, Callable[..., Any]]]] = {}

    def kernels_of(self, module: Module) -> Kernels:
        kernels = module.kernels

        @cache
        def native(name: str) -> Callable[..., Any]:
            from explorer.runtime.library import KernelLibrary  # LLVM is loaded only if needed

            kernel = kernels[name]
            known = self._compiled.setdefault(name, [])
            stands_alone = not any(isinstance(s, CallKernel) for s in all_statements(kernel.body))
            for other, compiled in known[::-1] if stands_alone else []:
                if other is kernel or structural_equal(other, kernel):
                    return compiled
            try:
                known.append((kernel, KernelLibrary(kernels)[name]))
            except ExplorerError as error:
                raise NotCompiledError(error.message, error.span, hint=error.hint) from None
            return known[-1][1]

        return native


def compiled_form(step: Step, work: float) -> Module | None:
    """The module whose kernels to compile, or None if the interpreter is enough.

    While a large program is all operators, compiling it would test only their lowering, over and
    over; and the step that lowers them does test that.
    """
    module = step.after
    if _has_threads(module):
        return None  # only the interpreter sees races
    values = (b.value for graph in module.graphs.values() for b in all_bindings(graph.body))
    operators = sum(isinstance(v, Call) and isinstance(v.callee, TensorOperator) for v in values)
    if 0 < operators <= _FEW_OPERATORS and work < 1e8:
        try:
            return step.executable.module
        except ExplorerError as error:
            raise NotCompiledError(error.message, error.span, hint=error.hint) from None
    return module if module.kernels else None


def _has_threads(module: Module) -> bool:
    return any(has_launch(kernel.body) for kernel in module.kernels.values())
