"""Operators that work on each element by itself."""

from functools import reduce

from explorer.diagnostics import ParseError
from explorer.importers.files import dtype_of
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ir.dtypes import bits, is_float


def _same_as(relax: str, name: str, *versions: int) -> None:
    converts(name, *versions)(lambda g, *inputs: g.call(relax, *inputs))


_same_as("abs", "Abs", 6, 13)
_same_as("add", "Add", 7, 13, 14)
_same_as("logical_and", "And", 7)
_same_as("ceil", "Ceil", 6, 13)
_same_as("cos", "Cos", 7, 22)
_same_as("divide", "Div", 7, 13, 14)
_same_as("equal", "Equal", 11, 13, 19)
_same_as("exp", "Exp", 6, 13)
_same_as("floor", "Floor", 6, 13)
_same_as("greater", "Greater", 9, 13)
_same_as("greater_equal", "GreaterOrEqual", 12, 16)
_same_as("isnan", "IsNaN", 9, 13, 20)
_same_as("less", "Less", 9, 13)
_same_as("less_equal", "LessOrEqual", 12, 16)
_same_as("log", "Log", 6, 13)
_same_as("matmul", "MatMul", 9, 13)
_same_as("multiply", "Mul", 7, 13, 14)
_same_as("negative", "Neg", 6, 13)
_same_as("logical_not", "Not", 1)
_same_as("logical_or", "Or", 7)
_same_as("nn.relu", "Relu", 6, 13, 14)
_same_as("sigmoid", "Sigmoid", 6, 13)
_same_as("sin", "Sin", 7, 22)
_same_as("sqrt", "Sqrt", 6, 13)
_same_as("subtract", "Sub", 7, 13, 14)
_same_as("tanh", "Tanh", 6, 13)
_same_as("where", "Where", 9, 16)


@converts("Identity", 1, 13, 14, 16, 19, 21, 23, 24, 25)
def identity(g: Graph, x: Tensor) -> Tensor:
    return x


@converts("Cast", 9, 13, 19, 21, 23, 24, 25, 28)
def cast(g: Graph, x: Tensor, *, to: int, **for_8_bit_floats: object) -> Tensor:
    return x.astype(dtype_of(to))


@converts("Erf", 9, 13)
def erf(g: Graph, x: Tensor) -> Tensor:
    return x.astype(x.dtype if is_float(x.dtype) else "float64").apply("erf").astype(x.dtype)


@converts("Reciprocal", 6, 13)
def reciprocal(g: Graph, x: Tensor) -> Tensor:
    return x.like(1).apply("divide", x)


@converts("LeakyRelu", 6, 16)
def leaky_relu(g: Graph, x: Tensor, *, alpha: float) -> Tensor:
    return x.apply("nn.leakyrelu", alpha=alpha)


@converts("Gelu", 20)
def gelu(g: Graph, x: Tensor, *, approximate: str) -> Tensor:
    if approximate not in ("none", "tanh"):
        raise ParseError(f'`approximate` must be "none" or "tanh", but is {approximate!r}.')
    return x.apply("nn.gelu_tanh" if approximate == "tanh" else "nn.gelu")


@converts("Max", 8, 12, 13)
def greatest(g: Graph, *inputs: Tensor) -> Tensor:
    return reduce(Tensor.at_least, inputs)


@converts("Min", 8, 12, 13)
def least(g: Graph, *inputs: Tensor) -> Tensor:
    return reduce(Tensor.at_most, inputs)


@converts("Mod", 10, 13, 28)
def mod(g: Graph, a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return a.apply("mod" if fmod else "floor_mod", b)


@converts("Pow", 7, 12, 13, 15)
def power(g: Graph, base: Tensor, exponent: Tensor) -> Tensor:
    """The two may differ in dtype. The result has that of the base."""
    dtypes = (base.dtype, exponent.dtype)
    if base.dtype == exponent.dtype:
        common = base.dtype
    elif not any(map(is_float, dtypes)):
        common = "int64"
    elif is_float(base.dtype) and _holds(base.dtype, exponent):
        common = base.dtype
    else:
        common = "float32" if all(is_float(x) and bits(x) <= 32 for x in dtypes) else "float64"
    return base.astype(common).apply("power", exponent.astype(common)).astype(base.dtype)


def _holds(dtype: str, x: Tensor) -> bool:
    """Whether `x` is known to be small numbers that lose nothing as this dtype, as 2 is."""
    if x.numbers is None or not (abs(x.numbers.astype("float64")) <= 256).all():
        return False
    return bool((x.numbers.astype(dtype).astype(x.dtype) == x.numbers).all())


@converts("Clip", 11, 12, 13)
def clip(g: Graph, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """If the two bounds cross, the upper one wins, unlike in `R.clip`."""
    low, high = low and low.reshape(), high and high.reshape()
    known = [float(bound.numbers) for bound in (low, high) if bound and bound.numbers is not None]
    if is_float(x.dtype) and len(known) == 2 and known[0] <= known[1]:
        return x.apply("clip", *known)
    x = x.at_least(low) if low else x
    return x.at_most(high) if high else x
