"""The slow way in: saying what is wrong with a kernel's arguments, or making them fit."""

import struct
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.diagnostics.parameters import parameter_span
from explorer.interpreter.arguments import refuse_overlaps
from explorer.interpreter.memory import copy_of
from explorer.ir import dtypes
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer


class Bits(int):
    """A scalar that has been checked, as the 64 bits of its slot."""


def adapt(name: str, kernel: Kernel, written: Collection[int], args: Sequence[Any]) -> list[Any]:
    """Arguments that native code accepts: dense, aligned arrays (copies, if need be) and `Bits`."""
    params = kernel.params
    if len(args) != len(params):
        listed = ", ".join(param.name for param in params)
        counts = f"{len(params)} arguments ({listed}), but is given {len(args)}"
        raise RunError(f"`{name}` takes {counts}.", kernel.span)

    adapted: list[Any] = []
    for position, (param, arg) in enumerate(zip(params, args, strict=True)):
        try:
            if isinstance(param, Buffer):
                adapted.append(_array(param, arg, position in written))
            else:
                adapted.append(scalar_bits(param.dtype, arg))
        except Unfit as why:
            span = parameter_span(kernel.span, param.name)
            raise RunError(f"`{name}`: `{param.name}` {why}.", span) from None

    refuse_overlaps(name, kernel, written, args)
    return adapted


class Unfit(Exception):
    """Ends a sentence about an argument."""


def _array(buffer: Buffer, arg: Any, is_written: bool) -> Any:
    if isinstance(arg, np.generic) and not is_written:
        arg = np.asarray(arg)
    if not isinstance(arg, np.ndarray):
        raise Unfit(f"must be a NumPy array, but is {type(arg).__name__}")
    if arg.dtype.name != buffer.dtype:
        raise Unfit(f"must have dtype {buffer.dtype}, but has {arg.dtype.name}")
    if arg.ndim != len(buffer.shape):
        raise Unfit(f"must have shape {buffer.shape}, but has {arg.shape}")
    if is_written and not arg.flags.writeable:
        raise Unfit("is an output, but the array is read-only")
    dtype, array = np.dtype(buffer.dtype), np.asarray(arg)
    try:
        is_fit = array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
        # The view has the very dtype object that native code compares with.
        return (array if is_fit else copy_of(array)).view(dtype)
    except RunError:
        raise Unfit(f"has shape {arg.shape}, which is too large to copy") from None


def scalar_bits(dtype: str, arg: Any) -> Bits:
    number = arg.item() if isinstance(arg, np.generic | np.ndarray) and arg.ndim == 0 else arg
    wants_float = dtypes.is_float(dtype)
    if not isinstance(number, (int, float) if wants_float else int):
        raise Unfit(f"must be a scalar of {dtype}, but is {type(number).__name__}")
    low, high = (-1e308, 1e308) if wants_float else dtypes.integer_range(dtype)
    if isinstance(number, int) and not low <= number <= high:
        shown = number if number.bit_length() <= 128 else "far larger"
        raise Unfit(f"must be a value of {dtype}, but is {shown}")
    return Bits(struct.unpack("q", struct.pack("d", number))[0] if wants_float else number)
