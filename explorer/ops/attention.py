"""Scaled dot-product attention."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, Shorthand, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import widen, widened, working_dtype
from explorer.ops.reshape import ExpandDims
from explorer.ops.sizes import require_at_least, require_broadcast, require_rank, require_shape
from explorer.ops.softmax import Softmax
from explorer.ops.values import Array
from explorer.symbolic import Dim


@operator("nn.attention")
class Attention(TensorOperator):
    """`softmax(query @ key * scale + bias) @ value`, on axes (batch, position, head, feature).

    Neighbouring heads of the query may share one of the key and value. A causal mask hides the
    keys after each query, aligning the first or the last positions; `window_size` then also hides
    all but that many.
    """

    scale: float | None = None
    causal_mask: Literal["TopLeft", "BottomRight"] | None = None
    window_size: int | None = None

    examples = (
        Example((2, "s", 2, 4), (2, "t", 2, 4), (2, "t", 2, 3)),
        Example((1, 3, 2, 2), (1, 4, 2, 2), (1, 4, 2, 2), (1, 2, 3, 4), scale=0.3),
        Example((1, 3, 1, 2), (1, 5, 1, 2), (1, 5, 1, 2), causal_mask="BottomRight"),
        Example((1, 4, 4, 2), (1, 4, 2, 2), (1, 4, 2, 2), causal_mask="TopLeft", window_size=2),
    )

    def spell(self, call: Call) -> tuple[str, tuple[Any, ...], Mapping[str, Any]]:
        return self.name + "_bias" * (len(call.args) == 4), call.args, self.attributes()

    def infer(
        self,
        check: ShapeCheck,
        query: TensorType,
        key: TensorType,
        value: TensorType,
        bias: TensorType | None = None,
    ) -> TensorType:
        self.infer_unranked(check, query, key, value, *[bias] if bias else [])
        (batch, queries, heads, features), (_, keys, key_heads, _) = query.dims, key.dims
        require_shape(check, key, "key", (batch, keys, key_heads, features))
        require_shape(check, value, "value", (batch, keys, key_heads, value.dims[3]))
        if heads != key_heads:
            check.at_least(key_heads, 1, "the key must have a head")
            check.equal(heads % key_heads, 0, "the query's heads modulo the key's must be 0")
        if bias:
            require_broadcast(check, bias.dims, (batch, heads, queries, keys))
        return TensorType((batch, queries, heads, value.dims[3]), query.dtype)

    def infer_unranked(self, check: ShapeCheck, *operands: TensorType) -> TensorType:
        for name, operand in zip(self.operand_kinds(), operands, strict=False):
            require_rank(operand, name, 4)
            check.floating(operand)
        if self.window_size is not None:
            require_at_least("window_size", self.window_size, 1)
            if self.causal_mask is None:
                raise ShapeError("`window_size` needs a `causal_mask`.")
        return TensorType(None, operands[0].dtype, 4)

    def reference(self, query: Array, key: Array, value: Array, bias: Array | None = None) -> Array:
        sharing = query.shape[2] // max(key.shape[2], 1)
        k, v = (np.repeat(widened(x), sharing, axis=2) for x in (key, value))
        scale = 1 / math.sqrt(max(query.shape[3], 1)) if self.scale is None else self.scale
        scores = np.einsum("bshd,bthd->bhst", widened(query), k) * scale
        scores = scores if bias is None else scores + bias
        if self.causal_mask:
            queries, keys = scores.shape[2:]
            diagonal = keys - queries if self.causal_mask == "BottomRight" else 0
            visible = np.tri(queries, keys, diagonal, bool)
            if self.window_size:
                visible &= ~np.tri(queries, keys, diagonal - self.window_size, bool)
            scores = np.where(visible, scores, -np.inf)
        weights = Softmax().reference(scores)
        return np.asarray(np.einsum("bhst,bthd->bshd", weights, v), query.dtype)

    def compute(
        self, query: te.Tensor, key: te.Tensor, value: te.Tensor, bias: te.Tensor | None = None
    ) -> te.Tensor:
        (batch, queries, heads, features), (_, keys, key_heads, _) = query.shape, key.shape
        dtype = working_dtype(query.dtype)
        d, r = te.reduce_axis((0, features), "d"), te.reduce_axis((0, keys), "t")

        def shared(head: te.Index) -> te.Scalar:
            return head if heads in (key_heads, 0) else head // (heads // key_heads)

        def product(b: te.Index, h: te.Index, s: te.Index, t: te.Index) -> te.Reduction:
            return te.sum(widen(query[b, s, h, d]) * key[b, t, shared(h), d].astype(dtype), d)

        def mix(b: te.Index, s: te.Index, h: te.Index, f: te.Index) -> te.Reduction:
            return te.sum(weights[b, h, s, r] * value[b, r, shared(h), f].astype(dtype), r)

        def average(b: te.Index, s: te.Index, h: te.Index, f: te.Index) -> te.Scalar:
            return (share(b, h, s) * mixed[b, s, h, f]).astype(query.dtype)

        products = te.compute((batch, heads, queries, keys), product, "products")
        weights, share = self._softmax(products, features, bias)
        mixed = te.compute((batch, queries, heads, value.shape[3]), mix, "mixed")
        return te.compute(mixed.shape, average, "attention")

    def _softmax(
        self, products: te.Tensor, features: Dim, bias: te.Tensor | None
    ) -> tuple[te.Tensor, Callable[..., te.Scalar]]:
        """Weights, and what to multiply each row by. That comes last, where there is less."""
        (*_, queries, keys), last, dtype = products.shape, [len(products.shape) - 1], products.dtype
        usual_scale = te.intrinsic("rsqrt", te.maximum(features, 1).astype(dtype))
        most = 1 / te.maximum(keys, 1).astype(dtype)

        def score(*index: te.Index) -> te.Scalar:
            x = products[index] * (usual_scale if self.scale is None else self.scale)
            if bias is not None:
                x += bias[whole.broadcast_index(bias.shape, index)].astype(dtype)
            if self.causal_mask is None:
                return x
            diagonal = keys - queries if self.causal_mask == "BottomRight" else 0
            age = index[-2] - index[-1] + diagonal
            visible = (age >= 0) & (age < self.window_size) if self.window_size else age >= 0
            return te.if_then_else(visible, x, -math.inf)

        def weight(*index: te.Index) -> te.Scalar:
            # They add up to 1 at most, so huge values do not overflow before the division.
            return te.exp(scores[index] - peak[index[:-1]]) * most

        scores = te.compute(products.shape, score, "scores")
        peak = whole.reduce("peak", te.max, scores, last, False)
        weights = te.compute(scores.shape, weight, "weights")
        total = whole.sum(weights, last, False, "total")
        # The peak's own weight is `most`, so the total is less only if there are no keys.
        return weights, lambda *row: 1 / te.maximum(total[row], most)


class HeadlessAttention(Attention):
    """Attention on axes (batch, position, feature), or on the last two alone.

    Scripts have no name for it. It is only ever lowered, in place of an `Attention` whose operands
    were given a head axis just to suit it.
    """

    MISSING: ClassVar = {2: (0, 2), 3: (2,)}  # by rank, the axes of `Attention` that it lacks

    def infer(
        self,
        check: ShapeCheck,
        query: TensorType,
        key: TensorType,
        value: TensorType,
        bias: TensorType | None = None,
    ) -> TensorType:
        q, k, v = (ExpandDims(self.MISSING[x.ndim]).infer(check, x) for x in (query, key, value))
        bias = bias and ExpandDims(self.bias_axes(bias.ndim)).infer(check, bias)
        super().infer(check, q, k, v, bias)
        return TensorType((*query.dims[:-1], value.dims[-1]), query.dtype)

    @staticmethod
    def bias_axes(rank: int) -> tuple[int, ...]:
        """The axes of (batch, head, query, key) that a bias of this rank lacks."""
        return (1,) if rank == 3 else tuple(range(4 - rank))

    def compute(
        self, query: te.Tensor, key: te.Tensor, value: te.Tensor, bias: te.Tensor | None = None
    ) -> te.Tensor:
        (*rows, features), keys, dtype = query.shape, key.shape[-2], working_dtype(query.dtype)
        d, r = te.reduce_axis((0, features), "d"), te.reduce_axis((0, keys), "t")

        def product(*index: te.Index) -> te.Reduction:
            *b, s, t = index
            return te.sum(widen(query[*b, s, d]) * key[*b, t, d].astype(dtype), d)

        def mix(*index: te.Index) -> te.Reduction:
            *b, s, f = index
            return te.sum(weights[*b, s, r] * value[*b, r, f].astype(dtype), r)

        def average(*index: te.Index) -> te.Scalar:
            return (share(*index[:-1]) * mixed[index]).astype(query.dtype)

        products = te.compute((*rows, keys), product, "products")
        weights, share = self._softmax(products, features, bias)
        mixed = te.compute((*rows, value.shape[-1]), mix, "mixed")
        return te.compute(mixed.shape, average, "attention")


@operator("nn.attention_bias")
class AttentionBias(Shorthand):
    """How `nn.attention` is printed when it has a bias."""

    @staticmethod
    def expand(
        query: Any,
        key: Any,
        value: Any,
        bias: Any = None,
        scale: Any = None,
        causal_mask: Any = None,
        window_size: Any = None,
    ) -> Call:
        return Attention.call(query, key, value, bias, scale, causal_mask, window_size)
