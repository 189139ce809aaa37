"""Arguments for any program, made from its signature. They survive edits to the program."""

import zlib
from dataclasses import dataclass

import numpy as np

from explorer.interpreter.values import size_of
from explorer.ir.inference import signature_of
from explorer.ir.types import PrimType, ShapeType
from explorer.ir.walk import names_in_type
from explorer.ops.values import Shape
from explorer.pipeline.verify.cases import flavoured, integers
from tests.support.operator_cases import ordinary

PLAIN = ("whole", "whole", "ordinary", "positive")
SPECIAL = ("special", "special", "special", "ties", "extreme", "large", "small", "mixed", "zeros")


@dataclass(frozen=True)
class Inputs:
    """`n` and `m` are the symbolic sizes. "whole" numbers keep most arithmetic exact."""

    n: int
    m: int
    flavour: str
    seed: int

    def arguments(self, module):
        """By name. A parameter keeps its value when another is removed."""
        function = module["main"]
        types = signature_of(function).params
        symbols = (name for type in types for name in names_in_type(type))
        sizes = {symbol: self.n if symbol.name == "n" else self.m for symbol in symbols}
        pairs = zip(function.params, types, strict=True)
        return {param.name: self._value(param.name, type, sizes) for param, type in pairs}

    def _value(self, name, type, sizes):
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        if isinstance(type, ShapeType):
            return Shape(size_of(size, sizes) for size in type.dims)
        if isinstance(type, PrimType):
            info = np.iinfo(type.dtype)
            ends = [] if self.flavour in PLAIN else [-1, info.min, info.max]
            return info.dtype.type(rng.choice([0, 1, 2, 3, 5, *ends]))
        if name == "flag":
            return np.array(self.seed % 2 == 1)
        shape = (self.m, 3) if type.shape is None else [size_of(d, sizes) for d in type.shape]
        return self._flavoured(ordinary(rng)(tuple(shape), type.dtype), rng)

    def _flavoured(self, x, rng):
        if x.dtype.kind == "f" and self.flavour == "whole":
            return np.asarray(np.round(x) + 0, x.dtype)
        if x.dtype.kind == "f":
            with np.errstate(all="ignore"):
                return flavoured(x, self.flavour, rng)
        ranges = {"special": None, "extreme": None, "large": (-999, 999), "ties": (-1, 2)}
        if x.dtype.kind in "iu" and self.flavour in ranges:
            return integers(x, ranges[self.flavour], rng)
        return x


def random_inputs(rng, may_be_large):
    """One small and plain, one small with special values, and one at awkward sizes."""
    seed, small = rng.getrandbits(24), (1, 2, 3, 3, 4, 5)
    awkward = [rng.choice([0, 0, 1, 1, 7, 8, 9, 17, 33]), rng.choice([0, 1, 2, 3, 9])]
    if may_be_large and rng.random() < 0.25:  # several tiles, and enough work to wake threads
        awkward = [rng.choice([67, 131, 260]), rng.choice([2, 25, 35])]
    return (
        Inputs(rng.choice(small[1:]), rng.choice(small[1:]), rng.choice(PLAIN), seed),
        Inputs(rng.choice(small), rng.choice(small), rng.choice(SPECIAL), seed + 1),
        Inputs(*rng.sample(awkward, 2), rng.choice(PLAIN), seed + rng.randrange(2, 4)),
    )
