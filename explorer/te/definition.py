"""`compute`: a tensor defined by a formula for each of its elements."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from explorer.diagnostics import ExplorerError, ShapeError
from explorer.diagnostics.wording import counted
from explorer.ir.limits import check_formula
from explorer.ir.loop_walk import subexpressions
from explorer.ir.types import shape_text
from explorer.symbolic import Dim, bounds
from explorer.te.procedure import VoidCall
from explorer.te.reduction import AxisVariable, Index, Reduction
from explorer.te.scalar import const
from explorer.te.tensor import Compute, Tensor, shape_of, unique_name

_AXIS_LETTERS = "ijkabcdefghlmnopqrstuv"
_RESERVED = re.compile(r"([a-v])\1*")


def compute(
    shape: Sequence[Dim] | Dim,
    fcompute: Callable[..., Any],
    name: str | None = None,
    *,
    buffer_shape: Sequence[Dim] | None = None,
    strict_names: bool = False,
) -> Tensor:
    """The tensor whose element at each index within `shape` is `fcompute(*index)`.

    `fcompute` takes one index for each dimension, or `*indices`, or nothing. `buffer_shape` makes
    the storage larger than `shape`, with zeros in the rest. `strict_names` refuses a reduction
    axis that is named like a default axis, instead of renaming it.
    """
    name = name or unique_name("tensor")
    domain = shape_of(shape)
    names, takes_indices = _axis_names(fcompute, len(domain), name)
    axes = tuple(map(Index, names, domain))
    element = fcompute(*axes) if takes_indices else fcompute()

    if isinstance(element, Tensor):
        return element
    if isinstance(element, VoidCall):
        return element.as_tensor(name)
    op = Compute(axes, element if isinstance(element, Reduction) else const(element).expr)
    _check_axes(op, name, strict_names)
    dtype = op.body.element.dtype if isinstance(op.body, Reduction) else op.body.dtype
    storage = domain if buffer_shape is None else _storage(domain, shape_of(buffer_shape), name)
    return Tensor(name, storage, dtype, op=op)


def _axis_names(fcompute: Callable[..., Any], rank: int, name: str) -> tuple[list[str], bool]:
    """The function's own names, then `i, j, k, a, ...`; and whether it takes indices at all."""
    if not callable(fcompute):
        raise ExplorerError(f"`{name}` needs a function of its indices, but got {fcompute!r}.")
    parameters = inspect.signature(fcompute).parameters.values()
    takes_any = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    # A parameter with a default, as in `lambda i, x=x: ...`, holds a value rather than an index.
    own = [p.name for p in positional if p.default is p.empty]
    if own and (len(own) > rank or (len(own) < rank and not takes_any)):
        raise ShapeError(
            f"The function of `{name}` has {len(own)} {'index' if len(own) == 1 else 'indices'} "
            f"for {counted(rank, 'dimension')}.",
            hint="Take one index for each dimension, or *indices, or none.",
        )
    count = len(_AXIS_LETTERS)
    defaults = [_AXIS_LETTERS[d % count] * (d // count + 1) for d in range(len(own), rank)]
    return own + defaults, takes_any or bool(own)


def _check_axes(op: Compute, name: str, strict_names: bool) -> None:
    for index in op.reduce_axis:
        if strict_names and _RESERVED.fullmatch(index.name):
            message = f"The reduction axis `{index.name}` of `{name}` has a reserved name."
            raise ExplorerError(message, hint=f'Call it "r{index.name}" or "{index.name}0".')
    spatial = {index.var for index in op.axis}
    parts = (
        [(op.body, spatial)]
        if not isinstance(op.body, Reduction)
        else [
            (op.body.init, spatial),
            (op.body.element, spatial | {index.var for index in op.reduce_axis}),
        ]
    )
    for expr, own in parts:
        check_formula(expr)
        for part in subexpressions(expr):
            if isinstance(part, AxisVariable) and part not in own:
                raise ExplorerError(
                    f"`{name}` uses the axis `{part.name}` outside its reduction or its tensor.",
                    hint=f"Reduce over it, as in te.sum(..., axis={part.name}).",
                )


def _storage(domain: tuple[Dim, ...], storage: tuple[Dim, ...], name: str) -> tuple[Dim, ...]:
    shapes = (
        f"The buffer_shape {shape_text(storage)} of `{name}`",
        f"its domain {shape_text(domain)}",
    )
    if len(storage) != len(domain):
        raise ShapeError("{} has another rank than {}.".format(*shapes))
    if any(bounds(size - extent).low < 0 for size, extent in zip(storage, domain, strict=True)):
        raise ShapeError("{} does not cover {}.".format(*shapes))
    return storage
