"""`min`, `max` and `bcast`: each picks one of its operands, so losers can be dropped."""

from collections.abc import Callable
from functools import lru_cache

from explorer.diagnostics import ShapeError
from explorer.symbolic.bounds import bounds
from explorer.symbolic.dim import (
    Apply,
    Dim,
    Symbol,
    TooComplexError,
    exact_quotient,
    from_atom,
    from_terms,
    lone_apply,
    order_of,
    terms_of,
)
from explorer.symbolic.signs import is_nonnegative

_MAX_OPERANDS = 32  # each is compared with every other


def minimum(*dims: Dim) -> Dim:
    """The least of `dims`: `minimum(n, n + 1)` is `n`."""
    if dims and all(isinstance(dim, int) for dim in dims):
        return min(dims)  # type: ignore[type-var]
    least = pick("min", dims, beats=lambda a, b: never_less(b, a))
    match lone_apply(least):
        case Apply("min", (size, 1)) if (plainer := _zero_together(size)) != size:
            return minimum(plainer, 1)
    return least


def _zero_together(size: Dim) -> Dim:
    """A plainer size that is 0 just when this one is, which is all that `min(size, 1)` asks."""
    terms = terms_of(size)
    if any(w < 0 or any(bounds(from_atom(x)).low < 0 for x in p) for p, w in terms.items()):
        return size
    parts: set[Dim] = set()
    for product in terms:
        match product:
            case (Apply("min", (inner, int(limit))),) if limit >= 1:
                parts.add(inner)
            case _:
                parts.add(from_terms({product: 1}))
    return sum(parts)


def maximum(*dims: Dim) -> Dim:
    """The greatest of `dims`: `maximum(n, 2, 5)` is `max(n, 5)`."""
    if dims and all(isinstance(dim, int) for dim in dims):
        return max(dims)  # type: ignore[type-var]
    return pick("max", dims, beats=never_less)


def bcast(*dims: Dim) -> Dim:
    """The size that `dims` broadcast to. Each must equal that size or be 1."""
    constants = sorted({dim for dim in dims if isinstance(dim, int)} - {1})
    if len(constants) > 1:
        raise ShapeError(f"The sizes {constants[0]} and {constants[1]} cannot be broadcast.")
    return constants[0] if constants else pick("bcast", (1, *dims), beats=absorbs)


@lru_cache(maxsize=1024)
def never_less(a: Dim, b: Dim) -> bool:
    """Whether `a >= b`, whatever the symbols are."""
    try:
        return is_nonnegative(a - b)
    except TooComplexError:
        return False


def absorbs(a: Dim, b: Dim) -> bool:
    """Whether `bcast(a, b)` is `a` wherever it is defined: `a` is 1 only if `b` is."""
    if b == 1 or bounds(a).low > 1:
        return True
    if isinstance(a, int) or (isinstance(a, Symbol) and isinstance(b, Symbol)):
        return a == b
    if (inner := lone_apply(b)) and inner.op == "min" and a in inner.operands:
        return all(bounds(x).low >= 1 for x in inner.operands if x != a)
    # If the multiple is 1, so is its factor.
    return exact_quotient(a, b) is not None and bounds(b).low >= 0


def pick(op: str, dims: tuple[Dim, ...], beats: Callable[[Dim, Dim], bool]) -> Dim:
    """`op` of those `dims` that no other one `beats`."""
    flattened: set[Dim] = set()
    for dim in dims:
        inner = lone_apply(dim)
        flattened.update(inner.operands if inner and inner.op == op else (dim,))
    if not flattened:
        raise ShapeError(f"`{op}` needs at least one size.")
    if sum(not isinstance(dim, int) for dim in flattened) > _MAX_OPERANDS:
        raise TooComplexError

    survivors: list[Dim] = []
    for dim in sorted(flattened, key=order_of):
        if not any(beats(other, dim) for other in survivors):
            survivors = [other for other in survivors if not beats(dim, other)] + [dim]
    return survivors[0] if len(survivors) == 1 else from_atom(Apply(op, tuple(survivors)))
