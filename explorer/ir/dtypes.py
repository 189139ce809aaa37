"""Element types. They are plain strings, with NumPy's names."""

import math
from functools import cache

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPES = ("bool", *SIGNED, *UNSIGNED, *FLOATS)


def is_float(dtype: str | None) -> bool:
    return dtype in FLOATS


def is_integer(dtype: str | None) -> bool:
    return dtype in SIGNED or dtype in UNSIGNED


@cache
def bits(dtype: str) -> int:
    """The width of one element in memory."""
    return 8 if dtype == "bool" else int(dtype.lstrip("bfloatuin"))


@cache
def integer_range(dtype: str) -> tuple[int, int]:
    """The lowest and highest values of an integer or boolean type."""
    if dtype == "bool":
        return 0, 1
    if dtype in UNSIGNED:
        return 0, 2 ** bits(dtype) - 1
    return -(2 ** (bits(dtype) - 1)), 2 ** (bits(dtype) - 1) - 1


def limits(dtype: str) -> tuple[float, float]:
    """The lowest and highest values of any type."""
    return (-math.inf, math.inf) if is_float(dtype) else integer_range(dtype)
