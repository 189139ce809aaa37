"""The record of a schedule: what was asked, in a form that prints as Python and replays."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.diagnostics import ScheduleError
from explorer.ir.identity import NodeId


@dataclass(frozen=True, repr=False)
class Handle:
    """Refers to one statement for as long as it survives. `name` is its variable in the trace."""

    name: str
    function: str
    id: NodeId

    def __repr__(self) -> str:
        return self.name


class BlockHandle(Handle):
    """A block of a kernel."""


class LoopHandle(Handle):
    """A loop of a kernel. Splitting or fusing it ends its life, and gives new ones."""


@dataclass(frozen=True, repr=False)
class Instruction:
    """One call of a schedule's method, and what it returned."""

    name: str
    args: tuple[Any, ...]
    keywords: Mapping[str, Any]
    result: Any

    def __repr__(self) -> str:
        given = [*map(_python, self.args), *(f"{k}={_python(v)}" for k, v in self.keywords.items())]
        call = f"sch.{self.name}({', '.join(given)})"
        match self.result:
            case Handle():
                return f"{self.result} = {call}"
            case [Handle() as only]:
                return f"({only},) = {call}"
            case [Handle(), *_]:
                return f"{', '.join(map(repr, self.result))} = {call}"
        return call


@dataclass(frozen=True, repr=False)
class Trace:
    """The instructions so far. Its text, run where `sch` is a fresh schedule, repeats them."""

    instructions: tuple[Instruction, ...]

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)

    def __len__(self) -> int:
        return len(self.instructions)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.instructions))

    def show(self) -> None:
        print(self)

    def apply_to_schedule(self, sch: Any, remove_postproc: bool = False) -> None:
        """Repeat the instructions on `sch`, whose kernels may have other sizes."""
        handles: dict[Handle, Handle] = {}

        def theirs(value: Any) -> Any:
            if isinstance(value, list):
                return [theirs(item) for item in value]
            return handles[value] if isinstance(value, Handle) else value

        for instruction in self.instructions:
            keywords = {key: theirs(value) for key, value in instruction.keywords.items()}
            result = getattr(sch, instruction.name)(*map(theirs, instruction.args), **keywords)
            old, new = _handles_in(instruction.result), _handles_in(result)
            if len(old) != len(new):
                raise ScheduleError(f"`{instruction}` gives {len(new)} results on this kernel.")
            handles.update(zip(old, new, strict=True))


def _handles_in(result: Any) -> list[Handle]:
    return [x for x in (result if isinstance(result, list) else [result]) if isinstance(x, Handle)]


def _python(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
