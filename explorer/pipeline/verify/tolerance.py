"""Whether a value is one that a correct compiler could give, element by element."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# The nudged runs show typical errors rather than the worst.
_MARGIN = 4


@dataclass(frozen=True)
class Mismatch:
    """`count` elements are wrong. The first is at `index`, unless the whole type is wrong."""

    words: str
    index: tuple[int, ...] | None = None
    count: int = 1


class Tolerance:
    """An expected value, and how far each of its elements strayed in the nudged runs."""

    def __init__(self, expected: Any) -> None:
        self.expected = _plain(expected)
        self._spread: Any = 0.0
        self._either_zero: Any = False
        self._free: Any = np.False_  # rounding alone decides these elements

    def widen(self, sample: Any) -> None:
        e, s = self.expected, _plain(sample)
        if _kind(s) != _kind(e):
            self._free = np.True_
        elif isinstance(e, np.ndarray) and e.dtype.kind == "f":
            finite = np.isfinite(e) & np.isfinite(s)
            self._free = self._free | ~(finite | _same(s, e))
            self._spread = np.maximum(self._spread, _distance(s, e, finite))
            self._either_zero = self._either_zero | ~_same(s, e)
        elif isinstance(e, np.ndarray):
            self._free = self._free | (s != e)

    @property
    def is_open(self) -> bool:
        """Whether any value at all would pass."""
        return bool(np.size(self.expected) and np.all(self._free))

    def mismatch(self, actual: Any) -> Mismatch | None:
        e, a = self.expected, _plain(actual)
        if _kind(a) != _kind(e):
            is_free = self._free.ndim == 0 and self._free
            return None if is_free else Mismatch(f"is {_kind(a)}, but should be {_kind(e)}")
        if not isinstance(e, np.ndarray):
            return None
        fine = _same(a, e) | self._free
        if e.dtype.kind == "f" and not fine.all():
            finite = np.isfinite(e) & np.isfinite(a)
            # One more unit, since a nudge can be lost when its result is rounded.
            unit = np.where(
                self._spread > 0, np.abs(np.where(finite, e, 0)) * np.finfo(e.dtype).eps, 0
            )
            near = _distance(a, e, finite) / _MARGIN <= self._spread + unit / _MARGIN
            fine = fine | (finite & near & ((a != e) | self._either_zero))
        if fine.all():
            return None
        index = tuple(map(int, np.unravel_index(np.argmin(fine), e.shape)))
        count = int(fine.size - np.count_nonzero(fine))
        place = f" at {list(index)}" if index else ""
        others = f" ({count} of {e.size} elements differ)" if e.size > 1 else ""
        return Mismatch(f"is {a[index]!s}{place}, but should be {e[index]!s}{others}", index, count)

    def error(self, actual: Any) -> float | None:
        """The largest difference, as a share of the largest magnitude. None if bits are equal."""
        e, a = self.expected, _plain(actual)
        if _kind(a) != _kind(e):
            return 0.0
        if not isinstance(e, np.ndarray) or _same(a, e).all():
            return None
        if e.dtype.kind != "f":
            return 0.0
        counted = np.isfinite(e) & np.isfinite(a) & ~self._free
        largest = float(np.abs(e).max(initial=0, where=counted))
        return float(_distance(a, e, counted).max(initial=0)) / (largest or 1.0)


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, bool | int | float | np.generic) else value


def _kind(value: Any) -> str:
    """All of a value but its elements. Functions and Python's own objects have only a class."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype.name}{value.shape}"
    if value is None or isinstance(value, str | tuple):
        return repr(value)
    return "a function" if callable(value) else f"a {type(value).__name__}"


def _same(a: Any, b: Any) -> Any:
    """Equal bits, except that one NaN is as good as another."""
    if a.dtype.kind != "f":
        return a == b
    return ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))


def _distance(a: Any, b: Any, where: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.where(where, np.abs(np.subtract(a, b, dtype="float64")), 0.0)
