"""Graphs over the whole operator table, in every dtype, with kernels and the layers of models."""

import contextlib
import itertools
import math
import re
import textwrap

import numpy as np

import explorer as ex
from explorer.ir.types import TensorType, TupleType
from explorer.ops.base import Example
from explorer.pipeline.verify.terms import family_of
from tests.hunt.flow import doubled_in_place
from tests.hunt.stages import ALL_DTYPES, RandomStages
from tests.support.operator_cases import TENSOR_OPERATORS, Case
from tests.support.operator_sweeps import SWEEPS, Dice
from tests.support.random_graphs import RandomGraph, Value, dims
from tests.support.random_programs import KERNELS

_MOST_ELEMENTS = 700  # of an operand, when its symbolic sizes are 4
_STAND_INS = (11, 13, 19, 23, 29, 31)  # for symbolic sizes, where a sweep wants numbers
_ELEMENTWISE = ("unary", "binary", "activations")


def graph_program(rng):
    while True:
        text = WideGraph(rng.getrandbits(32), rng.randint(1, 4)).text
        with contextlib.suppress(ex.ShapeError):  # some operators need their sizes stated
            if "hunt.same" not in text or ex.parse(text):
                return text


def type_variables(names):
    return "".join(f'{name} = TypeVar("{name}")\n' for name in names)


class FittedDice(Dice):
    """Makes a sweep choose its attributes for a shape that is given."""

    given = ()

    def shape(self, least_rank=1):
        given, self.given = self.given, ()
        return given if len(given) >= max(least_rank, 1) else super().shape(least_rank)


