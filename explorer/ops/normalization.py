"""Rescaling to mean 0 and variance 1. The operators differ in the axes that they measure along."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType, TupleType, Type
from explorer.ops import whole
from explorer.ops.base import Example, ShapePreserving, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.moments import mean, mean_of, variance, variance_of
from explorer.ops.precision import widen, widened
from explorer.ops.sizes import require_at_least, require_shape
from explorer.ops.values import Array


def _aligned(parameter: Array, axes: Sequence[int], ndim: int) -> Array:
    """A parameter whose axes are these axes of the data, ready to broadcast against it."""
    expanded = np.expand_dims(widened(parameter), tuple(range(len(axes), ndim)))
    return np.moveaxis(expanded, range(len(axes)), axes)


class Normalization(ShapePreserving):
    epsilon: float
    center: bool
    scale: bool

    def parameter_axes(self) -> tuple[int, ...]:
        """The axes of the data that `gamma` and `beta` have."""
        raise NotImplementedError

    def require_parameters(self, check: ShapeCheck, data: TensorType, **given: TensorType) -> None:
        check.floating(data)
        check.same_dtype(data, *given.values())
        shape = [data.dims[axis] for axis in check.axes(self.parameter_axes(), data.ndim)]
        for name, parameter in given.items():
            require_shape(check, parameter, name, shape)

    def infer_unranked(self, check: ShapeCheck, data: TensorType, *parameters: TensorType) -> Type:
        check.floating(data)
        check.same_dtype(data, *parameters)
        return data

    def forgets(self, data: TensorType, *parameters: TensorType) -> bool:
        shapes = {x.shape for x in parameters if x.shape is not None}
        if data.shape:
            shapes.add(tuple(data.shape[axis % data.ndim] for axis in self.parameter_axes()))
        return len(shapes) > 1

    def affine(self, standardised: Array, gamma: Array, beta: Array) -> Array:
        g, b = (_aligned(x, self.parameter_axes(), standardised.ndim) for x in (gamma, beta))
        scaled = standardised * g if self.scale else standardised
        return np.asarray(scaled + b if self.center else scaled, gamma.dtype)

    def standardised(self, x: Array, axes: Sequence[int]) -> Array:
        deviation = widened(x) - mean_of(x, axes)
        return np.asarray(deviation / np.sqrt(variance_of(x, axes) + self.epsilon))

    def rescale(
        self,
        operands: tuple[te.Tensor, te.Tensor, te.Tensor],
        centre: te.Tensor,
        spread: te.Tensor,
        where: Callable[[Sequence[te.Index]], Sequence[Any]],
    ) -> te.Tensor:
        """The result, given the mean and variance, and `where` an element finds its own."""
        data, gamma, beta = operands
        factor = whole.elementwise(
            "factor", lambda v: te.intrinsic("rsqrt", widen(v) + self.epsilon), spread
        )

        def element(*index: te.Index) -> te.Scalar:
            own = [index[axis] for axis in self.parameter_axes()]
            x = (widen(data[index]) - widen(centre[where(index)])) * factor[where(index)]
            x = x * widen(gamma[own]) if self.scale else x
            return (x + widen(beta[own]) if self.center else x).astype(data.dtype)

        return te.compute(data.shape, element, self.name.split(".")[-1])


class AlongAxes(Normalization):
    axes: tuple[int, ...]

    def infer(
        self, check: ShapeCheck, data: TensorType, gamma: TensorType, beta: TensorType
    ) -> TensorType:
        check.axes(self.axes, data.ndim)
        self.require_parameters(check, data, gamma=gamma, beta=beta)
        return data

    def reference(self, data: Array, gamma: Array, beta: Array) -> Array:
        return self.affine(self.standardised(data, self.axes), gamma, beta)

    def compute(self, data: te.Tensor, gamma: te.Tensor, beta: te.Tensor) -> te.Tensor:
        axes = ShapeCheck().axes(self.axes, data.ndim)
        centre = mean(data, axes)
        spread = variance(data, centre, axes)
        return self.rescale((data, gamma, beta), centre, spread, lambda i: whole.at_kept(i, axes))


@operator("nn.layer_norm")
class LayerNorm(AlongAxes):
    """Standardises along `axes`, then scales by `gamma` and shifts by `beta`, which have them."""

    axes: tuple[int, ...]
    epsilon: float = 1e-5
    center: bool = True
    scale: bool = True

    examples = (
        Example(("m", "n"), ("n",), ("n",), axes=-1),
        Example((3, "n", 4), (4, 3), (4, 3), axes=[2, 0], epsilon=0.1),
        Example((2, 5), (5,), (5,), axes=1, center=False, scale=False),
    )

    def parameter_axes(self) -> tuple[int, ...]:
        return self.axes


@operator("nn.instance_norm")
class InstanceNorm(AlongAxes):
    """Standardises along `axes`, then scales and shifts each channel."""

    channel_axis: int
    axes: tuple[int, ...]
    epsilon: float = 1e-5
    center: bool = True
    scale: bool = True

    examples = (Example(("n", 3, 4, "w"), (3,), (3,), channel_axis=1, axes=[2, 3]),)

    def parameter_axes(self) -> tuple[int, ...]:
        return (self.channel_axis,)

    def forgets(self, data: TensorType, *parameters: TensorType) -> bool:
        return False


@operator("nn.group_norm")
class GroupNorm(AlongAxes):
    """Standardises along `axes` and each group of channels, then scales and shifts each channel."""

    num_groups: int
    channel_axis: int
    axes: tuple[int, ...]
    epsilon: float = 1e-5
    center: bool = True
    scale: bool = True

    examples = (
        Example(("n", 6, "w"), (6,), (6,), num_groups=2, channel_axis=1, axes=2),
        Example((2, 3, 2, 4), (4,), (4,), num_groups=4, channel_axis=-1, axes=[1, 2]),
    )

    def parameter_axes(self) -> tuple[int, ...]:
        return (self.channel_axis,)

    def forgets(self, data: TensorType, *parameters: TensorType) -> bool:
        return False

    def infer(
        self, check: ShapeCheck, data: TensorType, gamma: TensorType, beta: TensorType
    ) -> TensorType:
        require_at_least("num_groups", self.num_groups, 1)
        if check.axis(self.channel_axis, data.ndim) in check.axes(self.axes, data.ndim):
            raise ShapeError("`channel_axis` must not be one of `axes`.")
        why = "the channels modulo `num_groups` must be 0"
        check.equal(data.dims[self.channel_axis] % self.num_groups, 0, why)
        return super().infer(check, data, gamma, beta)

    def grouped(self, shape: Sequence[Any]) -> tuple[tuple[Any, ...], list[int]]:
        """The shape with its channels split into groups, and the axes measured in it."""
        channel, *axes = ShapeCheck().axes([self.channel_axis, *self.axes], len(shape))
        split = whole.replaced(shape, channel, self.num_groups, shape[channel] // self.num_groups)
        return split, [channel + 1, *(axis + (axis > channel) for axis in axes)]

    def reference(self, data: Array, gamma: Array, beta: Array) -> Array:
        shape, axes = self.grouped(data.shape)
        standardised = self.standardised(data.reshape(shape), axes)
        return self.affine(standardised.reshape(data.shape), gamma, beta)

    def compute(self, data: te.Tensor, gamma: te.Tensor, beta: te.Tensor) -> te.Tensor:
        shape, axes = self.grouped(data.shape)
        groups = whole.reshape(data, shape, "groups")
        centre = mean(groups, axes)
        spread = variance(groups, centre, axes)

        def where(index: Sequence[te.Index]) -> Sequence[Any]:
            split = whole.index_at(index[self.channel_axis], (self.num_groups, shape[axes[0]]))
            return whole.at_kept(whole.replaced(index, self.channel_axis, *split), axes)

        return self.rescale((data, gamma, beta), centre, spread, where)


@operator("nn.batch_norm")
class BatchNorm(Normalization):
    """Standardises each position along `axis`. Returns that, and the new moving mean and variance.

    In `training` it uses the statistics of the data; otherwise the moving ones, which then stay.
    """

    axis: int
    epsilon: float = 1e-5
    center: bool = True
    scale: bool = True
    momentum: float = 0.1
    training: bool = True

    examples = (
        Example(("n", 3, 4), (3,), (3,), (3,), (3,), axis=1),
        Example(("n", 2), (2,), (2,), (2,), np.array([0.5, 2], "float32"), axis=-1, training=False),
        Example((2, 5), (2,), (2,), (2,), (2,), axis=0, center=False, scale=False, momentum=0.4),
    )

    def parameter_axes(self) -> tuple[int, ...]:
        return (self.axis,)

    def infer(
        self,
        check: ShapeCheck,
        data: TensorType,
        gamma: TensorType,
        beta: TensorType,
        moving_mean: TensorType,
        moving_var: TensorType,
    ) -> TupleType:
        self.require_parameters(
            check, data, gamma=gamma, beta=beta, moving_mean=moving_mean, moving_var=moving_var
        )
        return TupleType((data, moving_mean, moving_var))

    def infer_unranked(self, check: ShapeCheck, data: TensorType, *parameters: TensorType) -> Type:
        return TupleType((super().infer_unranked(check, data, *parameters), *parameters[2:]))

    def blend(self, old: Any, new: Any) -> Any:
        return old * (1 - self.momentum) + new * self.momentum

    def reference(self, data: Array, gamma: Array, beta: Array, *moving: Array) -> Any:
        if not self.training:
            centre, spread = (_aligned(x, [self.axis], data.ndim) for x in moving)
            return self.affine(
                (data - centre) / np.sqrt(spread + self.epsilon), gamma, beta
            ), *moving
        axes = whole.replaced(range(data.ndim), self.axis)
        measured = mean_of(data, axes, keepdims=False), variance_of(data, axes, keepdims=False)
        updated = (x.astype(data.dtype) for x in map(self.blend, map(widened, moving), measured))
        return self.affine(self.standardised(data, axes), gamma, beta), *updated

    def compute(
        self, data: te.Tensor, gamma: te.Tensor, beta: te.Tensor, *moving: te.Tensor
    ) -> tuple[te.Tensor, ...]:
        operands = (data, gamma, beta)
        if not self.training:
            return self.rescale(operands, moving[0], moving[1], lambda i: [i[self.axis]]), *moving
        axes = whole.replaced(range(data.ndim), self.axis)
        centre = mean(data, axes)
        spread = variance(data, centre, axes)

        def updated(old: te.Tensor, new: te.Tensor) -> te.Tensor:
            def element(c: te.Index) -> Any:
                measured = new[whole.replaced([0] * data.ndim, self.axis, c)]
                return self.blend(widen(old[c]), measured).astype(old.dtype)

            return te.compute(old.shape, element, "moving")

        result = self.rescale(operands, centre, spread, lambda i: whole.at_kept(i, axes))
        return result, updated(moving[0], centre), updated(moving[1], spread)


@operator("nn.rms_norm")
class RMSNorm(Normalization):
    """Divides by the root mean square along `axes`, then scales by `weight`, which has them."""

    axes: tuple[int, ...] = (-1,)
    epsilon: float = 1e-5

    examples = (Example(("m", "n"), ("n",)), Example((2, 3, "n"), (2, 3), axes=[0, 1], epsilon=0.5))

    def parameter_axes(self) -> tuple[int, ...]:
        return self.axes

    def infer(self, check: ShapeCheck, data: TensorType, weight: TensorType) -> TensorType:
        self.require_parameters(check, data, weight=weight)
        return data

    def reference(self, data: Array, weight: Array) -> Array:
        root = np.sqrt(mean_of(np.asarray(widened(data) ** 2), self.axes) + self.epsilon)
        return np.asarray(data / root * _aligned(weight, self.axes, data.ndim), data.dtype)

    def compute(self, data: te.Tensor, weight: te.Tensor) -> te.Tensor:
        axes = ShapeCheck().axes(self.axes, data.ndim)
        squares = whole.reduce("squares", te.sum, data, axes, True, lambda x: widen(x) * widen(x))
        count = whole.count(data.shape, axes, squares.dtype)
        factor = whole.elementwise(
            "factor", lambda total: te.intrinsic("rsqrt", total / count + self.epsilon), squares
        )

        def element(*index: te.Index) -> te.Scalar:
            x = widen(data[index]) * factor[whole.at_kept(index, axes)]
            return (x * widen(weight[[index[axis] for axis in axes]])).astype(data.dtype)

        return te.compute(data.shape, element, "rms_norm")
