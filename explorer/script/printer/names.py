"""Giving every variable a name that Python accepts and that hides no other."""

import keyword
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager

from explorer.ir.graph import Var
from explorer.ir.scalar import Buffer
from explorer.symbolic import Symbol

Named = Var | Symbol | Buffer

# The names that printed text relies on.
RESERVED = frozenset({"I", "R", "T", "TypeVar", "cls", "float", "range"})


def identifier(name: str) -> str:
    """`name` if Python reads it back as it is, or else the nearest thing that it does."""
    name = unicodedata.normalize("NFKC", str(name))  # a builder may have been given a number
    if not name.isidentifier():
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        name = name if name.isidentifier() else f"v{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


class NameTable:
    """The printed names of one function. A name is free again once its scope has ended."""

    def __init__(self, reserved: Iterable[str] = (), type_vars: Container[str] = ()) -> None:
        self._type_vars = type_vars  # TVM lets no `n = T.int64()` hide one of these
        self._printed: dict[object, str] = {}
        self._taken = set(reserved)
        self._last_suffix: dict[str, int] = {}
        self._scopes: list[list[Named]] = [[]]
        self.undefined: list[Named] = []  # what was used before anything defined it

    def fresh(self, wanted: str, avoid: Container[str] = ()) -> str:
        name = base = identifier(wanted)
        while name in self._taken or name in avoid:
            suffix = self._last_suffix[base] = self._last_suffix.get(base, 0) + 1
            name = f"{base}_{suffix}"
        self._taken.add(name)
        return name

    def define(self, named: Named, avoid: Container[str] = ()) -> str:
        if named not in self._printed:
            self._printed[named] = self.fresh(named.name, avoid)
            self._scopes[-1].append(named)
        return self._printed[named]

    def use(self, named: Named) -> str:
        if named not in self._printed:
            avoid = () if isinstance(named, Var | Buffer) else self._type_vars
            self._printed[named] = self.fresh(named.name, avoid)
            self.undefined.append(named)
        return self._printed[named]

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._scopes.append([])
        yield
        for named in self._scopes.pop():
            self._taken.remove(self._printed.pop(named))
            self._last_suffix.pop(identifier(named.name), None)
