"""The names that a walk can see, as it enters and leaves nested scopes."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Visible(dict[T, None]):
    """A set that keeps its order, so that a scope ends by popping and nothing is ever copied.

    Note its length on entering a scope, and pass that to `leave`.
    """

    def define(self, names: Iterable[T]) -> None:
        self.update(dict.fromkeys(names))

    def leave(self, length: int) -> None:
        while len(self) > length:
            self.popitem()
