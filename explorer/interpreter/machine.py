"""What graph functions mean.

The machine walks the bindings in order. A call does not recurse in Python: the running function
is a generator, which hands the call to `drive` and is resumed with the result.
"""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from explorer.analysis.effects import Effects
from explorer.analysis.kernel_access import written_params
from explorer.analysis.well_formed import well_formed
from explorer.diagnostics import ExplorerError, RunError, located
from explorer.diagnostics.parameters import parameter_spans, result_span
from explorer.interpreter import builtins
from explorer.interpreter.arguments import at_parameters, kept_apart, labels_of, refuse_overlaps
from explorer.interpreter.frames import Frame
from explorer.interpreter.kernels import run_kernel
from explorer.interpreter.memory import allocate, released_on_failure
from explorer.interpreter.operators import check_operands, run_reference
from explorer.interpreter.registry import call_python, registered
from explorer.interpreter.scalars import evaluate, numpy_type
from explorer.interpreter.values import (
    Sizes,
    inner_scope,
    match_types,
    shape_from,
    to_python,
    to_value,
)
from explorer.ir import graph
from explorer.ir.graph import Binding, Body, Call, ExternFunc, Function, Operand, Var
from explorer.ir.inference import stated_result
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.types import AnyType, Type
from explorer.ir.walk import leaves, names_in, names_within
from explorer.ops import Operator, TensorOperator
from explorer.ops.values import Array
from explorer.symbolic import Symbol

__all__ = ["Closure", "Frame", "Machine", "Run", "check_runnable", "refuse_keywords"]

MAX_CALL_DEPTH = 20_000

Run: TypeAlias = Generator["Run", Any, Any]


@dataclass(eq=False, repr=False)
class Closure:
    """A function as a value. `captured` holds its last arguments. Python can call it too."""

    machine: "Machine"
    name: str
    function: Function | Kernel | ExternFunc
    frame: Frame | None = None  # the one around a local function
    captured: tuple[Any, ...] = ()

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        refuse_keywords(self.name, keywords)
        return self.machine.call_from_python(self, args)

    def __repr__(self) -> str:
        return f"<function {self.name}>"


