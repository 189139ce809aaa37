"""The kernel dialect: Python's statements, turned into calls of the builder."""

from __future__ import annotations

import ast
import bisect
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from explorer.diagnostics import ParseError
from explorer.ir.loops import CallKernel, Kernel
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.script import tir_scalars
from explorer.script.evaluator import SIGNS
from explorer.script.ir import MetaVar
from explorer.script.ir_builder import tir_buffers as buffers
from explorer.script.ir_builder import tir_statements as build
from explorer.script.ir_builder.base import Frame
from explorer.script.ir_builder.tir_frames import AttributeFrame, LoopFrame, current_body, give_name
from explorer.script.ir_builder.tir_kernel import KernelFrame
from explorer.script.ir_builder.tir_loops import serial
from explorer.script.parser import Parser
from explorer.script.tir_expressions import KernelExpressions, LetType
from explorer.script.tir_scalars import ScalarType, to_expr
from explorer.script.tir_signature import read_signature
from explorer.symbolic import Compound, Symbol

_SCALARS = Expr | Compound | int | float | np.number | np.bool_
_REFUSED = {
    ast.While: ("A `while` loop", "Write a `for` loop, with an `if` inside."),
    ast.Break: ("`break`", "Guard the rest of the loop with an `if`."),
    ast.Continue: ("`continue`", "Guard the rest of the loop with an `if`."),
    ast.FunctionDef: ("A function inside a kernel", "Make it a kernel of the module."),
}


class KernelDialect(KernelExpressions):
    """`@T.prim_func`."""

    def declare(self, parser: Parser, node: ast.FunctionDef, options: Mapping[str, Any]) -> Kernel:
        with _SignatureFrame(private=options["private"]) as frame:
            read_signature(parser, node)
            reader = _Reader(parser, node)
            # The types of handles are given in the body.
            for statement in parser.statements(node.body):
                if not frame.handles:
                    break
                if isinstance(statement, ast.Assign | ast.AnnAssign) or _matches(statement):
                    reader.read_body([statement])
        kernel: Kernel = frame.signature()
        return kernel

    def define(self, parser: Parser, node: ast.FunctionDef, options: Mapping[str, Any]) -> Kernel:
        frame = KernelFrame(private=options["private"], checked=options["check_well_formed"])
        with frame:
            read_signature(parser, node)
            _Reader(parser, node).read_body(node.body)
        return frame.result


class _SignatureFrame(KernelFrame):
    def finish(self) -> None:
        """A signature is not a definition."""


def _matches(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr="match_buffer"))):
            return True
    return False


