"""Results of shape rules, by operator, attributes and operands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.analysis.shapes.operators import Derivation
from explorer.analysis.shapes.records import Record, as_record, map_dims
from explorer.symbolic import Dim

Operands = tuple[Record, ...]
Attributes = Mapping[str, Any]


class Cache:
    """An entry that you `set` gives the results of an operator that has no rule.

    `enter` puts a user's record in the analysis's terms, and `leave` does the reverse.
    Both apply what is known, so entries follow substitutions.
    """

    def __init__(
        self, enter: Callable[[Record], Record], leave: Callable[[Record], Record]
    ) -> None:
        self._entries: dict[tuple[str, frozenset[Any]], dict[Operands, Derivation]] = {}
        self._presets: list[tuple[str, Attributes, Sequence[Any], Any]] = []
        self._enter, self._leave = enter, leave

    def __len__(self) -> int:
        return sum(map(len, self._entries.values()))

    def get(self, name: str, attributes: Attributes, inputs: Sequence[Any]) -> Record | None:
        """The result's record, or None. Several results are one `ListRecord`."""
        found = self.find(name, attributes, inputs)
        return self._leave(found.result) if found else None

    def set(self, name: str, attributes: Attributes, inputs: Sequence[Any], result: Any) -> None:
        entries, key = self.entries_for(name, attributes), self._key(inputs)
        for old in [old for old in entries if self._key(old) == key]:
            del entries[old]
        entries[key] = Derivation(self._enter(as_record(result)))
        self._presets.append((name, attributes, inputs, result))

    def clear(self) -> None:
        self._entries.clear()
        self._presets.clear()

    def take_presets(self) -> list[tuple[str, Attributes, Sequence[Any], Any]]:
        """Empty the cache, and return the arguments of each `set`, so that it can be redone."""
        presets = self._presets[:]
        self.clear()
        return presets

    def copy_from(self, other: "Cache", translate: Callable[[Dim], Dim]) -> None:
        self._presets += other._presets
        for kind, entries in other._entries.items():
            for operands, old in entries.items():
                needs = (
                    replace(x, left=translate(x.left), right=translate(x.right))
                    for x in old.requirements
                )
                new = replace(old, result=map_dims(old.result, translate), requirements=(*needs,))
                key = tuple(map_dims(record, translate) for record in operands)
                self._entries.setdefault(kind, {})[key] = new

    def entries_for(self, name: str, attributes: Attributes) -> dict[Operands, Derivation]:
        # The text tells 0.0 from -0.0, and 1 from True.
        listed = frozenset((key, repr(_plain(value))) for key, value in attributes.items())
        return self._entries.setdefault((name, listed), {})

    def find(self, name: str, attributes: Attributes, inputs: Sequence[Any]) -> Derivation | None:
        entries, key = self.entries_for(name, attributes), self._key(inputs)
        return entries.get(key) or next((entries[k] for k in entries if self._key(k) == key), None)

    def _key(self, inputs: Sequence[Any]) -> Operands:
        return tuple(self._enter(as_record(record)) for record in inputs)


def _plain(value: Any) -> Any:
    """`axis=0`, `axis=[0]` and `axis=(0,)` are one attribute."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)
