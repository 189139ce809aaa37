"""From a module at any stage to something that runs."""

from collections.abc import Iterable

from explorer.interpreter.machine import check_runnable
from explorer.ir.allocation import building_nodes
from explorer.ir.module import Module
from explorer.passes.default import default_pipeline, required_passes
from explorer.rewrite.passes import Pass, after_builtin
from explorer.runtime.executable import Compiler, Executable


def build(
    module: Module,
    passes: Iterable[Pass] | None = None,
    threads: int | None = None,
    target: str = "cpu",
) -> Executable:
    """Compile `module` after `passes`; by default, after only those that no program can skip."""
    check_runnable(module)

    def executable(lowered: Module, compile_late: Compiler | None) -> Executable:
        if target == "cuda":
            from explorer.runtime.cuda.executable import CudaExecutable

            return CudaExecutable(lowered, compile_late)
        return Executable(lowered, threads, compile_late)

    def compile_late(call: Module) -> Executable:
        chosen = required_passes(target) if passes is None else default_pipeline(target)
        return executable(after_builtin(chosen, call), None)

    return executable(
        after_builtin(required_passes(target) if passes is None else passes, module), compile_late
    )


def compiled(
    module: Module, passes: Iterable[Pass] | None, threads: int | None, target: str
) -> Executable:
    """Like `build`, with no kernel left until its first call."""
    with building_nodes():  # so that garbage is collected while LLVM is on the last kernel
        executable = build(module, passes, threads, target)
        if target == "cpu":
            executable.library.start_compiling()
            for name in [*executable.library][:-1]:
                executable.library[name]
    return executable.compile_kernels()
