"""One of TVM's passes as a step, whether or not we can read what it made."""

from functools import cached_property
from typing import Any

import tvm
import tvm_ffi

from explorer.diagnostics import ExplorerError, ParseError, PassError
from explorer.ir.module import Module
from explorer.pipeline.step import Step
from explorer.rewrite.passes import purpose_of
from explorer.tvm_bridge.modules import Stage, to_tvm


class TvmStep(Step):
    """`before` and `after` raise an error that says why, if we cannot read that stage."""

    stages: tuple[Stage, Stage]

    def __init__(self, name: str, before: Stage, after: Stage, purpose: str | None = None) -> None:
        label, maker = name.rpartition(".")[2], maker_of(name)
        vars(self).update(
            name=name,
            label=label,
            title=name if purpose else f"TVM's {name}",
            purpose=purpose or (purpose_of(maker) if maker else ""),
            level="graph",
            fixed={},
            stages=(before, after),
        )

    @property
    def before(self) -> Module:
        return self.stages[0].ours

    @property
    def after(self) -> Module:
        return self.stages[1].ours

    @property
    def readable(self) -> bool:
        return self.obstacle is None

    @property
    def texts(self) -> tuple[str, str]:
        """Before and after, as TVM prints them."""
        return self.stages[0].text, self.stages[1].text

    @property
    def obstacle(self) -> ParseError | None:
        """Why we cannot read this step, if we cannot."""
        readings = (stage.reading for stage in reversed(self.stages))
        return next((found for found in readings if isinstance(found, ParseError)), None)

    @cached_property
    def changed(self) -> bool:
        before, after = self.stages
        return before is not after and not tvm_ffi.structural_equal(before.theirs, after.theirs)


class TvmPass:
    """A pass object of TVM's, fit for our list of passes."""

    def __init__(self, theirs: Any) -> None:
        self.theirs = theirs
        self.__name__ = str(theirs.info.name)

    def __call__(self, module: Module) -> Module:
        return self._step_from(stage_of(module)).after

    def step_after(self, previous: Step) -> Step:
        """Between two of its own passes, TVM's module goes on as it is, readable or not."""
        if isinstance(previous, TvmStep):
            return self._step_from(previous.stages[1])
        return self._step_from(stage_of(previous.after))

    def _step_from(self, before: Stage) -> TvmStep:
        try:
            result = self.theirs(before.theirs.clone())
        except Exception as error:
            reason = error.message if isinstance(error, ExplorerError) else error
            raise PassError(f"TVM's {self.__name__} failed. {reason}") from None
        return TvmStep(self.__name__, before, stage_after(self.__name__, before, result))

    def __repr__(self) -> str:
        return f"<TVM's {self.__name__}>"


def source_of(program: Any) -> TvmStep:
    """A module or a function of TVM's, as the start of a trace."""
    stage = program if isinstance(program, Stage) else Stage(program, "TVM's module")
    source = TvmStep("Source", stage, stage, "The program as TVM holds it, before any pass.")
    vars(source)["parents"] = {}  # no pass has run, so no record is missing
    return source


def stage_of(module: Module) -> Stage:
    stage = Stage(to_tvm(module), "TVM's module")
    stage.reading = module
    return stage


def stage_after(name: str, before: Stage, result: Any) -> Stage:
    if before.holds(result):
        return before
    return Stage(result, f"TVM's module after {name}", before.constants)


def maker_of(name: str) -> Any:
    """The function of TVM's that makes the pass of this name, if the pass is a public one."""
    dialect, _, short = name.rpartition(".")
    passes = getattr(getattr(tvm, dialect or "relax", None), "transform", None)
    return getattr(passes, short, None)