class _Reader:
    """Reads the statements of one kernel."""

    def __init__(self, parser: Parser, function: ast.FunctionDef) -> None:
        self.parser = parser
        self.variables: set[Buffer] = set()
        self.scope_end = _end_of(function)
        self.assignments: dict[str, list[tuple[int, int]]] = {}  # each name's places, in order
        self._find_assignments(function.body)

    def _find_assignments(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            targets = node.targets if isinstance(node, ast.Assign) else []
            for target in [node.target] if isinstance(node, ast.AugAssign) else targets:
                for part in () if isinstance(target, ast.Subscript) else ast.walk(target):
                    if isinstance(part, ast.Name):
                        self.assignments.setdefault(part.id, []).append(_end_of(part))
            self._find_assignments([*getattr(node, "body", ()), *getattr(node, "orelse", ())])

    def read_body(self, body: Sequence[ast.stmt]) -> None:
        with ExitStack() as opened:
            for node in self.parser.statements(body):
                with self.parser.at(node):
                    self._read(node, opened)

    def _read_scope(self, body: Sequence[ast.stmt]) -> None:
        around, self.scope_end = self.scope_end, _end_of(body[-1])
        with self.parser.scope():
            self.read_body(body)
        self.scope_end = around

    def _read(self, node: ast.stmt, opened: ExitStack) -> None:
        evaluate = self.parser.evaluate
        match node:
            case ast.Assign([target], value):
                self._assign(target, evaluate(value))
            case ast.Assign():
                raise ParseError("A chained assignment such as `a = b = c` is not supported.")
            case ast.AugAssign(target, op, value):
                result = self.parser.binary(SIGNS[type(op)], evaluate(target), evaluate(value))
                self._assign(target, result)
            case ast.AnnAssign(ast.Name() as target, annotation, value):
                self._declare(target, evaluate(annotation), value and evaluate(value))
            case ast.For():
                self._for(node)
            case ast.With():
                self._with(node)
            case ast.If():
                self._if(node, opened)
            case ast.Expr(value):
                self._expression(evaluate(value), opened)
            case ast.Assert(test, None):
                build.Assert(evaluate(test))
            case ast.Assert(test, ast.expr() as message):
                build.Assert(evaluate(test), _message(evaluate(message)))
            case ast.Return(ast.expr() as value):
                build.Return(evaluate(value))
            case ast.Return():
                raise ParseError("`return` needs a value.", hint="Write `return 0`.")
            case _:
                unknown = (f"This statement ({type(node).__name__})", None)
                what, hint = _REFUSED.get(type(node), unknown)
                raise ParseError(f"{what} is not supported in a kernel.", hint=hint)

    def _expression(self, value: Any, opened: ExitStack) -> None:
        if isinstance(value, AttributeFrame):
            opened.enter_context(value)  # it covers the rest of the body
        elif isinstance(value, Frame):
            raise ParseError("This opens a scope, so it belongs after `with` or `for ... in`.")
        elif value is not None and not isinstance(value, Buffer):
            build.evaluate(value)

    def _for(self, node: ast.For) -> None:
        if node.orelse:
            raise ParseError("`else` after a loop is not supported in a kernel.")
        with self.parser.at(node.iter):
            frame = self._loop_of(node.iter)
        with frame as variables, self.parser.scope():
            is_one = isinstance(node.target, ast.Name)
            named = tir_scalars.without_operators(variables) if is_one else frame.variables
            for target, var in self.parser.unpack(node.target, named):
                self._bind(target.id, var)
            self._read_scope(node.body)

    def _loop_of(self, node: ast.expr) -> LoopFrame:
        match node:
            case ast.Call(ast.Name("range"), args, []) if 1 <= len(args) <= 3:
                ends = [self.parser.evaluate(arg) for arg in args]
                return serial(*ends[:2], step=ends[2] if ends[2:] else None)
        if not isinstance(frame := self.parser.evaluate(node), LoopFrame):
            kinds = "range, T.grid, T.serial, T.parallel, T.vectorized, T.unroll, T.thread_binding"
            raise ParseError(f"A kernel's loop runs over one of: {kinds}.")
        return frame

    def _with(self, node: ast.With) -> None:
        with ExitStack() as opened, self.parser.scope():
            for item in node.items:
                frame = self.parser.evaluate(item.context_expr)
                if not isinstance(frame, Frame) or item.optional_vars:
                    message = "`with` takes T.sblock(...), T.init() or T.attr(...), and no `as`."
                    raise self.parser.error(item.context_expr, message)
                opened.enter_context(frame)
            self._read_scope(node.body)

    def _if(self, node: ast.If, opened: ExitStack) -> None:
        condition = self.parser.evaluate(node.test)
        if isinstance(condition, bool | np.bool_):  # decided while parsing, so it is no scope
            for statement in self.parser.statements(node.body if condition else node.orelse):
                with self.parser.at(statement):
                    self._read(statement, opened)
            return
        with self.parser.at(node.test):
            frame = build.If(condition)
        with frame:
            with build.Then():
                self._read_scope(node.body)
            if node.orelse:
                with build.Else():
                    self._read_scope(node.orelse)

    # Assignments

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Subscript):
            buffer, index = map(self.parser.evaluate, (target.value, target.slice))
            if isinstance(buffer, Buffer):
                with self.parser.at(target):
                    buffers.pick(buffer, index)
            buffers.buffer_store(buffer, value, index)
            return
        if isinstance(value, MetaVar) and not isinstance(target, ast.Name):
            value = [MetaVar(part) for part in self.parser.fields(value.value)]
        if isinstance(value, Symbol) and not isinstance(target, ast.Name):
            value = (value,)  # T.axis.remap of one loop
        pairs = self.parser.unpack(target, value)
        if len(pairs) > 1 and any(self._variable(name.id) for name, _ in pairs):
            # In `a, b = b, a`, the first store must not change the second value.
            pairs = [(name, build.bind(x) if isinstance(x, Expr) else x) for name, x in pairs]
        for name, part in pairs:
            self._assign_name(name, part)

    def _assign_name(self, target: ast.Name, value: Any) -> None:
        if isinstance(value, MetaVar):
            self.parser.bind(target.id, value.value)
        elif isinstance(value, Symbol) and not value.name and not self._variable(target.id):
            is_declaration = value not in current_body().kernel.definers
            self._bind(target.id, self._size(target.id, value.dtype) if is_declaration else value)
        elif isinstance(value, buffers.BufferType):
            hint = "Allocate with T.alloc_buffer, or name a region with T.match_buffer."
            raise ParseError("T.Buffer is supported only as the type of a parameter.", hint=hint)
        elif not isinstance(value, _SCALARS | Frame | CallKernel):  # the last two are refused below
            self._bind(target.id, value)
        elif variable := self._variable(target.id):
            buffers.buffer_store(variable, value, 0)
        else:
            self._define(target, to_expr(value).dtype, value)

    def _declare(self, target: ast.Name, annotation: Any, value: Any) -> None:
        """`x: T.float32 = value`, and the like."""
        if isinstance(annotation, LetType):
            self._bind(target.id, build.bind(value, annotation.dtype))
        elif isinstance(annotation, ScalarType):
            self._define(target, annotation.dtype, value)
        else:
            raise ParseError("A variable's type is a scalar type such as T.float32, or T.let.")

    def _define(self, target: ast.Name, dtype: str, value: Any) -> None:
        """A name that is never assigned again is a `Let`. Any other is a buffer of one element."""
        places = self.assignments.get(target.id, [])
        following = bisect.bisect_right(places, _end_of(target))
        is_reassigned = following < len(places) and places[following] <= self.scope_end
        if value is not None and not is_reassigned:
            self._bind(target.id, build.bind(value, dtype, plain=True))
            return
        buffer = buffers.make_buffer(1, dtype, scope="local")
        give_name(target.id, buffers.allocate(buffer, current_body(), is_variable=True))
        self.variables.add(buffer)
        if value is not None:
            buffers.buffer_store(buffer, value, 0)
        self.parser.bind(target.id, buffers.pick(buffer, 0))

    def _variable(self, name: str) -> Buffer | None:
        """The buffer that assigning to `name` writes to, if there is one."""
        match self.parser.lookup(name):
            case Load(buffer) if buffer in self.variables and buffer.name == name:
                return buffer
            case Buffer(shape=(1,)) as buffer:
                return buffer
        return None

    def _size(self, name: str, dtype: str) -> Symbol:
        if (symbol := self.parser.symbol(name, dtype)).dtype != dtype:
            raise ParseError(f"`{name}` is declared as {dtype}, but is already {symbol.dtype}.")
        return symbol

    def _bind(self, name: str, value: Any) -> None:
        parts = enumerate(value) if isinstance(value, tuple | list) else ()
        for written, part in ((name, value), *((f"{name}_{k}", part) for k, part in parts)):
            if isinstance(part, Symbol | Buffer):
                give_name(written, part)
        self.parser.bind(name, value)


def _end_of(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _message(value: Any) -> Any:
    """TVM prints an assertion's message as `("RuntimeError", ["part", ...])`."""
    match value:
        case (str(), [*parts]):
            return "".join(map(str, parts))
        case (str(), str(text)):
            return text
    return value
