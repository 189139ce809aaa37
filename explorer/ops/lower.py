"""From one call of a tensor operator to a kernel that computes it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from explorer import te
from explorer.diagnostics import ShapeError, Span, located
from explorer.ir.arithmetic import binary
from explorer.ir.arithmetic import cast as convert
from explorer.ir.graph import GetItem, Operand, Tuple, Value, Var, prim_value
from explorer.ir.inference import type_of
from explorer.ir.loop_walk import subexpressions, substitute_expr
from explorer.ir.loops import Assert, Kernel
from explorer.ir.scalar import Expr
from explorer.ir.sizes import size_expr
from explorer.ir.types import ShapeType, TensorType, TupleType, Type
from explorer.ir.walk import definable_symbols, names_in_type
from explorer.ops.base import TensorOperator
from explorer.ops.check import ExactCheck, Requirement
from explorer.ops.operands import Kind
from explorer.symbolic import Dim, Relation, Symbol, TooComplexError, substitute, symbols_in


@dataclass(frozen=True)
class Lowered:
    """`call_tir(kernel, args, result)` does what the operator did. An argument may be `t[i]`."""

    kernel: Kernel
    args: tuple[Value, ...]
    result: Type


@dataclass(frozen=True)
class Guarantees:
    """What checks before a call have made sure of: some of its requirements, and equal sizes."""

    requirements: frozenset[Requirement] = frozenset()
    equal: Mapping[Symbol, Dim] = field(default_factory=dict)


def lower(
    op: TensorOperator,
    args: tuple[Operand, ...],
    span: Span | None,
    stated: Type | None = None,
    given: Guarantees | None = None,
) -> Lowered | None:
    """None if some shape or dtype is unknown until the program runs.

    Where inference forgets the result's shape, it is taken from the `stated` type of the binding.
    """
    check = ExactCheck()
    try:
        result = op.checked_type(check, args)
        if check.unknowns or not is_exact(result):
            return None
        if stated not in (None, result) and not is_exact(op.result_type(args, ())):
            assert stated is not None
            if is_exact(stated):
                lowered = _kernel(op, args, span, op.compute, result, check, given or Guarantees())
                return lowered and replace(lowered, result=stated)
            if any(need.relation == "broadcasts with" for need in check.requirements):
                return None
        return _kernel(op, args, span, op.compute, result, check, given or Guarantees())
    except TooComplexError:
        return None
    except ShapeError:  # as when a size overflows
        with located(span):
            raise


def lower_data_dependent(
    op: TensorOperator, args: tuple[Operand, ...], span: Span | None, size: Symbol
) -> tuple[Lowered, Lowered] | None:
    """One kernel that finds the size of the result, and one that needs it to be known as `size`."""
    check = _KnownSize(size)
    if not all(is_exact(type_of(x)) for x in _tensors(op, args)):
        return None
    result = op.checked_type(check, args)

    def count(*operands: Any) -> te.Tensor:
        total = op.compute_size(*operands)
        return te.compute((1,), lambda _: total[()], "size")

    def fill(*operands: Any) -> Any:
        return op.compute(*operands[:-1], size=operands[-1][0])

    first = _kernel(op, args, span, count, TensorType((1,), "int64"), check, Guarantees())
    second = _kernel(op, args, span, fill, result, ExactCheck(), Guarantees(), ShapeType((size,)))
    return (first, second) if first and second else None


class _KnownSize(ExactCheck):
    def __init__(self, size: Symbol) -> None:
        super().__init__()
        self._size = size

    def unknown(self, at_most: Dim | None = None) -> Dim:
        return self._size


def _kernel(
    op: TensorOperator,
    args: tuple[Operand, ...],
    span: Span | None,
    compute: Callable[..., Any],
    result: Type,
    check: ExactCheck,
    given: Guarantees,
    *extra_views: Any,
) -> Lowered | None:
    tensors = _tensors(op, args)
    if not all(is_exact(type_of(tensor)) for tensor in tensors):
        return None

    # The kernel gets symbols of its own. Those that no buffer's shape reveals become parameters.
    views = [*op.static_views(args), *extra_views]
    mentioned = dict.fromkeys(symbol for view in (*views, result) for symbol in _symbols(view))
    needed = [symbol for symbol in mentioned if symbol not in given.equal]
    in_sizes = set(_symbols((*(view for view in views if not isinstance(view, Expr)), result)))
    dtype_of = {x: "int64" if x in in_sizes else x.dtype for x in needed}  # sizes must not wrap
    own: dict[Symbol, Dim] = {x: Symbol(x.name, dtype_of[x], signed=x.signed) for x in needed}
    scalars = {x: convert(own[x], x.dtype) for x in needed}
    for symbol, equal in given.equal.items():
        own[symbol] = substitute(equal, own)
        scalars[symbol] = convert(own[symbol], symbol.dtype)
    revealed = definable_symbols([*map(type_of, tensors), result])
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
        return te.Scalar(substitute_expr(view, scalars))

    computed = compute(*map(inside, views))
    outputs: list[te.Tensor] = []
    for tensor in computed if isinstance(computed, tuple) else (computed,):
        outputs.append(_copy(tensor) if tensor in inputs or tensor in outputs else tensor)

    sizes = (cast(Symbol, own[symbol]) for symbol in passed)
    kernel = te.create_prim_func([*inputs, *sizes, *outputs], span)
    checks = tuple(
        Assert(
            condition(Relation(dim(need.left), need.relation, dim(need.right))),
            message(op.name, need.why, need),
            span=span,
        )
        for need in dict.fromkeys(check.requirements)
        if need not in given.requirements
    )
    kernel = replace(kernel, body=checks + kernel.body, attrs={"tirx.noalias": True})
    numbers = (prim_value(convert(symbol, dtype_of[symbol])) for symbol in passed)
    return Lowered(kernel, (*tensors, *numbers), result)


def message(operator: str | None, why: str, need: Relation) -> str:
    """What a failed check says, before the values of the symbols."""
    return f"R.{operator}: {why} ({need})" if operator else f"{why} ({need})"


def condition(need: Relation) -> Expr:
    """The requirement as something to test at run time."""
    left, right = (x if isinstance(x, int) else size_expr(x) for x in (need.left, need.right))
    if need.relation != "broadcasts with":
        return binary(need.relation, left, right)
    test = binary("==", left, right)
    for size in (left, right):
        if not isinstance(size, int):
            test = binary("or", test, binary("==", size, 1))
    return test


def _tensors(op: TensorOperator, args: tuple[Operand, ...]) -> list[Value]:
    tensors: list[Value] = []
    for arg, kind in zip(args, op.operand_kinds().values(), strict=False):
        match kind, type_of(arg):
            case Kind.TENSORS, TupleType(fields):
                items = (GetItem(arg, index) for index in range(len(fields)))
                tensors += arg.fields if isinstance(arg, Tuple) else items
            case _, TensorType():
                tensors.append(arg)
    return tensors


def is_exact(type: Type) -> bool:
    """Whether it is a tensor with a shape and a dtype, or a tuple of such."""
    if isinstance(type, TupleType):
        return all(map(is_exact, type.fields))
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
