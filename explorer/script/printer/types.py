"""Printing the types of graph values."""

from collections.abc import Callable

from explorer.ir.graph import Var
from explorer.ir.types import (
    UNKNOWN_RANK,
    AnyType,
    FuncType,
    PrimType,
    ShapeType,
    StringType,
    TensorType,
    TupleType,
    Type,
)
from explorer.script.printer.scalars import write_dim
from explorer.script.printer.writer import Writer
from explorer.symbolic import Compound, Dim, symbols_in

DimWriter = Callable[[Writer, Dim], None]


def write_signature_dim(out: Writer, dim: Dim) -> None:
    """Python itself evaluates a signature, and cannot do arithmetic on a `TypeVar`."""
    if isinstance(dim, Compound) and not any(isinstance(s, Var) for s in symbols_in(dim)):
        with out.in_quotes():
            write_dim(out, dim)
    else:
        write_dim(out, dim)


def holds_string(type: Type) -> bool:
    """TVM cannot read such a type, so it is best left to be inferred."""
    fields = type.fields if isinstance(type, TupleType) else ()
    return any(isinstance(field, StringType) or holds_string(field) for field in fields)


def without_strings(type: Type) -> Type:
    """The nearest type that TVM reads. As a return type, it sharpens to the exact one again."""
    if not isinstance(type, TupleType):
        return type
    fields = (AnyType() if isinstance(f, StringType) else without_strings(f) for f in type.fields)
    return TupleType(tuple(fields))


def write_annotation(out: Writer, type: Type) -> None:
    """A binding's `: R.Tensor(...)`. Most types recur, so their tokens are kept."""
    if (tokens := out.printed_types.get(type)) is not None:
        out.tokens += tokens
        return
    start = len(out.tokens)
    with out.folded("type"):
        out.text(": ")
        write_declared_type(out, type)
    # Equal compound sizes may be spelled differently.
    if isinstance(type, TensorType) and not any(isinstance(d, Compound) for d in type.shape or ()):
        out.printed_types[type] = out.tokens[start:]


def write_declared_type(out: Writer, type: Type, dim: DimWriter = write_dim) -> None:
    """The type after a `:` or a `->`, which is the only place where TVM reads `T.int64` as one."""
    if isinstance(type, PrimType):
        out.text(f"T.{type.dtype}", "type")
    else:
        write_type(out, type, dim)


def write_called_type(out: Writer, type: Type) -> None:
    """Where a closure is invoked, TVM reads `R.Any()` but not `R.Any`."""
    write_type(out, type)
    if type in (AnyType(), TensorType(), TupleType(()), FuncType(None, AnyType(), False)):
        out.text("()")


def write_type(out: Writer, type: Type, dim: DimWriter = write_dim) -> None:
    def write_part(out: Writer, part: Type) -> None:
        write_type(out, part, dim)

    match type:
        case TensorType():
            _write_tensor(out, type, dim)
        case ShapeType(values, ndim):
            out.open("R.Shape", "type")
            if values is None:
                out.key("ndim", first=True)
                out.text(str(ndim), "number")
            else:
                out.as_list(values, dim)
            out.text(")")
        case PrimType(dtype):
            out.open("R.Prim", "type")
            out.string(dtype)
            out.text(")")
        case TupleType(()):
            out.text("R.Tuple", "type")
        case TupleType(fields):
            out.open("R.Tuple", "type")
            out.each(fields, write_part)
            out.text(")")
        case FuncType(None, AnyType(), False):
            out.text("R.Callable", "type")
        case FuncType(params, result, pure):
            out.open("R.Callable", "type")
            if params is None:
                out.text("None", "keyword")
            else:
                out.as_tuple(params, write_part)
            out.text(", ")
            write_part(out, result)
            out.text(", ")
            out.text(str(pure), "keyword")
            out.text(")")
        case StringType():
            out.text("I.StringType", "type")
            out.text("()")
        case AnyType():
            out.text("R.Any", "type")


def _write_tensor(out: Writer, type: TensorType, dim: DimWriter) -> None:
    has_shape = type.shape is not None or type.shape_var is not None
    out.text("R.Tensor", "type")
    if not has_shape and not type.dtype and type.ndim == UNKNOWN_RANK:
        return
    out.text("(")
    if type.shape_var is not None:
        out.use(type.shape_var)
    elif type.shape is not None:
        out.as_tuple(type.shape, dim)
    if type.dtype:
        out.key("dtype", first=not has_shape)
        out.string(type.dtype)
    if not has_shape and type.ndim != UNKNOWN_RANK:
        out.key("ndim", first=not type.dtype)
        out.text(str(type.ndim), "number")
    out.text(")")
