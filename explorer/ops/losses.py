"""How far predictions are from their targets. Predictions are logarithms of probabilities."""

from typing import Literal

import numpy as np

from explorer import te
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.gather import checked
from explorer.ops.precision import widen, widened
from explorer.ops.sizes import require_rank, require_shape
from explorer.ops.values import Array


@operator("nn.cross_entropy_with_logits")
class CrossEntropyWithLogits(TensorOperator):
    """`-sum(predictions * labels)`, divided by the batch size unless they are vectors."""

    examples = (Example(("n", 4), ("n", 4)), Example(("n",), ("n",)))

    def infer(self, check: ShapeCheck, predictions: TensorType, labels: TensorType) -> TensorType:
        require_shape(check, labels, "labels", predictions.dims)
        return self.infer_unranked(check, predictions, labels)

    def infer_unranked(self, check: ShapeCheck, *operands: TensorType) -> TensorType:
        check.floating(operands[0])
        return TensorType((), check.same_dtype(*operands))

    def reference(self, predictions: Array, labels: Array) -> Array:
        batch = len(predictions) if predictions.ndim > 1 else 1
        return np.asarray(-np.sum(widened(predictions) * labels) / batch, predictions.dtype)

    def compute(self, predictions: te.Tensor, labels: te.Tensor) -> te.Tensor:
        shape = predictions.shape
        terms = te.compute(shape, lambda *i: widen(predictions[i]) * widen(labels[i]), "terms")
        total = whole.sum(terms, range(len(shape)), False)
        batch = whole.count(shape, [0] if len(shape) > 1 else [], total.dtype)
        return te.compute((), lambda: (-total[()] / batch).astype(labels.dtype), "cross_entropy")


@operator("nn.nll_loss")
class NLLLoss(TensorOperator):
    """Minus the weighted prediction for each target class. Classes lie along axis 1."""

    reduction: Literal["mean", "sum", "none"] = "mean"
    ignore_index: int = -100

    examples = (
        Example((3, 4), np.array([2, -100, 0])),
        Example(
            (2, 3, 2), np.array([[2, 1], [0, 2]], "int32"), (3,), reduction="none", ignore_index=1
        ),
        Example((3, 4), np.array([2, 3, 0]), np.array([1, 2, 3, 4], "float32")),
        Example((4,), np.array(1), (4,), reduction="sum"),
    )

    def infer(
        self,
        check: ShapeCheck,
        predictions: TensorType,
        targets: TensorType,
        weights: TensorType | None = None,
    ) -> TensorType:
        dtype = self.infer_unranked(check, predictions, targets, weights).dtype
        require_rank(predictions, "predictions", 1, or_more=True)
        axis = min(1, predictions.ndim - 1)
        shape = whole.replaced(predictions.dims, axis)
        require_shape(check, targets, "targets", shape)
        if weights:
            require_shape(check, weights, "weights", [predictions.dims[axis]])
        return TensorType(shape if self.reduction == "none" else (), dtype)

    def infer_unranked(
        self,
        check: ShapeCheck,
        predictions: TensorType,
        targets: TensorType,
        weights: TensorType | None = None,
    ) -> TensorType:
        check.floating(predictions)
        check.integer(targets)
        dtype = check.same_dtype(predictions, weights or predictions)
        return TensorType(None if self.reduction == "none" else (), dtype)

    def reference(self, predictions: Array, targets: Array, weights: Array | None = None) -> Array:
        scores = np.moveaxis(widened(predictions), min(1, predictions.ndim - 1), -1)
        counts = targets.astype("int64") != self.ignore_index
        classes = checked(targets[counts], scores.shape[-1])
        weight = (
            np.ones(len(classes), scores.dtype) if weights is None else widened(weights)[classes]
        )
        losses = np.zeros(targets.shape, scores.dtype)
        losses[counts] = -scores[counts][np.arange(len(classes)), classes] * weight
        if self.reduction == "none":
            return losses.astype(predictions.dtype)
        divisor = weight.sum() if self.reduction == "mean" else 1
        return np.asarray(losses.sum() / divisor, predictions.dtype)

    def compute(
        self, predictions: te.Tensor, targets: te.Tensor, weights: te.Tensor | None = None
    ) -> te.Tensor:
        def weight(*index: te.Index) -> te.Scalar:
            target = targets[index].astype("int64")
            value = te.const(1, predictions.dtype) if weights is None else weights[target]
            return te.if_then_else(target != self.ignore_index, widen(value), 0)

        def loss(*index: te.Index) -> te.Scalar:
            target = targets[index].astype("int64")
            score = widen(predictions[*index[:1], target, *index[1:]])
            return te.if_then_else(target != self.ignore_index, -score * used[index], 0)

        shape = whole.replaced(predictions.shape, min(1, predictions.ndim - 1))
        used = te.compute(shape, weight, "weight")
        result = te.compute(shape, loss, "loss")
        if self.reduction != "none":
            result = whole.sum(result, range(len(shape)), False, "total_loss")
        if self.reduction == "mean":
            divisor = whole.sum(used, range(len(shape)), False, "total_weight")
            result = whole.elementwise("mean", lambda a, b: a / b, result, divisor)
        return whole.cast(result, predictions.dtype)
