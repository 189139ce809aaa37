"""Printing kernels."""

import itertools
from collections.abc import Sequence

from explorer.ir.loop_walk import owned_allocs
from explorer.ir.loops import (
    Alloc,
    Assert,
    Attribute,
    Barrier,
    Block,
    CallKernel,
    Evaluate,
    For,
    IfElse,
    Kernel,
    Let,
    Return,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.regions import defeats_inference, implied_regions
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.script.printer.buffers import write_layout, write_region
from explorer.script.printer.functions import declare_symbols, write_decorator, write_func_attr
from explorer.script.printer.ranges import grid_from, write_axes, write_range
from explorer.script.printer.scalars import write_dim, write_expr
from explorer.script.printer.values import write_attrs
from explorer.script.printer.writer import Writer
from explorer.symbolic import Dim, Symbol, symbols_in


def _shape_symbols(kernel: Kernel) -> list[Symbol]:
    """The symbols in the parameters' shapes, less those that are parameters themselves."""
    shapes = (param.shape for param in kernel.params if isinstance(param, Buffer))
    found = dict.fromkeys(s for shape in shapes for dim in shape for s in symbols_in(dim))
    params = set(kernel.params)
    return [symbol for symbol in found if symbol not in params]


def signature_sizes(kernel: Kernel) -> list[Symbol]:
    """The symbols that are declared above the module, as `TypeVar`s. Those are always int64."""
    return [symbol for symbol in _shape_symbols(kernel) if symbol.dtype == "int64"]


def write_kernel(out: Writer, kernel: Kernel, name: str) -> None:
    type_vars = set(signature_sizes(kernel))
    narrow = [symbol for symbol in _shape_symbols(kernel) if symbol not in type_vars]
    for symbol in narrow:
        out.names.define(symbol, avoid=out.options.type_vars)
    for param in kernel.params:
        out.names.define(param)

    def write_size(out: Writer, size: Dim) -> None:
        if isinstance(size, int) or size in type_vars:
            write_dim(out, size)
        else:
            with out.in_quotes():
                write_dim(out, size)

    def write_param(out: Writer, param: Buffer | Symbol) -> None:
        out.define(param)
        out.text(": ")
        if isinstance(param, Buffer):
            out.open("T.Buffer", "type")
            write_layout(out, param, write_size)
        else:
            out.text(f"T.{param.dtype}", "type")

    options = {} if kernel.is_public else {"private": True}
    write_decorator(out, "T.prim_func", options | {"s_tir": True}, kernel)
    out.keyword("def")
    out.token(name, "global", out.function)
    out.text("(")
    out.each(kernel.params, write_param)
    out.text(")")
    if kernel.return_dtype:
        out.text(" -> ")
        out.text(f"T.{kernel.return_dtype}", "type")
    out.text(":")
    out.end_line(kernel)
    with out.indented():
        write_func_attr(out, "T.func_attr", kernel, name)
        top = len(out.lines)
        _Statements(out, kernel).write_body(kernel.body, kernel)
        unbound = [named for named in out.names.undefined if isinstance(named, Symbol)]
        declare_symbols(out, narrow + unbound, kernel, at=top)


class _Statements:
    def __init__(self, out: Writer, kernel: Kernel) -> None:
        self.out = out
        self.kernel = kernel
        self.loops: dict[Expr, For] = {}  # those since the innermost block, by their variables
        self.owned = set(owned_allocs(kernel.body))
        self.has_variables = False
        self.is_inferred = False  # whether TVM is left to infer the regions of the block we are in

    def write_body(self, body: Statements, owner: Statement | Kernel, part: str = "pass") -> None:
        for statement in body:
            self.write(statement)
        if not body:
            self.out.text("pass", "keyword")
            self.out.end_line(owner, part)

    def write_nested(self, body: Statements, owner: Statement, part: str = "pass") -> None:
        with self.out.indented(), self.out.names.scope():
            self.write_body(body, owner, part)

    def write(self, statement: Statement) -> None:
        match statement:
            case For():
                self.write_loops(grid_from(statement))
            case Block():
                self.write_block(statement)
            case IfElse():
                self.write_if(statement, "if")
            case Attribute(subject, key, value, body):
                self.out.keyword("with")
                self.out.open("T.attr")
                self.out.each((subject, key, value), _write_note)
                self.out.text("):")
                self.out.end_line(statement)
                self.write_nested(body, statement)
            case _:
                self.write_simple(statement)
                self.out.end_line(statement)

    def write_simple(self, statement: Statement) -> None:
        out = self.out
        match statement:
            case Store(buffer, indices, value):
                write_expr(out, Load(buffer, indices))
                out.text(" = ")
                write_expr(out, value)
            case Let(var, value, plain):
                plain &= not self.is_inferred  # TVM would allocate `x`, and so fail to infer
                self.has_variables |= plain
                out.define(var)
                with out.folded("type"):
                    out.text(": ")
                    out.text(f"T.{var.dtype}" if plain else f"T.let[T.{var.dtype}]", "type")
                out.text(" = ")
                write_expr(out, value)
            case Alloc(buffer, is_variable=True) if buffer.shape == (1,):
                self.has_variables = True
                out.scalar_buffers.add(buffer)
                out.define(buffer)
                out.text(": ")
                out.text(f"T.{buffer.dtype}", "type")
            case Alloc(buffer):
                out.define(buffer)
                out.text(" = ")
                out.open("T.sblock_alloc_buffer" if statement in self.owned else "T.alloc_buffer")
                write_layout(out, buffer)
            case View(buffer, region):
                out.define(buffer)
                out.text(" = ")
                out.open("T.match_buffer")
                write_region(out, region)
                out.text(", ")
                write_layout(out, buffer)
            case Assert(condition, message):
                out.keyword("assert")
                write_expr(out, condition)
                out.text(", ")
                out.string(message)
            case Barrier(scope):
                out.open("T.tvm_storage_sync")
                out.string(scope)
                out.text(")")
            case Evaluate(value):
                out.open("T.evaluate")
                write_expr(out, value)
                out.text(")")
            case CallKernel(callee, args):
                out.global_name(callee, owner=out.options.class_name or "")
                out.text("(")
                out.each(args, _write_note)
                out.text(")")
            case Return(value):
                out.keyword("return")
                write_expr(out, value)

    def write_if(self, statement: IfElse, word: str) -> None:
        out = self.out
        out.keyword(word)
        write_expr(out, statement.condition)
        out.text(":")
        out.end_line(statement)
        self.write_nested(statement.then, statement)
        match statement.otherwise:
            case (IfElse() as chained,):
                self.write_if(chained, "elif")
            case (_, *_):
                out.text("else", "keyword")
                out.text(":")
                out.end_line(statement, "else")
                self.write_nested(statement.otherwise, statement)

    def write_loops(self, nest: Sequence[For]) -> None:
        out = self.out
        with out.names.scope():
            out.keyword("for")
            out.each([loop.var for loop in nest], Writer.define)
            out.text(" in ", "keyword")
            if len(nest) > 1:
                out.open("T.grid")
                out.each([loop.extent for loop in nest], write_expr)
            else:
                write_range(out, nest[0])
            out.text("):")
            out.end_line(nest[0], merged=[loop.id for loop in nest[1:]])
            self.loops.update((loop.var, loop) for loop in nest)
            self.write_nested(nest[-1].body, nest[-1])
            for loop in nest:
                self.loops.pop(loop.var, None)

    def write_block(self, block: Block) -> None:
        out = self.out
        out.keyword("with")
        out.open("T.sblock")
        out.string(block.name)
        out.text("):")
        out.end_line(block)
        around = self.loops, self.is_inferred, self.has_variables
        with out.indented(), out.names.scope():
            write_axes(out, block, self.loops)
            self.loops = {}
            if block.where is not None:
                out.open("T.where")
                write_expr(out, block.where)
                out.text(")")
                out.end_line(block, "where")
            self.write_regions(block)
            write_attrs(out, "T.sblock_attr", block.attrs, block)
            self.owned.update(owned_allocs(block.body))

            # `init` repeats the views that it shares with the body; a script declares them once.
            head = [*itertools.takewhile(lambda s: isinstance(s, Alloc | View), block.body)]
            shared = {view.buffer for view in head if isinstance(view, View)}
            for statement in head:
                self.write(statement)
            if block.init:
                out.keyword("with")
                out.open("T.init")
                out.text("):")
                out.end_line(block, "init")
                own = (s for s in block.init if not (isinstance(s, View) and s.buffer in shared))
                self.write_nested(tuple(own), block, "init pass")
            self.write_body(block.body[len(head) :], block)
        self.loops, self.is_inferred, self.has_variables = around

    def write_regions(self, block: Block) -> None:
        out = self.out
        # TVM infers nothing for a root block, and counts each variable as a buffer of its own.
        is_root = not block.axes and self.kernel.body == (block,)
        is_unsure = self.has_variables and not defeats_inference(block)
        implied = None if is_root or is_unsure else implied_regions(block)
        self.is_inferred = implied is None and None in (block.reads, block.writes)
        for part, declared in (("reads", block.reads), ("writes", block.writes)):
            regions = getattr(implied, part, None) if declared is None else declared
            if regions is not None:
                with out.folded("regions" if declared is None else None):
                    out.open(f"T.{part}")
                    out.each(regions, write_region)
                    out.text(")")
                out.end_line(block, part)


def _write_note(out: Writer, value: Expr | Buffer | str) -> None:
    if isinstance(value, Buffer):
        out.use(value)
    elif isinstance(value, str):
        out.string(value)
    else:
        write_expr(out, value)
