"""How two types relate: whether one fits the other, and what they have in common."""

from collections.abc import Callable
from enum import IntEnum

from explorer.ir.types import (
    UNKNOWN_RANK,
    AnyType,
    FuncType,
    ShapeType,
    TensorType,
    TupleType,
    Type,
)
from explorer.ir.walk import Name, Substitution, definable_symbols, names_in_type
from explorer.symbolic import Dim, Symbol, constant_difference


class Fit(IntEnum):
    """Whether a value of one type is a value of another. The worst part decides."""

    NEVER = 0
    TOO_VAGUE = 1  # too little is known of the value: its kind, its rank or its dtype
    IF_SIZES_AGREE = 2
    ALWAYS = 3


def fit(actual: Type, expected: Type) -> Fit:
    if actual == expected or isinstance(expected, AnyType):
        return Fit.ALWAYS
    match actual, expected:
        case AnyType(), _:
            return Fit.TOO_VAGUE
        case TensorType() as a, TensorType() as e:
            known = _fit_part(a.dtype, e.dtype, None), _fit_part(a.ndim, e.ndim, UNKNOWN_RANK)
            if e.shape_var is not None and a.shape_var is not e.shape_var:
                return min(*known, Fit.IF_SIZES_AGREE)
            return min(*known, _fit_dims(_sizes(a), e.shape))
        case ShapeType() as a, ShapeType() as e:
            return min(_fit_part(a.ndim, e.ndim, UNKNOWN_RANK), _fit_dims(a.values, e.values))
        case TupleType(fields), TupleType(wanted) if len(fields) == len(wanted):
            return min(map(fit, fields, wanted), default=Fit.ALWAYS)
        case FuncType() as a, FuncType() as e if a.pure or not e.pure:
            return _fit_functions(a, e)
    return Fit.NEVER


def _sizes(tensor: TensorType) -> tuple[Dim, ...] | None:
    if tensor.shape_var is not None and isinstance(tensor.shape_var.type, ShapeType):
        return tensor.shape_var.type.values
    return tensor.shape


def _fit_part(actual: object, expected: object, unknown: object) -> Fit:
    if expected in (unknown, actual):
        return Fit.ALWAYS
    return Fit.TOO_VAGUE if actual == unknown else Fit.NEVER


def _fit_dims(actual: tuple[Dim, ...] | None, expected: tuple[Dim, ...] | None) -> Fit:
    if expected is None or actual == expected:
        return Fit.ALWAYS
    if actual is None:
        return Fit.IF_SIZES_AGREE
    if len(actual) != len(expected) or any(map(constant_difference, actual, expected)):
        return Fit.NEVER
    return Fit.IF_SIZES_AGREE


def _fit_functions(actual: FuncType, expected: FuncType) -> Fit:
    if expected.params is None:
        return fit(actual.result, expected.result)
    if actual.params is None:
        return Fit.TOO_VAGUE
    if len(actual.params) != len(expected.params):
        return Fit.NEVER
    sizes = match_sizes(actual.params, expected.params)
    takes = map(fit, expected.params, sizes.types(actual.params))
    return min([*takes, fit(sizes.type(actual.result), expected.result)])


def match_sizes(patterns: tuple[Type, ...], actuals: tuple[Type, ...]) -> Substitution:
    """What each symbol that stands alone in `patterns` is in `actuals`. The first match wins."""
    found: dict[Symbol, Dim] = {}

    def visit(pattern: Type, actual: Type) -> None:
        dims: tuple[Dim, ...] | None = None
        match pattern, actual:
            case TensorType(tuple(wanted)), TensorType() as tensor:
                dims = _sizes(tensor)
            case ShapeType(tuple(wanted)), ShapeType(values):
                dims = values
            case TupleType(fields), TupleType(actual_fields):
                for pair in zip(fields, actual_fields, strict=False):
                    visit(*pair)
        if dims is not None and len(dims) == len(wanted):
            for symbol, dim in zip(wanted, dims, strict=True):
                if isinstance(symbol, Symbol):
                    found.setdefault(symbol, dim)

    for pair in zip(patterns, actuals, strict=False):
        visit(*pair)
    return Substitution(symbols=found)


def join(a: Type, b: Type) -> Type:
    """The most exact type that both fit: the type of an `if` with these branches."""
    if a == b:
        return a
    match a, b:
        case TensorType() as x, TensorType() as y:
            return TensorType(
                x.shape if x.shape == y.shape else None,
                x.dtype if x.dtype == y.dtype else None,
                x.ndim if x.ndim == y.ndim else UNKNOWN_RANK,
                x.shape_var if x.shape_var is y.shape_var else None,
            )
        case ShapeType(ndim=rank), ShapeType(ndim=other_rank):
            return ShapeType(ndim=rank if rank == other_rank else UNKNOWN_RANK)
        case TupleType(xs), TupleType(ys) if len(xs) == len(ys):
            return TupleType(tuple(map(join, xs, ys)))
        case FuncType() as f, FuncType() as g:
            pure = f.pure and g.pure
            if f.params is None or g.params is None:
                return FuncType(None, join(f.result, g.result), pure)
            renamed = match_sizes(g.params, f.params)
            if renamed.types(g.params) == f.params:
                return FuncType(f.params, join(f.result, renamed.type(g.result)), pure)
    return AnyType()


def erase(type: Type, is_gone: Callable[[Name], bool]) -> Type:
    """`type` with every shape that mentions a name that is gone reduced to its rank."""
    if not any(map(is_gone, names_in_type(type))):
        return type
    match type:
        case TensorType():
            return TensorType(None, type.dtype, type.ndim)
        case ShapeType():
            return ShapeType(None, type.ndim)
        case TupleType(fields):
            return TupleType(tuple(erase(field, is_gone) for field in fields))
        case FuncType(params, result, pure):
            own = definable_symbols(params or ())

            def is_gone_outside(name: Name) -> bool:
                return name not in own and is_gone(name)

            kept = params and tuple(erase(param, is_gone_outside) for param in params)
            return FuncType(kept, erase(result, is_gone_outside), pure)
    return type
