"""Printing a tensor constant so that it reads back bit for bit."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.ir.dtypes import is_float
from explorer.script.printer.writer import Writer, float_text

_SHORT = 16  # elements that a view always shows
_SHOWN = 256  # elements beyond which only `script()` writes the numbers
_DECIMAL = 2**18  # elements beyond which decimals are too slow to read back
_ALL_DECIMAL = 2**21  # the same, for all the constants of one script together


def write_constant(out: Writer, array: NDArray[Any]) -> None:
    elided = array.size > _SHOWN and not out.options.full_constants
    out.options.written["elements"] += array.size
    is_late = array.size > _SHOWN and out.options.written["elements"] > _ALL_DECIMAL
    as_bytes = not elided and (array.size > _DECIMAL or is_late or _has_unusual_nan(array))
    nests = not elided and not as_bytes and 0 not in array.shape[:-1]

    out.open("R.const")
    if as_bytes:
        out.key("b64", first=True)
    with out.folded("data" if array.size > _SHORT and not elided else None):
        if as_bytes:
            little_endian = array.astype(array.dtype.newbyteorder("<"))
            out.string(base64.b64encode(little_endian.tobytes()).decode())
        else:
            out.token("..." if elided else _nested(_decimals(array).tolist()), "number")
    if as_bytes:
        out.key("dtype")
    else:
        out.text(", ")
    out.string(array.dtype.name)
    if not nests:
        out.key("shape")
        out.as_tuple(array.shape, lambda out, size: out.text(str(size), "number"))
    out.text(")")


def _has_unusual_nan(array: NDArray[Any]) -> bool:
    """Whether a NaN has other bits than `float("nan")` and its negative."""
    if not is_float(array.dtype.name):
        return False
    nans = array[np.isnan(array)]
    return bool(np.copysign(np.full_like(nans, np.nan), nans).tobytes() != nans.tobytes())


def _decimals(array: NDArray[Any]) -> NDArray[Any]:
    """Each float as the shortest decimal that rounds back to it: 0.1, not 0.100000001."""
    if 0 in array.shape[:-1]:
        return array.ravel()
    if array.dtype.name == "bfloat16":
        return array.astype(np.float64)
    if array.dtype.kind != "f" or array.dtype == np.float64:
        return array
    short = array.astype(str).astype(np.float64)
    return np.where(short.astype(array.dtype) == array, short, array)


def _nested(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_nested, value))}]"
    return float_text(value) if isinstance(value, float) else repr(value)
