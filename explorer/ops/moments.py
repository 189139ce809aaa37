"""Means and variances. The variance is that of centred values, which does not cancel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer import te
from explorer.ir.dtypes import is_float
from explorer.ir.types import TensorType
from explorer.ops import binary, whole
from explorer.ops.base import operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import widened, working_dtype
from explorer.ops.reduce import Reduce
from explorer.ops.values import Array


def averaging_dtype(dtype: str) -> str:
    """The mean of small integers fits their dtype, but their sum may not."""
    return working_dtype(dtype) if is_float(dtype) or dtype == "uint64" else "int64"


def mean_of(x: Array, axes: Sequence[int], keepdims: bool = True) -> Any:
    total = x.astype(averaging_dtype(x.dtype.name), copy=False).sum(tuple(axes), keepdims=keepdims)
    return binary.divide(total, np.array(math.prod(x.shape[d] for d in axes), total.dtype))


def variance_of(x: Array, axes: Sequence[int], keepdims: bool = True) -> Any:
    return mean_of(np.asarray(np.square(widened(x) - mean_of(x, axes))), axes, keepdims)


def mean(x: te.Tensor, axes: Sequence[int], keepdims: bool = True) -> te.Tensor:
    """In the averaging dtype, as is `variance`."""
    dtype = averaging_dtype(x.dtype)
    total = whole.reduce("total", te.sum, x, axes, keepdims, lambda a: a.astype(dtype))
    return whole.elementwise("mean", lambda a: a / whole.count(x.shape, axes, dtype), total)


def variance(
    x: te.Tensor, centre: te.Tensor, axes: Sequence[int], keepdims: bool = True
) -> te.Tensor:
    def square(index: list[te.Index]) -> te.Scalar:
        deviation = x[index].astype(centre.dtype) - centre[whole.at_kept(index, axes)]
        return deviation * deviation

    total = whole.reduce_over("squares", te.sum, x.shape, axes, keepdims, square)
    count = whole.count(x.shape, axes, centre.dtype)
    return whole.elementwise("variance", lambda a: a / count, total)


@operator("mean")
class Mean(Reduce):
    """The mean along `axis`, or of everything. That of integers rounds toward zero."""

    def reference(self, x: Array) -> Array:
        return np.asarray(mean_of(x, self.axes(x.ndim), self.keepdims)).astype(x.dtype)

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.cast(mean(x, self.axes(x.ndim), self.keepdims), x.dtype)


@operator("variance")
class Variance(Reduce):
    """The mean squared distance from the mean."""

    def reference(self, x: Array) -> Array:
        return np.asarray(variance_of(x, self.axes(x.ndim), self.keepdims)).astype(x.dtype)

    def compute(self, x: te.Tensor) -> te.Tensor:
        axes = self.axes(x.ndim)
        return whole.cast(variance(x, mean(x, axes), axes, self.keepdims), x.dtype)


@operator("std")
class Std(Reduce):
    """The square root of the variance."""

    examples = Reduce.examples[:2]

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        check.floating(x)
        return super().infer(check, x)

    def reference(self, x: Array) -> Array:
        return np.asarray(np.sqrt(variance_of(x, self.axes(x.ndim), self.keepdims)), x.dtype)

    def compute(self, x: te.Tensor) -> te.Tensor:
        axes = self.axes(x.ndim)
        spread = variance(x, mean(x, axes), axes, self.keepdims)
        return whole.elementwise("std", lambda a: te.intrinsic("sqrt", a).astype(x.dtype), spread)
