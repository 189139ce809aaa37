"""Operators that move elements without changing them."""

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array


@operator("permute_dims")
class PermuteDims(TensorOperator):
    """Reorders the axes; by default, reverses them."""

    axes: tuple[int, ...] | None = None

    examples = (Example(("m", "n")), Example((2, "n", 3), axes=[1, -1, 0]))

    def order(self, ndim: int) -> tuple[int, ...]:
        if self.axes is None:
            return tuple(reversed(range(ndim)))
        if len(self.axes) != ndim:
            raise ShapeError(f"{len(self.axes)} axes are listed for a tensor of rank {ndim}.")
        return ShapeCheck().axes(self.axes, ndim)

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(tuple(x.dims[axis] for axis in self.order(x.ndim)), x.dtype)

    def reference(self, x: Array) -> Array:
        return x.transpose(self.axes)

    def compute(self, x: te.Tensor) -> te.Tensor:
        order = self.order(x.ndim)
        return te.compute(
            [x.shape[axis] for axis in order],
            lambda *index: x[[index[order.index(axis)] for axis in range(x.ndim)]],
            "transpose",
        )
