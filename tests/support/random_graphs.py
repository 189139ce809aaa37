"""Seeded random graphs over many operators, dtypes and shapes, to run through the whole compiler.

Inputs are small whole numbers, so most values are exact whatever the order of a sum. Only exact
values reach an operator that jumps, such as a comparison, where rounding would change the answer.
"""

import random
import re
from dataclasses import dataclass, replace

import numpy as np

from tests.support.random_programs import KERNELS


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: str
    exact: bool = True

    @property
    def is_float(self):
        return self.dtype.startswith("float")

    @property
    def type(self):
        return f'R.Tensor({dims(self.shape)}, "{self.dtype}")'


def dims(shape):
    return f"({''.join(f'{d}, ' for d in shape)})"


class RandomGraph:
    """`text` is the module, and `inputs(n, m)` gives arguments for its `main`."""

    SIZES = (1, 2, 3, 5, 8, 17, 33, "n", "n", "m")
    DTYPES = ("float32",) * 5 + ("float64", "int32", "int64", "int8", "uint8")

    def __init__(self, seed, size=10):
        self.seed, self.random = seed, random.Random(seed)
        self.params, self.values, self.lines, self.unused = [], [], [], {}
        rank = self.random.choice([1, 2, 2, 2, 3, 3, 4])
        shape = [self.random.choice(self.SIZES) for _ in range(rank)]
        self.values.append(self.param(shape, self.random.choice(self.DTYPES)))
        while len(self.values) <= size:
            self.random.choice(self.makers())(self.pick())
        self.text = self.module(dict.fromkeys([*self.unused, self.pick().name]))

    def makers(self):
        return (
            *(self.unary, self.binary, self.reduce, self.move) * 3,
            *(self.matmul, self.matmul, self.window, self.normalize, self.select, self.cast),
            *(self.kernel, self.branch, self.gather),
        )

    def module(self, results):
        params = "".join(f"{p.name}: {p.type}, " for p in self.params)
        header = f'def main(sizes: R.Tensor(("n", "m")), {params}flag: R.Tensor((), "bool")):'
        header = re.sub(r"\b([nm]),", r'"\1",', header)
        body = ["n, m = T.int64(), T.int64()", *self.lines, f"return ({', '.join(results)},)"]
        return "\n".join(
            [
                "@I.ir_module\nclass Module:" + "".join(KERNELS.values()),
                f"    @R.function\n    {header}",
                *(f"        {line}" for line in body),
            ]
        )

    def inputs(self, n, m, special=False):
        """With `special`, a few floats are NaN or infinite."""
        rng, arrays = np.random.default_rng([self.seed, n, m]), []
        for p in self.params:
            shape = [{"n": n, "m": m}.get(d, d) for d in p.shape]
            array = np.array(rng.integers(-2, 3, shape)).astype(p.dtype)
            if special and p.is_float and array.size and rng.random() < 0.6:
                array.flat[rng.integers(array.size)] = rng.choice([np.nan, np.inf, -np.inf])
            arrays.append(array)
        return [np.zeros((n, m), "float32"), *arrays, np.array(n % 2 == 1)]

    def param(self, shape, dtype):
        self.params.append(Value(f"p{len(self.params)}", tuple(shape), dtype))
        return self.params[-1]

    def pick(self):
        return self.values[-1] if self.random.random() < 0.65 else self.random.choice(self.values)

    def bind(self, template, *operands, **changes):
        """The result is like the first operand, but for `changes`."""
        changes.setdefault("exact", all(x.exact for x in operands))
        value = replace(operands[0], name=f"v{len(self.values)}", **changes)
        value = replace(value, shape=tuple(value.shape))
        self.lines += template.format(*(x.name for x in operands), out=value.name).split("\n")
        if "{out}" not in template:
            self.lines[-1] = f"{value.name} = {self.lines[-1]}"
        for x in operands:
            self.unused.pop(x.name, None)
        self.values.append(value)
        self.unused[value.name] = None
        return value

    def partner(self, a):
        """A value that broadcasts to `a`: an earlier one if possible."""
        fitting = [
            b
            for b in self.values
            if b.dtype == a.dtype
            and len(b.shape) <= len(a.shape)
            and all(q in (1, p) for p, q in zip(a.shape[::-1], b.shape[::-1], strict=False))
        ]
        if self.random.random() < 0.6:
            return self.random.choice(fitting)
        shape = [self.random.choice([d, d, 1]) for d in a.shape]
        return self.param(shape[self.random.randint(0, len(shape)) :], a.dtype)

    def unary(self, a):
        if a.is_float and self.random.random() < 0.4:
            op = self.random.choice(["tanh({})", "sigmoid({})", "exp(R.tanh({}))", "nn.gelu({})"])
            return self.bind(f"R.{op}", a, exact=False)
        op = self.random.choice(["negative({})", "abs({})", "nn.relu({})", "clip({}, 0, 3)"])
        return self.bind(f"R.{op}", a)

    def binary(self, a):
        op = self.random.choice(["add", "subtract", "multiply", "maximum", "minimum"])
        constant = f'R.{op}({{0}}, R.const(2, "{a.dtype}"))'
        both = [f"R.{op}({{0}}, {{1}})", f"R.{op}({{1}}, {{0}})"]
        self.bind(self.random.choice([constant, *both, *both]), a, self.partner(a))

    def select(self, a):
        if (b := self.partner(a)).exact and a.exact:
            test = self.random.choice(["less", "greater_equal", "equal", "not_equal"])
            self.bind(f"R.where(R.{test}({{0}}, {{1}}), {{0}}, R.negative({{1}}))", a, b)

    def cast(self, a):
        dtype = self.random.choice(self.DTYPES)
        if not a.is_float or dtype == "float32":
            self.bind(
                f'R.astype({{}}, "{dtype}")', a, dtype=dtype, exact=a.exact and "8" in a.dtype
            )

    def reduce(self, a):
        if not (rank := len(a.shape)):
            return
        some = sorted(self.random.sample(range(rank), self.random.randint(1, rank)))
        axes, keep = self.random.choice([[rank - 1], some]), self.random.random() < 0.6
        op = self.random.choice(["sum", "sum", "max", "min", *["mean", "variance"] * a.is_float])
        shape = [1 if i in axes else d for i, d in enumerate(a.shape) if keep or i not in axes]
        exact = a.exact and op not in ("mean", "variance")
        r = self.bind(f"R.{op}({{}}, axis={axes}, keepdims={keep})", a, shape=shape, exact=exact)
        lines_up = all(q in (1, p) for p, q in zip(a.shape[::-1], shape[::-1], strict=False))
        if lines_up and self.random.random() < 0.7:
            self.bind("R.subtract({}, {})", a, r)

    def normalize(self, a):
        if not a.shape:
            return
        axis = self.random.choice([-1, self.random.randrange(len(a.shape))])
        if a.is_float and a.exact and self.random.random() < 0.7:
            op = self.random.choice(["softmax", "log_softmax"])
            self.bind(f"R.nn.{op}({{}}, axis={axis})", a, exact=False)
        else:
            self.bind(f"R.cumsum({{}}, axis={axis})", a)

    def move(self, a):
        shape, rank = list(a.shape), len(a.shape)
        if not rank:
            return self.bind("R.broadcast_to({}, (n, 3))", a, shape=("n", 3))
        axis = self.random.randrange(rank)
        size, order = shape[axis], self.random.sample(range(rank), rank)

        def resized(*new):
            return [*shape[:axis], *new, *shape[axis + 1 :]]

        options = [
            (f"R.permute_dims({{0}}, axes={order})", [shape[i] for i in order]),
            (f"R.flip({{0}}, axis={axis})", shape),
            (f"R.reshape({{0}}, {dims(shape[::-1])})", shape[::-1]),
            *[(f"R.expand_dims({{0}}, axis={axis})", resized(1, size))] * (rank < 4),
            *[("R.tril({0}, 1)", shape)] * (rank > 1),
        ]
        if isinstance(size, int) and size < 40:
            twice, half = resized(2 * size), resized((size + 1) // 2)
            options += [
                (f"R.concat(({{0}}, R.abs({{0}})), axis={axis})", twice),
                (f"R.repeat({{0}}, 2, axis={axis})", twice),
                (f"R.strided_slice({{0}}, axes=[{axis}], begin=[0], end=[99], strides=[2])", half),
                *[(f"R.split({{0}}, 2, axis={axis})[1]", half)] * (size % 2 == 0),
            ]
        template, result = self.random.choice(options)
        return self.bind(template, a, shape=result)

    def gather(self, a):
        if a.shape and isinstance(size := a.shape[-1], int):
            indices = [self.random.randrange(size) for _ in range(3)]
            template = f'R.take({{}}, R.const({indices}, "int64"), axis={len(a.shape) - 1})'
            self.bind(template, a, shape=(*a.shape[:-1], 3))

    def matmul(self, a):
        if not a.shape:
            return
        (*rows, inner), columns = a.shape, self.random.choice(self.SIZES)
        way = self.random.randrange(4)
        if way == 0 and len(a.shape) == 2:
            self.bind("R.matmul({0}, R.permute_dims({0}))", a, shape=rows * 2)
        elif way == 1:
            b = self.param((columns, inner), a.dtype)
            self.bind("R.matmul({}, R.permute_dims({}))", a, b, shape=(*rows, columns))
        else:
            b = self.param((*rows[:-1] * (way == 2), inner, columns), a.dtype)
            self.bind("R.matmul({}, {})", a, b, shape=(*rows, columns))

    def window(self, a):
        rank = len(a.shape) - 2
        if rank < 1 or not a.is_float or not all(isinstance(d, int) for d in a.shape[1:]):
            return
        stride, channels = self.random.choice([1, 2]), self.random.choice([1, 3, 8, 17])
        options = f"strides={[stride] * rank}, padding={[1] * rank}"
        image = [(d - 1) // stride + 1 for d in a.shape[2:]]
        if self.random.random() < 0.7:
            w = self.param((channels, a.shape[1], *[3] * rank), a.dtype)
            shape = (a.shape[0], channels, *image)
            self.bind(f"R.nn.conv{rank}d({{}}, {{}}, {options})", a, w, shape=shape)
        else:
            template = f"R.nn.max_pool{rank}d({{}}, pool_size={[3] * rank}, {options})"
            self.bind(template, a, shape=(*a.shape[:2], *image))

    def kernel(self, a):
        if len(a.shape) == 2 and a.dtype == "float32":
            b = self.bind(f"R.call_tir(Module.twice, ({{}},), out_ty={a.type})", a)
            if self.random.random() < 0.6:
                self.unary(b)
                self.bind(f"R.call_tir_inplace(Module.bump, ({{}},), [0], {a.type})", b)

    def branch(self, a):
        if self.random.random() < 0.5:
            template = "if flag:\n    {out} = R.abs(R.add({0}, {1}))\nelse:\n    {out} = {0}"
        else:
            template = (
                f"@R.function\ndef f{{out}}(a: {a.type}):\n    return R.abs(R.add(a, {{1}}))\n"
                "{out} = f{out}({0})"
            )
        self.bind(template, a, self.partner(a))
