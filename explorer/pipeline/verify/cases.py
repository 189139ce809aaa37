"""Which inputs to try: the sizes and the values at which compilers go wrong."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.analysis.shapes import satisfying_sizes
from explorer.ir.inference import signature_of
from explorer.ir.module import Module
from explorer.ir.types import PrimType, TensorType, Type
from explorer.pipeline.inputs import default_sizes

_ODD = (5, 3, 7, 11, 9, 13, 15, 17)
_EVEN = (2, 4, 6, 8, 10, 12)
_ABOVE_A_TILE = (67, 35, 19, 21, 23, 25)
_LONG = 261


@dataclass(frozen=True)
class Recipe:
    """`flavour` is a key of `STORIES`. `unfit` sizes break a constraint on purpose.

    Lone booleans, which choose branches, are the bits of `flags`.
    """

    sizes: Mapping[str, int]
    flavour: str
    seed: int
    flags: int = 0
    unfit: bool = False


STORIES = {
    "ordinary": "random values",
    "positive": "positive values",
    "special": "NaN, infinities and signed zeros",
    "small": "values near zero",
    "large": "large values",
    "ties": "ties and signed zeros",
    "zeros": "nothing but zeros",
    "mixed": "small values beside large ones",
    "extreme": "the extremes of each dtype",
}


def recipes(module: Module, entry: str, seed: int, chosen: Mapping[str, int]) -> Iterator[Recipe]:
    """The most telling come first, since a large program affords only a few."""
    names = [*default_sizes(module, entry)]

    def wish(values: tuple[int, ...], **others: int) -> dict[str, int]:
        wishes = dict(zip(names, itertools.cycle(values))) | others
        return wishes | {name: size for name, size in chosen.items() if name in names}

    odd, even = wish(_ODD), wish(_EVEN)
    plan = [(odd, "ordinary"), (odd, "special"), (wish((1,)), "ordinary")]
    plan += [(wish(_ABOVE_A_TILE), "ordinary"), (odd, "small"), (even, "positive")]
    plan += [(wish(_ODD, **{name: 0}), "ordinary") for name in names[:3]]
    plan += [(even, "ties"), (odd, "extreme"), (even, "large"), (odd, "mixed"), (even, "zeros")]
    plan += [(wish(_EVEN, **{name: _LONG}), "positive") for name in names[-2:]]
    plan += [(wish(_EVEN, **{name: 1}), "ordinary") for name in names[:3] if len(names) > 1]
    plan += [(even, "special"), (odd, "ties"), (even, "extreme"), (wish((16, 32, 8)), "ordinary")]
    tried: list[Recipe] = []
    unfit: list[dict[str, int]] = []
    for wishes, flavour in plan:
        sizes = satisfying_sizes(module, entry, wishes)
        if sizes != wishes and wishes not in unfit:
            unfit.append(wishes)
        if sum((old.sizes, old.flavour) == (sizes, flavour) for old in tried) < 2:
            tried.append(Recipe(sizes, flavour, seed * 1000 + len(tried), ~len(tried)))
            yield tried[-1]
    yield from (Recipe(wishes, "ordinary", seed, -1, unfit=True) for wishes in unfit[:4])
    if any(map(_is_flag, signature_of(module[entry]).params or ())):
        yield from (replace(recipe, flags=~recipe.flags) for recipe in tried[:6])


def _is_flag(type: Type) -> bool:
    return type in (PrimType("bool"), TensorType((), "bool"), TensorType((1,), "bool"))


def flavoured(x: Any, flavour: str, rng: np.random.Generator) -> Any:
    """Ordinary random floats, turned into those of a flavour."""
    info = np.finfo(x.dtype)
    digits = 1 if x.dtype == "float16" else 3
    match flavour:
        case "positive":
            x = np.abs(x) + 0.1
        case "small":
            x = x * 10.0**-digits
        case "large":
            x = x * 10.0**digits
        case "mixed":
            x = x * 10.0 ** rng.integers(-2 * digits, 2 * digits + 1, x.shape)
        case "ties":
            x = rng.choice([-2, -1, -0.5, -0.0, 0.0, 0.5, 1, 2.5], x.shape)
        case "zeros":
            x = np.zeros_like(x)
        case "special":
            x = _sprinkled(x, [np.nan, np.inf, -np.inf, -0.0, 0.0], rng)
        case "extreme":
            x = _sprinkled(x, [info.max, -info.max, info.tiny, info.smallest_subnormal], rng)
    return np.asarray(x, info.dtype)


def integer_ranges(flavour: str) -> list[tuple[int, int] | None]:
    """Ranges to try, boldest first, until the source takes them as its indices and divisors.

    None stands for the extremes of the dtype.
    """
    modest: list[tuple[int, int] | None] = [(1, 3), (0, 1), (0, 0), (1, 1)]
    if flavour in ("special", "extreme"):
        return [None, (-9, 9), *modest]
    if flavour in ("large", "mixed"):
        return [(-1000, 1000), (1, 1000), (-9, -1), *modest]
    if flavour in ("ties", "small"):
        return [(-3, 3), (0, 2), *modest]
    return [(0, 0), *modest] if flavour == "zeros" else modest


def integers(like: Any, bounds: tuple[int, int] | None, rng: np.random.Generator) -> Any:
    info = np.iinfo(like.dtype)
    if bounds is None:
        # Odd and of full width, so that no float holds them and none is a zero divisor.
        x = rng.integers(info.min, info.max, like.shape, like.dtype, endpoint=True) | 1
        return _sprinkled(np.asarray(x), [info.max, info.min or 1, 1], rng)
    low, high = (min(max(end, info.min), info.max) for end in bounds)
    return np.asarray(rng.integers(low, high, like.shape, like.dtype, endpoint=True))


def _sprinkled(x: Any, values: list[Any], rng: np.random.Generator) -> Any:
    """Each value once at most, so that sums are not all NaN."""
    flat = np.array(x).reshape(-1)
    count = min(len(values), flat.size if flat.size < 4 else flat.size - 1)
    if flat.size > 4 or rng.random() < 0.75:
        places: Any = rng.choice(flat.size, count, replace=False) if count else []
        flat[places] = rng.permutation(np.array(values, x.dtype))[:count]
    return flat.reshape(x.shape)
