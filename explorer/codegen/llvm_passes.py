"""The passes that LLVM runs on a kernel, caught in the act.

LLVM prints each function after each pass. It takes the functions through its back end one at a
time, so their dumps are put back together here, pass by pass.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from explorer.codegen import toolchain
from explorer.codegen.apart import emit_apart
from explorer.codegen.host import Machine
from explorer.codegen.located import CodeLine, LocatedIR
from explorer.diagnostics import RunError
from explorer.ir.identity import NodeId

MOST_LINES = 6000  # every line is printed some 150 times

_OPTIONS = (
    *("-print-after-all", "-print-loop-func-scope", "-print-inst-debug-locs"),
    *("-print-slotindexes=false", "-pass-remarks=.*", "-pass-remarks-missed=.*"),
    "-pass-remarks-analysis=prologepilog|regalloc|sroa|instcombine|simplifycfg|^loop-|^machine-",
)
_HEADER = re.compile(r"^(?:[;#] )?\*\*\* IR Dump After (.*?) \*\*\*( \(loop)?.*\n", re.MULTILINE)
_LOOPS = "loop passes"
_TITLE = re.compile(r"(.*?)(?:Pass on \S+| on \S+| \(([\w-]*)\))?")
_REMARK = re.compile(r"^remark: (?:statements:(\d+)|\S+?:\d+):\d+: (.*)$", re.MULTILINE)
_FUNCTION = re.compile(
    r"^define [^@]*@([\w.]+).*?^}$|^# Machine code for function ([\w.]+):.*?^# End machine",
    re.MULTILINE | re.DOTALL,
)
_PLACE = re.compile(r"; statements:(\d+)(?::(\d+))?")
_CLUTTER = re.compile(
    r"\s*; statements:.*|,? !(?:dbg|prof|llvm\.loop) !\d+|,? debug-location !\d+|\s+; preds = .*"
    r"| :: \(.*|, <regmask [^>]*>| #\d+| debug-instr-number \d+"
)
_COST = re.compile(r" [\d.]+e[+-]\d+ total [a-z ]+? cost")


class LLVMRemark(NamedTuple):
    """LLVM's own words, and the id of the statement that they are about, or 0."""

    text: str
    statement: NodeId = 0


@dataclass(frozen=True, repr=False)
class LLVMPass:
    """One of LLVM's passes on one kernel. `level` is the form that the code has after it."""

    name: str
    flag: str
    level: Literal["IR", "machine"]
    old: list[CodeLine]
    new: list[CodeLine]
    remarks: list[LLVMRemark] = field(default_factory=list)

    @cached_property
    def before(self) -> str:
        return "\n".join(line.text for line in self.old)

    @cached_property
    def after(self) -> str:
        return "\n".join(line.text for line in self.new)

    @property
    def changed(self) -> bool:
        return self.before != self.after

    @property
    def diff(self) -> str:
        """The change, as a unified diff."""
        sides = self.before.splitlines(), self.after.splitlines()
        return "\n".join(difflib.unified_diff(*sides, "before", "after", lineterm=""))

    def __repr__(self) -> str:
        sizes = [sum(line.is_instruction for line in side) for side in (self.old, self.new)]
        summary = f"{sizes[0]} to {sizes[1]} instructions" if self.changed else "no change"
        return f"<LLVM pass {self.name}: {summary}>"


@dataclass
class _Run:
    name: str
    flag: str
    level: Literal["IR", "machine"]
    dumps: dict[str, str] = field(default_factory=dict)
    remarks: list[LLVMRemark] = field(default_factory=list)