class WideGraph(RandomGraph):
    SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 8, 17, "n", "n", "n", "m", "m")
    DTYPES = ("float32",) * 12 + ("float64", "float16", "int32", *ALL_DTYPES)

    def __init__(self, seed, size):
        self.symbols, self.kernels, self.constants = ["n", "m"], [], 0
        self.overwrites = seed % 10 == 0
        super().__init__(seed, size)

    def makers(self):
        layers = (self.attention, self.batch_norm, self.projections, self.transposes)
        return (
            *super().makers(),
            *layers,
            *(self.forget, self.forget, self.uncertain),
            *(self.table,) * 12,
            *(self.swept,) * 7,
            *(self.stages,) * 2,
        )

    def module(self, results):
        params = "".join(f"{p.name}: {p.type}, " for p in self.params)
        lines = [*self.lines, f"return ({', '.join(results)},)"]
        lines = _with_dataflow(lines) if self.random.random() < 0.7 else lines
        body = textwrap.indent("\n".join(lines), "    ")
        header = f'def main(sizes: R.Shape([n, m]), {params}flag: R.Tensor((), "bool")):'
        members = [textwrap.dedent(text) for name, text in KERNELS.items() if name in body]
        members += [*self.kernels, f"@R.function\n{header}\n{body}"]
        members = textwrap.indent("\n".join(members), "    ")
        return f"{type_variables(self.symbols)}@I.ir_module\nclass Module:\n{members}\n"

    def pick(self):
        small = [v for v in self.values if _elements(v.shape) <= _MOST_ELEMENTS]
        if (chosen := super().pick()) in small:
            return chosen
        if not small:
            self.values.append(fresh := self.param(("n", 3), chosen.dtype))
            return fresh
        return self.random.choice(small)

    def partner(self, a):
        return super().partner(a) if a in self.values else self.param(a.shape, a.dtype)

    def param(self, shape, dtype):
        """A parameter or a constant. A size that the body defines can only be broadcast to."""
        known = [1 if "k" in str(size) else size for size in shape]
        if known != list(shape):
            template = f"R.broadcast_to({{}}, {dims(shape)})"
            return self.bind(template, self.param(known, dtype), shape=shape)
        return self.weights(shape, dtype, 0.25) or super().param(shape, dtype)

    def weights(self, shape, dtype, chance=1.0, numbers=(-2, -1, 0, 0.5, 1, 1, 2, 3)):
        is_static = all(isinstance(size, int) for size in shape)
        if not is_static or not 0 < _elements(shape) <= 200 or self.random.random() > chance:
            return None
        if not shape and dtype.startswith("float") and self.random.random() < 0.5:
            numbers = (0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan, 0.1, 1 / 3, 1e-7)
        if dtype.startswith("u"):
            numbers = [abs(number) for number in numbers]
        array = np.reshape(self.random.choices(numbers, k=_elements(shape)), shape)
        return self.constant(array.astype(dtype))

    def constant(self, array):
        self.constants += 1
        numbers = re.sub(r"\b(nan|inf)\b", r'float("\1")', str(array.tolist()))
        self.lines.append(f'c{self.constants} = R.const({numbers}, "{array.dtype}")')
        return Value(f"c{self.constants}", array.shape, array.dtype.name)

    def bind(self, template, *operands, **changes):
        if "{out}" in template or "call_tir" in template:
            return super().bind(template, *operands, **changes)
        # Not every operator takes every dtype.
        if self.inferred(template.format(*(x.name for x in operands)), operands) is None:
            return operands[0]
        value = super().bind(template, *operands, **changes)
        if self.overwrites and self.random.random() < 0.3:
            victim = self.random.choice([x for x in (*operands, value) if x.name[0] != "c"])
            self.lines.append(f"w{len(self.lines)} = {doubled_in_place(victim.name, victim.type)}")
        return value

    def inferred(self, call, operands):
        """The type of a call, or None if its operands do not suit it."""
        params = "".join(f"{x.name}: {x.type}, " for x in dict.fromkeys(operands))
        header = f"def f(sizes: R.Shape([{', '.join(self.symbols)}]), {params}):"
        text = f"{type_variables(self.symbols)}@R.function\n{header}\n    return {call}"
        try:
            return ex.parse(text)["f"].return_type
        except ex.ShapeError:
            return None

    def apply(self, call, operands):
        """Bind a call whose type only explorer knows. Sizes that it cannot state get symbols."""
        if (type := self.inferred(call, operands)) is None:
            return
        for x in operands:
            self.unused.pop(x.name, None)
        if isinstance(type, TupleType):
            self.lines.append(f"{(whole := f't{len(self.lines)}')} = {call}")
            for index, field in enumerate(type.fields):
                self.typed(f"{whole}[{index}]", field)
        else:
            self.typed(call, type)

    def typed(self, text, type):
        assert isinstance(type, TensorType) and type.ndim >= 0, (text, type)
        shape = [self.size(size) for size in type.shape or [None] * type.ndim]
        value = Value("", tuple(shape), type.dtype)
        if list(map(str, shape)) != list(map(str, type.shape or ())):
            text = f"R.match_cast({text}, {value.type})"
        super().bind(text, value)

    def size(self, size):
        if isinstance(size, int) or str(size) in self.symbols:
            return size if isinstance(size, int) else str(size)
        self.symbols.append(f"k{len(self.symbols)}")
        return self.symbols[-1]

    def table(self, a):
        """Any operator, on the shapes of one of its examples unless it is elementwise."""
        name, op = self.random.choice(list(TENSOR_OPERATORS.items()))
        example = self.random.choice(op.examples)
        if family_of(op.__new__(op)) in _ELEMENTWISE and name not in ("where", "nn.prelu"):
            shapes = iter([a.shape, self.partner(a).shape][:: self.random.choice([1, 1, -1])])
            if len(example.operands) == 1:
                shapes = iter([a.shape])
            is_tensor = [isinstance(x, tuple | np.ndarray) for x in example.operands]
            pairs = zip(example.operands, is_tensor, strict=True)
            operands = [next(shapes, a.shape) if tensor else x for x, tensor in pairs]
            attributes = {"dtype": self.random.choice(ALL_DTYPES)} if name == "astype" else {}
            example = Example(*operands, **example.attributes | attributes)
            return self.call(Case(name, example, a.dtype), {}, a)
        case = Case(name, example, self.random.choice([example.dtype, a.dtype]))
        sizes = {symbol: self.random.choice(["n", "m", 4, 5]) for symbol in case.symbols}
        return self.call(case, sizes, a)

    def swept(self, a):
        """An operator with random attributes."""
        symbolic = dict.fromkeys(size for size in a.shape if isinstance(size, str))
        numbers = dict(zip(symbolic, _STAND_INS, strict=False))
        dice = FittedDice(self.random.getrandbits(32))
        if all(a.shape) and not set(a.shape) & set(_STAND_INS) and len(numbers) == len(symbolic):
            dice.given = tuple(numbers.get(size, size) for size in a.shape)
        name = self.random.choice(list(SWEEPS))
        example = SWEEPS[name](dice, name)
        case = Case(name, example, a.dtype if example.dtype == "float32" else None)
        arrays = [x for x in case.tensors if isinstance(x, np.ndarray)]
        if not any(set(array.shape) & set(_STAND_INS) for array in arrays):
            self.call(case, {number: symbol for symbol, number in numbers.items()}, a)

    def call(self, case, sizes, a):
        """`sizes` says what to put in place of the case's own."""
        operands = []
        for tensor, (shape, dtype) in zip(case.tensors, case.types(sizes), strict=True):
            fitting = [
                v for v in (*self.values, *self.params, a) if (v.shape, v.dtype) == (shape, dtype)
            ]
            fresh = [v for v in fitting if v not in operands or self.random.random() < 0.2]
            if isinstance(tensor, np.ndarray) and tensor.size:
                operands.append(self.constant(tensor))
            else:
                operands.append(fresh[-1] if fresh else self.param(shape, dtype))
        names = {f"x{i}": x.name for i, x in enumerate(operands)}
        if case.name == "reshape" or case.symbols:
            names |= {str(old): str(new) for old, new in sizes.items()}
        call = re.sub(r"(?<![\w'.])\w+(?![\w'=.])", lambda m: names.get(m[0], m[0]), case.call)
        self.apply(call, operands)

    def forget(self, a):
        """The same value, with less in its type. Then an operator on it."""
        rank = self.random.choice([len(a.shape)] * 4 + [-1])
        type = f'R.Tensor(dtype="{a.dtype}", ndim={rank})'
        vague = super().bind(f'R.call_pure_packed("hunt.same", {{}}, ty_args={type})', a)
        self.random.choice([self.binary, self.reduce, self.move, self.swept, self.matmul])(vague)

    def uncertain(self, a):
        """A sum that broadcasts for some values of the symbols, and fails for others."""
        other = [{"n": "m", "m": "n"}.get(size, size) for size in a.shape]
        b = self.param(other, a.dtype)
        self.apply(f"R.add({a.name}, {b.name})", [a, b])

    def stages(self, a):
        if not 0 < len(a.shape) < 4 or not all(a.shape) or a.dtype == "bool":
            return
        name = f"stages{len(self.kernels)}"
        kernel = RandomStages(self.random, a.shape, a.dtype, self.random.randint(1, 2))
        self.kernels.append(kernel.text(name, private=True))
        inputs = [a, *(self.param(x.shape, x.dtype) for x in kernel.inputs[1:])]
        outputs = [Value("", x.shape, x.dtype) for x in kernel.outputs]
        operands = "".join(f"{x.name}, " for x in inputs)
        types = ", ".join(x.type for x in outputs)
        call = f"R.call_tir(Module.{name}, ({operands}), out_ty=[{types}])"
        self.unused.pop(a.name, None)
        if len(outputs) > 1:
            self.lines.append(f"{name}_out = {call}")
        for index, output in enumerate(outputs):
            super().bind(f"{name}_out[{index}]" if len(outputs) > 1 else call, output)

    def attention(self, a):
        if len(a.shape) < 2 or not a.is_float:
            return
        r, (*batch, rows, features) = self.random, a.shape
        keys, width = r.choice(self.SIZES), r.choice(self.SIZES)
        k = self.param((*batch, features, keys), a.dtype)
        scores = self.bind("R.matmul({}, {})", a, k, shape=(*batch, rows, keys))
        if scale := r.choice([None, "multiply", "divide"]):
            factor = r.choice([0.5, 3, -2])
            scores = self.bind(f'R.{scale}({{}}, R.const({factor}, "{a.dtype}"))', scores)
        if r.random() < 0.5:
            scores = self.bind("R.add({}, {})", scores, self.partner(scores))
        weights = self.bind(f"R.nn.softmax({{}}, axis={r.choice([-1, -1, -1, -2])})", scores)
        v = self.param((*batch, keys, width), a.dtype)
        self.bind("R.matmul({}, {})", weights, v, shape=(*batch, rows, width))

    def projection(self, a):
        columns = self.random.choice([1, 2, 3, 9])
        if a.shape and (w := self.weights((a.shape[-1], columns), a.dtype)):
            return self.bind("R.matmul({}, {})", a, w, shape=(*a.shape[:-1], columns))
        return None

    def projections(self, a):
        for _ in range(self.random.randint(2, 3)):
            if (product := self.projection(a)) and self.random.random() < 0.4:
                self.binary(product)

    def batch_norm(self, a):
        self.window(a) if len(a.shape) > 2 and self.random.random() < 0.7 else self.projection(a)
        if len((x := self.values[-1]).shape) < 2 or not x.is_float:
            return
        axis = self.random.choice([1, 1, len(x.shape) - 1, 0])
        if all(stats := [self.weights([x.shape[axis]], x.dtype, 1, (0.5, 1, 3)) for _ in range(4)]):
            flags = ", ".join(f"{key}={self.random.random() < 0.8}" for key in ("center", "scale"))
            call = f"R.nn.batch_norm({{}}, {{}}, {{}}, {{}}, {{}}, {axis}, {flags}, training=False)"
            self.bind(call + "[0]", x, *stats)

    def transposes(self, a):
        order = self.random.sample(range(len(a.shape)), len(a.shape))
        back = self.random.choice([np.argsort(order).tolist(), order])
        for axes in (order, back) if order else ():
            a = self.bind(f"R.permute_dims({{}}, {axes})", a, shape=[a.shape[i] for i in axes])
            if self.random.random() < 0.5:
                self.random.choice([self.unary, self.binary])(a)
                a = self.values[-1] if self.values[-1].shape == a.shape else a


def _elements(shape):
    return math.prod(size if isinstance(size, int) else 4 for size in shape)


def _with_dataflow(lines):
    """Each run of plain bindings becomes a dataflow block."""
    result, done = [], 0
    for is_plain, group in itertools.groupby(lines, lambda x: bool(re.match(r"\w+ = ", x))):
        done += len(run := list(group))
        later = set(re.findall(r"\w+", " ".join(lines[done:])))
        outputs = [name for line in run if (name := line.partition(" ")[0]) in later]
        if is_plain and outputs:
            run = [*run, f"R.output({', '.join(outputs)})"]
            run = ["with R.dataflow():", *(f"    {line}" for line in run)]
        result += run
    return result
