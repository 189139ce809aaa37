"""The dtypes that operators work in, which may be wider than those they return."""

import numpy as np

from explorer import te
from explorer.ir.dtypes import integer_range
from explorer.ops.values import Array


def working_dtype(dtype: str) -> str:
    """Sums of 16-bit floats lose small terms, and booleans have no arithmetic of their own."""
    return {"float16": "float32", "bfloat16": "float32", "bool": "int64"}.get(dtype, dtype)


def widen(x: te.Scalar) -> te.Scalar:
    return x.astype(working_dtype(x.dtype))


def widened(x: Array) -> Array:
    return x.astype(working_dtype(x.dtype.name), copy=False)


def converted(values: Array | np.generic, dtype: str | np.dtype[np.generic]) -> Array:
    """A cast as kernels do it: a float that no integer can hold saturates, and NaN becomes 0."""
    x = np.asarray(values)
    if x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return x.astype(dtype, copy=False)
    low, high = np.array(integer_range(np.dtype(dtype).name), dtype)
    x = x.astype("float64")
    inside = np.where((x > low) & (x < high), x, 0).astype(dtype)
    return np.where(x <= low, low, np.where(x >= high, high, inside))
