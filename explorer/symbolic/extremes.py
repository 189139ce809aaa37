"""`min`, `max` and `bcast`: each picks one of its operands, so losers can be dropped."""

from collections.abc import Callable

from explorer.diagnostics import ShapeError
from explorer.symbolic.bounds import bounds
from explorer.symbolic.dim import Apply, Dim, exact_quotient, from_atom, lone_apply, order_of


def minimum(*dims: Dim) -> Dim:
    """The least of `dims`: `minimum(n, n + 1)` is `n`."""
    return _pick("min", dims, beats=lambda a, b: bounds(b - a).low >= 0)


def maximum(*dims: Dim) -> Dim:
    """The greatest of `dims`: `maximum(n, 2, 5)` is `max(n, 5)`."""
    return _pick("max", dims, beats=lambda a, b: bounds(a - b).low >= 0)


def bcast(*dims: Dim) -> Dim:
    """The size that `dims` broadcast to. Each must equal that size or be 1."""
    constants = sorted({dim for dim in dims if isinstance(dim, int)} - {1})
    if len(constants) > 1:
        raise ShapeError(f"The sizes {constants[0]} and {constants[1]} cannot be broadcast.")
    return constants[0] if constants else _pick("bcast", (1, *dims), beats=_absorbs)


def _absorbs(a: Dim, b: Dim) -> bool:
    if b == 1 or bounds(a).low > 1:
        return True
    # If the multiple is 1, so is its factor.
    return exact_quotient(a, b) is not None and bounds(b).low >= 0


def _pick(op: str, dims: tuple[Dim, ...], beats: Callable[[Dim, Dim], bool]) -> Dim:
    flattened: set[Dim] = set()
    for dim in dims:
        inner = lone_apply(dim)
        flattened.update(inner.operands if inner and inner.op == op else (dim,))

    survivors: list[Dim] = []
    for dim in sorted(flattened, key=order_of):
        if not any(beats(other, dim) for other in survivors):
            survivors = [other for other in survivors if not beats(dim, other)] + [dim]
    return survivors[0] if len(survivors) == 1 else from_atom(Apply(op, tuple(survivors)))
