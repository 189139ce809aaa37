"""What lets a binding or statement be recognised from one step to the next."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, TypeAlias, TypeVar

from explorer.diagnostics import Span

NodeId: TypeAlias = int
T = TypeVar("T")

new_id = itertools.count(1).__next__


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Node:
    """`dataclasses.replace` keeps the id, as an edit in place should. A copy needs `new_id()`."""

    id: NodeId = field(default_factory=new_id, repr=False)
    span: Span | None = field(default=None, repr=False)


def edited(node: T, **changes: object) -> T:
    """`dataclasses.replace` in a third of the time, for a class with slots and no checks to run."""
    new = object.__new__(kind := type(node))
    for name, assign in _slots_of(kind):  # type: ignore[arg-type]
        assign(new, changes.pop(name) if name in changes else getattr(node, name))
    assert not changes, f"{kind.__name__} has no such field"
    return new


@cache
def _slots_of(kind: type) -> list[tuple[str, Any]]:
    return [(each.name, getattr(kind, each.name).__set__) for each in fields(kind)]


class Names:
    """Hands out names that nothing else in one function or module has."""

    def __init__(self, taken: Iterable[str] = (), separator: str = "") -> None:
        self._taken = set(taken)
        self._separator = separator
        self._last_suffix: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def fresh(self, wanted: str) -> str:
        """`wanted` if it is free, or else `wanted1`, `wanted2` and so on."""
        name = wanted
        while name in self._taken:
            suffix = self._last_suffix[wanted] = self._last_suffix.get(wanted, 0) + 1
            name = f"{wanted}{self._separator}{suffix}"
        self._taken.add(name)
        return name
