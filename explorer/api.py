"""The two verbs that tie everything together: `explore` and `compile`."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from explorer.diagnostics import ExplorerError, ParseError
from explorer.diagnostics.cells import ends_cell_by_assignment
from explorer.importers import from_onnx, load
from explorer.ir.module import Module, as_module
from explorer.passes.default import check_target, default_pipeline
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace, record, record_schedule
from explorer.schedule import Schedule
from explorer.script import parse
from explorer.tvm_bridge import is_tvm

if TYPE_CHECKING:
    from explorer.runtime.executable import Executable

Passes = Iterable[Callable[..., Any]] | Callable[..., Any]


def explore(program: Any, passes: Passes | None = None, target: str = "cpu") -> Trace:
    """Run passes over a program and keep every step. As a cell's last line, it shows them.

    `program` is a module, a function, TVMScript text or a path. `passes` defaults to
    `passes.default_pipeline(target)`; any function from module to module may be among them.
    TVM's own modules and pass objects will do too.
    Given a `Schedule` and no passes, it shows one step for each primitive.
    """
    chosen = _chosen(passes, target)
    if passes is None and isinstance(program, Schedule):
        trace = record_schedule(program)
    else:
        trace = record(_source(program), chosen, target)
    if ends_cell_by_assignment(sys._getframe(1)):  # where IPython itself would show nothing
        trace._ipython_display_()
    return trace


def compile(
    mod: Any, target: str = "cpu", threads: int | None = None, *, passes: Passes | None = None
) -> "Executable":
    """Optimise a program, at whatever stage it is, and turn it into native code.

    The result serves all values of the symbolic sizes. `threads` defaults to one for each core.
    `passes=[]` compiles the program as it stands, as for timing a schedule of your own.
    """
    from explorer.pipeline.build import compiled  # LLVM is loaded only when it is needed

    module, chosen = _read(mod), _chosen(passes, target)
    if passes is None:
        return compiled(module, chosen, threads, target)
    return compiled(record(module, chosen).last.after, None, threads, target)


def watch_tvm() -> AbstractContextManager[Trace]:
    """Record the passes that TVM runs inside a `with` block, and show the trace after it.

    with explorer.watch_tvm() as trace:
        tvm.compile(module, "llvm")
    trace
    """
    if importlib.util.find_spec("tvm") is None:
        raise ExplorerError("TVM is not installed.", hint='Run: pip install "apache-tvm==0.27.*"')
    from explorer.tvm_bridge.watch import watch

    return watch()


def _chosen(passes: Passes | None, target: str) -> list[Any]:
    check_target(target)
    if passes is None or passes is default_pipeline:
        return default_pipeline(target)
    if callable(passes):
        passes = [passes]
    if isinstance(passes, str) or not isinstance(passes, Iterable):
        hint = "Write passes=[explorer.passes.DeadCodeElimination()], for example."
        raise ExplorerError(f"`passes` must be a list of passes, but is {passes!r}.", hint=hint)
    return [_tvm().TvmPass(one) if is_tvm(one, "transform.Pass") else one for one in passes]


def _tvm() -> Any:
    return importlib.import_module("explorer.tvm_bridge.steps")


def _source(program: Any) -> Module | Step:
    return _tvm().source_of(program) if is_tvm(program, "IRModule", "BaseFunc") else _read(program)


def _read(program: Any) -> Module:
    match program:
        case str() if not os.path.exists(program):
            if "\n" in program.strip() or "def " in program:
                return parse(program)
            hint = "Give a file's path, or TVMScript with a whole @R.function or @T.prim_func."
            raise ParseError(f"{program[:200]!r} is neither a file nor a program.", hint=hint)
        case str() | os.PathLike():
            return load(program)
        case _ if type(program).__name__ == "ModelProto":  # onnx itself may not be installed
            return from_onnx(program)
        case Schedule():
            return program.mod
        case Step() | Trace():
            hint = "Pass the program of one step, such as trace[-1].after."
            raise ExplorerError(f"A {type(program).__name__} is not a program.", hint=hint)
    return as_module(program)
