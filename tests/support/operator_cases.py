"""An operator's `Example` as a program, and as the arguments to run it on."""

import re
import textwrap
from dataclasses import dataclass, field

import numpy as np

from explorer.ops import OPERATORS, TensorOperator
from explorer.ops.base import Example
from explorer.ops.operands import Kind
from explorer.ops.values import Shape

TENSOR_OPERATORS = {name: op for name, op in OPERATORS.items() if issubclass(op, TensorOperator)}


def _text(value):
    """Sizes are written as names, where attributes would be quoted."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_text, value))}]"
    return str(value)


@dataclass
class Case:
    name: str
    example: Example
    dtype: str | None = None  # in place of the example's own
    tensors: list = field(default_factory=list)  # a shape or an array for each parameter
    symbols: list = field(default_factory=list)

    def __post_init__(self):
        self.dtype = self.dtype or self.example.dtype
        kinds = OPERATORS[self.name].operand_kinds().values()
        operands = [
            self._operand(*pair) for pair in zip(self.example.operands, kinds, strict=False)
        ]
        attributes = [f"{key}={value!r}" for key, value in self.example.attributes.items()]
        self.call = f"R.{self.name}({', '.join(operands + attributes)})"

    def _operand(self, value, kind):
        if kind is Kind.TENSORS:
            return _text([self._operand(item, Kind.TENSOR) for item in value])
        sizes = value if isinstance(value, tuple) else [value]
        self.symbols = list(dict.fromkeys(self.symbols + [n for n in sizes if isinstance(n, str)]))
        if kind in (Kind.TENSOR, Kind.TENSOR_OR_SCALAR) and isinstance(value, tuple | np.ndarray):
            self.tensors.append(value)
            return f"x{len(self.tensors) - 1}"
        return _text(value)

    def __str__(self):
        return f"{self.call} on {', '.join(f'{dtype}{shape}' for shape, dtype in self.types())}"

    def types(self, sizes=None):
        """The shape and dtype of each tensor parameter."""
        return [
            (x.shape, x.dtype.name)
            if isinstance(x, np.ndarray)
            else (tuple((sizes or {}).get(n, n) for n in x), self.dtype)
            for x in self.tensors
        ]

    def function(self, name="main", sizes=None, annotations=None):
        """With `sizes` the shapes are static. Otherwise a last parameter defines the symbols."""
        annotations = annotations or [f"R.Tensor{type!r}" for type in self.types(sizes)]
        params = [f"x{i}: {annotation}" for i, annotation in enumerate(annotations)]
        if self.symbols and not sizes:
            params.append(f"sizes: R.Shape({self.symbols!r})")
        call = self.call
        if sizes:
            call = re.sub(r"(?<![\w'.])[a-z](?![\w'=])", lambda m: str(sizes.get(m[0], m[0])), call)
        declared = "".join(f"    {n} = T.int64()\n" for n in ([] if sizes else self.symbols))
        body = f"{declared}    result = {call}\n    return result\n"
        return f"@R.function\ndef {name}({', '.join(params)}):\n{body}"

    def arguments(self, sizes, draw, static=False):
        """`draw(shape, dtype)` makes the tensors that the example leaves open."""
        typed = zip(self.tensors, self.types(sizes), strict=True)
        arrays = [x if isinstance(x, np.ndarray) else draw(*type) for x, type in typed]
        if self.symbols and not static:
            return [*arrays, Shape(sizes[n] for n in self.symbols)]
        return arrays


def module_of(functions):
    return "@I.ir_module\nclass Module:\n" + textwrap.indent("".join(functions), "    ")


def examples():
    return [Case(name, example) for name, op in TENSOR_OPERATORS.items() for example in op.examples]


def ordinary(seed):
    """Draws modest values. Integers are never zero, so that they can divide."""
    rng = np.random.default_rng(seed)

    def draw(shape, dtype):
        if dtype.startswith("float"):
            return np.asarray(rng.normal(0, 1.5, shape), dtype)
        if dtype == "bool":
            return np.asarray(rng.random(shape) < 0.6)
        signs = 1 if dtype.startswith("u") else rng.choice([1, 1, -1], shape)
        return np.asarray(rng.integers(1, 7, shape) * signs, dtype)

    return draw


def extreme(seed):
    """Draws ordinary values, mixed with those at the edges of the dtype."""
    rng, plain = np.random.default_rng(seed), ordinary(seed)

    def draw(shape, dtype):
        if dtype == "bool":
            return plain(shape, dtype)
        if dtype.startswith("float"):
            edges = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, 2.5], dtype)
        else:
            edges = np.array([np.iinfo(dtype).min or 1, np.iinfo(dtype).max, 64, 1], dtype)
        return np.where(rng.random(shape) < 0.3, rng.choice(edges, shape), plain(shape, dtype))

    return draw
