"""Merging parallel matmuls: one wide product in place of several that read the same input.

    q = R.matmul(x, wq)          merged = R.matmul(x, [wq | wk])
    k = R.matmul(x, wk)    =>    q = merged[..., :n]
                                 k = merged[..., n:]

`x` is then read and packed once, and threads start once. The weights are joined now, so they must
be constants. One walk finds the groups, and a second rewrites them. Linear time.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from explorer.ir.graph import Binding, Call, Constant, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ir.walk import all_bindings, bodies_of
from explorer.ops.slicing import StridedSlice
from explorer.passes.simplify.dead_code_elimination import remove_unused_bindings
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.producers import Producers, is_call, shape_of

MERGED = Reason(
    "merged", "It is columns {start} to {end} of `{merged}`, which does {count} products of `{x}`."
)
NOT_CONSTANT = Reason(
    "not constant",
    "An earlier matmul reads `{x}` too, but only constant weights can be joined before the run.",
)


@dataclass(frozen=True)
class Product:
    binding: Binding
    weights: NDArray[Any]


@builtin_pass("Merging parallel matmuls", label="MergeMatmuls")
def MergeParallelMatmuls(rw: Rewriter) -> None:
    """Turns the matmuls of one input with constant weights into one wider matmul."""
    groups = {group[0].binding.id: group for group in parallel_products(rw) if len(group) > 1}
    columns: dict[NodeId, tuple[Var, int, int, int]] = {}
    for binding in rw.bindings() if groups else ():
        call = cast(Call, binding.value)
        if group := groups.get(binding.id):
            weights = Constant(np.concatenate([product.weights for product in group], axis=1))
            with rw.derived_from(*(product.binding for product in group)):
                merged = rw.emit(Call(call.callee, (call.args[0], weights)), "merged")
            edges = [0, *accumulate(product.weights.shape[1] for product in group)]
            for product, start, end in zip(group, edges, edges[1:], strict=False):
                columns[product.binding.id] = merged, start, end, len(group)
        if binding.id in columns:
            merged, start, end, count = columns[binding.id]
            part = StridedSlice.call(merged, [len(shape_of(merged) or ()) - 1], [start], [end])
            why = MERGED(start=start, end=end, merged=merged, count=count, x=call.args[0])
            rw.replace(binding, part, why, kind="merged")
    if groups:
        remove_unused_bindings(rw)


def parallel_products(rw: Rewriter) -> list[list[Product]]:
    """The matmuls by a constant matrix, grouped by their input and their block."""
    producers, blocks = Producers(rw), blocks_of(rw.module)
    groups: dict[Hashable, list[Product]] = defaultdict(list)
    seen: set[Hashable] = set()
    for binding in producers.bindings("matmul"):
        if not is_call(binding.value, "matmul"):
            continue
        x, w = (call := cast(Call, binding.value)).args
        if not shape_of(binding.var) or len(shape_of(w) or ()) != 2:
            continue
        key = blocks[binding.id], x, call.callee
        if (weights := producers.constant(w)) is not None:
            groups[key, weights.dtype, len(weights)].append(Product(binding, weights))
        elif key in seen:
            rw.keep(binding, NOT_CONSTANT(x=x))
        seen.add(key)
    return list(groups.values())


def blocks_of(module: Module) -> dict[NodeId, Hashable]:
    bodies = [function.body for function in module.graphs.values()]
    bodies += [inner for body in bodies for b in all_bindings(body) for inner in bodies_of(b.value)]
    return {b.id: block for body in bodies for block in body.blocks for b in block.bindings}
