"""What can be seen from the binding that a pass is looking at."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from explorer.ir.graph import Binding
from explorer.ir.walk import Name
from explorer.rewrite.journal import Event, Expiry


class Scope:
    """The names defined on the way to the current binding. Nothing is ever copied."""

    def __init__(self) -> None:
        self._defined: set[Name] = set()
        self._frames: list[list[Name]] = [[]]
        self.functions: list[object] = []  # one token for each function that we are inside
        self.journal: list[Event] | None = None  # set once a table's entries depend on us

    def __contains__(self, name: object) -> bool:
        return name in self._defined

    def define(self, name: Name) -> None:
        if name not in self._defined:
            self._defined.add(name)
            self._frames[-1].append(name)

    def forget(self, name: Name) -> None:
        self._defined.discard(name)
        if self.journal is not None:
            self.journal.append(Expiry((name,)))

    @contextmanager
    def body(self) -> Iterator[None]:
        self._frames.append([])
        yield
        self._defined.difference_update(ended := self._frames.pop())
        if self.journal is not None:
            self.journal.append(Expiry(ended))

    @contextmanager
    def function(self) -> Iterator[None]:
        self.functions.append(object())
        with self.body():
            yield
        self.functions.pop()


class ScopedTable:
    """Maps keys to the bindings that hold them. An entry expires with its variable's scope.

    Each function starts with an empty table, so using an entry never creates a capture.
    `note` is told of each key that is added, looked up or dropped.
    """

    def __init__(self, scope: Scope, note: Callable[..., None] | None = None) -> None:
        self._scope = scope
        self._note = note
        self._holders: dict[tuple[object, Hashable], deque[Binding]] = {}
        self._first: dict[tuple[object, Hashable], Binding] = {}

    def add(self, key: Hashable, binding: Binding) -> None:
        self._holders.setdefault((self._scope.functions[-1], key), deque()).append(binding)
        self._first.setdefault((self._scope.functions[0], key), binding)
        if self._note:
            self._note("add", key, binding)

    def visible(self, key: Hashable) -> Binding | None:
        """The earliest holder that can be used here."""
        holder = self._earliest(self._scope.functions[-1], key)
        if self._note:
            self._note("find", key, holder)
        return holder

    def outside(self, key: Hashable) -> Binding | None:
        """A holder in an enclosing function, which could be used only by capturing it."""
        holders = (self._earliest(function, key) for function in self._scope.functions[:-1])
        return next(filter(None, holders), None)

    def ever(self, key: Hashable) -> Binding | None:
        """The first holder anywhere in this global function, even one that has expired."""
        return self._first.get((self._scope.functions[0], key))

    def drop(self, key: Hashable) -> None:
        """Stop offering the current holders of `key`."""
        self._holders.pop((self._scope.functions[-1], key), None)
        if self._note:
            self._note("drop", key, None)

    def _earliest(self, function: object, key: Hashable) -> Binding | None:
        holders = self._holders.get((function, key))
        while holders and holders[0].var not in self._scope:
            holders.popleft()
        return holders[0] if holders else None