def watch_passes(ir: LocatedIR, machine: Machine) -> list[LLVMPass]:
    """Every pass that LLVM runs, in order, whether or not it changes anything."""
    if len(ir.lines) > MOST_LINES:
        message = f"This kernel has {len(ir.lines):,} lines of IR, and {MOST_LINES:,} is the most"
        raise RunError(f"{message} whose passes can be shown.", hint="Choose a smaller kernel.")
    _, log = emit_apart(ir.text, machine, _OPTIONS)

    # The first dump must differ from this in what the pass did, and not in how LLVM spells things.
    dumps = dict(_functions(_with_places(str(toolchain.parsed(ir.text)))))
    current = {name: _lines(dump, ir) for name, dump in dumps.items()}
    old, passes = [line for lines in current.values() for line in lines], []
    for run in _runs(log):
        fresh = {name: dump for name, dump in run.dumps.items() if dump != dumps.get(name)}
        dumps |= fresh
        current |= {name: _lines(dump, ir) for name, dump in fresh.items()}
        new = [line for lines in current.values() for line in lines] if fresh else old
        passes.append(LLVMPass(run.name, run.flag, run.level, old, new, run.remarks))
        old = new
    return passes


def _runs(log: str) -> list[_Run]:
    """The n-th run of a pass on one function belongs with its n-th run on the others."""
    runs: dict[tuple[str, int], _Run] = {}
    order: list[tuple[str, int]] = []
    counts: Counter[tuple[str, str]] = Counter()
    latest: dict[str, tuple[str, int]] = {}
    said, *parts = _HEADER.split(log)  # a pass speaks before its dump
    for title, loop, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        name, flag = _TITLE.fullmatch(title).groups("")  # type: ignore[union-attr]
        for function, dump in _functions(body):
            if not loop:
                counts[function, name] += 1
                key = name, counts[function, name]
            elif latest[function][0] != _LOOPS:  # loop passes take turns on each loop: one run
                key = _LOOPS, order.index(latest[function])
            else:
                key = latest[function]
            if key not in runs:
                runs[key] = _Run(name, flag, "machine" if dump.startswith("#") else "IR")
                order.insert(order.index(latest[function]) + 1 if function in latest else 0, key)
            run = runs[key]
            if name not in run.name:
                run.name, run.flag = f"{name}, after {run.name}", f"{run.flag},{flag}"
            run.dumps[function], latest[function] = dump, key
            run.remarks += _remarks(said)
            said = ""
        said += "".join(body.partition("\nremark: ")[1:])
    return [runs[key] for key in order]


def _remarks(text: str) -> list[LLVMRemark]:
    found = _REMARK.findall(text)
    return [
        LLVMRemark(_COST.sub(",", words).replace(", generated", ""), int(line or 0))
        for line, words in found
    ]


def _functions(text: str) -> Iterator[tuple[str, str]]:
    return ((match[1] or match[2], match[0]) for match in _FUNCTION.finditer(text))


def _with_places(module: str) -> str:
    """With each debug location spelt out in a comment, as in the dumps."""
    pattern = r"^(!\d+) = !DILocation\(line: (\d+)(?:, column: (\d+))?"
    places = {m[1]: f"{m[2]}:{m[3] or 0}" for m in re.finditer(pattern, module, re.MULTILINE)}
    return re.sub(
        r"(?m)^  .*!dbg (!\d+).*", lambda m: f"{m[0]} ; statements:{places.get(m[1], 0)}", module
    )


def _lines(dump: str, ir: LocatedIR) -> list[CodeLine]:
    """A function's labels and instructions, without the notes that LLVM keeps beside them."""
    first, *rest = dump.splitlines()
    if first.startswith("#"):
        first = first.split()[5]
        body = next((i for i, line in enumerate(rest) if line.startswith("bb.")), 0)
        rest = rest[body:-1]
    lines = []
    for line in (first, *rest):
        if line.strip() and not line.lstrip().startswith((";", "successors:", "liveins:")):
            place = _PLACE.search(line)
            statement, number = map(int, place.groups("0")) if place else (0, 0)
            fold = ir.lines[number - 1].fold if statement and number else None
            text = re.sub(r"^\s+", "  ", _CLUTTER.sub("", line))
            lines.append(CodeLine(text, statement, number, fold))
    return lines
