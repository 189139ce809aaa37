"""The statements of graph functions."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.diagnostics import ParseError
from explorer.ir.draft import AnnotationError
from explorer.ir.graph import Body, Call, Function, MatchCast, Tuple, Value, Var
from explorer.ir.scalar import Expr
from explorer.ir.types import VOID, AnyType, FuncType, PrimType, Type
from explorer.script.dialects import describe
from explorer.script.ir import MetaVar
from explorer.script.ir_builder import relax as frames
from explorer.script.parser import Parser, Unavailable
from explorer.script.relax_expressions import GraphExpressions
from explorer.script.relax_types import to_type
from explorer.script.relax_values import const, prim_value
from explorer.symbolic import Compound, Symbol

_REFUSED = {
    ast.For: "A graph function has no loops. Write a kernel, or a function that calls itself.",
    ast.While: "A graph function has no loops. Write a kernel, or a function that calls itself.",
    ast.AugAssign: "Graph values never change. Write `x = x + y`, which makes a new variable.",
    ast.Assert: "Write R.assert_op(condition) in place of `assert`.",
}


class GraphDialect(GraphExpressions):
    """`@R.function`."""

    def declare(
        self, parser: Parser, node: ast.FunctionDef, options: Mapping[str, Any]
    ) -> Function:
        params = _parameters(parser, node, Var)
        result = _annotation(parser, node.returns) if node.returns else AnyType()
        return Function(params, Body((), Tuple()), result, options["pure"])

    def define(self, parser: Parser, node: ast.FunctionDef, options: Mapping[str, Any]) -> Function:
        frame = frames.function(options["pure"], options["private"])
        with frame:
            frames.func_name(node.name)
            params = _parameters(parser, node, frames.arg)
            if node.returns:
                frames.func_ret_ty(_annotation(parser, node.returns))
            if frame.outer and _mentions_itself(node):
                if frame.annotation is None:
                    raise ParseError(f"`{node.name}` calls itself, so it needs a return type.")
                type = FuncType(tuple(p.type for p in params), frame.annotation, frame.pure)
                frame.var = frame.draft.locals.variable(node.name, type)
                parser.bind(node.name, frame.var)
            _body(parser, node.body)
        return frame.function

    def before_switch(self, parser: Parser, node: ast.FunctionDef) -> None:
        if parser.decorator_of(node).dispatch_token == "tir":
            hint = "Move it into the module, and call it with R.call_tir."
            raise parser.error(node, "A kernel cannot be defined inside a graph function.", hint)


def _parameters(parser: Parser, node: ast.FunctionDef, make: Any) -> tuple[Var, ...]:
    args = node.args
    for extra in (args.vararg, args.kwarg, *args.kwonlyargs, *args.defaults):
        if extra is not None:
            raise parser.error(extra, "Parameters go by position, and have no defaults.")
    for name in _quoted_sizes(args):
        parser.bind(name, parser.own_symbol(name))
    params: dict[str, Var] = {}
    for arg in (*args.posonlyargs, *args.args):
        if arg.annotation is None:
            hint = f'Write, for example, `{arg.arg}: R.Tensor(("n", 4), "float32")`.'
            raise parser.error(arg, f"The parameter `{arg.arg}` needs a type.", hint)
        if arg.arg in params:
            raise parser.error(arg, f"Two parameters are named `{arg.arg}`.")
        params[arg.arg] = make(arg.arg, _annotation(parser, arg.annotation))
        parser.bind(arg.arg, params[arg.arg])
    return tuple(params.values())


def _quoted_sizes(args: ast.arguments) -> dict[str, None]:
    """The names that stand alone, in quotes, in the shape of a parameter."""
    shapes = (part for part in ast.walk(args) if isinstance(part, ast.Tuple | ast.List))
    quoted = (size.value for part in shapes for size in part.elts if isinstance(size, ast.Constant))
    return dict.fromkeys(name for name in quoted if isinstance(name, str) and name.isidentifier())


def _annotation(parser: Parser, node: ast.expr) -> Type:
    value = parser.evaluate(node)
    if isinstance(value, Type):
        return value
    with parser.at(node):
        return to_type(value)


def _mentions_itself(node: ast.FunctionDef) -> bool:
    if any(arg.arg == node.name for arg in node.args.args):
        return False
    names = [n for part in node.body for n in ast.walk(part) if isinstance(n, ast.Name)]
    uses = {type(name.ctx) for name in names if name.id == node.name}
    return uses == {ast.Load}


def _body(parser: Parser, body: Sequence[ast.stmt]) -> None:
    for statement in parser.statements(body):
        if isinstance(statement, ast.FunctionDef):
            _local_function(parser, statement)
            continue
        with parser.at(statement):
            _statement(parser, statement)


def _statement(parser: Parser, node: ast.stmt) -> None:
    match node:
        case ast.Assign() if len(node.targets) == 1:
            _assign(parser, node.targets[0], parser.evaluate(node.value), None)
        case ast.AnnAssign(target, annotation, ast.expr() as value):
            stated = _annotation(parser, annotation)
            try:
                _assign(parser, target, parser.evaluate(value), stated)
            except AnnotationError as error:
                raise parser.placed(error, annotation) from None
        case ast.Assign():
            raise ParseError("Assign one name at a time: `a = b = c` is not supported.")
        case ast.AnnAssign(target, annotation):
            if _annotation(parser, annotation) != VOID:  # TVM prints an empty tuple with no value
                raise ParseError("A variable needs a value as well as a type.")
            _assign(parser, target, Tuple(), None)
        case ast.Expr(value):
            _discard(parser.evaluate(value))
        case ast.With([ast.withitem(opener, None)], body):
            _dataflow(parser, opener, body)
        case ast.With():
            raise ParseError("The only `with` in a graph function is `with R.dataflow():`.")
        case ast.If():
            _branch(parser, node)
        case ast.Return(value):
            if value is None:
                raise ParseError("`return` needs a value.", hint="The empty tuple is R.tuple().")
            frames.func_ret_value(parser.evaluate(value))
        case _:
            unknown = (
                f"This statement ({type(node).__name__}) is not supported in a graph function."
            )
            raise ParseError(_REFUSED.get(type(node), unknown))


def _assign(parser: Parser, target: ast.expr, value: Any, annotation: Type | None) -> None:
    if type(value) is Call and type(target) is ast.Name:  # nearly every statement is one
        parser.bind(target.id, frames.emit(value, annotation, target.id))
        return
    if isinstance(value, MetaVar):
        for name, part in parser.unpack(target, value.value):
            parser.bind(name.id, part)
        return
    for name, part in parser.unpack(target, value):
        parser.bind(name.id, _bound(parser, name.id, part, annotation))


def _bound(parser: Parser, name: str, value: Any, annotation: Type | None) -> Any:
    """What `name` stands for after `name = value`. Only a graph value makes a binding."""
    if type(value) is Symbol and not value.name:
        return _declared_symbol(parser, name, value.dtype, annotation)
    if isinstance(value, MatchCast) and annotation not in (None, value.type):
        raise AnnotationError(f"The annotation says {annotation}, but the cast is to {value.type}.")
    if isinstance(value, int | float | np.number | np.bool_):
        is_scalar = isinstance(annotation, PrimType)
        value = prim_value(value, annotation.dtype) if is_scalar else const(value)  # type: ignore[union-attr]
    if isinstance(value, Value | tuple | Expr | Compound):
        return frames.emit(value, annotation, name)
    return value.value if isinstance(value, MetaVar) else value


def _declared_symbol(parser: Parser, name: str, dtype: str, annotation: Type | None) -> Symbol:
    """`n = T.int64()` names a size. It is the same one if the signature has mentioned it."""
    if annotation not in (None, PrimType(dtype)):
        raise ParseError(f"The annotation says {annotation}, but `{name}` is declared {dtype}.")
    known = parser.lookup(name)
    if isinstance(known, Var) and not isinstance(known, Symbol):
        raise ParseError(f"`{name}` is already a variable, so it cannot name a size.")
    if not isinstance(known, Symbol):
        known = parser.symbols.get(name, Symbol(name, dtype))
    if known.dtype != dtype:
        raise ParseError(f"`{name}` is {known.dtype}, so it cannot be declared as {dtype}.")
    return known


def _discard(value: Any) -> None:
    if value is None:
        return
    if isinstance(value, MatchCast):  # older scripts cast only to define sizes
        frames.emit(value, name="_")
        return
    if not isinstance(value, Value):
        raise ParseError(f"This statement has no effect: it is only {describe(value)}.")
    if (type := frames.emit(value, name="_").type) != VOID:
        hint = "Assign it to a name. Only a call that returns the empty tuple can stand alone."
        raise ParseError(f"The value of this statement, {type}, is thrown away.", hint=hint)


def _dataflow(parser: Parser, opener: ast.expr, body: Sequence[ast.stmt]) -> None:
    frame = parser.evaluate(opener)
    if not isinstance(frame, frames.DataflowFrame):
        raise parser.error(opener, "The only `with` in a graph function is `with R.dataflow():`.")
    with frame, parser.scope() as inside:
        _body(parser, body)
    outputs = set(frame.outputs or ())
    for name, value in inside.items():
        if isinstance(value, Var) and value in outputs:
            parser.bind(name, value)
        elif isinstance(value, Var):
            message = f"`{name}` is local to a dataflow block that has ended."
            _hide(parser, name, message, "Add it to that block's R.output(...).")


def _branch(parser: Parser, node: ast.If) -> None:
    with parser.at(node.test):
        frame = frames.If(parser.evaluate(node.test))
    assigned: list[str] = []
    with frame:
        for branch, body in ((frames.Then(), node.body), (frames.Else(), node.orelse)):
            if body:
                with parser.scope() as inside, branch:
                    _body(parser, body)
                assigned += inside
    for name in assigned:
        message = f"`{name}` is local to a branch that has ended."
        _hide(parser, name, message, "Only the name that both branches assign last outlives them.")
    parser.bind(frame.var.name, frame.var)


def _hide(parser: Parser, name: str, message: str, hint: str) -> None:
    """Explain a name that has gone out of scope, unless it now means something else again."""
    if parser.lookup(name) is None and name not in parser.symbols:
        parser.bind(name, Unavailable(message, hint))


def _local_function(parser: Parser, node: ast.FunctionDef) -> None:
    function = parser.define(node)
    draft = parser.builder.top.draft  # type: ignore[union-attr]
    if not draft.bindings or draft.bindings[-1].value is not function:
        with parser.at(node):  # another dialect made it, without the frames of this one
            frames.emit(function, name=node.name)
    parser.bind(node.name, draft.bindings[-1].var)
