"""From a module at any stage to something that runs."""

from collections.abc import Iterable

from explorer.interpreter.machine import check_runnable
from explorer.ir.module import Module
from explorer.passes.default import default_pipeline, required_passes
from explorer.rewrite import Pass
from explorer.runtime.executable import Executable


def build(
    module: Module, passes: Iterable[Pass] | None = None, threads: int | None = None
) -> Executable:
    """Compile `module` after `passes`; by default, after only those that no program can skip."""
    check_runnable(module)

    def compile_late(call: Module) -> Executable:
        chosen = required_passes() if passes is None else default_pipeline()
        return Executable(_after(chosen, call), threads, compile_late=None)

    lowered = _after(required_passes() if passes is None else passes, module)
    return Executable(lowered, threads, compile_late)


def _after(passes: Iterable[Pass], module: Module) -> Module:
    for transform in passes:
        module = transform(module)
    return module
