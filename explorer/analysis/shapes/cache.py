"""Results of shape rules, by operator, attributes and operands."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from explorer.analysis.shapes.operators import Derivation
from explorer.analysis.shapes.records import Record, as_record

_Key = tuple[Record, ...]


class Cache:
    """An entry that you `set` gives the results of an operator that has no rule.

    `enter` puts a user's record in the analysis's terms, and `leave` does the reverse.
    Both apply what is known, so entries follow substitutions.
    """

    def __init__(
        self, enter: Callable[[Record], Record], leave: Callable[[Record], Record]
    ) -> None:
        self.entries: dict[Hashable, dict[_Key, Derivation]] = {}
        self.enter, self.leave = enter, leave

    def __len__(self) -> int:
        return sum(map(len, self.entries.values()))

    def get(self, name: str, attributes: Mapping[str, Any], inputs: Sequence[Any]) -> Record | None:
        """The result's record, or None. Several results are one `ListRecord`."""
        found = self.find(name, attributes, self._key(inputs))
        return self.leave(found.result) if found else None

    def set(
        self, name: str, attributes: Mapping[str, Any], inputs: Sequence[Any], result: Any
    ) -> None:
        entries, key = self.entries_for(name, attributes), self._key(inputs)
        for old in [old for old in entries if self._key(old) == key]:
            del entries[old]
        entries[key] = Derivation(self.enter(as_record(result)))

    def clear(self) -> None:
        self.entries.clear()

    def entries_for(self, name: str, attributes: Mapping[str, Any]) -> dict[_Key, Derivation]:
        # The text tells 0.0 from -0.0, and 1 from True.
        listed = frozenset((key, repr(_plain(value))) for key, value in attributes.items())
        return self.entries.setdefault((name, listed), {})

    def find(self, name: str, attributes: Mapping[str, Any], inputs: _Key) -> Derivation | None:
        entries, key = self.entries_for(name, attributes), self._key(inputs)
        return entries.get(key) or next((entries[k] for k in entries if self._key(k) == key), None)

    def _key(self, inputs: Sequence[Any]) -> _Key:
        return tuple(self.enter(as_record(record)) for record in inputs)


def _plain(value: Any) -> Any:
    """`axis=0`, `axis=[0]` and `axis=(0,)` are one attribute."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)
