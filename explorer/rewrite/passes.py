"""A pass as a value: call it for the new module, or `run` it for the whole story."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias

from explorer.analysis.well_formed import well_formed
from explorer.diagnostics import ExplorerError, PassError, ShapeError
from explorer.ir.allocation import building_nodes
from explorer.ir.identity import NodeId
from explorer.ir.module import Module, Program, as_module
from explorer.rewrite.journal import Event
from explorer.rewrite.record import Fixed
from explorer.rewrite.remarks import Remark
from explorer.rewrite.rewriter import Rewriter

Level: TypeAlias = Literal["graph", "loops"]
Options = ParamSpec("Options")


class PassShapeError(PassError, ShapeError):
    """A pass found shapes that cannot fit together. Catch it as either."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one run of a pass did.

    `parents` gives, for new and merged nodes, the nodes that they came from. It is None if the
    pass did not use the rewriter, and so left no record. `fixed` gives, for each function whose
    signature the pass narrowed, the values that it put in. `journal` is for playing the pass.
    """

    before: Module
    after: Module
    remarks: tuple[Remark, ...] = ()
    parents: Mapping[NodeId, tuple[NodeId, ...]] | None = None
    summary: str | None = None
    fixed: Mapping[str, Fixed] = field(default_factory=dict)
    journal: Sequence[Event] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Pass:
    """`label` is short enough for the rail of steps; `title` and `purpose` head the step."""

    name: str
    label: str
    title: str
    purpose: str
    level: Level
    rewrite: Callable[[Rewriter], None]
    options: Mapping[str, Any] = field(default_factory=dict)

    @building_nodes()
    def __call__(self, program: Program) -> Module:
        return self.run(program).after

    @building_nodes()
    def run(self, program: Program) -> Outcome:
        before = as_module(program)
        rw = _rewritten(self, before)
        check_still_well_formed(self.name, before, rw.module)
        record = tuple(rw.remarks), rw.parents, rw.summary, rw.fixed, rw.journal
        return Outcome(before, rw.module, *record)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.options.items())})"


@building_nodes()
def after_builtin(passes: Iterable[Pass], before: Module) -> Module:
    """For passes that nobody is watching or debugging: only the last result is checked."""
    module = before
    for transform in passes:
        module = _rewritten(transform, module).module
    check_still_well_formed("A built-in pass", before, module)
    return module


def _rewritten(transform: Pass, module: Module) -> Rewriter:
    rw = Rewriter(module)
    try:
        rw.run(transform.rewrite)
    except ExplorerError as error:
        raise blamed_on(transform.name, error) from None
    return rw


def blamed_on(name: str, error: ExplorerError) -> PassError:
    """The error, as that of the pass with this name."""
    kind = PassShapeError if isinstance(error, ShapeError) else PassError
    return kind(f"{name}: {error.message}", error.span, hint=error.hint, notes=error.notes)


def check_still_well_formed(name: str, before: Module, after: Module) -> None:
    """Blame the pass that broke a module, rather than the later one that trips over it."""
    if after is not before and not (report := well_formed(after)) and well_formed(before):
        first = report.problems[0]
        raise PassError(f"{name} made the module ill-formed. {first.message}", first.span)


def purpose_of(function: object) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())


def graph_pass(rewrite: Callable[[Rewriter], None]) -> Pass:
    """Turn a function that takes a `Rewriter` into a pass, named after the function."""
    name = rewrite.__name__
    return Pass(name, name, name, purpose_of(rewrite), "graph", rewrite)


def builtin_pass(
    title: str, label: str, level: Level = "graph"
) -> Callable[[Callable[Concatenate[Rewriter, Options], None]], Callable[Options, Pass]]:
    """Like `graph_pass`, in TVM's style: `Name(**options)` makes the pass.

    Its help is the function's docstring, followed by the one that opens its file.
    """

    def decorate(
        rewrite: Callable[Concatenate[Rewriter, Options], None],
    ) -> Callable[Options, Pass]:
        name, purpose = rewrite.__name__, purpose_of(rewrite)
        _, *parameters = inspect.signature(rewrite).parameters.values()
        signature = inspect.Signature(parameters, return_annotation=Pass)

        @functools.wraps(rewrite)
        def make(*args: Options.args, **keywords: Options.kwargs) -> Pass:
            if args and isinstance(args[0], Module):
                hint = f"Make the pass first, then apply it: {name}()(module)."
                raise PassError(f"{name} takes options, not a module.", hint=hint)
            try:
                options = signature.bind(*args, **keywords).arguments
            except TypeError as error:
                hint = f"Write {name}({', '.join(signature.parameters)})."
                raise PassError(f"{name}: {error}.", hint=hint) from None
            return Pass(
                name,
                label,
                title,
                purpose,
                level,
                lambda rw: rewrite(rw, *args, **keywords),
                options,
            )

        opening = inspect.getdoc(inspect.getmodule(rewrite))
        make.__doc__ = f"{inspect.getdoc(rewrite)}\n\n{opening}"
        vars(make).update(__signature__=signature, makes_pass=True, label=label)
        return make

    return decorate
