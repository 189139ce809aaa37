"""What every operator has. One class says all there is to say about one operator."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call, Operand, ShapeValue, Var
from explorer.ir.inference import type_of
from explorer.ir.relations import erase
from explorer.ir.types import UNKNOWN_RANK, ShapeType, TensorType, TupleType, Type
from explorer.ops.attributes import convert
from explorer.ops.check import ShapeCheck
from explorer.ops.operands import Kind, static_view, to_operand
from explorer.ops.repeats import MOST_SHARED, operator_with, plain_type
from explorer.ops.signatures import (
    bind_arguments,
    call_form,
    field_types,
    operand_kinds_of,
    signature_of,
)
from explorer.symbolic import TooComplexError

OPERATORS: dict[str, type[Operator]] = {}


class Example:
    """A call that the tests try: operands and attributes.

    A tuple is the shape of a tensor of `dtype` (strings are symbolic sizes), or the value of a
    shape operand. An array is used as it is, and a list holds several of these.
    """

    def __init__(self, *operands: Any, operand_dtype: str = "float32", **attributes: Any) -> None:
        self.operands, self.dtype, self.attributes = operands, operand_dtype, attributes


class Operator:
    """Something that a graph can call. Its dataclass fields are its attributes."""

    name: ClassVar[str]
    is_pure: ClassVar[bool] = True
    allocates: ClassVar[bool] = False

    @classmethod
    def call(cls, *args: Any, **keywords: Any) -> Call:
        """The call that `R.<name>(*args, **keywords)` stands for. Operands may be nested calls."""
        raise NotImplementedError

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        raise NotImplementedError

    def spell(self, call: Call) -> tuple[str, tuple[Any, ...], Mapping[str, Any]]:
        """The inverse of `call`: the name, arguments and keywords to print."""
        return self.name, call.args, self.attributes()

    def overwritten(self, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
        """The operands that the operator itself writes to."""
        return ()

    def attributes(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in field_types(type(self))}

    def __post_init__(self) -> None:
        for name, annotation in field_types(type(self)).items():
            object.__setattr__(self, name, convert(name, getattr(self, name), annotation))

    @cached_property
    def _key(self) -> str:
        return f"{self.name} {self.attributes()!r}"  # the text tells 0.0 from -0.0, and 1 from True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operator) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class TensorOperator(Operator):
    """An operator on tensors, stated three ways: its type, its meaning and its loops.

    `reference` must never be derived from `compute`: their independence is what tests rely on.
    `Kind` says what each method is given for an operand.
    """

    examples: ClassVar[tuple[Example, ...]] = ()
    data_dependent: ClassVar[bool] = False  # if so, `compute` is given `size=`
    needs_every_shape: ClassVar[bool] = False  # see `forgets`

    def infer(self, check: ShapeCheck, /, *operands: Any, **keywords: Any) -> Type:
        """The result type. Every operand has a shape, though sizes may be `check.unknown()`."""
        raise NotImplementedError

    def infer_unranked(self, check: ShapeCheck, /, *operands: Any, **keywords: Any) -> Type:
        """The result type when the rank of an operand is unknown."""
        return TensorType(dtype=operands[0].dtype)

    def reference(self, /, *operands: Any, **keywords: Any) -> Any:
        """The result, computed by NumPy."""
        raise NotImplementedError

    def compute(self, /, *operands: Any, **keywords: Any) -> Any:
        """The result as a tensor expression, or a tuple of them."""
        raise NotImplementedError

    def compute_size(self, /, *operands: Any, **keywords: Any) -> Any:
        """The one size of a `data_dependent` result, as an int64 tensor of rank 0."""
        raise NotImplementedError

    def forgets(self, /, *operands: Any, **keywords: Any) -> bool:
        """Whether TVM's type has only the rank, although `infer` may know more."""
        tensors = (x for x in _parts(operands) if isinstance(x, TensorType))
        return self.needs_every_shape and any(x.shape is None for x in tensors)

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Those arguments of a call that follow from the others."""
        return {}

    def normalised(self) -> Self:
        """This operator with shorthand attributes written out."""
        return self

    @classmethod
    def operand_kinds(cls) -> Mapping[str, Kind]:
        return operand_kinds_of(cls)

    @classmethod
    def call(cls, *args: Any, **keywords: Any) -> Call:
        positions, defaults = call_form(cast(Any, cls), len(args), tuple(keywords))
        given = {**defaults, **dict(zip(positions, args, strict=True)), **keywords}
        with blaming(cls.name):
            given |= cls.complete(given)
            operands = [
                to_operand(value, kind)
                for name, kind in operand_kinds_of(cls).items()
                if (value := given.pop(name)) is not None or defaults.get(name, ...) is not None
            ]
            return Call(operator_with(cls, given), tuple(operands))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        types = tuple(map(plain_type, args))
        return self._inferred_type(args) if None in types else _type_for(self, types)

    def _inferred_type(self, args: tuple[Operand, ...]) -> Type:
        check = ShapeCheck()
        try:
            result = self.checked_type(check, args)
        except TooComplexError:
            return _rank_only(self.infer_unranked(check, *self.static_views(args)))
        views = self.static_views(args)
        if self.forgets(*views):
            return _rank_only(result)
        if isinstance(result, TensorType) and (shape_var := self.shape_var(args, views)):
            return TensorType(None, result.dtype, result.ndim, shape_var)
        return erase(result, check.unknowns.__contains__) if check.unknowns else result

    def shape_var(self, args: tuple[Operand, ...], views: list[Any]) -> Var | None:
        """The variable that TVM states the result's shape with, as in `R.Tensor(s)`."""
        kinds = self.operand_kinds().values()
        shapes = [arg for arg, kind in zip(args, kinds, strict=False) if kind is Kind.SHAPE]
        return shapes[0] if shapes and isinstance(shapes[0], Var) else None

    def checked_type(self, check: ShapeCheck, args: tuple[Operand, ...]) -> Type:
        """Run `infer` on these operands, leaving what it requires in `check`."""
        with blaming(self.name):
            views = self.static_views(args)
            if any(getattr(part, "ndim", 0) == UNKNOWN_RANK for part in _parts(views)):
                return self.infer_unranked(check, *views)
            return self.infer(check, *(_with_sizes(view, check) for view in views))

    def static_views(self, args: tuple[Operand, ...]) -> list[Any]:
        kinds = self.operand_kinds()
        parameters = signature_of(type(self)).parameters
        required = sum(parameters[name].default is inspect.Parameter.empty for name in kinds)
        if not required <= len(args) <= len(kinds):
            raise ShapeError(f"it takes the operands {', '.join(kinds)}, but got {len(args)}.")
        views = []
        for (name, kind), arg in zip(kinds.items(), args, strict=False):
            if (view := static_view(arg, kind)) is None:
                hint = "Write a number as R.const(value, dtype)." if kind is Kind.TENSOR else None
                raise ShapeError(
                    f"`{name}` must be {kind.value}, but is {type_of(arg)}.", hint=hint
                )
            views.append(view)
        return views


