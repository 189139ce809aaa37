"""Dense layers, softmax and normalisation."""

import math

from explorer.diagnostics import ShapeError
from explorer.importers.files import dtype_of
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ir.dtypes import bits, is_float


@converts("Gemm", 11, 13, 29)
def gemm(
    g: Graph,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    if b.ndim != 2 or (a.ndim != 2 and g.version < 29):
        raise ShapeError(f"Gemm multiplies matrices, but the ranks are {a.ndim} and {b.ndim}.")
    product = (_transposed(a) if transA else a).apply("matmul", _transposed(b) if transB else b)
    if c and c.ndim > product.ndim:
        raise ShapeError(f"`C` has rank {c.ndim}, but the product only {product.ndim}.")
    dtype = a.dtype if is_float(a.dtype) or {alpha, beta} <= {0, 1} else "float64"
    result = _scaled(product.astype(dtype), alpha)
    if c and beta != 0:
        result = g.cast(result + _scaled(c.astype(dtype), beta), product.shape)
    return result.astype(a.dtype)


def _transposed(x: Tensor) -> Tensor:
    axes = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    return x.apply("permute_dims", axes=axes) if x.ndim > 1 else x


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


def _softmax(relax: str, name: str, *versions: int) -> None:
    @converts(name, *versions)
    def softmax(g: Graph, x: Tensor, *, axis: int) -> Tensor:
        """Before opset 13, it works on `axis` and all later axes together."""
        first = x.axis(axis)
        if g.version >= 13 or first == x.ndim - 1:
            return x.apply(relax, axis=axis)
        rows = x.reshape(*x.shape[:first], math.prod(x.shape[first:]))
        return rows.apply(relax, axis=-1).reshape(*x.shape)


_softmax("nn.softmax", "Softmax", 11, 13)
_softmax("nn.log_softmax", "LogSoftmax", 11, 13)


@converts("BatchNormalization", 9, 14, 15)
def batch_norm(
    g: Graph,
    x: Tensor,
    *parameters: Tensor,
    epsilon: float,
    momentum: float,
    training_mode: int | None = None,
) -> list[Tensor]:
    """Before opset 14, a node is in training mode if it has more than one output."""
    training = any(g.wanted[1:]) if training_mode is None else bool(training_mode)
    dtypes = {tensor.dtype for tensor in (x, *parameters)}
    common = x.dtype if len(dtypes) == 1 else "float64" if "float64" in dtypes else "float32"
    data = (x.reshape(*x.shape, 1) if x.ndim == 1 else x).astype(common)
    y, *statistics = g.fields(
        3 if any(g.wanted[1:]) else 1,
        "nn.batch_norm",
        data,
        *(parameter.astype(common) for parameter in parameters),
        axis=1,
        epsilon=epsilon,
        momentum=1 - momentum,  # ONNX weighs the old statistics by it, and Relax the new
        training=training,
    )
    if any(g.wanted[3:]):
        others = [0, *range(2, data.ndim)]
        statistics += (data.apply(name, axis=others) for name in ("mean", "variance"))
    y = y.reshape(*x.shape) if x.ndim == 1 else y
    return [y.astype(x.dtype), *(s.astype(parameters[-1].dtype) for s in statistics)]


@converts("LayerNormalization", 17)
def layer_norm(
    g: Graph,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> list[Tensor]:
    first = x.ndim if axis == x.ndim else x.axis(axis)
    axes = list(range(first - x.ndim, 0))
    fits = axes and all(p.shape == x.shape[first:] for p in (scale, bias) if p)
    results = []
    if fits:
        results = [x.apply("nn.layer_norm", scale, bias or scale, axes, epsilon, center=bool(bias))]
    if fits and not any(g.wanted[1:]):
        return results

    wide = x.astype(x.dtype if bits(x.dtype) >= 32 else "float32")
    mean = wide.apply("mean", axis=axes, keepdims=True)
    inverse = (wide.apply("variance", axis=axes, keepdims=True) + epsilon).apply("rsqrt")
    if not fits:
        y = ((wide - mean) * inverse).astype(x.dtype) * scale
        results = [y + bias if bias else y]
    return [*results, mean.astype(dtype_of(stash_type)), inverse.astype(dtype_of(stash_type))]
