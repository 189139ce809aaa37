"""Scopes without copying: each change is noted, and undone when its scope ends."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Self, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class Changes:
    """Use `with changes.scope():`. Inside, whoever changes something adds a way to `undo` it."""

    def __init__(self) -> None:
        self.undo: list[Callable[[], object]] = []
        self._starts: list[int] = []

    def scope(self, owner: object = None, attributes: Mapping[str, object] | None = None) -> Self:
        """Opens a scope, in which `owner` has these attributes."""
        self._starts.append(len(self.undo))
        for name, value in attributes.items() if attributes else ():
            self.undo.append(partial(setattr, owner, name, getattr(owner, name)))
            setattr(owner, name, value)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        start = self._starts.pop()
        while len(self.undo) > start:
            self.undo.pop()()


class Scoped(dict[Key, Item]):
    """A dictionary in which `d[key] = item`, and no other change, is undone with its scope."""

    def __init__(self, changes: Changes) -> None:
        self._undo = changes.undo

    def __setitem__(self, key: Key, item: Item) -> None:
        put = super().__setitem__
        self._undo.append(partial(put, key, self[key]) if key in self else partial(self.pop, key))
        put(key, item)
