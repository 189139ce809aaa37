"""One kernel's loops, beside its LLVM IR or its assembly."""

import re
from functools import lru_cache
from typing import TypeAlias

from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import bodies_in
from explorer.ir.loops import Block, For, Statements, Store
from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.diff import cell_of
from explorer.views.listing import Token, is_detail, is_main, lines_of

PAGE = 2500

_WORDS = re.compile(
    r"""(?P<comment>\s(?:;|\#\s|//).*|^;.*)
      | (?P<keyword>^[\w.$"-]+:|^define|^declare|^attributes)
      | (?P<string>@"[^"]*"|@[\w.$]+)
      | (?P<use>%"[^"]*"|%[\w.$]+)
      | (?P<type><\d+\ x\ \w+>|\b(?:i\d+|ptr|float|double|half|void|label|\w+word\ ptr)\b)
      | (?P<number>(?<![\w.])-?\d[\w.+]*)
      | (?P<word>[\w.$]+)
      | (?P<text>.)""",
    re.VERBOSE,
)


_LOCATION = re.compile(r"^(!\d+) = !DILocation\(line: (\d+)", re.MULTILINE)
_ANNOTATION = re.compile(r",? !(dbg|prof) (!\d+)")

Located: TypeAlias = tuple[str, NodeId | None]  # a line, and the statement that it came from


def code_view(step: Step, language: str, kernel: str | None = None, start: int = 0) -> Json:
    """`language` is "llvm" or "assembly". Without `kernel`, the one with the deepest loops.

    Each line of code has the key and the number of the line of loops that it came from.
    """
    module = step.executable.module
    kernels = [*module.kernels]
    if not kernels:
        return {"kernels": []}
    if kernel is None or kernel not in kernels:
        kernel = max(module.kernels.items(), key=lambda item: _hottest(item[1].body)[0])[0]

    loops = [line for line in lines_of(module, kernel) if not is_detail(line)][:PAGE]
    cells = [cell_of(module, kernel, line) | {"number": n} for n, line in enumerate(loops, 1)]
    origins = {
        node: {"key": cell["key"], "number": cell["number"]}
        for line, cell in zip(loops, cells, strict=True)
        for node in (line.node, *line.merged)
        if is_main(line)
    }
    lines = _lines(step, language, kernel)
    return {
        "kernels": kernels,
        "kernel": kernel,
        "loops": cells,
        "hottest": origins.get(_hottest(module.kernels[kernel].body)[1], {}).get("key"),
        "total": len(lines),
        "lines": [
            {"tokens": highlighted(text), **origins.get(node, {})}
            for text, node in lines[start : start + PAGE]
        ],
    }


def highlighted(line: str) -> list[Token]:
    """The line in tokens. The first word of an indented line is its instruction."""
    tokens: list[Token] = []
    wants_instruction = line.startswith(" ")
    for match in _WORDS.finditer(line):
        text, role = match[0], match.lastgroup or "text"
        if role == "word" and wants_instruction:
            role, wants_instruction = "comment" if text.startswith(".") else "operator", False
        role = "text" if role in ("word", "use") else role
        if tokens and role == "text" == tokens[-1].role:
            text = tokens.pop().text + text
        tokens.append(Token(text, role))
    return tokens


def _hottest(body: Statements) -> tuple[int, NodeId | None]:
    """The store inside the most loops, where the time most likely goes, and how many they are."""
    found: list[tuple[int, NodeId | None]] = [(-1, None)]
    for statement in body:
        if isinstance(statement, Store):
            found.append((0, statement.id))
        for inner in bodies_in(statement)[isinstance(statement, Block) :]:  # not a block's init
            depth, node = _hottest(inner)
            found.append((depth + isinstance(statement, For), node) if node else (-1, None))
    return max(found, key=lambda item: item[0])


@lru_cache(maxsize=16)
def _lines(step: Step, language: str, kernel: str) -> list[Located]:
    library = step.executable.library
    if language == "llvm":
        return _located_llvm(library.llvm_of(kernel))
    return _located_assembly(library.assembly_of(kernel))


def _located_llvm(text: str) -> list[Located]:
    statements = {label: int(node) for label, node in _LOCATION.findall(text)}
    return [
        (_ANNOTATION.sub("", line), statements.get(dict(_ANNOTATION.findall(line)).get("dbg")))
        for line in text.splitlines()
        if line.strip() and not line.startswith("!")
    ]


def _located_assembly(text: str) -> list[Located]:
    lines: list[Located] = []
    node = None
    for line in filter(str.strip, text.splitlines()):
        if line.split()[0] == ".loc":
            node = int(line.split()[2])
        else:
            instruction = line[0].isspace() and not line.lstrip().startswith(".")
            mnemonic, *operands = line.split(maxsplit=1)
            tidy = f"  {mnemonic:12} {''.join(operands)}".rstrip() if line[0].isspace() else line
            lines.append((tidy, node if instruction else None))
    return lines
