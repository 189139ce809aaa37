"""Laying out functions as the text of an LLVM module."""

import re
from collections.abc import Iterable, Sequence

from explorer.codegen.writer import Function, Lines, flatten

_LIKELY = '!0 = !{!"branch_weights", i32 2000, i32 1}'
_DEBUG_HEADER = """\
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!2}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !3, emissionKind: LineTablesOnly)
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIFile(filename: "statements", directory: "")
!4 = !DISubroutineType(types: !{})"""
_FIRST_FREE = 5


def render(functions: Sequence[Function], declarations: Iterable[str], debug: bool) -> str:
    """With `debug`, each instruction has the id of its statement as its line number."""
    lines: list[str] = []
    metadata: dict[str, int] = {}

    def attached(node: str) -> str:
        return f"!dbg !{metadata.setdefault(node, _FIRST_FREE + len(metadata))}"

    for function in functions:
        header = f"define void @{function.name}({', '.join(function.params)}) {function.attributes}"
        scope = ""
        if debug:
            fields = "file: !3, type: !4, spFlags: DISPFlagDefinition, unit: !1"
            scope = attached(f'distinct !DISubprogram(name: "{function.name}", {fields})')
        lines.append(f"{header} {scope} {{" if debug else f"{header} {{")
        for text, statement in _lines_of(function):
            if text.endswith(":"):
                lines.append(text)
            elif debug:
                location = f"!DILocation(line: {statement}, scope: {scope.split()[1]})"
                lines.append(f"  {text}, {attached(location)}")
            else:
                lines.append(f"  {text}")
        lines += ["}", ""]

    used = set(re.findall(r"@[\w.]+", "\n".join(lines)))
    lines += [line for line in declarations if re.findall(r"@[\w.]+", line)[0] in used]
    lines += ["", _LIKELY, *([_DEBUG_HEADER] if debug else [])]
    lines += [f"!{number} = {node}" for node, number in metadata.items()]
    return "\n".join(lines) + "\n"


def _lines_of(function: Function) -> list[tuple[str, int]]:
    leaving: Lines = [(f"br label {function.done}", 0), (f"{function.done[1:]}:", 0)]
    whole: Lines = [function.prologue, function.body, leaving, function.epilogue]
    return flatten([("entry:", 0), *whole, ("ret void", 0)])
