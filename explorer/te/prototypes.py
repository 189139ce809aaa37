"""The registry of outside functions that `call_extern` can call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from explorer.diagnostics import ExplorerError, ShapeError
from explorer.ir.loops import Kernel
from explorer.ir.scalar import FLOAT_FUNCTIONS, FLOAT_TESTS, INTEGER_FUNCTIONS, INTRINSIC_ARITY
from explorer.symbolic import Dim
from explorer.te.definition import compute
from explorer.te.functions import cos, sin, tanh
from explorer.te.reduction import Index, reduce_axis, sum
from explorer.te.scalar import Scalar, binary, intrinsic
from explorer.te.tensor import Tensor, checked_dtype

ShapeFunction = Callable[..., Sequence[Dim]]

_WIDER = {"float32": "float64", "int32": "int64", "float32[]": "float64[]"}
# C's mathematical library, which is all the native code that is safe to call unseen.
_NATIVE = {
    name + suffix: name
    for name in INTRINSIC_ARITY
    if name not in (*INTEGER_FUNCTIONS, "rsqrt", "sigmoid", "round")
    for suffix in ("", "f")
}


@dataclass(frozen=True)
class Prototype:
    """What a function takes and gives. `"float32[]"` is a tensor, and `"float32"` one element.

    A function either `returns` an element, or writes `outputs` whose shapes `infer_shape` gives.
    """

    name: str
    args: tuple[str, ...]
    outputs: tuple[str, ...]
    returns: str | None
    infer_shape: ShapeFunction | None
    impl: Kernel | Callable[..., Any] | None
    has_wide_overload: bool = False

    def overloads(self) -> list["Prototype"]:
        """This prototype, and the same in float64 or int64 if it has that form too."""
        if not self.has_wide_overload:
            return [self]
        args, outputs = (tuple(_WIDER[t] for t in types) for types in (self.args, self.outputs))
        returns = self.returns and _WIDER.get(self.returns, self.returns)
        return [self, replace(self, args=args, outputs=outputs, returns=returns)]

    def __str__(self) -> str:
        result = self.returns or f"outputs ({', '.join(self.outputs)})"
        return f"{self.name}({', '.join(self.args)}) -> {result}"


_REGISTRY: dict[str, Prototype] = {}


def externs() -> Mapping[str, Prototype]:
    """The registered prototypes, by name."""
    return MappingProxyType(_REGISTRY)


def register_extern(
    name: str,
    args: Sequence[str],
    outputs: Sequence[str] = (),
    returns: str | None = None,
    infer_shape: ShapeFunction | None = None,
    impl: Kernel | Callable[..., Any] | str | None = None,
    *,
    replace: bool = False,
) -> Prototype:
    """Let `call_extern(name, ...)` call `impl`.

    `impl` is a kernel, the name of a function of C's mathematical library, or a Python function
    that builds tensor expressions. `infer_shape(args, i)` gives the shape of output `i`.
    """
    if name in _REGISTRY and not replace:
        raise ExplorerError(f"`{name}` is already registered.", hint="Pass replace=True.")
    returns = None if returns == "void" else returns
    for type in (*args, *outputs, *filter(None, [returns])):
        checked_dtype(str(type).removesuffix("[]"))
    if returns is None and infer_shape is None:
        hint = "Pass infer_shape=te.same_shape_as(0), or a function of (args, i)."
        raise ExplorerError(f"`{name}` returns nothing, so it needs a shape function.", hint=hint)
    if returns is not None and outputs:
        raise ExplorerError(f"`{name}` may return an element or write outputs, but not both.")
    if isinstance(impl, str):
        if impl not in _NATIVE:
            hint = f"Give a kernel instead, or one of: {', '.join(_NATIVE)}."
            raise ExplorerError(f"The native symbol `{impl}` cannot be called safely.", hint=hint)
        impl = _intrinsic(_NATIVE[impl])
    _REGISTRY[name] = Prototype(name, tuple(args), tuple(outputs), returns, infer_shape, impl)
    return _REGISTRY[name]


def same_shape_as(position: int) -> ShapeFunction:
    """A shape function: every output is shaped like this argument."""

    def shape(args: Sequence[Any], output: int) -> Sequence[Dim]:
        if not 0 <= position < len(args) or not isinstance(arg := args[position], Tensor):
            raise ShapeError(f"same_shape_as({position}) names no tensor among the arguments.")
        return arg.shape

    return shape


def _intrinsic(name: str) -> Callable[..., Scalar]:
    return lambda *operands: intrinsic(name, *operands)


def _operator(op: str) -> Callable[..., Scalar]:
    return lambda a, b: binary(op, a, b)


def _logical_right_shift(a: Scalar, b: Scalar) -> Scalar:
    return (a.astype(f"u{a.dtype}") >> b.astype(f"u{a.dtype}")).astype(a.dtype)


def _each(*functions: Callable[..., Scalar]) -> Callable[[Tensor], list[Tensor]]:
    return lambda x: [compute(x.shape, lambda *i, f=f: f(x[i]), f.__name__) for f in functions]


def _gemm_shape(
    args: Sequence[Tensor], _: int, ta: bool = False, tb: bool = False
) -> Sequence[Dim]:
    if any(x.ndim != 2 for x in args):
        raise ShapeError("`gemm` takes two matrices.")
    (m, k), (j, n) = args[0].shape[:: -1 if ta else 1], args[1].shape[:: -1 if tb else 1]
    if k != j:
        raise ShapeError(f"The inner dimensions of `gemm` must match, but are {k} and {j}.")
    return m, n


def _gemm(a: Tensor, b: Tensor, ta: bool = False, tb: bool = False, alpha: float = 1.0) -> Tensor:
    k = reduce_axis((0, a.shape[0 if ta else 1]), "k")

    def element(i: Index, j: Index) -> Any:
        product = (a[k, i] if ta else a[i, k]) * (b[j, k] if tb else b[k, j])
        return sum(product if alpha == 1 else product * alpha, k)

    return compute(_gemm_shape([a, b], 0, ta, tb), element, "gemm")


def _built_in(
    name: str,
    args: list[str],
    impl: Callable[..., Any],
    returns: str | None = None,
    outputs: int = 0,
) -> None:
    shape = None if returns else _gemm_shape if name == "gemm" else same_shape_as(0)
    written = ("float32[]",) * outputs
    _REGISTRY[name] = Prototype(name, tuple(args), written, returns, shape, impl, True)


_BITWISE = {
    "left_shift": "<<",
    "right_shift": ">>",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
}
for _name in FLOAT_FUNCTIONS + FLOAT_TESTS:
    _built_in(_name, ["float32"], _intrinsic(_name), "bool" if _name in FLOAT_TESTS else "float32")
for _name, _op in _BITWISE.items():
    _built_in(_name, ["int32"] * 2, _operator(_op), "int32")
_built_in("pow", ["float32"] * 2, _intrinsic("pow"), "float32")
_built_in("logical_right_shift", ["int32"] * 2, _logical_right_shift, "int32")
_built_in("bitwise_not", ["int32"], _intrinsic("bitwise_not"), "int32")
_built_in("clz", ["int32"], _intrinsic("clz"), "int32")
_built_in("popc", ["int32"], _intrinsic("popcount"), "int32")
_built_in("tanh_v", ["float32[]"], _each(tanh), outputs=1)
_built_in("sincos_v", ["float32[]"], _each(sin, cos), outputs=2)
_built_in("gemm", ["float32[]"] * 2, _gemm, outputs=1)
