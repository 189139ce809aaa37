"""Printing graph functions."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from explorer.analysis.variables import free_vars
from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Binding, Body, Call, Function, GlobalVar, If, Value, Var
from explorer.ir.identity import Node, NodeId
from explorer.ir.inference import type_of
from explorer.ir.types import VOID, FuncType, TupleType, Type
from explorer.ir.walk import dims_in
from explorer.script.printer.functions import declare_symbols, write_decorator, write_func_attr
from explorer.script.printer.scalars import write_dim
from explorer.script.printer.types import (
    holds_string,
    without_strings,
    write_annotation,
    write_declared_type,
    write_signature_dim,
)
from explorer.script.printer.values import write_argument, write_value
from explorer.script.printer.writer import Writer
from explorer.symbolic import Symbol, symbols_in


def signature_sizes(function: Function) -> list[Symbol]:
    """The symbols that are declared above the module, as `TypeVar`s."""

    def sizes(type: Type) -> Iterator[Symbol]:
        if isinstance(type, FuncType):
            type = TupleType((*(type.params or ()), type.result))
        if isinstance(type, TupleType):
            return (symbol for field in type.fields for symbol in sizes(field))
        return (symbol for dim in dims_in(type) for symbol in symbols_in(dim))

    signature = FuncType(tuple(param.type for param in function.params), function.return_type)
    return [symbol for symbol in dict.fromkeys(sizes(signature)) if not isinstance(symbol, Var)]


def write_function(out: Writer, function: Function, name: str) -> None:
    """A global function. Its symbols are all declared at its top, those of local functions too."""
    options = {} if function.pure else {"pure": False}
    options |= {} if function.is_public else {"private": True}
    write_decorator(out, "R.function", options, function)
    out.keyword("def")
    out.token(name, "global", out.function)
    _write_signature(out, function)
    out.end_line(function)
    with out.indented():
        write_func_attr(out, "R.func_attr", function, name)
        top = len(out.lines)
        _write_function_body(out, function)
        unbound = (x for x in out.names.undefined if not isinstance(x, Var))
        declare_symbols(out, [x for x in unbound if isinstance(x, Symbol)], function, at=top)
        if out.uses_cls:
            out.text(f"cls = {out.options.class_name}")
            out.end_line(function, "cls", at=top)


def _write_signature(out: Writer, function: Function, own: Var | None = None) -> None:
    """`own` is the variable of a local function."""
    is_global = own is None

    def write(type: Type) -> None:
        write_declared_type(out, type, write_signature_dim if is_global else write_dim)

    def write_param(out: Writer, param: Var) -> None:
        out.define(param)
        out.text(": ")
        write(param.type)

    out.text("(")
    out.each(function.params, write_param)
    out.text(")")
    out.text(" -> ")
    result = function.return_type
    # A local function that calls itself keeps the type that it states.
    if holds_string(result) and (is_global or own not in free_vars(function)):
        result = without_strings(result) if _is_inferred(result, function.body.result) else result
    write(result)
    out.text(":")


def _write_function_body(out: Writer, function: Function) -> None:
    _write_blocks(out, function.body, function, "")
    out.keyword("return")
    write_value(out, function.body.result)
    out.end_line(function, "return")


def _write_blocks(out: Writer, body: Body, owner: Node, prefix: str) -> None:
    numbers = itertools.count()
    for block in body.blocks:
        if not block.is_dataflow:
            for binding in block.bindings:
                _write_binding(out, binding, exported=False)
            continue
        number = next(numbers)
        out.keyword("with")
        out.open("R.dataflow")
        out.text("):")
        out.end_line(owner, f"{prefix}dataflow{number}")
        with out.indented():
            outputs = set(block.outputs)
            for binding in block.bindings:
                _write_binding(out, binding, exported=binding.var in outputs)
            out.open("R.output")
            out.each(block.outputs, write_argument)
            out.text(")")
            out.end_line(owner, f"{prefix}output{number}")


def _write_binding(out: Writer, binding: Binding, *, exported: bool) -> None:
    value = binding.value
    if isinstance(value, If):
        _write_if(out, binding, value)
    elif isinstance(value, Function):
        _write_local_function(out, binding, value)
    else:
        if exported or not _is_bare_call(binding):
            _write_target(out, binding.var, value)
        else:
            out.unnamed.add(binding.var)
        write_value(out, value)
        _end_binding(out, binding)


def _is_bare_call(binding: Binding) -> bool:
    is_void = isinstance(binding.value, Call) and binding.var.type == VOID
    return is_void and _is_inferred(VOID, binding.value)


def _is_inferred(type: Type, value: Value) -> bool:
    with suppress(ExplorerError):  # a program that a faulty pass made must still print
        return type_of(value) == type
    return False


def _is_left_to_infer(out: Writer, type: Type, value: Value) -> bool:
    if not holds_string(type):
        return False
    if isinstance(value, Call) and isinstance(value.callee, GlobalVar):
        earlier = itertools.takewhile(lambda name: name != out.function, out.options.global_names)
        if value.callee.name not in earlier:  # only its stated type will be known here
            return False
    return not isinstance(value, Call) or _is_inferred(type, value)


def _write_target(out: Writer, var: Var, value: Value) -> None:
    out.define(var)
    if not _is_left_to_infer(out, var.type, value):
        write_annotation(out, var.type)
    out.text(" = ")


def _end_binding(out: Writer, binding: Binding, merged: tuple[NodeId, ...] = ()) -> None:
    if out.options.annotate and (comment := out.options.annotate(binding)):
        printable = "".join(c if c.isprintable() else " " for c in str(comment))
        out.text("  ")
        out.token(f"# {printable}", "comment")
    out.end_line(binding, merged=merged)


def _write_if(out: Writer, binding: Binding, value: If) -> None:
    def write_branch(body: Body, part: str) -> None:
        with out.indented():
            _write_blocks(out, body, binding, f"{part} ")
            _write_target(out, binding.var, body.result)
            write_value(out, body.result)
            out.end_line(binding, f"{part} result")

    out.names.define(binding.var)
    out.keyword("if")
    write_argument(out, value.condition)
    out.text(":")
    _end_binding(out, binding)
    write_branch(value.then, "then")
    out.text("else", "keyword")
    out.text(":")
    out.end_line(binding, "else")
    write_branch(value.otherwise, "else")


def _write_local_function(out: Writer, binding: Binding, function: Function) -> None:
    write_decorator(out, "R.function", {} if function.pure else {"pure": False}, binding)
    out.keyword("def")
    out.define(binding.var)
    _write_signature(out, function, binding.var)
    _end_binding(out, binding, merged=(function.id,))
    with out.indented():
        write_func_attr(out, "R.func_attr", function, "")
        _write_function_body(out, function)