class Machine:
    """Runs a module with NumPy. The run time overrides the methods that touch tensors."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.kernels = module.kernels
        self._labels_of, self._names_within = cache(labels_of), cache(names_within)

    def allocate(self, shape: Sequence[int], dtype: str) -> Array:
        return allocate(shape, dtype, poison=True)

    def view(self, storage: Any, offset: int, shape: Sequence[int], dtype: str) -> Array:
        return builtins.view(storage, offset, shape, dtype)

    def fetched(self, value: Any) -> Any:
        """`value` with its tensors in NumPy, for what must read their elements."""
        return value

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        refuse_overlaps(name, self.kernels[name], self._outputs[name], args)
        return run_kernel(self.kernels, name, args)

    def run_operator(self, op: TensorOperator, args: Sequence[Any]) -> Any:
        return run_reference(op, args)

    def member(self, name: str) -> Closure:
        return Closure(self, name, self.module[name])

    def call_from_python(self, closure: Closure, args: Sequence[Any]) -> Any:
        function = closure.function
        if isinstance(function, ExternFunc):
            return to_python(self.drive(self.apply(closure, args)))
        with released_on_failure(), at_parameters(closure.name, function):
            if isinstance(function, Kernel):
                result = self.drive(self.apply(closure, args))
                return to_python(result) if function.return_dtype else None
            _check_count(closure, function, len(args))
            types = (param.type for param in function.params)
            args = [*map(to_value, args, types, labels_of(closure.name, function))]
            with kept_apart(closure.name, function, args, self._may_write) as apart:
                return to_python(self.drive(self.apply(closure, apart)))

    def _may_write(self, param: Var) -> bool:
        return self.effects.overwrites(param)

    def _may_be_written(self, operand: Operand) -> bool:
        return self.effects.may_write(operand)

    def drive(self, run: Run) -> Any:
        stack, result = [run], None
        while stack:
            try:
                stack.append(stack[-1].send(result))
                result = None
            except StopIteration as finished:
                stack.pop()
                result = finished.value
            if len(stack) > MAX_CALL_DEPTH:
                message = f"Calls nest more than {MAX_CALL_DEPTH:,} deep."
                stack[-2].throw(RunError(message, hint="Does the recursion ever stop?"))
        return result

    def apply(
        self,
        callee: Any,
        args: Sequence[Any],
        result: Type = AnyType(),  # noqa: B008  (immutable)
        sizes: Sizes | None = None,
        writable: Iterable[bool] = (),
    ) -> Run:
        """Call any function value.

        Python code is not trusted: what it returns must be of type `result`, given `sizes`, and
        it may write only to the arguments marked `writable`.
        """
        if not isinstance(callee, Closure):
            name = getattr(callee, "__name__", "function")
            return call_python(name, callee, args, writable, result, sizes or {})
        function, machine, args = callee.function, callee.machine, (*args, *callee.captured)
        name = function.name if isinstance(function, ExternFunc) else callee.name

        if isinstance(function, Function):
            return (yield machine._function(name, function, self._entered(callee, function, args)))
        if name in machine.kernels:
            returned = machine.run_kernel(name, args)
            dtype = machine.kernels[name].return_dtype
            return numpy_type(dtype)(returned) if dtype else ()
        return call_python(name, registered(name), args, writable, result, sizes or {})

    def _entered(self, closure: Closure, function: Function, args: Sequence[Any]) -> Frame:
        """The frame of a new call, whose arguments have been checked."""
        _check_count(closure, function, len(args) - len(closure.captured))
        frame = Frame({}, dict(closure.frame.sizes) if closure.frame else {}, closure.frame)
        for param, arg in zip(function.params, args, strict=True):
            frame.define(param, arg)
        labels = self._labels_of(closure.name, function)
        match_types(args, [frame.exact(p.type) for p in function.params], labels, frame.sizes)
        return frame

    def _function(self, name: str, function: Function, frame: Frame) -> Run:
        yield from self._bindings(function.body, frame)
        try:
            result = self.operand(function.body.result, frame)
        except RunError as error:
            error.span = error.span or result_span(function.span)
            raise
        with located(function.span):
            match_types([result], [function.return_type], [f"the result of `{name}`"], frame.sizes)
        return result

    def _bindings(self, body: Body, frame: Frame) -> Run:
        for block in body.blocks:
            for binding in block.bindings:
                try:
                    value = yield from self.value(binding, frame)
                except ExplorerError as error:
                    self.blame(error, binding)
                    raise
                frame.define(binding.var, value)

    def blame(self, error: ExplorerError, binding: Binding) -> None:
        """Point at the binding, unless the error lies inside a kernel that the user wrote."""
        names = [leaf.name for leaf in leaves(binding.value) if isinstance(leaf, graph.GlobalVar)]
        # A generated kernel has one span throughout: that of the first call that needed it.
        own_spans = [self.kernels[name].span for name in names if name in self.kernels]
        own_spans += (span for own in [*own_spans] for span in parameter_spans(own).values())
        if error.span is None or error.span in own_spans:
            error.span = binding.span or error.span

    def value(self, binding: Binding, frame: Frame) -> Run:
        match value := binding.value:
            case Call(TensorOperator() as op):
                args = [*map(self.fetched, self.operands(value.args, frame))]
                check_operands(op, value, args, frame.sizes)
                computed = self.run_operator(op, args)
                # An annotation may claim more than the operator's own rule can promise.
                match_types([computed], [binding.var.type], [f"`{binding.var}`"], frame.sizes)
                return computed
            case Call(Operator()):
                return (yield from builtins.run(self, value, frame))
            case Call(Var() | graph.GlobalVar() | ExternFunc() as callee):
                args = self.operands(value.args, frame)
                result = stated_result(value.type_args) if value.type_args else binding.var.type
                writable = map(self._may_be_written, value.args)
                target = self.operand(callee, frame)
                result = frame.exact(result)
                return (yield from self.apply(target, args, result, frame.sizes, writable))
            case graph.GetItem(source, index):
                fields = self.operand(source, frame)
                if type(fields) is not tuple or index >= len(fields):
                    raise RunError(f"The value is not a tuple with a field {index}.")
                return fields[index]
            case graph.MatchCast(source, target_type):
                label = f"`{source}`" if isinstance(source, Var) else "the value"
                checked = to_value(self.operand(source, frame), target_type, label)
                match_types([checked], [frame.exact(target_type)], [label], frame.sizes)
                return checked
            case graph.If(condition, then, otherwise):
                holds = builtins.truth(self.fetched(self.operand(condition, frame)))
                chosen = then if holds else otherwise
                with inner_scope(frame.sizes):
                    yield from self._bindings(chosen, inner := Frame({}, frame.sizes, frame))
                    return self.operand(chosen.result, inner)
            case Function():
                return self._closure(binding.var.name, value, frame)
        assert isinstance(value, Operand)
        return self.operand(value, frame)

    def _closure(self, name: str, function: Function, frame: Frame) -> Closure:
        used = (x for x in self._names_within(function) if isinstance(x, Symbol))
        sizes = {symbol: frame.sizes[symbol] for symbol in used if symbol in frame.sizes}
        return Closure(self, name, function, Frame(frame.values, sizes, frame.around))

    def operands(self, operands: Iterable[Operand], frame: Frame) -> list[Any]:
        return [self.operand(operand, frame) for operand in operands]

    def operand(self, operand: Operand, frame: Frame) -> Any:
        match operand:
            case Var():
                return frame[operand]
            case graph.Tuple():
                return tuple(self.operands(operand.fields, frame))
            case graph.Constant():
                return operand.array
            case graph.GlobalVar():
                return self.member(operand.name)
            case ExternFunc(name):
                return Closure(self, name, operand)
            case graph.ShapeValue(dims):
                return shape_from(dims, frame.sizes)
            case graph.PrimValue(expr):
                symbols = (name for name in names_in(operand) if isinstance(name, Symbol))
                values = {s: numpy_type(s.dtype)(frame.sizes[s]) for s in symbols}
                with np.errstate(all="ignore"):
                    return evaluate(expr, values, {})
            case graph.StringValue(text) | graph.DTypeValue(text):
                return text

    @cached_property
    def _outputs(self) -> dict[str, frozenset[int]]:
        return written_params(self.module)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.module)


def check_runnable(module: Module) -> None:
    if not (report := well_formed(module)):
        first = report.problems[0]
        raise RunError(f"The module is ill-formed. {first.message}", first.span, hint=first.hint)


def refuse_keywords(name: str, keywords: Iterable[str]) -> None:
    for keyword in keywords:
        message = f"The arguments of `{name}` go by position, but `{keyword}=` is a keyword."
        raise RunError(message, hint="Pass them in the order of its parameters.")


def _check_count(closure: Closure, function: Function, count: int) -> None:
    params = function.params[: len(function.params) - len(closure.captured)]
    if count != len(params):
        listed = ", ".join(param.name for param in params)
        message = f"`{closure.name}` takes {len(params)} arguments ({listed}), but got {count}."
        raise RunError(message, function.span)
