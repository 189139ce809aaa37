"""Between floats and the small integers that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.dtypes import bits, is_float, is_integer
from explorer.ir.types import TensorType, Type
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, ShapePreserving, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import converted, widen, widened
from explorer.ops.sizes import require_rank, require_shape
from explorer.ops.values import Array


def _is_single(shape: Sequence[object]) -> bool:
    return all(size == 1 for size in shape)


@dataclass(frozen=True, eq=False)
class Quantization(ShapePreserving):
    """`scale` and `zero_point` each hold one number, or one for each position along `axis`."""

    axis: int = -1
    out_dtype: DType = "int8"

    def infer(
        self, check: ShapeCheck, data: TensorType, scale: TensorType, zero_point: TensorType
    ) -> Type:
        result = self.infer_unranked(check, data, scale, zero_point)
        for name, parameter in (("scale", scale), ("zero_point", zero_point)):
            if not _is_single(parameter.dims):
                require_rank(parameter, name, 1)
                require_shape(check, parameter, name, [data.dims[check.axis(self.axis, data.ndim)]])
        return result

    def converted_type(self, *operands: TensorType) -> TensorType:
        is_known = all(x.dtype for x in operands)  # TVM waits for them all
        return TensorType(operands[0].shape, self.out_dtype if is_known else None)

    def aligned(self, parameter: Array, data: Array) -> Array:
        if _is_single(parameter.shape):
            return parameter.reshape(())
        return parameter.reshape(whole.replaced([1] * data.ndim, self.axis, parameter.size))

    def own(self, parameter: te.Tensor, index: Sequence[te.Index]) -> te.Scalar:
        return parameter[[0] * parameter.ndim if _is_single(parameter.shape) else index[self.axis]]


@operator("quantize")
class Quantize(Quantization):
    """`round(data / scale) + zero_point`, saturated to an integer of 8 or 16 bits."""

    examples = (
        Example(("n", 3), np.array([0.01, 0.1, 0.5], "float32"), np.array([-3, 0, 100], "int8")),
        Example((2, "n"), np.array(0.02, "float32"), np.array(9, "int32"), out_dtype="uint8"),
    )

    def infer_unranked(self, check: ShapeCheck, *operands: TensorType) -> TensorType:
        data, scale, _ = operands
        check.floating(data)
        check.floating(scale)
        if not is_integer(self.out_dtype) or bits(self.out_dtype) > 16:
            raise ShapeError(
                f"`out_dtype` must be an integer of 8 or 16 bits, not {self.out_dtype}."
            )
        return self.converted_type(*operands)

    def reference(self, data: Array, scale: Array, zero_point: Array) -> Array:
        x = widened(data)
        step, zero = (self.aligned(p, data).astype(x.dtype) for p in (scale, zero_point))
        return converted(np.rint(x / step) + zero, self.out_dtype)

    def compute(self, data: te.Tensor, scale: te.Tensor, zero_point: te.Tensor) -> te.Tensor:
        def element(*index: te.Index) -> te.Scalar:
            x = widen(data[index])
            step, zero = (self.own(p, index).astype(x.dtype) for p in (scale, zero_point))
            return (te.intrinsic("round", x / step) + zero).astype(self.out_dtype)

        return te.compute(data.shape, element, "quantize")


@operator("dequantize")
class Dequantize(Quantization):
    """`(data - zero_point) * scale`, as a float."""

    out_dtype: DType = "float32"

    examples = (
        Example(
            (3, "n"),
            np.array([1, 0.1, 5], "float32"),
            np.array([-3, 0, 99], "int8"),
            axis=0,
            operand_dtype="int8",
        ),
        Example(
            (4,),
            np.array([0.5], "float16"),
            np.array([200], "uint8"),
            out_dtype="float16",
            operand_dtype="uint8",
        ),
    )

    def infer_unranked(self, check: ShapeCheck, *operands: TensorType) -> TensorType:
        check.floating(operands[1])
        if not is_float(self.out_dtype) or bits(self.out_dtype) > 32:
            raise ShapeError(f"`out_dtype` must be a float of 16 or 32 bits, not {self.out_dtype}.")
        return self.converted_type(*operands)

    def reference(self, data: Array, scale: Array, zero_point: Array) -> Array:
        offset = (data.astype("float64") - self.aligned(zero_point, data)).astype("float32")
        return np.asarray(offset * self.aligned(scale, data), self.out_dtype)

    def compute(self, data: te.Tensor, scale: te.Tensor, zero_point: te.Tensor) -> te.Tensor:
        # float32 cannot hold every int32, so wide values are subtracted as float64.
        exact = "float32" if max(bits(data.dtype), bits(zero_point.dtype)) <= 16 else "float64"

        def element(*index: te.Index) -> te.Scalar:
            offset = data[index].astype(exact) - self.own(zero_point, index).astype(exact)
            return (offset.astype("float32") * self.own(scale, index)).astype(self.out_dtype)

        return te.compute(data.shape, element, "dequantize")
