"""Kernels as native functions, with their LLVM IR and assembly."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

from explorer.analysis.kernel_access import written_params
from explorer.codegen.assembly import assembly
from explorer.codegen.host import Machine, host
from explorer.codegen.toolchain import sharing_the_gil
from explorer.codegen.unit import Unit, generate, reachable
from explorer.diagnostics import RunError, did_you_mean
from explorer.interpreter.arguments import refuse_overlaps
from explorer.interpreter.kernels import run_kernel
from explorer.ir.allocation import building_nodes
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.threads import has_launch, needs_threads
from explorer.runtime.launcher import Launcher
from explorer.runtime.loader import MOST_THREADS


class KernelLibrary:
    """`library[name](*args)` runs a kernel, which is compiled when it is first looked up.

    It takes one NumPy array or scalar for each parameter, and returns None or its scalar result.
    """

    def __init__(self, kernels: Mapping[str, Kernel], threads: int | None = None) -> None:
        self.threads = thread_count(threads)
        self.kernels = dict(kernels)
        self.finds_races = False  # if so, loops that are bound to threads never just run in order
        self._launchers: dict[str, Launcher] = {}
        self._functions: dict[str, Callable[..., Any]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    def __contains__(self, name: object) -> bool:
        return name in self.kernels

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            if self.is_interpreted(name):
                self._functions[name] = partial(self._interpret, name)
            else:
                self._functions[name] = self.launcher(name).function()
        return self._functions[name]

    def _interpret(self, name: str, *args: Any) -> Any:
        refuse_overlaps(name, self.kernels[name], self.written_by(name), args)
        return run_kernel(self.kernels, name, args)

    @property
    def interprets(self) -> bool:
        return any(map(self.is_interpreted, self))

    def is_interpreted(self, name: str) -> bool:
        """A CPU has no barriers or shared memory, so the interpreter plays a GPU's threads."""
        kernels = reachable(self.kernels, name).values() if name in self.kernels else ()
        return any(has_launch(k.body) if self.finds_races else needs_threads(k) for k in kernels)

    def launcher(self, name: str) -> Launcher:
        if name not in self._launchers:
            unit = self._unit(name, host(), is_named=False)
            self._launchers[name] = Launcher(name, self.kernels[name], unit, self.threads)
        return self._launchers[name]

    @building_nodes()
    @sharing_the_gil()
    def start_compiling(self) -> None:
        for name in self:  # LLVM works on one while we write the next
            self.launcher(name)

    def written_by(self, name: str) -> frozenset[int]:
        """The positions of the parameters that a kernel stores into."""
        return self._written[name]

    @cached_property
    def _written(self) -> Mapping[str, frozenset[int]]:
        return written_params(Module(self.kernels))

    def llvm_of(self, name: str, machine: Machine | None = None) -> str:
        """One kernel's IR, as generated. Each debug line is the id of a statement."""
        return self._unit(name, machine or host()).readable()

    def assembly_of(self, name: str, machine: Machine | None = None) -> str:
        """One kernel's assembly. `.loc 1 ID` says which statement the next lines come from."""
        return assembly(self.llvm_of(name, machine), machine or host())

    @cached_property
    def llvm(self) -> str:
        """Each kernel's module, one after another."""
        return "\n".join(map(self.llvm_of, self))

    @cached_property
    def assembly(self) -> str:
        return "\n".join(map(self.assembly_of, self))

    def _unit(self, name: str, machine: Machine, is_named: bool = True) -> Unit:
        if name not in self.kernels:
            raise RunError(f"There is no kernel `{name}`.", hint=did_you_mean(name, self.kernels))
        return generate(self.kernels, name, machine, is_named)


def thread_count(threads: int | None) -> int:
    """`threads`, or one for each processor that we may use; at most `EXPLORER_NUM_THREADS`."""
    if threads is None:
        has_affinity = hasattr(os, "sched_getaffinity")
        threads = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if not isinstance(threads, int) or threads < 1:
        raise RunError(f"`threads` must be a positive integer, but is {threads!r}.")
    cap = os.environ.get("EXPLORER_NUM_THREADS") or str(MOST_THREADS)
    if not cap.isdecimal() or int(cap) < 1:
        raise RunError(f"EXPLORER_NUM_THREADS must be a positive integer, but is {cap!r}.")
    return min(threads, int(cap), MOST_THREADS)
