"""Seeded inputs for a program, at sizes of the user's choosing."""

import reprlib
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from explorer.analysis.shapes import satisfying_sizes, summarize
from explorer.diagnostics import RunError, did_you_mean
from explorer.interpreter.scalars import numpy_type
from explorer.interpreter.values import Sizes, size_of
from explorer.ir import dtypes
from explorer.ir.inference import signature_of
from explorer.ir.module import Module
from explorer.ir.types import PrimType, ShapeType, StringType, TensorType, TupleType, Type
from explorer.ir.walk import names_in_type
from explorer.ops.values import Shape
from explorer.symbolic import Dim, Symbol

DEFAULT_SIZE = 6
MAX_ELEMENTS = 1 << 27


def default_sizes(module: Module, entry: str | None = None) -> dict[str, int]:
    """A value for each symbolic size of the entry function, such that its checks pass."""
    name = module.entry(entry)
    types = signature_of(module[name]).params or ()
    wishes = {size.name: DEFAULT_SIZE for type in types for size in names_in_type(type)}
    return satisfying_sizes(module, name, wishes)


def check_size_table(sizes: object) -> None:
    if not isinstance(sizes, Mapping):
        message = f"`sizes` must be a dict from names to integers, but is {reprlib.repr(sizes)}."
        raise RunError(message, hint='Name each size, as in sizes={"n": 8}.')


def check_sizes(module: Module, entries: Iterable[str], sizes: Mapping[str, int]) -> None:
    """Refuse a size that the user chose, if it is not one."""
    known = {name for entry in entries for name in default_sizes(module, entry)}
    for name, size in sizes.items():
        if name not in known:
            hint = did_you_mean(str(name), known) or "All the program's sizes are fixed."
            raise RunError(f"The program has no size `{name}`.", hint=hint)
        if not isinstance(size, Integral) or size < 0:
            raise RunError(f"The size `{name}` must be an integer from 0 up, but is {size!r}.")


def seeded_inputs(
    module: Module,
    sizes: Mapping[str, int],
    seed: int,
    entry: str | None = None,
    without: Collection[str] = (),
) -> dict[str, Any]:
    """A value for each parameter, by name. Sizes that are not given take their defaults."""
    function = module[module.entry(entry)]
    chosen = default_sizes(module, entry) | dict(sizes)
    types = signature_of(function).params or ()
    symbols = (name for type in types for name in names_in_type(type) if isinstance(name, Symbol))
    values: Sizes = {symbol: chosen[symbol.name] for symbol in symbols}
    rng = np.random.default_rng(seed)

    def extents(dims: tuple[Dim, ...] | None, ndim: int) -> list[int]:
        if dims is None:
            return [DEFAULT_SIZE] * (ndim if ndim >= 0 else 1)
        return [size_of(dim, values) for dim in dims]

    def make(name: str, type: Type) -> Any:
        match type:
            case TensorType(shape, dtype, ndim):
                return random_array(rng, name, extents(shape, ndim), dtype or "float32")
            case ShapeType(dims, ndim):
                return Shape(extents(dims, ndim))
            case PrimType(dtype) if dtypes.is_integer(dtype):
                return numpy_type(dtype)(chosen.get(name, DEFAULT_SIZE))
            case PrimType(dtype):
                return random_array(rng, name, [], dtype)[()]
            case TupleType(fields):
                return tuple(make(name, field) for field in fields)
            case StringType():
                return name
        hint = "Call the step's run method with arguments of your own."
        raise RunError(f"No input can be made up for `{name}`, which is {type}.", hint=hint)

    params = getattr(function, "params", ())

    def sized(name: str, type: Type) -> Type:
        """Sizes that the signature leaves open have names in the analysis, and so sliders."""
        if isinstance(type, TensorType) and type.shape is None:
            shape = summarize(module, module.entry(entry)).concrete(name, chosen)
            if shape is not None:
                return TensorType(
                    tuple(DEFAULT_SIZE if n is None else n for n in shape), type.dtype
                )
        return type

    pairs = zip(params, types, strict=True)
    return {p.name: make(p.name, sized(p.name, t)) for p, t in pairs if p.name not in without}


def random_array(rng: np.random.Generator, name: str, shape: list[int], dtype: str) -> Any:
    if min(shape, default=0) < 0 or np.prod(shape, dtype=float) > MAX_ELEMENTS:
        hint = f"Choose sizes that give between 0 and {MAX_ELEMENTS:,} elements."
        raise RunError(f"`{name}` would have the shape {tuple(shape)}.", hint=hint)
    if dtypes.is_float(dtype):
        # Scaled as weights are, so that sums stay near 1 and a softmax is not all 0s and 1s.
        scale = max(*shape, 1) ** -0.33 if len(shape) > 1 else 1.0
        return np.asarray(rng.standard_normal(shape) * scale).astype(numpy_type(dtype))
    # Small and positive, so that they also serve as indices and divisors.
    return np.asarray(
        rng.integers(0 if dtype == "bool" else 1, 2 if dtype == "bool" else 4, shape)
    ).astype(dtype)
