"""The bookkeeping under `Schedule`: its kernels, its handles, and the record of each call."""

from __future__ import annotations

import copy
import functools
import inspect
import keyword
import numbers
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, overload

from explorer.diagnostics import ScheduleError, did_you_mean
from explorer.ir.identity import Names, NodeId
from explorer.ir.loops import Block, For, Kernel
from explorer.ir.module import Module, Program, as_module
from explorer.schedule.compact import compact
from explorer.schedule.primitives.cases import Case
from explorer.schedule.primitives.hints import require_still_independent
from explorer.schedule.primitives.threads import require_still_launchable
from explorer.schedule.stages import read_kernel
from explorer.schedule.trace import BlockHandle, Handle, Instruction, LoopHandle, Trace
from explorer.schedule.tree import Tree, origins

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Owner = TypeVar("Owner", bound="Recorder")
Kind = TypeVar("Kind", bound=Handle)

_NOT_IN_A_NAME = re.compile(r"\W|^(?=\d|$)", re.ASCII)
_INSTEAD = {
    "blockize": "`unroll` and `vectorize` keep a small tile in registers.",
    "tensorize": "`unroll` and `vectorize` keep a small tile in registers.",
    "annotate": "Mark loops with `unroll`, `vectorize` or `parallel`.",
}


class UnknownPrimitiveError(ScheduleError, AttributeError):
    """One of TVM's primitives that explorer lacks, or a slip of the finger."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The kernels that have been changed so far, over the module that they came from.

    A case is among `changed` under a name of its own, until it is joined to its kernel.
    """

    initial: Module
    changed: Mapping[str, Tree]
    cases: Mapping[str, Case] = field(default_factory=dict)

    @functools.cached_property
    def module(self) -> Module:
        kernels = {name: compact(tree) for name, tree in self.changed.items()}
        for name, case in reversed(list(self.cases.items())):
            kernels[case.general] = case.joined(kernels[case.general], kernels.pop(name))
        return self.initial.with_functions({**self.initial.functions, **kernels})


@dataclass(frozen=True)
class ScheduleStep:
    """One primitive: its name, its line of Python, what it does, and the module around it."""

    name: str
    text: str
    purpose: str
    before: Module
    after: Module


