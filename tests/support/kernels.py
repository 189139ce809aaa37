"""Kernels as text, seeded random ones too, and the checks that every program must pass."""

import pytest

import explorer as ex
from tests.support.oracle import assert_same_as_tvm, tvm_parse

SIGNATURE = (
    '@T.prim_func(s_tir=True)\ndef main(F: T.Buffer((8, 8), "float32"), '
    'G: T.Buffer((T.int64(8), n), "float32"), H: T.Buffer((8,), "float16"), '
    'D: T.Buffer((8,), "float64"), B: T.Buffer((8,), "int8"), U: T.Buffer((8,), "uint8"), '
    'W: T.Buffer((8,), "uint32"), P: T.Buffer((8,), "bool"), k: T.int32, m: T.int64):\n'
)


def kernel(*lines):
    """A kernel with parameters of many dtypes around these lines."""
    return 'n = TypeVar("n")\n' + SIGNATURE + "".join(f"    {line}\n" for line in lines)


class RandomKernel:
    """Text that TVM accepts. It is for reading, not for running: indices go out of range."""

    def __init__(self, rng):
        self.rng = rng
        self.count = 0

    def text(self):
        return kernel(*self.body(["k"], 3))

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def index(self, names):
        a, b = self.rng.choice(names), self.rng.choice(names)
        forms = [a, a, a, "0", "2", f"{a} + 1", f"{a} - 1", f"{a} * 4 + {b}", f"{a} + {b}"]
        forms += [f"T.truncmod({a}, 3)", f"T.int64({a})", f"B[{a}]", f"{a} * 4"]
        return self.rng.choice([*forms, f"1 + {a}", f"{a} // 2", f"T.min({a}, 7)", f"{a} - {b}"])

    def integer(self, names, depth):
        pick = self.rng.choice
        if depth == 0:
            loads = [f"{buffer}[{self.index(names)}]" for buffer in "BUW"]
            return pick([*names, *names, "m", "n", *loads, "T.int64(3)", "T.int32(1)", "T.int8(2)"])
        a, b = self.integer(names, depth - 1), self.integer(names, self.rng.randrange(depth))
        number = pick(["0", "1", "2", "7"])
        divisor = pick(["1", "2", "3", "k", "m"])
        return pick(
            [
                *(f"({a} {op} {pick([b, b, number])})" for op in "+*"),
                f"({pick(['k', 'm', 'B[k]', 'W[k]'])} {pick('&|^')} {pick([a, number])})",
                f"({pick([b, number])} {pick('+*')} {a})",
                f"(T.int64({a}) - {b})",
                f"({a} {pick(['//', '%'])} {divisor})",
                f"T.{pick(['truncdiv', 'truncmod', 'floordiv', 'ceildiv'])}({a}, {divisor})",
                f"T.{pick(['min', 'max'])}({a}, {pick([b, number])})",
                f"T.{pick(['Add', 'Mul', 'Sub', 'Min'])}(T.int32({a}), {number})",
                f"T.if_then_else({self.condition(names, depth - 1)}, {a}, {b})",
                f'T.Cast("{pick(["int32", "int64"])}", {self.real(names, depth - 1)})',
                f"T.abs({a})",
                f"(~{a})",
                f"(k << {number})",
            ]
        )

    def real(self, names, depth):
        pick = self.rng.choice
        if depth == 0:
            i, j = self.index(names), self.index(names)
            literals = ["T.float32(0.1)", "T.float64(-2.25)", "T.float16(3.5)"]
            return pick([f"F[{i}, {j}]"] * 4 + [f"G[{i}, {j}]", f"H[{i}]", f"D[{i}]", *literals])
        a, b = self.real(names, depth - 1), self.real(names, self.rng.randrange(depth))
        other = pick([b, b, "2", "0.5", "k"])
        return pick(
            [
                *(f"({a} {op} {other})" for op in "+-*"),
                f"({a} / {pick(['F[0, k]', '3', 'H[k]'])})",
                f"({other} {pick('+-*')} {a})",
                f"(-{a})",
                f"T.{pick(['exp', 'sqrt', 'tanh'])}({a})",
                f"T.{pick(['floor', 'abs'])}(H[k] + {a})",  # TVM folds these on a literal
                f"T.{pick(['max', 'min', 'pow'])}({a}, {other})",
                f"T.if_then_else({self.condition(names, depth - 1)}, {a}, {b})",
                f"T.float32({self.integer(names, 0)})",
                f'T.Cast("float64", {a})',
            ]
        )

    def condition(self, names, depth):
        pick = self.rng.choice
        if depth == 0:
            return pick([f"P[{self.index(names)}]", f"{pick(names)} < 3"])
        a, b = self.condition(names, depth - 1), self.condition(names, 0)
        x, order = self.integer(names, depth - 1), pick(["<", "<=", ">", ">="])
        return pick(
            [
                f"({a} {pick(['and', 'or'])} {b})",
                f"({b} {pick(['and', 'or'])} {a})",
                f"(not {a})",
                f"(k + {x} {order} {pick(['2', self.integer(names, 0)])})",
                f"({x} {pick(['==', '!='])} 2)",
                f"({self.real(names, depth - 1)} {order} {pick(['H[k]', 'F[k, k]'])})",
                f"(H[k] {order} {pick(['1', '0.5'])})",
                f"(({a}) == ({b}))",
            ]
        )

    def body(self, names, depth):
        lines, names = [], list(names)
        for _ in range(self.rng.choice([1, 1, 2, 3])):
            lines += self.statement(names, depth)
        return lines

    def statement(self, names, depth):
        pick = self.rng.choice
        kind = pick(["store", "let", "loop", "block", "block", "block", "if"]) if depth else "store"
        if kind == "store":
            target = pick([f"F[{self.index(names)}, {self.index(names)}]", f"D[{pick(names)}]"])
            return [f"{target} {pick(['=', '=', '+='])} {self.real(names, pick([0, 1, 2]))}"]
        if kind == "let":
            name = self.name("x")
            # Inside a block, TVM reads only the first form.
            form = pick([": T.let", "", ": T.float32"]) if names[0] == "k" else ": T.let"
            line = f"{name}{form} = {self.real(names, 1)}"
            return [line, f"D[0] = {name}"]
        if kind == "if":
            lines = [f"if {self.condition(names, 1)}:", *_indented(self.body(names, depth - 1))]
            return lines + pick([[], ["else:", *_indented(self.body(names, depth - 1))]])
        i, j = self.name("i"), self.name("j")
        if kind == "loop":
            loop = pick(["range", "T.serial", "T.parallel", "T.unroll", "T.vectorized"])
            bounds = pick(["4", "4", "n", "1, 5", "k", f"{names[-1]}, {names[-1]} + 4", "2, k"])
            return [f"for {i} in {loop}({bounds}):", *_indented(self.body([*names, i], depth - 1))]
        vi, vj = f"v{i}", f"v{j}"
        head = pick(
            [
                [f'{vi}, {vj} = T.axis.remap("SR", [{i}, {j}])'],
                [f"{vi} = T.axis.spatial(32, {i} * 4 + {j})", f"{vj} = T.axis.reduce(4, {j})"],
            ]
        )
        head += pick([[], [], [f"T.where({i} + {j} < 9)"]])
        head += pick([[], ["with T.init():", f"    D[{vi}] = 0"]])
        block = [f'with T.sblock("b{i}"):', *_indented(head + self.body([vi, vj], depth - 1))]
        return [f"for {i}, {j} in T.grid(8, 4):", *_indented(block)]


def _indented(lines):
    return [f"    {line}" for line in lines]


def assert_reads_back(module):
    text = module.script()
    again = ex.parse(text)
    ex.assert_structural_equal(again, module)
    assert again.script() == text


def assert_agrees_with_tvm(text):
    """We read `text` and our own print of it alike, and so does TVM."""
    module = ex.parse(text)
    assert_reads_back(module)
    is_lone = "ir_module" not in text
    assert_same_as_tvm(module[module.entry()] if is_lone else module, tvm_parse(text))
    return module


def cases(path):
    """The programs of a file in which each follows a line `## name`."""
    parts = (part.partition("\n") for part in path.read_text().split("## ")[1:])
    return [pytest.param(text, id=name) for name, _, text in parts]
