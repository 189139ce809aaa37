"""A generated program as a tree of lines, which is easy to cut down and to print as TVMScript.

A variable is written `$7`, and the parameters of `main` are `$x`, `$y` and `$flag`. Real names
are given only in printing, so a program that has been cut down still counts a, b, c.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

_VARIABLE = re.compile(r"\$\w+")
_PARAMETERS = ("$x", "$y", "$flag")
_BUMP = """\
@T.prim_func(private=True)
def add_one(data: T.handle):
    {declared}A = T.match_buffer(data, {shape}, "{dtype}")
    for {indices} in T.grid({sizes}):
        A[{indices}] = A[{indices}] + T.{dtype}(1)
"""


@dataclass(frozen=True)
class Line:
    """A "value" is `name = text`, and an "effect" is `text` alone. The other kinds have bodies.

    The `text` of a function is its parameters. A "global" one is printed outside `main`.
    """

    kind: Literal["value", "effect", "if", "dataflow", "local", "global"]
    name: str = ""
    text: str = ""
    bodies: tuple["Body", ...] = ()


@dataclass(frozen=True)
class Body:
    lines: tuple[Line, ...]
    result: str = ""  # a dataflow block has none

    def every_line(self) -> Iterator[Line]:
        for line in self.lines:
            yield line
            for body in line.bodies:
                yield from body.every_line()

    def uses(self) -> list[str]:
        own = [name for line in self.lines for name in _VARIABLE.findall(line.text)]
        inner = [name for line in self.lines for body in line.bodies for name in body.uses()]
        return [*own, *inner, self.result]

    def renamed(self, old: str, new: str) -> "Body":
        def swap(text: str) -> str:
            return _VARIABLE.sub(lambda found: new if found[0] == old else found[0], text)

        lines = (
            replace(x, text=swap(x.text), bodies=tuple(b.renamed(old, new) for b in x.bodies))
            for x in self.lines
        )
        return Body(tuple(lines), swap(self.result))


def without_dead_code(whole: Body) -> Body:
    def swept(body: Body, used: set[str]) -> Body:
        lines = (replace(x, bodies=tuple(swept(b, used) for b in x.bodies)) for x in body.lines)
        return replace(body, lines=tuple(x for x in lines if is_live(x, used)))

    def is_live(line: Line, used: set[str]) -> bool:
        if line.kind == "dataflow":
            return bool(line.bodies[0].lines)
        return line.name in used or _has_effect(Body((line,)))

    while (smaller := swept(whole, set(whole.uses()))) != whole:
        whole = smaller
    return whole


def _has_effect(body: Body) -> bool:
    return any(x.kind == "effect" or "call_tir_inplace" in x.text for x in body.every_line())


def simpler(whole: Body) -> Iterator[Body]:
    """Programs with less in them, the boldest first. Some will not be well formed."""
    for line in whole.lines:
        for named in (line, *(line.bodies[0].lines if line.kind == "dataflow" else ())):
            if named.kind in ("value", "if") and named.name != whole.result:
                end = whole.lines.index(line) + 1
                if end < len(whole.lines):
                    yield Body(whole.lines[:end], named.name)
    for line in reversed([*whole.every_line()]):
        operands = _VARIABLE.findall(line.text) if line.kind == "value" else []
        for stand_in in dict.fromkeys(["$x", *operands]) if line.kind in ("value", "if") else [""]:
            yield _spliced(whole, line, ()).renamed(line.name, stand_in)
        for body in line.bodies if line.kind in ("if", "dataflow") else ():
            yield _spliced(whole, line, body.lines).renamed(line.name, body.result)
    if "$y" in whole.uses():
        yield whole.renamed("$y", "$x")


def _spliced(body: Body, old: Line, new: tuple[Line, ...]) -> Body:
    def kept(line: Line) -> tuple[Line, ...]:
        if line is old:
            return new
        return (replace(line, bodies=tuple(_spliced(b, old, new) for b in line.bodies)),)

    return replace(body, lines=tuple(part for line in body.lines for part in kept(line)))


def script(whole: Body, shape: tuple[int | str, ...], dtype: str) -> str:
    """The TVMScript of a program whose tensors all have this type."""
    uses = whole.uses()
    symbols = [*dict.fromkeys(size for size in shape if isinstance(size, str))]

    def function(name: str, params: list[str], body: Body, kind: str) -> list[str]:
        tensor = tensor_type(shape, dtype, defines_sizes=kind != "local")
        typed = (f"{p}: " + ('R.Tensor((), "bool")' if p == "$flag" else tensor) for p in params)
        options = ["private=True"] * (kind == "global")
        options += ["pure=False"] * any(line.kind == "effect" for line in body.every_line())
        decorator = f"@R.function({', '.join(options)})".removesuffix("()")
        inside = [*statements(body), f"return {body.result}"]
        said = re.findall(r'(?<![\w$".])\w+', " ".join(inside))
        declared = [f"{n} = T.int64()" for n in symbols if n in said and kind != "local"]
        return [decorator, f"def {name}({', '.join(typed)}):", *_indented(declared + inside)]

    def statements(body: Body) -> Iterator[str]:
        for line in body.lines:
            match line.kind:
                case "value":
                    yield f"{line.name} = {line.text}"
                case "effect":
                    yield line.text
                case "local":
                    yield from function(line.name, line.text.split(), line.bodies[0], "local")
                case "if":
                    for head, side in zip((f"if {line.text}:", "else:"), line.bodies, strict=True):
                        yield head
                        yield from _indented([*statements(side), f"{line.name} = {side.result}"])
                case "dataflow":
                    block, inside = line.bodies[0], line.bodies[0].uses()
                    names = [x.name for x in block.lines]
                    outputs = ", ".join(n for n in names if uses.count(n) > inside.count(n))
                    yield "with R.dataflow():"
                    yield from _indented([*statements(block), f"R.output({outputs})"])

    lines = function("main", [p for p in _PARAMETERS if p == "$x" or p in uses], whole, "main")
    others = [
        function(line.name, line.text.split(), line.bodies[0], "global")
        for line in whole.lines
        if line.kind == "global"
    ]
    if any("add_one" in line.text for line in whole.every_line()):
        declared = "".join(f"{name} = T.int64()\n    " for name in symbols)
        sizes, indices = ", ".join(map(str, shape)), ", ".join(f"i{i}" for i in range(len(shape)))
        kernel = _BUMP.format(
            declared=declared,
            shape=repr(shape).replace("'", ""),
            sizes=sizes,
            indices=indices,
            dtype=dtype,
        )
        others.append(kernel.splitlines())
    if others:
        members = [text for other in others for text in (*other, "")] + lines
        lines = ["@I.ir_module", "class Module:", *_indented(members)]
    functions = {line.name for line in whole.every_line() if line.kind in ("local", "global")}
    return _with_names("\n".join(lines) + "\n", functions, symbols)


def tensor_type(shape: tuple[int | str, ...], dtype: str, defines_sizes: bool = False) -> str:
    """A size in quotes is a new one, and a bare name refers to one that is in scope."""
    sizes = repr(shape).replace("'", '"' if defines_sizes else "")
    return f'R.Tensor({sizes}, "{dtype}")'


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}".rstrip() for line in lines]


def _with_names(text: str, functions: set[str], taken: list[str]) -> str:
    def supply(letters: str, stem: str) -> Iterator[str]:
        numbered = (f"{stem}{number}" for number in itertools.count(1))
        return (name for name in itertools.chain(letters, numbered) if name not in taken)

    for_values, for_functions = supply("abcdepqrstuvw", "v"), supply("fgh", "f")
    names = {parameter: parameter[1:] for parameter in _PARAMETERS}
    for variable in _VARIABLE.findall(text):
        if variable not in names:
            names[variable] = next(for_functions if variable in functions else for_values)
    return _VARIABLE.sub(lambda found: names[found[0]], text)
