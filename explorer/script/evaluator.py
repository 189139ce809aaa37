"""Expressions are worked out by walking their syntax. No text is ever handed to `eval`."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.diagnostics import ExplorerError, ParseError, did_you_mean
from explorer.ir.graph import ExternFunc, GlobalVar, Var
from explorer.ir.module import Module
from explorer.script import limits, python_values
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
_WRONG_CALL = re.compile(r"[\w.<>]+\(\) ((?:got|missing|takes) .*)")  # as Python words it


class Evaluator:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._depth = 0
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
        self._depth += 1
        try:
            if self._depth > limits.EXPRESSION_DEPTH:
                message = f"The expression is nested more than {limits.EXPRESSION_DEPTH} deep."
                raise ParseError(message, hint="Name a part of it.")
            if (rule := self._rules.get(type(node))) is None:
                raise ParseError(f"`{_quote(node)}` is not a supported kind of expression.")
            return rule(node)
        except ExplorerError as error:
            raise self._parser.placed(error, node) from error.__cause__
        except (RecursionError, MemoryError):
            raise self._parser.error(node, "This expression is too large.") from None
        except Exception as error:  # from Python's operators, or a call with the wrong arguments
            culprit = f"`{_quote(node.func if isinstance(node, ast.Call) else node)}`"
            message = f"{culprit} failed with {type(error).__name__}: {error}"
            raise self._parser.error(node, message) from error
        finally:
            self._depth -= 1

    def binary(self, op: str, a: Any, b: Any) -> Any:
        if op in ("is", "is not") or (isinstance(a, PLAIN) and isinstance(b, PLAIN)):
            return self._parser.paid_for(python_values.binary(op, a, b))
        return self._parser.dialect.binary(op, a, b)

    def _name(self, node: ast.Name) -> Any:
        return self._parser.resolve(node.id)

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
            for name, item in (value if keyword.arg is None else {keyword.arg: value}).items():
                if name in keywords:
                    raise self._parser.error(keyword, f"`{name}` is given twice.")
                keywords[name] = item
        if callable(callee) and not isinstance(callee, _CALLEES):
            try:
                return self._result(node, self._parser.dialect.call_python(callee, args, keywords))
            except TypeError as error:
                _explain_arguments(_quote(node.func), callee, args, keywords)
                if (passed_on := _WRONG_CALL.match(str(error))) and _is_ours(callee):
                    raise ParseError(f"{_quote(node.func)} {passed_on[1]}.") from None
                raise
        return self._result(node, self._parser.dialect.call(callee, args, keywords))

    def _result(self, node: ast.expr, value: Any) -> Any:
        self._parser.dialect.evaluated(self._parser, node, value)
        return self._parser.paid_for(value) if isinstance(value, SEQUENCES) else value

    def _items(self, nodes: Sequence[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if type(node) is ast.Starred:
                items += self._parser.paid_for(self._parser.fields(self.evaluate(node.value)))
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
        return self._result(node, self.binary(SIGNS[type(node.op)], a, b))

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
        values = [self.evaluate(part) for part in (node.left, *node.comparators)]
        signs = (SIGNS[type(op)] for op in node.ops)
        if len(values) == 2:
            return self._result(node, self.binary(next(signs), *values))
        return self._chain("and", map(self.binary, signs, values, values[1:]))

    def _choice(self, node: ast.IfExp) -> Any:
        condition = self.evaluate(node.test)
        if isinstance(condition, PLAIN):
            return self.evaluate(node.body if condition else node.orelse)
        sides = self.evaluate(node.body), self.evaluate(node.orelse)
        return self._parser.dialect.choose(condition, *sides)

    def _subscript(self, node: ast.Subscript) -> Any:
        value, index = self.evaluate(node.value), self.evaluate(node.slice)
        if isinstance(value, np.ndarray) and not self._parser.is_users_object(value):
            raise ParseError("Arrays cannot be indexed while parsing.")
        if isinstance(value, (*PLAIN, Module)) or self._parser.is_users_object(value):
            return self._parser.paid_for(value[index]) if type(index) is slice else value[index]
        return self._result(node, self._parser.dialect.subscript(value, index))

    def _slice(self, node: ast.Slice) -> slice:
        parts = (node.lower, node.upper, node.step)
        return slice(*(part and self.evaluate(part) for part in parts))

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        with self._parser.scope():
            items = list(self._generate(node.elt, node.generators))
        self._parser.spend(limits.measure(items))
        return items

    def _generate(self, item: ast.expr, loops: list[ast.comprehension]) -> Iterator[Any]:
        if not loops:
            yield self.evaluate(item)
            return
        loop, *inner = loops
        cost = sum(1 for part in (item, loop) for _ in ast.walk(part))
        values = self._parser.fields(self.evaluate(loop.iter))
        self._parser.spend(cost * (1 + len(values)))
        for value in values:
            for target, part in self._parser.unpack(loop.target, value):
                self._parser.bind(target.id, part)
            if all(self._truth(test) for test in loop.ifs):
                yield from self._generate(item, inner)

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
            pieces.append(self._parser.paid_for(str(value)))
        return "".join(pieces)


def _explain_arguments(name: str, callee: Any, args: list[Any], keywords: dict[str, Any]) -> None:
    """Python words a wrong call in terms of our functions, and not of what the script says."""
    with suppress(ValueError):  # some built-in functions have no signature
        signature = inspect.signature(callee)
        kinds = [parameter.kind for parameter in signature.parameters.values()]
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            for keyword in keywords.keys() - signature.parameters.keys():
                hint = did_you_mean(keyword, signature.parameters)
                raise ParseError(f"{name} has no parameter `{keyword}`.", hint=hint)
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            hint = f"Write {name}({', '.join(signature.parameters)})."
            raise ParseError(f"{name}: {error}.", hint=hint) from None


def _is_ours(callee: object) -> bool:
    """Such a name may hand its arguments to a helper, whose own name means nothing to the user."""
    return getattr(getattr(callee, "func", callee), "__module__", "").startswith("explorer.")


def _quote(node: ast.expr) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 40 else f"{text[:37]}..."
