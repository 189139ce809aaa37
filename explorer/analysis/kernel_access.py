"""Which of its parameters a kernel writes to."""

from collections.abc import Mapping

from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import CallKernel, Kernel, Store, View
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer


def written_params(module: Module) -> dict[str, frozenset[int]]:
    """For each kernel, the positions of the parameters that it or its callees store into."""
    kernels = module.kernels
    written: dict[str, frozenset[int]] = dict.fromkeys(kernels, frozenset())
    callers: dict[str, set[str]] = {name: set() for name in kernels}
    for name, kernel in kernels.items():
        for statement in all_statements(kernel.body):
            if isinstance(statement, CallKernel) and statement.callee in callers:
                callers[statement.callee].add(name)

    pending = set(kernels)
    while pending:
        name = pending.pop()
        if (positions := _written(kernels[name], written)) != written[name]:
            written[name] = positions
            pending |= callers[name]
    return written


def _written(kernel: Kernel, callees: Mapping[str, frozenset[int]]) -> frozenset[int]:
    viewed: dict[object, Buffer] = {}
    stored: set[object] = set()
    for statement in all_statements(kernel.body):
        match statement:
            case View(buffer, region):
                viewed[buffer] = viewed.get(region.buffer, region.buffer)
            case Store(buffer):
                stored.add(viewed.get(buffer, buffer))
            case CallKernel(callee, args):
                passed = (arg for i, arg in enumerate(args) if i in callees.get(callee, ()))
                stored.update(viewed.get(arg, arg) for arg in passed)
    return frozenset(i for i, param in enumerate(kernel.params) if param in stored)
