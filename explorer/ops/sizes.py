"""Arithmetic on sizes that several operators share.

TVM compares types as they are written, so some of these take care over spelling as well as value.
"""

import math
from collections.abc import Iterable
from functools import reduce

from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops.check import ShapeCheck
from explorer.symbolic import Compound, Dim, outermost, spelled


def total(sizes: Iterable[Dim]) -> Dim:
    """The sum, written from left to right."""
    return _written_out("+", sizes, identity=0)


def product(sizes: Iterable[Dim]) -> Dim:
    """The product, written from left to right."""
    return _written_out("*", sizes, identity=1)


def _written_out(op: str, sizes: Iterable[Dim], identity: Dim) -> Dim:
    return reduce(lambda a, b: b if a == identity else spelled(op, a, b), sizes, identity)


def tidy_product(sizes: Iterable[Dim]) -> Dim:
    """The product, with one constant factor at the end."""
    constant, symbolic = _factors(sizes)
    return product([*symbolic, constant])


def tidy_quotient(dividend: Iterable[Dim], divisor: Iterable[Dim]) -> Dim:
    """One product divided by another, with common factors cancelled."""
    (a, above), (b, factors) = _factors(dividend), _factors(divisor)
    below = []
    for factor in factors:
        if factor in above:
            above.remove(factor)
        else:
            below.append(factor)
    common = math.gcd(a, b) or 1
    return spelled("//", product([*above, a // common]), product([*below, b // common]))


def _factors(sizes: Iterable[Dim]) -> tuple[int, list[Dim]]:
    constant, symbolic, pending = 1, list[Dim](), list(sizes)
    while pending:
        size = pending.pop(0)
        if isinstance(size, int):
            constant *= size
        elif isinstance(size, Compound) and outermost(size)[0] == "*":
            pending[:0] = outermost(size)[1:]
        else:
            symbolic.append(size)
    return constant, symbolic


def require_rank(x: TensorType, name: str, rank: int, *, or_more: bool = False) -> None:
    """Passes a tensor of unknown rank."""
    if 0 <= x.ndim < rank or (x.ndim > rank and not or_more):
        raise ShapeError(f"`{name}` must have rank {rank}{' or more' * or_more}, but is {x}.")


def require_shape(check: ShapeCheck, x: TensorType, name: str, shape: Iterable[Dim]) -> None:
    wanted = tuple(shape)
    require_rank(x, name, len(wanted))
    for axis, (actual, size) in enumerate(zip(x.dims, wanted, strict=True)):
        check.equal(size, actual, f"axis {axis} of `{name}` must match the other operands")


def require_broadcast(check: ShapeCheck, shape: Iterable[Dim], target: Iterable[Dim]) -> None:
    """Require that `shape` can be stretched to `target`, which itself stays as it is."""
    sizes, targets = tuple(shape), tuple(target)
    if len(sizes) > len(targets):
        raise ShapeError(f"rank {len(sizes)} cannot be broadcast to rank {len(targets)}.")
    why = "a size that is broadcast must be 1 or that of the target"
    for size, wanted in zip(reversed(sizes), reversed(targets), strict=False):
        if size in (1, wanted):
            continue
        if isinstance(size, int) or wanted == 1:
            check.equal(size, wanted, why)
        else:
            check.equal(check.broadcast(size, wanted), wanted, why)


def require_at_least(name: str, values: int | Iterable[int], least: int) -> None:
    """For attributes, whose values are always known."""
    if any(value < least for value in ([values] if isinstance(values, int) else values)):
        shown = values if isinstance(values, int) else list(values)
        raise ShapeError(f"`{name}` must be at least {least}, but is {shown}.")