class Recorder:
    """`seed` is for sampling. `debug_mask` is TVM's, and has no effect."""

    def __init__(self, mod: Program, *, seed: int | None = None, debug_mask: object = None) -> None:
        self.initial = as_module(mod)
        self._now = Snapshot(self.initial, {})
        self._history: tuple[tuple[Instruction, Snapshot], ...] = ()
        self._as_written: dict[str, Tree] = {}
        self._working_on: str | None = None
        self._handles: dict[tuple[str, NodeId], Handle] = {}
        self._names = Names(["sch", *keyword.kwlist], "_")
        self._random = random.Random(seed)

    @functools.cached_property
    def _kernels(self) -> Mapping[str, Kernel]:
        return self.initial.kernels

    @property
    def mod(self) -> Module:
        """The module as scheduled so far."""
        return self._now.module

    @property
    def trace(self) -> Trace:
        """The calls so far. It prints as Python, and `apply_to_schedule` replays it."""
        return Trace(tuple(instruction for instruction, _ in self._history))

    @property
    def tree(self) -> Tree:
        """The kernel being worked on, in the form that primitives and rules look at."""
        return self._tree(self._function(None))

    @property
    def cases(self) -> list[str]:
        """The kernel being worked on, and then the copies that have been made of it."""
        found = [self._function(None)]
        for name, case in self._now.cases.items():
            found += [name] * (case.general in found)
        return found

    @property
    def origins(self) -> dict[NodeId, tuple[NodeId, ...]]:
        """For each statement that the schedule made, the statement that it came from."""
        found: dict[NodeId, tuple[NodeId, ...]] = {}
        for function, tree in self._now.changed.items():
            found |= origins(self._as_written[function], tree)
        for case in self._now.cases.values():
            copied = {new: found.get(old, (old,)) for new, old in case.sources.items()}
            found = {id: copied.get(parent, (parent,)) for id, (parent,) in found.items()} | copied
            found |= {own.id: (case.start.kernel.id,) for own in case.own_statements}
        return found

    def show(self) -> None:
        self.mod.show()
        self.trace.show()

    def copy(self) -> Self:
        """A schedule that goes its own way from here. Handles made so far work on both."""
        other = copy.copy(self)
        other._handles, other._as_written = dict(self._handles), dict(self._as_written)
        other._names, other._random = copy.deepcopy((self._names, self._random))
        return other

    @overload
    def get(self, handle: LoopHandle) -> For: ...
    @overload
    def get(self, handle: BlockHandle) -> Block: ...
    def get(self, handle: Handle) -> For | Block:
        """The loop or block as it now stands."""
        return self._loop(handle)[1] if isinstance(handle, LoopHandle) else self._block(handle)[1]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            known = [known for known in dir(type(self)) if not known.startswith("_")]
            message = f"A schedule has no primitive `{name}`."
            hint = _INSTEAD.get(name) or did_you_mean(name, known)
            raise UnknownPrimitiveError(message, hint=hint)

    def __repr__(self) -> str:
        return f"<Schedule of {', '.join(self.initial.kernels)}: {len(self._history)} calls>"

    # From what the user passes to statements

    def _function(self, name: str | None) -> str:
        kernels = self._kernels
        name = name or self._working_on
        if isinstance(name, str) and name in self._now.cases:
            return name
        if name is None and (len(kernels) == 1 or "main" in kernels):
            name = "main" if "main" in kernels else next(iter(kernels))
        if not isinstance(name, str) or name not in kernels:
            hint = f"Give func_name as one of: {', '.join(kernels)}."
            raise ScheduleError(
                f"The module has no kernel `{name}`." if name else "Which kernel is meant?",
                hint=hint if kernels else "LegalizeOps turns a graph's operators into kernels.",
            )
        return name

    def _tree(self, function: str) -> Tree:
        if function not in self._as_written:
            self._as_written[function] = read_kernel(self._kernels[function])
        return self._now.changed.get(function) or self._as_written[function]

    def _named(self, name: str, function: str) -> Block:
        blocks = self._tree(function).blocks
        found = [block for block in blocks if block.name == name]
        if len(found) > 1:
            message = f"`{function}` has {len(found)} blocks named `{name}`."
            raise ScheduleError(message, found[1].span, hint="get_blocks() lists them in order.")
        if not found:
            hint = did_you_mean(str(name), [block.name for block in blocks])
            raise ScheduleError(f"`{function}` has no block `{name}`.", hint=hint)
        return found[0]

    def _block(self, block: Handle | str) -> tuple[str, Block]:
        if isinstance(block, str):
            return self._function(None), self._named(block, self._function(None))
        node = self._node(block, BlockHandle, "a block, from get_block")
        assert isinstance(node, Block)
        return block.function, node

    def _loop(self, loop: Handle) -> tuple[str, For]:
        node = self._node(loop, LoopHandle, "a loop, from get_loops")
        assert isinstance(node, For)
        return loop.function, node

    def _loops(self, loops: Sequence[Handle], function: str | None = None) -> tuple[str, list[For]]:
        if not isinstance(loops, list | tuple):
            raise ScheduleError(f"Expected a list of loops, but got {loops!r}.")
        found = [self._loop(loop) for loop in loops]
        functions = {name for name, _ in found} | ({function} if function else set())
        if len(functions) != 1:
            raise ScheduleError("Give one or more loops, all of one kernel.")
        return functions.pop(), [node for _, node in found]

    def _node(self, handle: Handle, kind: type[Handle], wanted: str) -> object:
        if not isinstance(handle, kind):
            raise ScheduleError(f"Expected {wanted}, but got {handle!r}.")
        own = self._handles.get((handle.function, handle.id))
        if own is not handle and own != handle:
            raise ScheduleError(f"`{handle}` belongs to another schedule.")
        if (node := self._tree(handle.function).nodes.get(handle.id)) is None:
            hint = "Use what that primitive returned, or call get_loops again."
            raise ScheduleError(f"An earlier primitive replaced or removed `{handle}`.", hint=hint)
        return node

    # And back

    def _update(self, function: str, tree: Tree) -> None:
        require_still_launchable(self._tree(function), tree, self._as_written[function])
        require_still_independent(self._tree(function), tree)
        self._now = Snapshot(self.initial, {**self._now.changed, function: tree}, self._now.cases)

    def _add_case(self, general: Tree, case: Case, suffix: str) -> str:
        name = Names([*self.initial, *self._now.cases], "_").fresh(f"{case.general}_{suffix}")
        self._as_written[name] = case.start
        self._update(case.general, general)
        self._update(name, case.start)
        self._now = replace(self._now, cases={**self._now.cases, name: case})
        return name

    def _handle(self, kind: type[Kind], function: str, id: NodeId, name: str) -> Kind:
        if (function, id) not in self._handles:
            identifier = _NOT_IN_A_NAME.sub("_", name)
            self._handles[function, id] = kind(self._names.fresh(identifier), function, id)
        handle = self._handles[function, id]
        assert isinstance(handle, kind)
        return handle

    def _block_handle(self, function: str, block: Block) -> BlockHandle:
        return self._handle(BlockHandle, function, block.id, block.name)

    def _loop_handles(self, function: str, loops: Sequence[For]) -> list[LoopHandle]:
        return [self._handle(LoopHandle, function, loop.id, loop.var.name) for loop in loops]


