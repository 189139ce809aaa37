"""Every index is proved to be in bounds, or else checked when the kernel runs."""

from explorer.codegen.arithmetic import binary, cast, logical
from explorer.codegen.control import require
from explorer.codegen.emitter import Emitter
from explorer.codegen.integers import instruction
from explorer.codegen.prover import split
from explorer.codegen.values import Value, constant
from explorer.ir.scalar import Buffer
from explorer.symbolic import Dim
from explorer.symbolic.dim import lone_apply


def _where(buffer: Buffer, axis: int, size: int) -> str:
    return f"out of bounds for axis {axis} of `{buffer.name}`, which has size {size}"


def checked_index(e: Emitter, buffer: Buffer, axis: int, index: Value) -> Dim:
    """The polynomial of `index`, which from here on is known to be in bounds."""
    if index.dtype == "bool":
        index = cast(e, index, "int64")
    dim, size = e.integers.exact(index), e.memory_of(buffer).shape[axis]
    low, high = e.prover.bounds(dim)
    if low >= 0 and isinstance(size, int) and high < size:
        return dim
    may_be_low, may_be_high = not e.prover.proves(dim), not e.prover.proves(size - 1 - dim)
    if not (may_be_low or may_be_high):
        return dim
    if not _check_before_loop(e, buffer, axis, dim):
        _check_here(e, buffer, axis, index, may_be_low, may_be_high)
    e.prover.learn(dim)
    e.prover.learn(size - 1 - dim)
    return dim


def _check_before_loop(e: Emitter, buffer: Buffer, axis: int, dim: Dim) -> bool:
    """An index that moves in even steps is in bounds if its first and last values are."""
    sweep, size = e.sweep, e.memory_of(buffer).shape[axis]
    if not sweep:
        return False
    step, first = split(dim, sweep.counter)
    if not isinstance(step, int) or not e.is_steady(first, size):
        return False
    ends = (first, first + step * (sweep.trips - 1))
    if not all(e.integers.fits(end, "int64") for end in ends):
        return False

    def message(index: int, size: int) -> str:
        if 0 <= index < size:
            index += step * len(range(index, size if step > 0 else -1, step))
        return f"Index {index} is {_where(buffer, axis, size)}."

    with e.code.before_loop():
        low, high, limit = map(e.integers.emit, (*ends, size))
        # Read as unsigned, a negative number is a huge one.
        inside = (instruction(e.code, "icmp ult", end, limit) for end in (low, high))
        require(e, logical(e, "and", *inside), message, (low, limit))
    return True


def _check_here(
    e: Emitter, buffer: Buffer, axis: int, index: Value, may_be_low: bool, may_be_high: bool
) -> None:
    dim, size = e.integers.exact(index), e.memory_of(buffer).shape[axis]
    limit, inside = e.integers.emit(size), constant(True, "bool")
    if index.dtype == "uint64":
        inside = instruction(e.code, "icmp ult", index, limit)
    elif may_be_high:
        inside = binary(e, "<", e.integers.emit(dim), limit)
    # For `min(i, n - 1)` it is enough to test `n`, which stays the same while `i` runs.
    clamp = lone_apply(dim)
    for part in clamp.operands if clamp and clamp.op == "min" else (dim,):
        if may_be_low and not e.prover.proves(part):
            inside = logical(e, "and", inside, binary(e, ">=", e.integers.emit(part), constant(0)))
    require(e, inside, lambda i, n: f"Index {i} is {_where(buffer, axis, n)}.", (index, limit))


def check_range(e: Emitter, buffer: Buffer, axis: int, start: Value, extent: Value) -> None:
    first, count = e.integers.exact(start), e.integers.exact(extent)
    size = e.memory_of(buffer).shape[axis]
    claims = (first, count, size - first - count)
    if all(map(e.prover.proves, claims)):
        return

    limit = e.integers.emit(size)
    starts_inside = instruction(e.code, "icmp ule", start, limit)
    ends_inside = instruction(e.code, "icmp ule", extent, instruction(e.code, "sub", limit, start))
    require(
        e,
        logical(e, "and", starts_inside, ends_inside),
        lambda i, length, n: f"The range {i}:{i + length} is {_where(buffer, axis, n)}.",
        (start, extent, limit),
    )
    for claim in claims:
        e.prover.learn(claim)
