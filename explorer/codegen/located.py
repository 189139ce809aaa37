"""LLVM IR and assembly as lines that know where they came from.

The generator writes each statement's id as a debug *line*. Here each instruction also gets a
number of its own as its debug *column*. LLVM carries both down to the assembly, so a machine
instruction leads back to a statement, and to one instruction of the IR.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from explorer.codegen.boilerplate import boilerplate_in
from explorer.ir.identity import NodeId

MOST_COLUMNS = 2**16 - 1

_LOCATION = re.compile(r"^(!\d+) = !DILocation\(line: (\d+), scope: (!\d+)\)$", re.MULTILINE)
_ATTACHED = re.compile(r",? !(dbg|prof) (!\d+)")
_DATA = re.compile(r"\.(byte|short|hword|half|long|word|quad|xword|zero|ascii|asciz|space)\b")
_MARKER = re.compile(r"(\.L|\$L__)(tmp|func|pcrel)\w*:")


class CodeLine(NamedTuple):
    """`statement` and `instruction` are 0 where LLVM lost them, and for labels."""

    text: str
    statement: NodeId = 0
    instruction: int = 0
    fold: Literal["boilerplate", "constants"] | None = None

    @property
    def is_instruction(self) -> bool:
        return self.text.startswith(" ") and not self.text.lstrip().startswith(".")


@dataclass(frozen=True)
class LocatedIR:
    """`text` is for LLVM, and `lines` are for people."""

    text: str
    lines: list[CodeLine]


def locate_ir(text: str) -> LocatedIR:
    places = {label: (int(line), scope) for label, line, scope in _LOCATION.findall(text)}
    free = max(map(int, re.findall(r"^!(\d+) =", text, re.MULTILINE)), default=0) + 1
    rewritten, locations, lines = [], list[str](), list[CodeLine]()
    for line in text.splitlines():
        label = dict(_ATTACHED.findall(line)).get("dbg", "")
        statement, scope = places.get(label, (0, ""))
        number = len(lines) + 1 if statement and len(lines) < MOST_COLUMNS else 0
        if line and not line.startswith("!"):
            lines.append(
                CodeLine(_ATTACHED.sub("", line).replace(" nounwind", ""), statement, number)
            )
        if number:
            own = f"!{free + len(locations)}"
            locations.append(
                f"{own} = !DILocation(line: {statement}, column: {number}, scope: {scope})"
            )
            line = line.replace(f"!dbg {label}", f"!dbg {own}")
        rewritten.append(line)
    for position in boilerplate_in([line.text for line in lines]):
        lines[position] = lines[position]._replace(fold="boilerplate")
    return LocatedIR("\n".join([*rewritten, *locations, ""]), lines)


def locate_assembly(text: str, ir: LocatedIR) -> list[CodeLine]:
    """The instructions, labels and constants of what LLVM made of `ir`."""
    lines = [*_assembly_lines(text, ir)]
    for position in reversed(range(len(lines) - 1)):  # a label goes with what follows it
        if lines[position].text.startswith((".", "$")):
            lines[position] = lines[position]._replace(fold=lines[position + 1].fold)
    return lines


def _assembly_lines(text: str, ir: LocatedIR) -> Iterator[CodeLine]:
    statement = number = 0
    in_epilogue = False
    pending: list[CodeLine] = []  # instructions with no origin, which may turn out to build a frame
    for line in text.splitlines():
        word, *rest = line.split() or [""]
        if word == ".section" and "debug" in rest[0]:
            break
        if word == ".loc":
            statement, number = int(rest[1]), int(rest[2])
            in_epilogue = "epilogue_begin" in rest
        elif word.startswith(".cfi"):  # it describes what the instructions above did to the stack
            yield from (held._replace(fold="boilerplate") for held in pending)
            pending = []
        elif ".entry" in rest:  # PTX names a function so, and wraps its parts in brackets
            yield CodeLine(f"{rest[-1].rstrip('(')}:")
        elif word in ("", "{", "}", ")") or _MARKER.fullmatch(word) or word.startswith(("#", "//")):
            continue
        elif word.endswith(":") or _DATA.match(word):
            yield from pending
            pending, in_epilogue = [], False
            yield CodeLine(word) if word.endswith(":") else _constant(word, rest)
        elif not word.startswith("."):
            fold = ir.lines[number - 1].fold if statement and number else None
            fold = "boilerplate" if in_epilogue or word in ("ret", "ret;") else fold
            pending.append(CodeLine(f"  {word} {' '.join(rest)}".rstrip(), statement, number, fold))
            if statement:
                yield from pending
                pending = []
    yield from pending


def _constant(word: str, rest: list[str]) -> CodeLine:
    return CodeLine(f"  {word} {' '.join(rest)}", fold="constants")