class ShapePreserving(TensorOperator):
    """An operator whose result has the shape of its first operand."""

    def shape_var(self, args: tuple[Operand, ...], views: list[Any]) -> Var | None:
        shape_var: Var | None = views[0].shape_var
        return shape_var

    def infer_unranked(self, check: ShapeCheck, /, *operands: Any, **keywords: Any) -> Type:
        first: TensorType = operands[0]
        return first


class Shorthand(Operator):
    """A name for a combination of other operators. It never appears in a program."""

    @staticmethod
    def expand(*args: Any, **keywords: Any) -> Call:
        raise NotImplementedError

    @classmethod
    def call(cls, *args: Any, **keywords: Any) -> Call:
        return cls.expand(**bind_arguments(cls.name, inspect.signature(cls.expand), args, keywords))


@lru_cache(maxsize=MOST_SHARED, typed=True)  # a class may be defined again under its old name
def _type_for(op: TensorOperator, types: tuple[TensorType | ShapeType, ...]) -> Type:
    args = (ShapeValue(t.dims) if isinstance(t, ShapeType) else Var("x", t) for t in types)
    return op._inferred_type(tuple(args))


def _rank_only(type: Type) -> Type:
    if isinstance(type, TupleType):
        return TupleType(tuple(map(_rank_only, type.fields)))
    return TensorType(None, type.dtype, type.ndim) if isinstance(type, TensorType) else type


def _parts(views: Iterable[Any]) -> list[Any]:
    return [x for view in views for x in (view if isinstance(view, tuple) else (view,))]


def _with_sizes(view: Any, check: ShapeCheck) -> Any:
    match view:
        case TensorType(None, dtype, ndim):
            return TensorType(tuple(check.unknown() for _ in range(ndim)), dtype)
        case ShapeType(None, ndim):
            return ShapeType(tuple(check.unknown() for _ in range(ndim)))
        case tuple():
            return tuple(_with_sizes(item, check) for item in view)
    return view


class blaming:
    """Puts the operator's name in front of the errors raised inside."""

    def __init__(self, name: str) -> None:
        self._prefix = f"R.{name}: "

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ShapeError) and not error.message.startswith("R."):
            error.message = self._prefix + error.message


OperatorClass = TypeVar("OperatorClass", bound=type[Operator])


@dataclass_transform(frozen_default=True)
def operator(name: str) -> Callable[[OperatorClass], OperatorClass]:
    """Make the class a frozen dataclass, known to scripts as `R.<name>`."""

    def register(cls: OperatorClass) -> OperatorClass:
        cls.name = name
        OPERATORS[name] = dataclasses.dataclass(frozen=True, eq=False)(cls)
        return cls

    return register
