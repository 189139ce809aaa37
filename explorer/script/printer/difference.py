"""Showing where two programs first differ."""

from explorer.diagnostics import ExplorerError, Source, Span
from explorer.ir.fingerprint import first_difference, only_member, structural_equal
from explorer.ir.graph import Function
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.script.printer.lines import Line, Listing
from explorer.script.printer.modules import listing, text_of


class StructuralMismatch(ExplorerError, AssertionError, ValueError):
    """Two programs differ in more than the names of their variables. TVM raises a ValueError."""


def assert_structural_equal(a: object, b: object) -> None:
    """Raises an error that underlines the first difference, unless `structural_equal(a, b)`."""
    if structural_equal(a, b):
        return
    if isinstance(a, Module) and isinstance(b, Module):
        raise _in_modules(a, b)
    first, second = only_member(a), only_member(b)
    if isinstance(first, Function | Kernel) and isinstance(second, Function | Kernel):
        raise _in_functions("The functions differ.", first, second, listing(first), listing(second))
    raise StructuralMismatch(f"The first is {_describe(a)}, but the second is {_describe(b)}.")


def _describe(value: object) -> str:
    if isinstance(value, Module):
        return f"a module of {len(value.functions)} functions"
    if isinstance(value, Function | Kernel):
        return "a function"
    try:
        return f"`{text_of(value)[:200]}`"
    except ExplorerError:
        return f"of type {type(value).__name__}"


def _in_modules(a: Module, b: Module) -> StructuralMismatch:
    for which, own, other in (("first", a, b), ("second", b, a)):
        if extra := [f"`{name}`" for name in own if name not in other]:
            return StructuralMismatch(f"Only the {which} module has {', '.join(extra)}.")
    for name in a:
        x, y = a[name], b[name]
        if not structural_equal(x, y):
            message = f"The modules differ in `{name}`."
            if not (isinstance(x, Function | Kernel) and isinstance(y, Function | Kernel)):
                return StructuralMismatch(f"{message} It is {_describe(x)}, and {_describe(y)}.")
            return _in_functions(message, x, y, listing(a, only=name), listing(b, only=name))
    attributes = f"{text_of(a.attrs)} and {text_of(b.attrs)}"
    return StructuralMismatch(f"The modules' attributes differ: {attributes}.")


def _in_functions(
    message: str, a: Function | Kernel, b: Function | Kernel, left: Listing, right: Listing
) -> StructuralMismatch:
    x, y = first_difference(a, b) or (a.id, b.id)
    places = _first_unlike(left, left.lines_of(x), right, right.lines_of(y))
    notes = [
        (f"The {which} has:", _span(f"{which} program", lines, *place))
        for which, lines, place in zip(("first", "second"), (left, right), places, strict=True)
    ]
    return StructuralMismatch(message, notes=notes)


Place = tuple[int, int | None]  # a line, and a token of it or else all of it


def _first_unlike(
    left: Listing, xs: list[int], right: Listing, ys: list[int]
) -> tuple[Place, Place]:
    """The first tokens that differ on two nodes' lines, or else the whole of their main lines."""
    numbers = _numbering(left), _numbering(right)
    for i, j in zip(xs, ys, strict=False):
        first, second = map(_compared, (left.lines[i], right.lines[j]), numbers)
        for (p, x), (q, y) in zip(first, second, strict=False):
            if x != y:
                return (i, p), (j, q)
    return (xs[0], None), (ys[0], None)


def _numbering(lines: Listing) -> dict[object, int]:
    """Each name's rank in order of first appearance, which renaming does not change."""
    numbers: dict[object, int] = {}
    for token in (token for line in lines.lines for token in line.tokens):
        if token.role in ("definition", "use"):
            numbers.setdefault(token.target, len(numbers))
    return numbers


def _compared(line: Line, numbers: dict[object, int]) -> list[tuple[int, object]]:
    """A line's tokens with their positions. A value comes before the type that follows from it."""
    ordered = sorted(enumerate(line.tokens), key=lambda entry: entry[1].fold == "type")
    return [
        (position, numbers[token.target] if token.role in ("definition", "use") else token.text)
        for position, token in ordered
    ]


def _span(name: str, lines: Listing, index: int, position: int | None) -> Span:
    line = lines.lines[index]
    start, end = 4 * line.indent, len(line.text)
    if position is not None:
        start += sum(len(token.text) for token in line.tokens[:position])
        end = start + len(line.tokens[position].text)
    return Span(Source(name, lines.text), index + 1, start, index + 1, end)
