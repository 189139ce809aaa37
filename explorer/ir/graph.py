"""Graph programs (Relax): flat lists of bindings, each naming one value.

A binding's operands are never calls, and a variable does not point to its definition. So no
walk over the IR follows a chain of dependences, and recursion is only as deep as the source nests.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from explorer.diagnostics import ShapeError
from explorer.diagnostics.surrogates import escaping
from explorer.ir.arithmetic import as_expr
from explorer.ir.identity import Node
from explorer.ir.scalar import Expr
from explorer.ir.scriptable import Scriptable
from explorer.ir.types import FuncType, PrimType, Type
from explorer.symbolic import Compound, Dim, Symbol


class _Callable:
    """Lets Python code write a call as `f(x, y)`."""

    __slots__ = ()

    def __call__(self: Any, *args: Any) -> Call:
        return Call(self, tuple(map(_argument, args)))


def _argument(value: Any) -> Any:
    if isinstance(value, int | float | Compound | Symbol):
        return prim_value(as_expr(value, "float64" if isinstance(value, float) else None))
    return Tuple(tuple(map(_argument, value))) if isinstance(value, tuple | list) else value


# What each of Python's operators builds. The operators live above the IR, and fill this in.
INFIX: dict[str, Callable[..., Call]] = {}


def _infix(sign: str) -> Any:
    return lambda a, b: INFIX[sign](a, b) if isinstance(b, Value) else NotImplemented


class _Arithmetic:
    """Lets Python code write `x + y` and `t[0]`. Comparisons keep their meaning in Python."""

    __slots__ = ()
    __iter__ = None
    __add__, __sub__, __mul__, __truediv__ = _infix("+"), _infix("-"), _infix("*"), _infix("/")
    __floordiv__, __mod__, __pow__, __matmul__ = map(_infix, ("//", "%", "**", "@"))

    def __neg__(self) -> Any:
        return INFIX["unary -"](self)

    def __getitem__(self: Any, index: int) -> GetItem:
        if type(index) is not int:
            raise ShapeError(f"The index into a tuple must be an integer, but is {index!r}.")
        return GetItem(self, index)


class Var(_Callable, _Arithmetic):
    """A name for a value. Two variables are the same only if they are one object."""

    def __new__(cls, name: str = "", type: Type | None = None) -> Var:
        return super().__new__(ScalarVar if isinstance(type, PrimType) else cls)

    def __init__(self, name: str, type: Type) -> None:
        self.name = name
        self.type = type

    @escaping
    def __repr__(self) -> str:
        return self.name


class ScalarVar(Symbol, Var):
    """What `Var` makes for a scalar. It is a symbol too, so shapes and arithmetic can use it."""

    def __init__(self, name: str, type: PrimType) -> None:
        Var.__init__(self, name, type)
        Symbol.__init__(self, name, type.dtype, signed=True)


@dataclass(frozen=True, slots=True)
class GlobalVar(_Callable):
    """A function of the module. Carrying its type lets a call be understood on its own."""

    name: str
    type: FuncType = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ExternFunc(_Callable):
    """A Python function, found by its registered name when it is called."""

    name: str


def _aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    """A dense copy. A large one starts on a cache line, since kernels read it in vectors."""
    if array.nbytes < 1024:
        return np.array(array, order="C")
    memory = np.empty(array.nbytes + 63, "uint8")
    copy = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % 64)
    copy[...] = array
    return copy


class Constant(_Arithmetic):
    """A read-only tensor. Constants are equal when their bits are, so `0.0` is not `-0.0`."""

    __slots__ = ("_digest", "_hash", "array")

    def __init__(self, data: ArrayLike, dtype: str | None = None) -> None:
        self.array = _aligned_copy(np.asarray(data, dtype=dtype))
        self.array.flags.writeable = False
        # Weights can be huge and are seldom equal, so only a sample of them is hashed.
        elements = self.array.reshape(-1)
        sample = elements[:: 1 + elements.size // 1024].tobytes()
        self._hash = hash((self.array.dtype, self.array.shape, sample))
        self._digest: bytes | None = None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constant) or self._hash != other._hash:
            return False
        a, b = self.array, other.array
        return a is b or (a.dtype, a.shape, self._bits()) == (b.dtype, b.shape, other._bits())

    def __hash__(self) -> int:
        return self._hash

    def _bits(self) -> bytes:
        if self._digest is None:
            self._digest = hashlib.blake2b(self.array.reshape(-1).view("uint8").data).digest()
        return self._digest

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (self.array,)

    def __repr__(self) -> str:
        return f"Constant({self.array!r})"


@dataclass(frozen=True, slots=True)
class ShapeValue:
    """`R.shape([n, 4])`: sizes, as an operand."""

    dims: tuple[Dim, ...]


@dataclass(frozen=True, slots=True)
class PrimValue:
    """A scalar: a literal, a size, or arithmetic on sizes and scalar variables."""

    expr: Expr


@dataclass(frozen=True, slots=True)
class StringValue:
    """A string, as an operand."""

    text: str


@dataclass(frozen=True, slots=True)
class DTypeValue:
    """The name of a dtype, as an operand."""

    dtype: str


@dataclass(frozen=True, slots=True)
class Tuple:
    """`(a, b)`: several operands as one."""

    fields: tuple[Operand, ...] = ()


@runtime_checkable
class Op(Protocol):
    """All that the IR knows of an operator. Equal operators have equal attributes."""

    @property
    def name(self) -> str: ...

    @property
    def is_pure(self) -> bool: ...

    @property
    def allocates(self) -> bool: ...

    def __hash__(self) -> int: ...

    def attributes(self) -> Mapping[str, Any]: ...

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type: ...


@dataclass(frozen=True, slots=True)
class Call(_Arithmetic):
    """`type_args` state the result of a call that could not otherwise be inferred."""

    callee: Op | Var | GlobalVar | ExternFunc
    args: tuple[Operand, ...]
    type_args: tuple[Type, ...] = ()


@dataclass(frozen=True, slots=True)
class GetItem(_Arithmetic):
    """`source[index]`: one field of a tuple."""

    source: Operand
    index: int


@dataclass(frozen=True, slots=True)
class MatchCast:
    """Checks at run time that `source` has `type`, and defines the new symbols in `type`."""

    source: Operand
    type: Type


@dataclass(frozen=True, slots=True, eq=False)
class If:
    """Runs one of two bodies, and has its result."""

    condition: Operand
    then: Body
    otherwise: Body


@dataclass(frozen=True, slots=True, eq=False)
class Binding(Node):
    """`var = value`: one line of a graph function."""

    var: Var
    value: Value


@dataclass(frozen=True, slots=True, eq=False)
class BindingBlock:
    """A run of bindings. Of a dataflow block's variables, only `outputs` outlive it."""

    bindings: tuple[Binding, ...]
    is_dataflow: bool = False
    outputs: tuple[Var, ...] = ()  # in the order of their bindings


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """The inside of a function or of a branch."""

    blocks: tuple[BindingBlock, ...]
    result: Operand

    @property
    def bindings(self) -> tuple[Binding, ...]:
        """The bindings directly in this body, without those inside branches and functions."""
        return tuple(binding for block in self.blocks for binding in block.bindings)


@dataclass(frozen=True, eq=False, repr=False)
class Function(Node, Scriptable):
    """An `R.function`, global or local. A public one has the attribute `global_symbol`."""

    params: tuple[Var, ...]
    body: Body
    return_type: Type
    pure: bool = True
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None

    @property
    def bindings(self) -> tuple[Binding, ...]:
        return self.body.bindings

    @property
    def is_public(self) -> bool:
        return "global_symbol" in self.attrs


Operand: TypeAlias = (
    Var
    | GlobalVar
    | ExternFunc
    | Constant
    | ShapeValue
    | PrimValue
    | StringValue
    | DTypeValue
    | Tuple
)
Value: TypeAlias = Operand | Call | GetItem | MatchCast | If | Function


def is_operator(callee: object) -> TypeGuard[Op]:
    """Like `isinstance(callee, Op)`, which takes a hundred times as long."""
    return hasattr(callee, "result_type")


def prim_value(expr: Expr) -> Operand:
    """A scalar expression as an operand. A lone scalar variable already is one."""
    return expr if isinstance(expr, Var) else PrimValue(expr)
