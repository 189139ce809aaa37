"""One pass, applied to one module."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from explorer.diagnostics import ExplorerError, PassError
from explorer.ir.fingerprint import structural_equal
from explorer.ir.identity import NodeId
from explorer.ir.module import Module, Program, as_module
from explorer.ir.threads import has_launch
from explorer.pipeline.blame import blaming
from explorer.rewrite import Outcome, Pass, Remark
from explorer.rewrite.journal import Event
from explorer.rewrite.passes import Level, check_still_well_formed, purpose_of
from explorer.rewrite.record import Fixed

if TYPE_CHECKING:
    from explorer.runtime.executable import Executable


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """What a pass was given, what it made, and what it said about each decision.

    `parents` maps new and merged nodes to those they came from. It is None for a pass that
    bypassed the rewriter. `fixed` holds the values that the pass put in place of parameters.
    """

    name: str
    label: str
    title: str
    purpose: str
    level: Level
    before: Module
    after: Module
    remarks: tuple[Remark, ...] = ()
    parents: Mapping[NodeId, tuple[NodeId, ...]] | None = None
    stated_summary: str | None = None
    fixed: Mapping[str, Fixed] = field(default_factory=dict)
    journal: Sequence[Event] = ()  # for playing the pass
    transform: Callable[..., Any] | None = None  # the pass itself

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"transform": None}  # a pass is code, which cannot be pickled

    @property
    def readable(self) -> bool:
        """False for a step of another compiler whose `before` or `after` explorer cannot read."""
        return True

    @cached_property
    def changed(self) -> bool:
        """Whether the two modules differ in more than their names."""
        return not structural_equal(self.before, self.after)

    @property
    def summary(self) -> str:
        """A few words on what happened, such as "2 replaced"."""
        if not self.changed:
            return "no change"
        kinds = Counter(remark.kind for remark in self.remarks if remark.kind != "kept")
        commonest = [f"{count} {kind}" for kind, count in kinds.most_common(1)]
        return self.stated_summary or "".join(commonest) or "changed"

    @cached_property
    def executable(self) -> "Executable":
        """This step's program in native code, with no further optimisation."""
        from explorer.pipeline.build import build

        return build(self.after)

    @cached_property
    def _runner(self) -> "Executable":
        """Loops that are bound to threads run on a GPU if there is one. It is said where, once."""
        from explorer.pipeline.build import build
        from explorer.runtime.cuda.driver import has_device

        if not any(has_launch(kernel.body) for kernel in self.after.kernels.values()):
            return self.executable
        executable = build(self.after, target="cuda" if has_device() else "cpu")
        executable.library.finds_races = True
        print(f"{self.name} runs on {executable.place}.")
        return executable

    def run(self, *arrays: Any, entry: str | None = None) -> Any:
        """Run the program as it stands after this step, through the LLVM back end."""
        return self._runner[self.after.entry(entry)](*arrays)

    @property
    def diff(self) -> Any:
        """Before and after, with the changes marked. Displays by itself in a cell."""
        from explorer.widgets.panes import DiffPane

        return DiffPane(self)

    @property
    def graph(self) -> Any:
        """The dataflow graph. `.source` is DOT and `.svg()` is SVG."""
        from explorer.widgets.panes import GraphPane

        return GraphPane(self)

    @property
    def shapes(self) -> Any:
        """The shape of each binding after this step, as a table."""
        from explorer.widgets.panes import ShapesPane

        return ShapesPane(self)

    def __repr__(self) -> str:
        return f"<Step {self.name}: {self.summary}>"


def source_step(module: Module) -> Step:
    """The program before any pass, in the form of a step so that it can be shown and run."""
    purpose = "The program as it was read, before any pass."
    return Step("Source", "Source", "Source", purpose, "graph", module, module, parents={})


def step_after(previous: Step, transform: Callable[..., Any]) -> Step:
    """The next step. A pass of TVM's makes its own, since we may not be able to read it."""
    if own := getattr(transform, "step_after", None):
        return cast(Step, own(previous))
    return apply(transform, previous.after)


def apply(transform: Callable[..., Any], module: Module) -> Step:
    """Run one pass: ours, or any function from module to module."""
    if getattr(transform, "makes_pass", False):  # listed without its brackets
        transform = transform()
    if isinstance(transform, Pass):
        name, label, title = transform.name, transform.label, transform.title
        purpose, level = transform.purpose, transform.level
        with blaming(name, transform):
            outcome = transform.run(module)
    elif callable(transform):
        name = label = title = name_of(transform)
        purpose, level = purpose_of(transform), "graph"
        with blaming(name, transform):
            outcome = _run_plain(name, transform, module)
    else:
        hint = "List passes such as explorer.passes.DeadCodeElimination(), or your own functions."
        raise ExplorerError(f"{transform!r} is not a pass.", hint=hint)
    story = outcome.before, outcome.after, outcome.remarks, outcome.parents, outcome.summary
    return Step(
        name, label, title, purpose, level, *story, outcome.fixed, outcome.journal, transform
    )


def name_of(transform: object) -> str:
    """What a pass is called, whether it is ours or a plain function."""
    if isinstance(transform, Pass):
        return transform.name
    return getattr(transform, "__name__", type(transform).__name__)


def _run_plain(name: str, transform: Callable[..., Any], module: Module) -> Outcome:
    result = transform(module)
    if not isinstance(result, Program):
        raise PassError(
            f"{name} returned {type(result).__name__}, but a pass must return a module."
        )
    check_still_well_formed(name, module, after := as_module(result))
    return Outcome(module, after)
