"""Reading a kernel's parameters, and the dtypes of the sizes that they mention."""

import ast
import re
from collections.abc import Iterator

from explorer.diagnostics import ParseError
from explorer.script.ir_builder import tir_kernel as build
from explorer.script.parser import Parser
from explorer.script.tir_functions import NAMES
from explorer.script.tir_scalars import ScalarType
from explorer.symbolic import Symbol


def read_signature(parser: Parser, node: ast.FunctionDef) -> None:
    arguments = node.args
    if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.defaults:
        raise ParseError("A kernel's parameters are plain names, with no defaults, `*` or `**`.")
    params = [*arguments.posonlyargs, *arguments.args]
    build.func_name(node.name)

    # A shape may mention a scalar parameter that comes later, so the scalars are made first.
    scalars: dict[str, Symbol] = {}
    seen: set[str] = set()
    for param in params:
        if param.annotation is None:
            hint = f'Write {param.arg}: T.Buffer((128,), "float32"), or the like.'
            raise parser.error(param, f"The parameter `{param.arg}` needs a type.", hint)
        if param.arg in seen:
            raise parser.error(param, f"Two parameters are called `{param.arg}`.")
        seen.add(param.arg)
        if not isinstance(param.annotation, ast.Call | ast.Subscript):
            written = parser.evaluate(param.annotation)
            if isinstance(written, ScalarType):
                scalars[param.arg] = Symbol(param.arg, written.dtype, signed=True)
    parser.symbols.update(scalars)
    _make_sizes(parser, node, params)

    for name, scalar in scalars.items():
        parser.bind(name, scalar)
    for param in params:
        assert param.annotation is not None
        with parser.at(param.annotation):
            is_scalar = param.arg in scalars
            written = scalars[param.arg] if is_scalar else parser.evaluate(param.annotation)
            parser.bind(param.arg, _add_param(param.arg, written))
    if node.returns is not None:
        with parser.at(node.returns):
            build.func_ret(parser.evaluate(node.returns))


def _add_param(name: str, written: object) -> object:
    try:
        return build.arg(name, written)
    except TypeError as error:  # the arguments of T.Buffer are first looked at here
        raise ParseError(f"T.Buffer: {str(error).removeprefix('make_buffer() ')}.") from None


def _make_sizes(parser: Parser, node: ast.FunctionDef, params: list[ast.arg]) -> None:
    """A quoted size is int32, as in TVM, unless a declaration or a `TypeVar` says otherwise."""
    for name, dtype in _declarations(node):
        parser.symbol(name, dtype)
    for param in params:
        for part in ast.walk(param):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                for name in re.findall(r"(?<![\w.])[^\W\d]\w*(?![\w.(])", part.value):
                    if name not in NAMES and not isinstance(parser.lookup(name), Symbol):
                        parser.symbol(name, "int32")


def _declarations(node: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    """Each `n = T.int64()` at the top level of the kernel."""
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs = list(zip(targets, values, strict=False))
            case ast.Assign([target], value):
                pairs = [(target, value)]
            case _:
                continue
        for pair in pairs:
            match pair:
                case ast.Name(name), ast.Call(ast.Attribute(attr=dtype), []):
                    if isinstance(NAMES.get(dtype), ScalarType):
                        yield name, dtype
