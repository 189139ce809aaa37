"""Errors in the arguments of a call, each at the parameter that it is about."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.diagnostics.parameters import parameter_span
from explorer.ir.graph import Function
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.ops.values import Array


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
    for position in (position for position in written if position < len(args)):
        output, own = args[position], params[position].name
        if isinstance(output, list | tuple | int | float | np.generic):
            message = f"`{name}`: the output `{own}` must be an array, or the result would be lost."
            raise RunError(message, parameter_span(kernel.span, own))
        if position not in arrays:
            continue
        if output.flags.writeable and _overlaps_itself(output):
            clash = f"`{own}` is an output, but the array's elements overlap each other"
            raise RunError(f"`{name}`: {clash}.", parameter_span(kernel.span, own))
        for other, array in arrays.items():
            if other != position and np.shares_memory(output, array):
                message = f"`{name}`: the output `{own}` overlaps `{params[other].name}`."
                span = parameter_span(kernel.span, own)
                raise RunError(message, span, hint="Pass a copy of one.")


def _overlaps_itself(array: Array) -> bool:
    """As a sliding window does: a step along some axis lands within the reach of the finer ones."""
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False
