"""From one call of a tensor operator to a kernel that computes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from explorer import te
from explorer.diagnostics import Span
from explorer.ir.arithmetic import binary
from explorer.ir.graph import GetItem, Operand, Tuple, Value, Var, prim_value
from explorer.ir.inference import type_of
from explorer.ir.loop_walk import subexpressions, substitute_expr
from explorer.ir.loops import Assert, Kernel
from explorer.ir.scalar import Expr
from explorer.ir.types import ShapeType, TensorType, TupleType, Type
from explorer.ir.walk import definable_symbols, names_in_type
from explorer.ops.base import TensorOperator
from explorer.ops.check import Requirement, ShapeCheck
from explorer.ops.operands import Kind
from explorer.symbolic import Dim, Symbol, substitute, symbols_in


@dataclass(frozen=True)
class Lowered:
    """`call_tir(kernel, args, result)` does what the operator did. An argument may be `t[i]`."""

    kernel: Kernel
    args: tuple[Value, ...]
    result: Type


def lower(op: TensorOperator, args: tuple[Operand, ...], span: Span | None) -> Lowered | None:
    """None if some shape or dtype is unknown until the program runs."""
    check = ShapeCheck()
    result = op.checked_type(check, args)
    results = result.fields if isinstance(result, TupleType) else (result,)
    kinds = op.operand_kinds().values()
    tensors = [x for arg, kind in zip(args, kinds, strict=False) for x in _tensors(arg, kind)]
    types = [*map(type_of, tensors), *results]
    if check.unknowns or not all(map(_is_exact, types)):
        return None

    # The kernel gets symbols of its own. Those that no buffer's shape reveals become parameters.
    views = op.static_views(args)
    needed = dict.fromkeys(symbol for view in (*views, *results) for symbol in _symbols(view))
    own = {symbol: Symbol(symbol.name, symbol.dtype, signed=symbol.signed) for symbol in needed}
    revealed = definable_symbols(types)
    passed = [symbol for symbol in needed if symbol not in revealed]

    names = iter([x.name if isinstance(x, Var) else "operand" for x in tensors])
    inputs: list[te.Tensor] = []

    def dim(size: Dim) -> Dim:
        return substitute(size, own)

    def inside(view: Any) -> Any:
        match view:
            case TensorType(tuple(shape), str(dtype)):
                inputs.append(te.placeholder([*map(dim, shape)], dtype, next(names)))
                return inputs[-1]
            case ShapeType(tuple(dims)):
                return tuple(map(dim, dims))
            case tuple():
                return tuple(inside(x) if isinstance(x, TensorType) else dim(x) for x in view)
        return te.Scalar(substitute_expr(view, own))

    computed = op.compute(*map(inside, views))
    outputs: list[te.Tensor] = []
    for tensor in computed if isinstance(computed, tuple) else (computed,):
        outputs.append(_copy(tensor) if tensor in inputs or tensor in outputs else tensor)

    kernel = te.create_prim_func([*inputs, *(own[symbol] for symbol in passed), *outputs], span)
    checks = tuple(
        Assert(
            condition(replace(need, left=dim(need.left), right=dim(need.right))),
            f"R.{op.name}: {need.why}",
            span=span,
        )
        for need in dict.fromkeys(check.requirements)
    )
    kernel = replace(kernel, body=checks + kernel.body, attrs={"tirx.noalias": True})
    return Lowered(kernel, (*tensors, *map(prim_value, passed)), result)


def condition(need: Requirement) -> Expr:
    """The requirement as something to test at run time."""
    if need.relation != "broadcasts with":
        return binary(need.relation, need.left, need.right)
    test = binary("==", need.left, need.right)
    for size in (need.left, need.right):
        if not isinstance(size, int):
            test = binary("or", test, binary("==", size, 1))
    return test


def _tensors(arg: Operand, kind: Kind) -> list[Value]:
    if kind is not Kind.TENSORS:
        return [arg] if kind is Kind.TENSOR else []
    if isinstance(arg, Tuple):
        return list(arg.fields)
    fields = type_of(arg)
    assert isinstance(fields, TupleType)
    return [GetItem(arg, index) for index in range(len(fields.fields))]


def _is_exact(type: Type) -> bool:
    return isinstance(type, TensorType) and type.shape is not None and type.dtype is not None


def _symbols(view: Any) -> Iterator[Symbol]:
    if isinstance(view, tuple):
        yield from (symbol for item in view for symbol in _symbols(item))
    elif isinstance(view, Type):
        yield from (name for name in names_in_type(view) if isinstance(name, Symbol))
    elif isinstance(view, Expr):
        yield from (part for part in subexpressions(view) if isinstance(part, Symbol))
    else:
        yield from symbols_in(view)


def _copy(tensor: te.Tensor) -> te.Tensor:
    return te.compute(tensor.shape, lambda *index: tensor[index], "copy")
