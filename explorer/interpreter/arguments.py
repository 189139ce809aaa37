"""Errors in the arguments of a call, each at the parameter that it is about."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.diagnostics.parameters import parameter_span
from explorer.ir.graph import Function, Var
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.ops.values import Array

_FEW_OUTPUTS = 8  # each is simply compared with every other argument


def labels_of(name: str, function: Function | Kernel) -> list[str]:
    """What a message calls each argument."""
    return [f"`{param.name}` of `{name}`" for param in function.params]


@contextmanager
def at_parameters(name: str, function: Function | Kernel) -> Iterator[None]:
    """Points an error that has no place yet at the parameter that it names, or at the function."""
    try:
        yield
    except RunError as error:
        pairs = zip(function.params, labels_of(name, function), strict=True)
        named = next((param.name for param, label in pairs if label in error.message), "")
        error.span = error.span or parameter_span(function.span, named)
        raise


def refuse_overlaps(
    name: str, kernel: Kernel, written: Collection[int], args: Sequence[Any]
) -> None:
    """An output, at a position in `written`, must be memory that nothing else shares.

    Otherwise the result would depend on the schedule.
    """
    params = kernel.params
    arrays = {
        position: arg
        for position, (param, arg) in enumerate(zip(params, args, strict=False))
        if isinstance(param, Buffer) and isinstance(arg, np.ndarray)
    }
    near = _neighbours(arrays) if len(written) > _FEW_OUTPUTS else {}
    for position in (position for position in written if position < len(args)):
        output, own = args[position], params[position].name
        if isinstance(output, list | tuple | int | float | np.generic) and not kernel.return_dtype:
            message = f"`{name}`: the output `{own}` must be an array, or the result would be lost."
            raise RunError(message, parameter_span(kernel.span, own))
        if position not in arrays:
            continue
        if output.flags.writeable and _overlaps_itself(output):
            clash = f"`{own}` is an output, but the array's elements overlap each other"
            raise RunError(f"`{name}`: {clash}.", parameter_span(kernel.span, own))
        for other in near.get(position, arrays):
            if other != position and np.shares_memory(output, arrays[other]):
                message = f"`{name}`: the output `{own}` overlaps `{params[other].name}`."
                span = parameter_span(kernel.span, own)
                raise RunError(message, span, hint="Pass a copy of one.")


def _neighbours(arrays: dict[int, Any]) -> dict[int, list[int]]:
    """For each array, those in the same stretch of memory. Only they need be compared with it."""
    spans = sorted((*np.lib.array_utils.byte_bounds(x), key) for key, x in arrays.items())
    near: dict[int, list[int]] = {}
    group: list[int] = []
    reach = 0
    for start, end, key in spans:
        near[key] = group = group if start < reach else []
        group.append(key)
        reach = max(reach, end)
    return near


@contextmanager
def kept_apart(
    name: str, function: Function, args: Sequence[Any], may_write: Callable[[Var], bool]
) -> Iterator[list[Any]]:
    """A graph function's arguments, of which it cannot write to any that shares its memory.

    Passes take parameters to be distinct. A function that only might write, as one that hands a
    parameter to Python does, still runs.
    """
    arrays = _arrays_in(tuple(args))
    if len({id(array) for array in arrays if array.flags.owndata}) == len(arrays):
        yield [*args]  # each has memory of its own, so there is no need to study the program
        return
    clashes: list[tuple[Var, Var]] = []
    pairs = list(zip(function.params, args, strict=False))  # a closure has captured the rest

    def guarded(param: Var, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(guarded(param, field) for field in value)
        if not isinstance(value, np.ndarray) or not value.flags.writeable:
            return value
        sharers = [p for p, arg in pairs for x in _arrays_in(arg) if np.shares_memory(value, x)]
        if len(sharers) < 2:
            return value
        clashes.append((param, next((other for other in sharers if other is not param), param)))
        return read_only(value)

    try:
        yield [guarded(param, arg) if may_write(param) else arg for param, arg in pairs]
    except RunError as error:
        if not clashes or "read-only" not in error.message:
            raise
        written, other = clashes[0]
        message = f"`{name}` writes to `{written.name}`, which overlaps `{other.name}`."
        span = parameter_span(function.span, written.name)
        raise RunError(message, span, hint="Pass a copy of one.") from None


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _arrays_in(value: Any) -> list[Array]:
    if type(value) is tuple:
        return [array for field in value for array in _arrays_in(field)]
    return [value] if isinstance(value, np.ndarray) else []


def _overlaps_itself(array: Array) -> bool:
    """As a sliding window does: a step along some axis lands within the reach of the finer ones."""
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False
