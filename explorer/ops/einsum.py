"""Sums of products, in Einstein's notation."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ExactCheck, ShapeCheck
from explorer.ops.precision import widen, widened
from explorer.ops.values import Array
from explorer.symbolic import Dim

Labels = list[str]  # one for each axis. Those that `...` stands for are "-1", "-2", from the right.


def _labels(term: str, unnamed: int) -> Labels:
    if not re.fullmatch(r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?", term):
        raise ShapeError(f'the term "{term}" must be letters, with at most one "...".')
    before, dots, after = term.partition("...")
    return [*before, *map(str, range(-unnamed if dots else 0, 0)), *after]


@operator("einsum")
class Einsum(TensorOperator):
    """Multiplies along shared letters and sums over those that the result lacks, as in NumPy."""

    subscripts: str

    needs_every_shape = True
    examples = (
        Example([("m", "k"), ("k", "n")], subscripts="ij,jk->ik"),
        Example([("n", "n")], subscripts="ii"),
        Example([(2, 3)], subscripts="ji"),
        Example([(2, 1, "n"), (3, "n"), ()], subscripts="...i, ...i, -> ..."),
    )

    def parse(self, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
        """The labels of each operand, and those of the result."""
        left, arrow, right = self.subscripts.replace(" ", "").partition("->")
        terms = left.split(",")
        if len(terms) != len(ranks):
            raise ShapeError(f"there are {len(terms)} terms for {len(ranks)} operands.")
        inputs = []
        for term, rank in zip(terms, ranks, strict=True):
            inputs.append(_labels(term, rank - len(term.replace(".", ""))))
            if len(inputs[-1]) != rank:
                raise ShapeError(f'the term "{term}" does not fit an operand of rank {rank}.')
        uses = Counter(label for labels in inputs for label in labels)
        unnamed = sum(not label.isalpha() for label in uses)
        once = "".join(sorted(x for x, count in uses.items() if count == 1 and x.isalpha()))
        output = _labels(right if arrow else "..." + once, unnamed)
        if len(set(output)) < len(output) or not set(output) <= set(uses):
            raise ShapeError("the result's letters must be distinct, and appear in the operands.")
        if unnamed and "-1" not in output:
            raise ShapeError('the result must have "..." too.')
        return inputs, output

    def sizes(self, check: ShapeCheck, shapes: Sequence[Sequence[Dim]]) -> dict[str, Dim]:
        """A label's sizes broadcast between operands, but must be equal within one."""
        sizes: dict[str, Dim] = {}
        for labels, shape in zip(self.parse([*map(len, shapes)])[0], shapes, strict=True):
            own: dict[str, Dim] = {}
            for label, size in zip(labels, shape, strict=True):
                check.equal(own.setdefault(label, size), size, f"the sizes of `{label}` must match")
            sizes |= {label: check.broadcast(sizes.get(label, 1), n) for label, n in own.items()}
        return sizes

    def infer(self, check: ShapeCheck, operands: tuple[TensorType, ...]) -> TensorType:
        sizes = self.sizes(check, [x.dims for x in operands])
        _, output = self.parse([x.ndim for x in operands])
        return TensorType(tuple(sizes[label] for label in output), check.same_dtype(*operands))

    def infer_unranked(self, check: ShapeCheck, operands: tuple[TensorType, ...]) -> TensorType:
        return TensorType(dtype=check.same_dtype(*operands))

    def reference(self, operands: Sequence[Array]) -> Array:
        result = np.einsum(self.subscripts.replace(" ", ""), *map(widened, operands))
        return np.asarray(result).astype(operands[0].dtype)

    def compute(self, operands: Sequence[te.Tensor]) -> te.Tensor:
        inputs, output = self.parse([x.ndim for x in operands])
        sizes = self.sizes(ExactCheck(), [x.shape for x in operands])
        summed = {x: te.reduce_axis((0, n), x) for x, n in sizes.items() if x not in output}

        def element(*index: te.Index) -> te.Reduction | te.Scalar:
            axes = summed | dict(zip(output, index, strict=True))
            first, *others = (
                widen(x[whole.broadcast_index(x.shape, [axes[label] for label in labels])])
                for x, labels in zip(operands, inputs, strict=True)
            )
            product = math.prod(others, start=first)
            return te.sum(product, list(summed.values())) if summed else product

        result = te.compute([sizes[label] for label in output], element, "einsum")
        return whole.cast(result, operands[0].dtype)
