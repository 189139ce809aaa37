"""Folding transposes: each one copies a whole tensor, and exporters leave many that cancel.

    a = R.permute_dims(x, [0, 2, 1, 3])
    b = R.permute_dims(a, [0, 1, 3, 2])    =>    b = R.permute_dims(x, [0, 2, 3, 1])

Two in a row are one, and one that moves nothing is none. We also see through what commonly stands
between two: an elementwise step with scalars, or a pair of reshapes. One forward walk, linear time.
"""

from collections.abc import Sequence
from typing import cast

from explorer.ir.graph import Binding, Call, Constant, Operand, Value
from explorer.ops import OPERATORS
from explorer.ops.elementwise import Elementwise
from explorer.ops.layout import PermuteDims
from explorer.passes.models.leftovers import sweep_up
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.producers import Producers, is_call, shape_of

ELEMENTWISE = [name for name, op in OPERATORS.items() if issubclass(op, Elementwise)]

COMPOSED = Reason("composed", "It transposes `{inner}`, itself a transpose, so one does for both.")
CANCELLED = Reason("cancelled", "It leaves every axis of `{source}` where it was.")
AROUND = Reason(
    "cancelled around",
    "It undoes a transpose before `{middle}`, which works on each element alone.",
)
RESHAPED = Reason(
    "reshapes cancel", "It splits the leading axes that were merged only to transpose the others."
)
CONSTANT = Reason("constant", "It transposes a constant, which was done now.")
READ_BY_MATMUL = Reason(
    "read by a matmul", "Only matmuls read it, and they can read their operand in any order."
)


@builtin_pass("Transpose folding", label="Transposes")
def FoldTransposes(rw: Rewriter) -> None:
    """Merges transposes that follow each other, and drops those that cancel."""
    producers = Producers(rw)
    for binding in producers.bindings("permute_dims"):
        if found := as_transpose(binding.value, producers):
            fold(binding, *found, producers, rw)
        elif found := between_reshapes(binding, producers):
            rw.replace(binding, transposed(*composed(*found, producers)), RESHAPED, kind="folded")
    sweep_up(rw, "folded")


def fold(
    binding: Binding, operand: Operand, order: Sequence[int], producers: Producers, rw: Rewriter
) -> None:
    source, whole_order = composed(operand, order, producers)
    readers = producers.readers(binding.var)
    if is_identity(whole_order):
        rw.forward(binding, source, CANCELLED(source=source), kind="folded")
    elif step := moved_outside(source, whole_order, producers):
        with rw.derived_from(binding, *producers.made(source)):
            rw.replace(binding, step, AROUND(middle=source), kind="folded")
    elif source is not operand:
        rw.replace(binding, transposed(source, whole_order), COMPOSED(inner=operand), kind="folded")
    elif readers and all(is_call(reader, "matmul") for reader in readers):
        rw.keep(binding, READ_BY_MATMUL)
    elif (array := producers.constant(operand)) is not None:
        rw.forward(binding, Constant(array.transpose(order)), CONSTANT, kind="folded")


def as_transpose(value: Value, producers: Producers) -> tuple[Operand, Sequence[int]] | None:
    """The operand and the order of its axes, for a transpose or a variable that holds one."""
    match producers.call(value, "permute_dims"):
        case Call(PermuteDims() as op, (source,)) if (shape := shape_of(source)) is not None:
            return source, op.order(len(shape))
    return None


def composed(
    operand: Operand, order: Sequence[int], producers: Producers
) -> tuple[Operand, Sequence[int]]:
    """The same transpose, from before the one that made `operand`, if one did."""
    source, first = as_transpose(operand, producers) or (operand, range(len(order)))
    return source, [first[axis] for axis in order]


def moved_outside(operand: Operand, order: Sequence[int], producers: Producers) -> Call | None:
    """The elementwise call that made `operand`, on tensors from before the opposite transpose."""
    step = producers.call(operand, *ELEMENTWISE)
    if step is None or len(producers.readers(operand)) > 1:
        return None
    sources = []
    for arg in step.args:
        if shape_of(arg) != ():
            if len(shape_of(arg) or ()) != len(order):
                return None
            arg, whole_order = composed(arg, order, producers)
            if not is_identity(whole_order):
                return None
        sources.append(arg)
    return Call(step.callee, tuple(sources))


def between_reshapes(
    binding: Binding, producers: Producers
) -> tuple[Operand, Sequence[int]] | None:
    """`(a, b, m, n)` reshaped to `(a * b, m, n)`, transposed, and reshaped to `(a, b, n, m)`."""
    if not is_call(binding.value, "reshape"):
        return None
    merged, order = as_transpose(cast(Call, binding.value).args[0], producers) or (None, ())
    if not merged or not (merge := producers.call(merged, "reshape")) or order[:1] != (0,):
        return None
    source = merge.args[0]
    shape, rest = shape_of(source) or (), (shape_of(merged) or ())[1:]
    leading = len(shape) - len(rest)
    if leading < 1 or shape[leading:] != rest:
        return None
    whole_order = [*range(leading), *(axis - 1 + leading for axis in order[1:])]
    is_split_back = shape_of(binding.var) == tuple(shape[axis] for axis in whole_order)
    return (source, whole_order) if is_split_back else None


def transposed(source: Operand, order: Sequence[int]) -> Call:
    return PermuteDims.call(source, list(order))


def is_identity(order: Sequence[int]) -> bool:
    return list(order) == sorted(order)
