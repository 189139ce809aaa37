"""Running a program and writing down all that can be seen from outside it."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError, RunError
from explorer.diagnostics.printing import captured_output
from explorer.interpreter.fuel import Fuel, MeteredMachine, TooCostlyError
from explorer.interpreter.machine import Closure, Frame, Run
from explorer.interpreter.registry import registered
from explorer.ir.graph import Binding, Call, ExternFunc
from explorer.ir.module import Module
from explorer.ops import Operator, TensorOperator
from explorer.ops.values import Array, Shape
from explorer.pipeline.inputs import MAX_ELEMENTS
from explorer.pipeline.verify.terms import terms_of

Kernels = Callable[[str], Callable[..., Any]]
# Told of a call before it runs: the kernel, its arguments, and which of them are new memory.
OnKernel = Callable[[str, Sequence[Any], Collection[int]], None]

# Work is counted in multiply-adds, each about a nanosecond in a plain loop.
BINDING_WORK, _ELEMENT_WORK = 250_000, 5
_COPIED_BYTES = 1 << 20
GIVEN = "the given inputs"


@dataclass(frozen=True)
class Case:
    """One call of a function. `story` says what is particular about its inputs."""

    entry: str
    inputs: Mapping[str, Any]
    sizes: Mapping[str, int] = field(default_factory=dict)
    story: str = GIVEN
    written: Collection[str] = ()  # the inputs that the source may write to


@dataclass
class Effect:
    """A print, or a call of a registered function with what it did in return."""

    name: str
    binding: Binding | None
    args: tuple[Any, ...]
    args_after: tuple[Any, ...] = ()
    returned: Any = None
    raised: BaseException | None = None


@dataclass
class Observation:
    """`values` holds, by label, the results, the operands of effects, and the inputs afterwards.

    `deliberate` says that the error is an assertion or comes from a registered function.
    """

    values: dict[str, Any] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    error: ExplorerError | None = None
    failed_at: Binding | None = None
    deliberate: bool = False
    printed: str = ""
    seconds: float = 0.0


class Observer(MeteredMachine):
    """Runs a module once. Its kernels are interpreted, unless `native` supplies them.

    The functions in `effectful` are really called only if there is no `script` to replay.
    """

    def __init__(
        self,
        module: Module,
        effectful: Collection[str] = (),
        script: Sequence[Effect] | None = None,
        native: Kernels | None = None,
        fuel: float = math.inf,
        work: float = math.inf,
    ) -> None:
        super().__init__(module, Fuel(fuel))
        self.effectful, self.script, self.native = effectful, script, native
        self.work = Fuel(work)
        self.seen = Observation()
        self.binding: Binding | None = None
        self.on_binding: Callable[[Binding, Any, Frame], None] | None = None
        self.on_kernel: OnKernel | None = None
        self.allocations = 0
        self._unwritten: dict[int, Array] = {}
        self._inside_effect = False

    def observe(self, case: Case) -> Observation:
        seen = self.seen
        params = getattr(self.module[case.entry], "params", ())
        inputs = {name: _lent(value, name in case.written) for name, value in case.inputs.items()}
        assert len(params) == len(inputs)
        start = time.perf_counter()
        try:
            with captured_output() as printed:
                result = self.member(case.entry)(*inputs.values())
        except RunError as error:
            seen.error = error
        else:
            seen.values.update(labelled("result", result) if result is not None else ())
        seen.seconds, seen.printed = time.perf_counter() - start, printed.getvalue()
        for name, value in inputs.items() if seen.error is None else ():
            arrays = labelled(f"`{name}` after the call", value)
            seen.values.update((k, v) for k, v in arrays if _is_writable(v))
        for number, effect in enumerate(seen.effects, 1):
            seen.values.update(labelled(f"the operands of effect {number}", effect.args))
        return seen

    def value(self, binding: Binding, frame: Frame) -> Run:
        self.work.burn(BINDING_WORK)
        self.binding, call = binding, binding.value
        name = call.callee.name if isinstance(call, Call) and _is_operator(call) else None
        try:
            value = yield from super().value(binding, frame)
        except RunError:
            if self.seen.failed_at is None:
                self.seen.failed_at = binding
                self.seen.deliberate |= name == "assert_op"
            raise
        if isinstance(call, Call) and name == "print" and not self._inside_effect:
            args = tuple(copied(self.operand(arg, frame)) for arg in call.args)
            self.seen.effects.append(Effect("R.print", binding, args))
        if self.on_binding:
            self.on_binding(binding, value, frame)
        return value

    def apply(self, callee: Any, args: Sequence[Any], *rest: Any, **options: Any) -> Run:
        if isinstance(callee, Closure) and isinstance(callee.function, ExternFunc):
            name = callee.function.name
            if name in self.effectful and name not in self.kernels and not self._inside_effect:
                callee, args = self._stand_in(name), (*args, *callee.captured)
            if name not in self.kernels:
                self._unwritten.clear()
        return super().apply(callee, args, *rest, **options)

    def allocate(self, shape: Sequence[int], dtype: str) -> Array:
        self._afford(math.prod(shape))
        array = super().allocate(shape, dtype)
        self.allocations += 1
        self._unwritten = {id(array): array} | dict([*self._unwritten.items()][:8])
        return array

    def run_operator(self, op: TensorOperator, args: Sequence[Any]) -> Any:
        for shape in (arg for arg in args if isinstance(arg, Shape)):
            self._afford(math.prod(shape))
        result = super().run_operator(op, args)
        size = sum(np.size(part) for _, part in labelled("", result))
        self.work.burn(size * (_ELEMENT_WORK + terms_of(op, args, size, passes_once=True)))
        return result

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        fresh = [i for i, arg in enumerate(args) if self._unwritten.get(id(arg)) is arg]
        self._unwritten.clear()
        if self.on_kernel:
            self.on_kernel(name, args, fresh)
        if self.native:
            return self.native(name)(*args)
        return super().run_kernel(name, args)

    def _afford(self, elements: int) -> None:
        """Sizes may come from data, and made-up data can ask for anything."""
        if elements > MAX_ELEMENTS and elements > self.work.left:
            raise TooCostlyError

    def _stand_in(self, name: str) -> Callable[..., Any]:
        function = registered(name)

        def call(*args: Any) -> Any:
            effect = Effect(name, self.binding, copied(args))
            self.seen.effects.append(effect)
            if self.script is None:
                self._perform(effect, function, args)
            else:
                self._replay(effect, self.script[len(self.seen.effects) - 1 :][:1], args)
            if effect.raised:
                self.seen.deliberate = True
                raise effect.raised
            return effect.returned

        call.__name__ = name
        return call

    def _perform(self, effect: Effect, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._inside_effect = True
        try:
            effect.returned = copied(function(*args))
        except Exception as error:
            effect.raised = error
        finally:
            self._inside_effect = False
        effect.args_after = copied(args)

    def _replay(self, effect: Effect, due: Sequence[Effect], args: tuple[Any, ...]) -> None:
        if not due or due[0].name != effect.name:
            raise LookupError("the source makes no such call here")
        effect.returned, effect.raised = due[0].returned, due[0].raised
        before, after = (dict(labelled("", x)) for x in (due[0].args, due[0].args_after))
        for label, arg in labelled("", args):
            fits = isinstance(arg, np.ndarray) and np.shape(after.get(label, ())) == arg.shape
            if fits and before[label].tobytes() != after[label].tobytes():
                arg[...] = after[label]


def labelled(label: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The fields of nested tuples, as `label[0][1]`."""
    if type(value) is tuple and value:
        for index, part in enumerate(value):
            yield from labelled(f"{label}[{index}]", part)
    else:
        yield label, value


def copied(value: Any) -> Any:
    """A value as it is now. Constants cannot change, so weights are never copied."""
    if type(value) is tuple:
        return tuple(map(copied, value))
    return value.copy() if _is_writable(value) or _is_lent(value) else value


def _lent(value: Any, written: bool) -> Any:
    """A run's own copy of an input; or, of a large one, a view that cannot be written."""
    if type(value) is tuple:
        return tuple(_lent(part, written) for part in value)
    if not isinstance(value, np.ndarray):
        return value
    if written or value.nbytes <= _COPIED_BYTES:
        return value.copy()
    view = value.view()
    view.flags.writeable = False
    return view


def _is_writable(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.flags.writeable


def _is_lent(value: Any) -> bool:
    return isinstance(value, np.ndarray) and _is_writable(value.base)


def _is_operator(call: Call) -> bool:
    return isinstance(call.callee, Operator)
