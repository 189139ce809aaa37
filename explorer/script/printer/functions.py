"""The lines that graph functions and kernels have in common."""

from collections.abc import Iterable, Mapping

from explorer.ir.graph import Function
from explorer.ir.identity import Node
from explorer.ir.loops import Kernel
from explorer.script.printer.values import write_argument, write_attrs
from explorer.script.printer.writer import Writer
from explorer.symbolic import Symbol


def write_decorator(out: Writer, name: str, options: Mapping[str, bool], node: Node | None) -> None:
    out.text(f"@{name}", "keyword")
    if options:
        out.text("(")
        for position, (option, value) in enumerate(options.items()):
            out.key(option, first=not position)
            write_argument(out, value)
        out.text(")")
    out.end_line(node, "decorator")


def write_func_attr(out: Writer, callee: str, function: Function | Kernel, name: str) -> None:
    """The function's attributes, less the exported name that its `def` implies."""
    # A graph function must export the name of its `def`, so the two are mended together.
    implied = (name, function.name) if name and isinstance(function, Function) else (name,)
    attrs = {k: v for k, v in function.attrs.items() if k != "global_symbol" or v not in implied}
    write_attrs(out, callee, attrs, function)


def declare_symbols(out: Writer, symbols: Iterable[Symbol], function: Node, at: int) -> None:
    """Insert `n = T.int64()` for each symbol, before line `at`."""
    for offset, symbol in enumerate(symbols):
        out.define(symbol)
        out.text(" = ")
        out.open(f"T.{symbol.dtype}", "type")
        out.text(")")
        out.end_line(function, f"symbol {out.names.use(symbol)}", at=at + offset)
