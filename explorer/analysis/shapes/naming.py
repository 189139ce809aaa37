"""Sizes by name, as people write them.

Inside the compiler two symbols are the same only if they are one object. In a notebook,
`symbols("n")` should simply be the program's `n`. So every size that crosses the public interface
is translated, by name, between the analysis's own symbols and one shared set.
"""

import re
from collections.abc import Iterable
from numbers import Integral
from weakref import WeakValueDictionary

from explorer.diagnostics import ShapeError
from explorer.symbolic import Dim, FreshSymbol, Symbol, is_dim, substitute, symbols_in

_SHARED: WeakValueDictionary[str, Symbol] = WeakValueDictionary()


def shared(name: str) -> Symbol:
    kind = FreshSymbol if re.fullmatch(r"S\d+", name) else Symbol
    return _SHARED.setdefault(name, kind(name))


def symbols(names: str) -> Symbol | tuple[Symbol, ...]:
    """`n, m = symbols("n m")`. One name gives one symbol. Sizes are integers from 0 up."""
    listed = names.replace(",", " ").split() if isinstance(names, str) else []
    if not listed or not all(name.isidentifier() for name in listed):
        raise ShapeError(f'Expected names with spaces between, as in "n m", but got {names!r}.')
    return shared(listed[0]) if len(listed) == 1 else tuple(map(shared, listed))


def checked_dim(dim: object) -> Dim:
    if isinstance(dim, Integral):  # NumPy's too
        return int(dim)
    if not is_dim(dim):
        raise ShapeError(f"Expected a size, but got {dim!r}.", hint='Make one with symbols("n").')
    return dim


class Translation:
    """Of several symbols with one name, such as those of two branches, the first has it."""

    def __init__(self, own: Iterable[Symbol], minted: list[Symbol], taken: set[str]) -> None:
        self._own: dict[str, Symbol] = {}
        self._minted, self._seen, self._taken = minted, 0, taken
        self.adopt(own)

    def adopt(self, own: Iterable[Symbol]) -> None:
        for symbol in own:
            self._own.setdefault(symbol.name, symbol)
            self._taken.add(symbol.name)

    def symbols(self) -> list[Symbol]:
        self._catch_up()
        return list(self._own.values())

    def inward(self, dim: object) -> Dim:
        self._catch_up()
        size = shared(dim) if isinstance(dim, str) and dim in self._own else checked_dim(dim)
        given = [symbol for symbol in symbols_in(size) if _SHARED.get(symbol.name) is symbol]
        self.adopt(given)
        return substitute(size, {symbol: self._own[symbol.name] for symbol in given})

    def outward(self, dim: Dim) -> Dim:
        self._catch_up()
        own = (x for x in symbols_in(dim) if self._own.get(x.name) is x and not x.signed)
        return substitute(dim, {symbol: shared(symbol.name) for symbol in own})

    def _catch_up(self) -> None:
        self.adopt(self._minted[self._seen :])
        self._seen = len(self._minted)
