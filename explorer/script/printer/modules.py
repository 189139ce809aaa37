"""Printing whole programs: the declarations at the top, then each function."""

from collections.abc import Callable
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.ir.allocation import building_nodes
from explorer.ir.graph import Binding, ExternFunc, Function, GlobalVar, If
from explorer.ir.loops import Kernel
from explorer.ir.module import Member, Module, Program
from explorer.ir.scalar import Buffer
from explorer.ir.walk import all_bindings, leaves
from explorer.script.printer import graphs, kernels
from explorer.script.printer.functions import write_decorator
from explorer.script.printer.lines import Line, Listing
from explorer.script.printer.names import RESERVED, NameTable
from explorer.script.printer.values import write_argument, write_attrs
from explorer.script.printer.writer import Options, Writer

_IMPORTS = {
    "TypeVar": "from typing import TypeVar",
    "I.": "from tvm.script import ir as I",
    "T.": "from tvm.script import tirx as T",
    "R.": "from tvm.script import relax as R",
}


@building_nodes()
def listing(
    program: Program,
    *,
    only: str | None = None,
    annotate: Callable[[Binding], str | None] | None = None,
    full_constants: bool = False,
    spell_constant: Callable[[Any], str] | None = None,
) -> Listing:
    """The lines of a module or a function.

    `only` names the one function of a module to list. `annotate` gives a comment for a binding.
    Long constants show as `...` unless `full_constants` is set, or `spell_constant` gives the text
    that stands for each array.
    """
    options = Options(annotate, full_constants, spell_constant)
    members: dict[str, Member]
    if isinstance(program, Module):
        members = dict(program.functions) if only is None else {only: program[only]}
        options.class_name = NameTable(RESERVED).fresh(program.name)
        options.global_names = _global_names(list(program.functions))
    elif isinstance(program, Function | Kernel):
        members = {program.name or str(program.attrs.get("global_symbol", "main")): program}
        options.global_names = _global_names(list(members))
    else:
        raise ExplorerError(f"Expected a module or a function, but got {type(program).__name__}.")

    out = Writer(options, NameTable())
    if isinstance(program, Module) and only is None:
        _write_class(out, program)

    # Graphs choose their names first, so that adding a kernel renames nothing in them.
    writers: dict[str, Writer] = {}
    for wanted in (Function, Kernel | ExternFunc):
        declared = {w.names.use(named) for w in writers.values() for named in w.names.undefined}
        group = {name: member for name, member in members.items() if isinstance(member, wanted)}
        writers |= {name: _writer_for(name, f, options, declared) for name, f in group.items()}
        for name, member in group.items():
            writers[name].indent = out.indent
            _write_member(writers[name], name, member)
    for position, name in enumerate(members):
        if position:
            out.end_line(None, f"before {name}")
        out.lines += writers[name].lines
    return Listing((*(_header(options, out.lines) if only is None else ()), *out.lines))


def text_of(value: Any, defaults: bool = True) -> str:
    """A type, a size, a scalar expression or a graph value, on one line.

    Without `defaults`, an attribute that has its default value is left out.
    """
    if isinstance(value, If):
        return f"if {text_of(value.condition)}: ..."
    if isinstance(value, Function):
        return f"def {value.name or 'function'}({', '.join(p.name for p in value.params)}): ..."
    if isinstance(value, Buffer):
        return value.name
    out = Writer(Options(class_name="Module"), NameTable())
    write_argument(out, value)
    return "".join(token.text for token in out.tokens if defaults or token.fold != "default")


def _global_names(names: list[str]) -> dict[str, str]:
    """A function's name is part of the program, so the ones that need no mending choose first."""
    table = NameTable()
    return {name: table.fresh(name) for name in sorted(names, key=lambda n: not n.isidentifier())}


def _writer_for(name: str, member: Member, options: Options, declared: set[str]) -> Writer:
    """Names the sizes in a signature, clear of those `declared` inside other functions."""
    reserved = [*RESERVED, options.class_name] if options.class_name else RESERVED
    names = NameTable(reserved, options.type_vars)
    if not options.class_name and isinstance(member, Function) and _calls(member, name):
        names.fresh(name)  # a lone function calls itself by its bare name
    sizes = graphs.signature_sizes(member) if isinstance(member, Function) else []
    sizes += kernels.signature_sizes(member) if isinstance(member, Kernel) else []
    options.type_vars.update({names.define(size, avoid=declared): None for size in sizes})
    return Writer(options, names, name)


def _calls(function: Function, name: str) -> bool:
    operands = (leaf for binding in all_bindings(function.body) for leaf in leaves(binding.value))
    return any(isinstance(leaf, GlobalVar) and leaf.name == name for leaf in operands)


def _write_class(out: Writer, module: Module) -> None:
    write_decorator(out, "I.ir_module", {}, None)
    out.keyword("class")
    out.text(f"{out.options.class_name}:")
    out.end_line(None, "class")
    out.indent += 1
    write_attrs(out, "I.module_attrs", module.attrs, None)
    if not module.functions and not module.attrs:
        out.text("pass", "keyword")
        out.end_line(None, "pass")


def _write_member(out: Writer, name: str, member: Member) -> None:
    printed = out.options.global_names[name]
    if isinstance(member, Function):
        graphs.write_function(out, member, printed)
    elif isinstance(member, Kernel):
        kernels.write_kernel(out, member, printed)
    else:
        out.token(printed, "global", name)
        out.text(" = ")
        write_argument(out, member)
        out.end_line(None, f"extern {name}")


def _header(options: Options, body: list[Line]) -> list[Line]:
    """The imports, commented out as TVM has them, and the sizes of the signatures."""
    out = Writer(options, NameTable())
    roles = ("operator", "type", "keyword")
    words = {token.text for line in body for token in line.tokens if token.role in roles}
    used = {word.lstrip("@")[:2] for word in words} | ({"TypeVar"} if options.type_vars else set())
    for prefix, statement in _IMPORTS.items():
        if prefix in used:
            out.text(f"# {statement}", "comment")
            out.end_line(None, f"import {prefix}")
    out.end_line(None, "after imports")
    for name in options.type_vars:
        out.text(f"{name} = ")
        out.open("TypeVar", "type")
        out.string(name)
        out.text(")")
        out.end_line(None, f"size {name}")
    return out.lines