def recorded(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Puts each call that succeeds in the trace, and the method's name in each error."""
    signature = inspect.signature(method)

    def plain(value: Any) -> Any:
        if isinstance(value, (Handle, str)) or type(value) is int:
            return value
        if isinstance(value, (list, tuple)):
            return [*map(plain, value)]
        is_number = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        return int(value) if is_number else value

    def require_fitting(*args: Any, **keywords: Any) -> None:
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            hint = f"It takes {', '.join(list(signature.parameters)[1:])}."
            raise ScheduleError(f"{method.__name__}: {error}.", hint=hint) from None

    def call(self: Owner, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        given, named = tuple(map(plain, args)), {k: plain(v) for k, v in keywords.items()}
        known = len(self._handles)
        try:
            result = method(self, *given, **named)
        except TypeError:
            require_fitting(self, *given, **named)
            raise
        except ScheduleError as error:
            raise ScheduleError(
                f"{method.__name__}: {error.message}", error.span, hint=error.hint
            ) from None
        if method.__name__.startswith("get_") and len(self._handles) == known:
            return result  # the trace has names for these already
        self._history += ((Instruction(method.__name__, given, named, plain(result)), self._now),)
        return result

    return functools.update_wrapper(call, method)


def steps_of(sch: Recorder) -> list[ScheduleStep]:
    """One step for each primitive. Calls that only look things up join the next step's text."""
    steps: list[ScheduleStep] = []
    lines: list[str] = []
    before = sch.initial
    previous: Mapping[str, Tree] = {}
    for instruction, snapshot in sch._history:
        lines.append(repr(instruction))
        if snapshot.changed is previous or not snapshot.changed:
            continue
        purpose = (inspect.getdoc(getattr(sch, instruction.name)) or "").split("\n\n")[0]
        step = instruction.name, "\n".join(lines), " ".join(purpose.split())
        steps.append(ScheduleStep(*step, before, snapshot.module))
        lines, before, previous = [], snapshot.module, snapshot.changed
    return steps
