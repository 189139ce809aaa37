"""Seeded kernels with loops of every kind, and indices that are sometimes out of bounds."""

import random
import textwrap

import numpy as np

from tests.support.native import kernel_text

INTEGERS = ("int8", "uint8", "int16", "int32", "uint32", "int64", "uint64")
SIZES = (0, 1, 2, 3, 7, 8, 9, 16, 17, 21, 35)


class RandomKernel:
    """Stores go to `C`, `D` and scratch. A parallel loop gives each iteration a row of `C`."""

    DTYPES = INTEGERS

    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.index_dtype = r.choice(("int32", "int64"))
        self.dtype = r.choice(self.DTYPES)
        self.n, self.m = (r.choice((name, name, str(r.choice(SIZES[1:])))) for name in "nm")
        self.shapes = {"A": (self.n, self.m), "B": (self.m,), "C": (self.n, self.m), "D": (self.m,)}
        self.daring = r.choice((0, 0, 0.03, 0.15))
        self.loops, self.lets, self.row, self.count = [], [], None, 0
        params = [f"{name}:{self.dtype}[{','.join(shape)}]" for name, shape in self.shapes.items()]
        body = self.body(0)
        signature = " ".join([*params, f"s:{self.index_dtype}"])
        self.text = kernel_text(signature, body, size_dtype=self.index_dtype)

    def arguments(self):
        r = self.random
        sizes = {x: int(x) if x.isdigit() else r.choice(SIZES) for x in (self.n, self.m)}
        numbers = np.random.default_rng(r.getrandbits(32))
        shapes = [[sizes[size] for size in self.shapes[name]] for name in "ABCD"]
        limit = 2 ** (int(self.index_dtype[3:]) - 1)
        scalar = r.choice((0, 1, 2, 3, 5, -1, limit - 1, -limit))
        return [*(numbers.integers(-9, 40, shape).astype(self.dtype) for shape in shapes), scalar]

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def any_index(self, depth=0):
        r = self.random
        leaves = [var for var, _ in self.loops] * 3 + self.lets + ["s", self.n, self.m]
        if depth > 1 or r.random() < 0.25:
            leaf = r.choice(leaves)
            return f"T.{self.index_dtype}({leaf})" if leaf.isdigit() else leaf
        a, b, c = self.any_index(depth + 1), self.any_index(depth + 1), r.choice((1, 2, 3, 4, 8))
        narrow = r.choice(("int8", "uint8", "int32"))
        return r.choice(
            (
                *(f"({a} + {b})", f"({a} - {b})", f"({a} + {c})", f"({a} - {c})"),
                *(f"({a} * {c} + {b})", f"({a} // {c})", f"({a} % {c})", f"({a} * {b})"),
                *(f"T.min({a}, {b})", f"T.max({a}, {b})", f"T.truncmod({a}, {c + 1})"),
                f"({a} // T.max({b}, 1))",
                f'T.Cast("{self.index_dtype}", T.Cast("{narrow}", {a} * 37))',
            )
        )

    def index(self, size, guards):
        r = self.random
        matching = [var for var, extent in self.loops if extent == size]
        if r.random() < self.daring:
            return r.choice((self.any_index(), *(f"{var} + 1" for var in matching)))
        if matching and r.random() < 0.8:
            return r.choice((matching[-1],) * 5 + (f"{size} - 1 - {matching[0]}",))
        index = r.choice((self.any_index(), self.any_index(1), *matching))
        if r.random() < 0.5:
            guards += [f"0 <= {index}", f"{index} < {size}"]
            return index
        if not size.isdigit():
            guards.append(f"{size} > 0")
        clamps = (f"T.min(T.max({index}, 0), {size} - 1)", f"T.max(T.min({index}, {size} - 1), 0)")
        return r.choice((f"{index} % {size}", *clamps))

    def access(self, name):
        guards = []
        indices = [self.index(size, guards) for size in self.shapes[name]]
        if name == "C" and self.row:
            indices[0] = self.row
        return f"{name}[{', '.join(indices)}]", " and ".join(guards)

    def value(self, depth=0):
        r, one = self.random, f"T.{self.dtype}(1)"
        if depth > 1 or r.random() < 0.4:
            if r.random() < 0.2:
                return f'T.Cast("{self.dtype}", {self.any_index(1)})'
            load, guard = self.access(r.choice(list(self.shapes)))
            return f"T.if_then_else({guard}, {load}, {one})" if guard else load
        a, b = self.value(depth + 1), self.value(depth + 1)
        divisor = b if r.random() < self.daring else f"({b} | {one})"
        return r.choice(
            (
                *(f"({a} {op} {b})" for op in ("+", "+", "-", "*", "^", ">>")),
                *(f"T.max({a}, {b})", f"({a} // {divisor})", f"({a} % {divisor})"),
                f"T.if_then_else({self.condition(depth + 1)}, {a}, {b})",
            )
        )

    def condition(self, depth=0):
        r = self.random
        relation = r.choice(("<", "<", "<=", ">", ">=", "==", "!="))
        if depth < 2 and r.random() < 0.25:
            left, right = self.condition(depth + 1), self.condition(depth + 1)
            return r.choice((f"({left} and {right})", f"({left} or {right})", f"(not {left})"))
        if r.random() < 0.3:
            return f"({self.value(2)} {relation} T.{self.dtype}({r.randrange(20)}))"
        return f"({self.any_index(1)} {relation} {self.any_index(1)})"

    def body(self, depth):
        lets, shapes = list(self.lets), dict(self.shapes)
        count = self.random.choice((1, 1, 2))
        text = "\n".join(self.statement(depth) for _ in range(count))
        self.lets, self.shapes = lets, shapes
        return text

    def nested(self, header, depth):
        return f"{header}\n{textwrap.indent(self.body(depth + 1), '    ')}"

    def statement(self, depth):
        r = self.random
        roll = r.random()
        if len(self.loops) < 3 and depth < 4 and roll < (1, 0.7, 0.3)[len(self.loops)]:
            return self.loop(depth)
        roll = r.random()
        if roll < 0.2 and depth < 4:
            text = self.nested(f"if {self.condition()}:", depth)
            return f"{text}\n{self.nested('else:', depth)}" if r.random() < 0.4 else text
        if roll < 0.3:
            value = r.choice((self.any_index(), f'T.Cast("{self.index_dtype}", {self.value(2)})'))
            self.lets.append(name := self.name("x"))
            return f"{name}: T.let[T.{self.index_dtype}] = {value}\n{self.statement(depth)}"
        if roll < 0.42 and depth < 3:
            name, size = self.name("S"), r.choice(("4", "16", self.m))
            self.shapes[name] = (size,)
            fill = f"for z in T.vectorized({size}):\n    {name}[z] = T.{self.dtype}(2)"
            alloc = f'{name} = T.alloc_buffer(({size},), "{self.dtype}")'
            return "\n".join((alloc, fill, self.loop(depth), self.statement(depth + 1)))
        writable = [name for name in self.shapes if name not in ("A", "B", self.row and "D")]
        target, guard = self.access(r.choice(writable + writable[2:] * 2))
        store = f"{target} = {r.choice(('', f'{target} + '))}{self.value()}"
        return f"if {guard}:\n    {store}" if guard else store

    def loop(self, depth):
        r, var = self.random, self.name("i")
        if not self.loops and r.random() < 0.3:
            self.row, kind, extent = var, "parallel", self.n
        else:
            kind = r.choice(("serial", "vectorized", "vectorized", "unroll"))
            small = f"T.min({r.choice((4, 16))}, {self.any_index(1)} % 50)"
            local = [shape[0] for name, shape in self.shapes.items() if name[0] == "S"]
            extent = r.choice((self.n, self.m, self.m, self.m, small, "3", *local * 3))
            if len(self.loops) == 2:  # or the interpreter would take seconds
                extent = r.choice(("2", "3", f"T.min(4, {self.m})"))
            if kind == "unroll" and extent.isdigit() and int(extent) > 4:
                kind = "serial"
        self.loops.append((var, extent))
        stop = f"T.{self.index_dtype}({extent})" if extent.isdigit() else extent
        text = self.nested(f"for {var} in T.{kind}({stop}):", depth)
        self.loops.pop()
        self.row = None if self.row == var else self.row
        return text
