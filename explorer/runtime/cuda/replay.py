"""Repeating a call without following the graph again.

Following it takes Python longer than most kernels take a GPU. But unless the host reads a tensor or
has an effect of its own, the launches depend on the arguments' shapes alone. So we note them once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from explorer.ops.values import Shape
from explorer.runtime.cuda.arrays import DeviceArray, Space
from explorer.runtime.cuda.session import Queued, Session

_MOST_LAUNCHES = 20_000


@dataclass
class _Step:
    """A launch, on a slot and an offset for each tensor. Slots are filled before, and emptied."""

    queued: Queued
    places: list[tuple[int, int]]
    filled: list[int]
    emptied: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class _Result:
    slot: int
    part: tuple[int, tuple[int, ...], str] | None


@dataclass(frozen=True)
class Replay:
    """A source is an argument's position, a shape and dtype to allocate, or a constant."""

    sources: list[int | tuple[tuple[int, ...], str] | DeviceArray]
    steps: list[_Step]
    result: Any

    def run(self, session: Session, args: Sequence[Any]) -> Any:
        slots: dict[int, DeviceArray] = {}
        for step in self.steps:
            session.binding = step.queued.binding
            for slot in step.filled:
                if isinstance(source := self.sources[slot], tuple):
                    slots[slot] = session.space.allocate(*source)
                elif isinstance(source, int):
                    is_here = isinstance(arg := args[source], np.ndarray)
                    slots[slot] = session.space.send(arg) if is_here else arg
                else:
                    slots[slot] = source
            session.launch_at(step.queued, [slots[n].address + at for n, at in step.places])
            for slot in step.emptied:
                del slots[slot]
        return _rebuilt(self.result, slots)


def _rebuilt(value: Any, slots: dict[int, DeviceArray]) -> Any:
    if isinstance(value, _Result):
        return slots[value.slot].part(*value.part) if value.part else slots[value.slot]
    return tuple(_rebuilt(part, slots) for part in value) if type(value) is tuple else value


class Recorder(Session):
    """A session that notes what it does, for as long as that `is_repeatable`."""

    def __init__(self, space: Space, args: Sequence[Any]) -> None:
        super().__init__(space)
        self._positions = {id(arg): position for position, arg in enumerate(args)}
        self.is_repeatable = len(self._positions) == len(args)
        self._origins: WeakKeyDictionary[DeviceArray, Any] = WeakKeyDictionary()
        self._origins.update((x, n) for n, x in enumerate(args) if isinstance(x, DeviceArray))
        self._slots: WeakKeyDictionary[DeviceArray, int] = WeakKeyDictionary()
        self._sources: list[Any] = []
        self._steps: list[_Step] = []

    def allocate(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        self._origins[array := super().allocate(shape, dtype)] = shape, dtype
        return array

    def send(self, array: Any) -> DeviceArray:
        sent = self.space.send(array)
        if id(array) in self._positions:
            self._origins[sent] = self._positions[id(array)]
        return sent

    def copy(self, source: DeviceArray, target: DeviceArray | None = None) -> DeviceArray:
        self.is_repeatable = False
        return super().copy(source, target)

    def fetch(self, array: DeviceArray) -> Any:
        self.is_repeatable = False
        return super().fetch(array)

    def launch(self, queued: Queued, arrays: Sequence[DeviceArray]) -> None:
        super().launch(queued, arrays)
        self.is_repeatable &= len(self._steps) < _MOST_LAUNCHES
        if not self.is_repeatable:
            return
        known, places = len(self._sources), []
        for array in arrays:
            if (whole := array.whole or array) not in self._slots:
                self._slots[whole] = len(self._sources)
                self._sources.append(self._origins.get(whole, whole))
            places.append((self._slots[whole], array.address - whole.address))
        self._steps.append(_Step(queued, places, [*range(known, len(self._sources))]))

    def replay(self, returned: Any) -> Replay | None:
        last_uses = {slot: step for step in self._steps for slot, _ in step.places}
        result = self._outline(returned, last_uses)
        for slot, step in last_uses.items():
            step.emptied.append(slot)
        return Replay(self._sources, self._steps, result) if self.is_repeatable else None

    def _outline(self, value: Any, last_uses: dict[int, _Step]) -> Any:
        """A result's slot is never emptied."""
        if type(value) is tuple:
            return tuple(self._outline(part, last_uses) for part in value)
        if isinstance(value, DeviceArray) and (whole := value.whole or value) in self._slots:
            last_uses.pop(self._slots[whole], None)
            part = value.address - whole.address, value.shape, value.element
            return _Result(self._slots[whole], part if value.whole else None)
        self.is_repeatable &= isinstance(value, Shape | np.generic)
        return value
