"""Telling a kernel's work from the code that calls it.

Boilerplate is what talks to the run-time support: it hands a parallel loop to the threads, packs
and unpacks that loop's closure, polls for Ctrl-C, and reports failures.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

_NAME = re.compile(r"(?<!label )%[\w.]+")
_RUNTIME = re.compile(r"@explorer\.|getelementptr .*ptr %thread,")
_CLOSURE = re.compile(r"@explorer\.parallel\(.*, ptr (%[\w.]+),|\.task\d+\(.*ptr (%[\w.]+)\)")


def boilerplate_in(lines: Sequence[str]) -> set[int]:
    """The positions of the boilerplate among the lines of a module of LLVM IR."""
    found = {i for i, line in enumerate(lines) if line.startswith(("declare", "attributes"))}
    starts = [i for i, line in enumerate(lines) if line.startswith("define")]
    for start in starts:
        function = lines[start : lines.index("}", start)]
        found |= {start + i for i in _with_labels(function, _instructions(function))}
    return found


def _instructions(lines: Sequence[str]) -> set[int]:
    addresses = {a or b for line in lines for a, b in _CLOSURE.findall(line)}
    closure = set(addresses)  # these lead to the kernel's own values, where the others do not
    signals: set[str] = set()
    users: dict[str, set[int]] = defaultdict(set)
    found: set[int] = set()
    for i, line in enumerate(lines[1:], 1):
        result, _, instruction = line.strip().rpartition(" = ")
        operation, operands = instruction.split()[0], set(_NAME.findall(instruction))
        in_closure = not closure.isdisjoint(operands)
        for operand in operands:
            users[operand].add(-1 if in_closure else i)
        if result in addresses or _RUNTIME.search(line) or operands & (addresses | signals):
            found.add(i)
            if operation == "getelementptr":
                (closure if in_closure else addresses).add(result)
                addresses.add(result)
            elif not in_closure and operation != "extractvalue" and "call ptr" not in line:
                signals.add(result)

    for i in reversed(range(len(lines))):  # and what is computed only for these
        uses = users.get(lines[i].strip().partition(" = ")[0])
        if uses and uses <= found:
            found.add(i)
    return found


def _with_labels(lines: Sequence[str], instructions: set[int]) -> set[int]:
    """Jumps to the next block, and blocks that hold nothing else, say nothing about the work."""
    found = set(instructions)
    for i in reversed(range(1, len(lines))):
        line = lines[i].strip()
        is_idle = line.startswith("br label") or line in ("ret void", "unreachable")
        if is_idle or (line.endswith(":") and i + 1 in found and not line.startswith("for.")):
            found.add(i)
    return found
