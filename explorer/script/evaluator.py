"""Expressions are worked out by walking their syntax. No text is ever handed to `eval`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.diagnostics import ExplorerError, ParseError, did_you_mean
from explorer.ir.graph import ExternFunc, GlobalVar, Var
from explorer.ir.limits import NESTING, check_formula
from explorer.ir.module import Module
from explorer.ir.scalar import Binary, Select
from explorer.script import failures, limits, python_values
from explorer.script.budget import OPERATION_ON_NODES, cost_of_one_round
from explorer.script.ir_builder.ir import ModuleFrame
from explorer.script.namespaces import MISSING, dotted_names, is_namespace, member
from explorer.script.python_values import PLAIN, SEQUENCES

if TYPE_CHECKING:
    from explorer.script.parser import Parser

SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.And: "and", ast.Or: "or"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in"},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not"},
}
_CALLEES = (Var, GlobalVar, ExternFunc)
_NUMBERS = frozenset({int, float})
_COLLECTIONS = (*SEQUENCES, np.ndarray)


class Evaluator:
    def __init__(self, parser: Parser) -> None:
        self._parser, self._budget = parser, parser.budget
        self._depth = 0
        self._is_repeating = False
        self._counters: dict[str, int] = {}  # the variables of comprehensions that are integers
        self._round_costs: dict[ast.comprehension, int] = {}
        self._members: dict[tuple[int, str], tuple[Any, object]] = {}  # each keeps its owner alive
        self._rules: dict[type[ast.AST], Callable[[Any], Any]] = {
            ast.Name: self._name,
            ast.Attribute: self._attribute,
            ast.Call: self._call,
            ast.Tuple: lambda node: tuple(self._items(node.elts)),
            ast.List: lambda node: self._items(node.elts),
            ast.Dict: self._dict,
            ast.BinOp: self._binary,
            ast.UnaryOp: self._unary,
            ast.BoolOp: self._logical,
            ast.Compare: self._compare,
            ast.IfExp: self._choice,
            ast.Subscript: self._subscript,
            ast.Slice: self._slice,
            ast.ListComp: self._comprehension,
            ast.GeneratorExp: self._comprehension,
            ast.JoinedStr: self._f_string,
        }

    def evaluate(self, node: ast.expr) -> Any:
        if type(node) is ast.Constant:
            return node.value
        if type(node) is ast.Name and node.id in self._counters:
            return self._counters[node.id]
        self._depth += 1
        try:
            if self._depth > limits.EXPRESSION_DEPTH:
                message = f"The expression is nested more than {limits.EXPRESSION_DEPTH} deep."
                raise ParseError(message, hint="Name a part of it.")
            if (rule := self._rules.get(type(node))) is None:
                raise ParseError(f"`{failures.quote(node)}` is not a supported kind of expression.")
            return rule(node)
        except ExplorerError as error:
            raise self._parser.placed(error, node) from error.__cause__
        except (RecursionError, MemoryError):
            raise self._parser.error(node, "This expression is too large.") from None
        except Exception as error:  # Python's operators and the user's helpers may raise anything
            raise self._parser.placed(failures.explain(node, error), node) from error
        finally:
            self._depth -= 1

    def binary(self, op: str, a: Any, b: Any) -> Any:
        if type(a) in _NUMBERS and type(b) in _NUMBERS:
            return python_values.arithmetic(op, a, b)
        if op in ("is", "is not") or (isinstance(a, PLAIN) and isinstance(b, PLAIN)):
            self._budget.spend(python_values.extra_steps(op, a, b))
            return self._budget.paid_for(python_values.binary(op, a, b))
        if self._is_repeating:
            self._budget.spend(OPERATION_ON_NODES)
        return self._parser.dialect.binary(op, a, b)

    def _name(self, node: ast.Name) -> Any:
        return self._budget.used(self._parser.resolve(node.id))

    def _attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.evaluate(node.value), node.attr
        if is_namespace(owner):
            if (key := (id(owner), name)) not in self._members:
                if (value := member(owner, name)) is MISSING:
                    raise self._unsupported(node)
                self._members[key] = value, owner
            return self._members[key][0]
        if isinstance(owner, ModuleFrame):
            return owner.lookup(name)
        if isinstance(owner, np.ndarray) and name in ("shape", "dtype", "ndim", "size"):
            return getattr(owner, name)
        if self._parser.is_users_object(owner):
            return getattr(owner, name)
        return self._parser.dialect.attribute(owner, name)

    def _unsupported(self, node: ast.Attribute) -> ParseError:
        """Names the nearest thing under the same root: `R.nn.relu` for `R.relu`."""
        root = node.value
        while isinstance(root, ast.Attribute) and is_namespace(self.evaluate(root.value)):
            root = root.value
        prefix, written = ast.unparse(root), ast.unparse(node)
        known = [f"{prefix}.{name}" for name in dotted_names(self.evaluate(root))]
        namesakes = [name for name in known if name.endswith(f".{node.attr}")]
        hint = did_you_mean(written[:100], namesakes or known)
        return ParseError(f"`{written}` is not supported.", hint=hint)

    def _call(self, node: ast.Call) -> Any:
        callee, args = self.evaluate(node.func), self._items(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg is None and not _is_by_name(value):
                raise self._parser.error(keyword, "`**` takes a dictionary with string keys.")
            for name, item in (value if keyword.arg is None else {keyword.arg: value}).items():
                if name in keywords:
                    raise self._parser.error(keyword, f"`{name}` is given twice.")
                keywords[name] = item
        if callable(callee) and not isinstance(callee, _CALLEES):
            try:
                value = self._parser.dialect.call_python(callee, args, keywords)
            except TypeError as error:
                failures.check_arguments(node, callee, args, keywords, error)
                raise
            return self._result(node, _checked(value))
        return self._result(node, self._parser.dialect.call(callee, args, keywords))

    def _result(self, node: ast.expr, value: Any) -> Any:
        if self._is_repeating and not isinstance(value, PLAIN):
            self._budget.spend(OPERATION_ON_NODES)
        self._parser.dialect.evaluated(self._parser, node, value)
        return self._budget.paid_for(value) if isinstance(value, _COLLECTIONS) else value

    def _items(self, nodes: Sequence[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if type(node) is ast.Starred:
                items += (fields := self._parser.fields(self.evaluate(node.value)))
                self._budget.spend(len(fields))
            else:
                items.append(self.evaluate(node))
        return items

    def _dict(self, node: ast.Dict) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            entries |= {self.evaluate(key): self.evaluate(value)} if key else self.evaluate(value)
        return entries

    def _binary(self, node: ast.BinOp) -> Any:
        a, b = self.evaluate(node.left), self.evaluate(node.right)
        return self._infix(node, SIGNS[type(node.op)], a, b)

    def _infix(self, node: ast.expr, op: str, a: Any, b: Any) -> Any:
        self._parser.dialect.evaluated(self._parser, node, value := self.binary(op, a, b))
        return value

    def _unary(self, node: ast.UnaryOp) -> Any:
        op, a = SIGNS[type(node.op)], self.evaluate(node.operand)
        if isinstance(a, PLAIN):
            return python_values.UNARY[op](a)
        return self._result(node, self._parser.dialect.unary(op, a))

    def _logical(self, node: ast.BoolOp) -> Any:
        return self._chain(SIGNS[type(node.op)], map(self.evaluate, node.values))

    def _chain(self, op: str, operands: Iterator[Any]) -> Any:
        result = next(operands)
        for _ in range(limits.EXPRESSION_DEPTH):
            if isinstance(result, PLAIN) and bool(result) == (op == "or"):
                return result
            if (operand := next(operands, MISSING)) is MISSING:
                return result
            is_known = isinstance(result, PLAIN)
            result = operand if is_known else self._parser.dialect.binary(op, result, operand)
        raise ParseError(f"More than {limits.EXPRESSION_DEPTH} operands are joined by `{op}`.")

    def _compare(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1:
            a, b = self.evaluate(node.left), self.evaluate(node.comparators[0])
            return self._infix(node, SIGNS[type(node.ops[0])], a, b)
        values = [*map(self.evaluate, (node.left, *node.comparators))]
        signs = (SIGNS[type(op)] for op in node.ops)
        return _checked(self._chain("and", map(self.binary, signs, values, values[1:])))

    def _choice(self, node: ast.IfExp) -> Any:
        condition = self.evaluate(node.test)
        if isinstance(condition, PLAIN):
            return self.evaluate(node.body if condition else node.orelse)
        sides = self.evaluate(node.body), self.evaluate(node.orelse)
        return self._parser.dialect.choose(condition, *sides)

    def _subscript(self, node: ast.Subscript) -> Any:
        value, index = self._indexed(node.value), self.evaluate(node.slice)
        if isinstance(value, np.ndarray) and not self._parser.is_users_object(value):
            raise ParseError("Arrays cannot be indexed while parsing.")
        if isinstance(value, (*PLAIN, Module)) or self._parser.is_users_object(value):
            if type(index) is slice:
                return self._budget.paid_for(value[index])
            return self._budget.part_of(value, value[index])
        return self._result(node, self._parser.dialect.subscript(value, index))

    def _indexed(self, node: ast.expr) -> Any:
        """Indexing a long list by its name is not a use of all of it."""
        if type(node) is ast.Name and type(known := self._parser.lookup(node.id)) in SEQUENCES:
            return known
        return self.evaluate(node)

    def _slice(self, node: ast.Slice) -> slice:
        parts = (node.lower, node.upper, node.step)
        return slice(*(part and self.evaluate(part) for part in parts))

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        if len(node.generators) > NESTING:
            raise ParseError(f"Loops are nested more than {NESTING} deep.")
        items: list[Any] = []
        around = self._is_repeating, self._counters
        self._is_repeating, self._counters = True, {**self._counters}
        try:
            with self._parser.scope() as scope:
                self._generate(node.elt, node.generators, scope, items)
            return items
        finally:
            self._is_repeating, self._counters = around

    def _generate(
        self, item: ast.expr, loops: list[ast.comprehension], scope: dict[str, Any], out: list[Any]
    ) -> None:
        loop, *inner = loops
        if loop not in self._round_costs:
            parts = loop.target, *loop.ifs, inner[0].iter if inner else item
            self._round_costs[loop] = cost_of_one_round(*parts)
        values = self._parser.fields(self.evaluate(loop.iter))
        for value in self._budget.rounds(values, self._round_costs[loop]):
            if type(value) is int and type(loop.target) is ast.Name:
                scope[loop.target.id] = self._counters[loop.target.id] = value
            else:
                for target, part in self._parser.unpack(loop.target, value):
                    self._parser.bind(target.id, part)
                    self._counters.pop(target.id, None)
            if loop.ifs and not all(map(self._truth, loop.ifs)):
                continue
            if inner:
                self._generate(item, inner, scope, out)
            else:
                out.append(self.evaluate(item))

    def _truth(self, node: ast.expr) -> bool:
        if not isinstance(value := self.evaluate(node), PLAIN):
            raise self._parser.error(node, "This condition must be known when parsing.")
        return bool(value)

    def _f_string(self, node: ast.JoinedStr) -> str:
        pieces = []
        for piece in node.values:
            if isinstance(piece, ast.FormattedValue) and piece.format_spec:
                raise ParseError("Format specifications are not supported in f-strings.")
            value = self.evaluate(piece.value if isinstance(piece, ast.FormattedValue) else piece)
            pieces.append(self._budget.paid_for(str(value)))
        return "".join(pieces)


def _checked(value: Any) -> Any:
    """`T.abs(x)` and `a < x < b` hold `x` more than once, so nesting them doubles a formula."""
    if type(value) is Binary or type(value) is Select:
        check_formula(value)
    return value


def _is_by_name(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
