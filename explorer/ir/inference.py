"""The type of a value follows from the types of its operands."""

from collections.abc import Container
from typing import cast
from weakref import WeakKeyDictionary

from explorer.diagnostics import ShapeError
from explorer.ir.graph import (
    Body,
    Call,
    Constant,
    DTypeValue,
    ExternFunc,
    Function,
    GetItem,
    GlobalVar,
    If,
    MatchCast,
    Operand,
    PrimValue,
    ShapeValue,
    StringValue,
    Tuple,
    Value,
    Var,
    is_operator,
)
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, Assert, CallKernel, Kernel, Store
from explorer.ir.relations import Fit, erase, fit, join, match_sizes
from explorer.ir.scalar import Buffer
from explorer.ir.types import (
    VOID,
    AnyType,
    FuncType,
    PrimType,
    ShapeType,
    StringType,
    TensorType,
    TupleType,
    Type,
)
from explorer.ir.walk import Name, definable_symbols, dims_in, names_in_type
from explorer.symbolic import Symbol


def type_of(value: Value, in_scope: Container[object] = ()) -> Type:
    """The type of `value`. Only an `if` needs to know which symbols are `in_scope` around it."""
    match value:
        case Var():
            return value.type
        case Call() if is_operator(value.callee):
            return value.callee.result_type(value.args, value.type_args)
        case Call(Var() | GlobalVar() | ExternFunc() as callee, args, type_args):
            return call_result(callee, args, type_args)
        case Call(other):
            raise ShapeError(f"A value of type {type_of(cast(Value, other))} cannot be called.")
        case GlobalVar() | MatchCast():
            return value.type
        case Constant(array=array):
            return TensorType(array.shape, array.dtype.name)
        case Tuple(fields):
            return TupleType(tuple(map(type_of, fields)))
        case GetItem(source, index):
            return _field_type(type_of(source), index)
        case ShapeValue(dims):
            return ShapeType(dims)
        case PrimValue(expr):
            return PrimType(expr.dtype)
        case StringValue():
            return StringType()
        case DTypeValue():
            return AnyType()
        case If(_, then, otherwise):
            return join(body_type(then, in_scope), body_type(otherwise, in_scope))
        case Function() | ExternFunc():
            return signature_of(value)
    raise ShapeError(f"Expected a graph value, but got {type(value).__name__}.")


def body_type(body: Body, in_scope: Container[object]) -> Type:
    """The type of a body's result as seen from outside, where the body's own names mean nothing."""
    result = type_of(body.result)
    if not any(True for _ in names_in_type(result)):
        return result
    bindings = body.bindings
    casts = (b.value.type for b in bindings if isinstance(b.value, MatchCast))
    own: set[Name] = {symbol for symbol in definable_symbols(casts) if symbol not in in_scope}
    own.update(binding.var for binding in bindings)
    return erase(result, own.__contains__)


def result_type(params: tuple[Var, ...], body: Body, stated: Type | None = None) -> Type:
    """What a function returns, in terms of its parameters alone, unless `stated` says more."""
    known = {dim for param in params for dim in dims_in(param.type) if isinstance(dim, Symbol)}
    inferred = erase(type_of(body.result), lambda name: name not in known)
    return inferred if stated is None or fit(inferred, stated) is Fit.ALWAYS else stated


_signatures = WeakKeyDictionary[Kernel, FuncType]()


def signature_of(function: Function | Kernel | ExternFunc) -> FuncType:
    if isinstance(function, ExternFunc):
        return FuncType(None, AnyType(), pure=False)
    if isinstance(function, Function):
        params = tuple(param.type for param in function.params)
        # A function type has no names for its parameters, so it cannot refer to them.
        signature = FuncType(params, function.return_type, function.pure)
        return cast(FuncType, erase(signature, set(function.params).__contains__))
    if function not in _signatures:
        params = tuple(
            TensorType(x.shape, x.dtype) if isinstance(x, Buffer) else PrimType(x.dtype)
            for x in function.params
        )
        result = PrimType(function.return_dtype) if function.return_dtype else VOID
        _signatures[function] = FuncType(params, result, pure=not _has_effects(function))
    return _signatures[function]


def _has_effects(kernel: Kernel) -> bool:
    scratch = set()
    for statement in all_statements(kernel.body):
        if isinstance(statement, Alloc):
            scratch.add(statement.buffer)
        elif isinstance(statement, Assert | CallKernel) or (
            isinstance(statement, Store) and statement.buffer not in scratch
        ):
            return True
    return False


def stated_result(type_args: tuple[Type, ...]) -> Type:
    """The result of a call that states it: one type, a tuple of several, or anything."""
    if len(type_args) > 1:
        return TupleType(type_args)
    return type_args[0] if type_args else AnyType()


def call_result(
    callee: Var | GlobalVar | ExternFunc, args: tuple[Operand, ...], type_args: tuple[Type, ...]
) -> Type:
    """The callee's result type, with its sizes expressed in the caller's."""
    signature = type_of(callee)
    if not isinstance(signature, FuncType):
        raise ShapeError(f"`{callee.name}` is called, but it is {signature}, not a function.")
    if signature.params is None:
        return stated_result(type_args) if type_args else signature.result
    if len(args) != len(signature.params):
        counts = f"{len(signature.params)} arguments, but got {len(args)}"
        raise ShapeError(f"`{callee.name}` takes {counts}.")

    actuals = tuple(map(type_of, args))
    sizes = match_sizes(signature.params, actuals)
    for position, (actual, param) in enumerate(zip(actuals, signature.params, strict=True), 1):
        if (verdict := fit(actual, sizes.type(param))) < Fit.IF_SIZES_AGREE:
            raise ShapeError(
                f"Argument {position} of `{callee.name}` must be {sizes.type(param)}, "
                f"but is {actual}.",
                hint="Narrow it with R.match_cast." if verdict is Fit.TOO_VAGUE else None,
            )

    return sizes.type(erase(signature.result, lambda name: name not in sizes.symbols))


def _field_type(source: Type, index: int) -> Type:
    if isinstance(source, AnyType):
        return source
    if not isinstance(source, TupleType):
        raise ShapeError(f"Only a tuple can be indexed, but this is {source}.")
    if not 0 <= index < len(source.fields):
        raise ShapeError(f"Index {index} is outside a tuple of {len(source.fields)} fields.")
    return source.fields[index]
