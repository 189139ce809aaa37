"""The two verbs that tie everything together: `explore` and `compile`."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from explorer.diagnostics import ExplorerError
from explorer.ir.module import Module, as_module
from explorer.passes.default import check_target, default_pipeline
from explorer.pipeline.trace import Trace, record, record_schedule
from explorer.schedule import Schedule
from explorer.script import load, parse

if TYPE_CHECKING:
    from explorer.runtime.executable import Executable


def explore(
    program: Any, passes: Iterable[Callable[..., Any]] | None = None, target: str = "cpu"
) -> Trace:
    """Run passes over a program and keep every step. In a notebook, the result is the explorer.

    `program` is a module, a function, TVMScript text or a path. `passes` defaults to
    `passes.default_pipeline(target)`; any function from module to module may be among them.
    Given a `Schedule` and no passes, it shows one step for each primitive.
    """
    check_target(target)
    if passes is None and isinstance(program, Schedule):
        return record_schedule(program)
    if passes is None:
        passes = default_pipeline(target)
    elif callable(passes):
        passes = [passes]
    elif isinstance(passes, str) or not isinstance(passes, Iterable):
        hint = "Write passes=[explorer.passes.DeadCodeElimination()], for example."
        raise ExplorerError(f"`passes` must be a list of passes, but is {passes!r}.", hint=hint)
    return record(_read(program), passes, target)


def compile(mod: Any, target: str = "cpu", threads: int | None = None) -> "Executable":
    """Optimise a program, at whatever stage it is, and turn it into native code.

    The result serves all values of the symbolic sizes. `threads` defaults to one for each core.
    """
    from explorer.pipeline.build import build  # LLVM is loaded only when it is needed

    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ExplorerError(f"`threads` must be a positive integer, but is {threads!r}.")
    return build(_read(mod), default_pipeline(target), threads).compile_kernels()


def _read(program: Any) -> Module:
    if isinstance(program, str) and ("\n" in program.strip() or "def " in program):
        return parse(program)
    if isinstance(program, Schedule):
        return program.mod
    return load(program) if isinstance(program, str | os.PathLike) else as_module(program)
