"""Seeded random TVMScript, with inputs to run it on.

Both TVM and explorer read the programs. They are full of what passes look for: duplicates,
aliases, dead code, constants and unused parameters. Their only effect is printing, so capturing
standard output shows the order of effects.
"""

import random
from dataclasses import dataclass, field

import numpy as np

FEATURES = frozenset(
    (
        *("dataflow", "branches", "closures", "functions", "tuples", "casts", "symbols"),
        *("constants", "prints", "kernels", "recursion", "inplace", "impure_closures"),
    )
)

KERNELS = {
    "twice": """
    @T.prim_func(private=True, s_tir=True)
    def twice(a: T.handle, b: T.handle):
        p, q = T.int64(), T.int64()
        A = T.match_buffer(a, (p, q), "float32")
        B = T.match_buffer(b, (p, q), "float32")
        for i, j in T.grid(p, q):
            with T.sblock("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[vi, vj] * T.float32(2)
""",
    "bump": """
    @T.prim_func(private=True, s_tir=True)
    def bump(a: T.handle):
        p, q = T.int64(), T.int64()
        A = T.match_buffer(a, (p, q), "float32")
        for i, j in T.grid(p, q):
            with T.sblock("A"):
                vi, vj = T.axis.remap("SS", [i, j])
                A[vi, vj] = A[vi, vj] + T.float32(1)
""",
}


@dataclass(frozen=True)
class RandomProgram:
    """`main` takes `x`, `y`, `w`, `u` and `flag`."""

    text: str
    inputs: tuple

    def fresh_inputs(self):
        return [array.copy() for array in self.inputs]


def random_program(seed, without=(), size=10):
    """`without` names `FEATURES` to leave out. `size` is about the number of statements in main."""
    assert FEATURES.issuperset(without), without
    return ProgramWriter(seed, FEATURES.difference(without)).program(size)


@dataclass(frozen=True)
class Value:
    """A matrix has a `shape`, a tuple has `fields`, and a function has `params` and a `result`."""

    name: str
    shape: tuple | None = None
    fields: tuple | None = None
    params: tuple | None = None
    result: "Value | None" = None
    pure: bool = True
    writable: bool = False


@dataclass
class Scope:
    values: list
    indent: int
    pure: bool
    in_dataflow: bool = False
    depth: int = 0
    repeatable: list = field(default_factory=list)  # (text, value) of earlier right-hand sides

    def inner(self, **changes):
        settings = {"pure": self.pure, "depth": self.depth + 1, **changes}
        return Scope(
            list(self.values), self.indent + 1, repeatable=list(self.repeatable), **settings
        )


def tensor(shape, quoted=False):
    dims = (f'"{d}"' if quoted and isinstance(d, str) else str(d) for d in shape)
    return f'R.Tensor(({", ".join(dims)}), "float32")'


class ProgramWriter:
    def __init__(self, seed, features):
        self.random, self.features = random.Random(seed), features
        self.arrays = np.random.default_rng(seed)
        self.rows = "n" if self.has("symbols", 0.7) else 2
        self.count = 0
        self.lines, self.symbols, self.kernels = [], [], set()
        self.helpers = []

    def has(self, feature, chance=1.0):
        return feature in self.features and self.random.random() < chance

    def name(self, stem="v"):
        self.count += 1
        return f"{stem}{self.count}"

    def write(self, scope, line):
        self.lines.append("    " * scope.indent + line)

    def program(self, size):
        for _ in range(self.random.randrange(3) if "functions" in self.features else 0):
            self.helper()
        if self.has("recursion", 0.2):
            self.countdown()
        wide, square = (self.rows, 3), (3, 3)
        params = [Value("x", wide), Value("y", wide), Value("w", square)]
        extra = ['u: R.Tensor(dtype="float32", ndim=2)', 'flag: R.Tensor((), "bool")']
        self.function("main", params, extra, size, pure=not self.has("prints", 0.5))

        rows = 2 if self.rows == 2 else self.random.choice([1, 2, 4])
        shapes = [(rows, 3), (rows, 3), square, (self.random.choice([1, 5]), 3)]
        inputs = [self.arrays.uniform(-1, 1, shape).astype("float32") for shape in shapes]
        kernels = "".join(KERNELS[name] for name in sorted(self.kernels))
        text = "@I.ir_module\nclass Module:" + kernels + "\n" + "\n".join(self.lines)
        return RandomProgram(text, (*inputs, np.array(self.random.random() < 0.5)))

    def function(self, name, params, extra, size, pure):
        private = "" if name == "main" else ", private=True"
        signature = [f"{p.name}: {tensor(p.shape, quoted=True)}" for p in params] + extra
        self.lines += [f"    @R.function(pure={pure}{private})"]
        self.lines += [f"    def {name}({', '.join(signature)}):", "        cls = Module"]
        start, self.in_main = len(self.lines), name == "main"
        self.symbols = sorted({d for p in params for d in p.shape if isinstance(d, str)})
        scope = Scope([*params, *self.helpers], 2, pure)
        self.statements(scope, size)
        # A size that a cast defined means nothing to the caller.
        shapes = None if self.in_main else [p.shape for p in params]
        count = self.random.choice([1, 2, 3]) if "tuples" in self.features else 1
        results = [self.matrix(scope, shapes and self.random.choice(shapes)) for _ in range(count)]
        self.write(scope, f"return ({', '.join(r.name for r in results)})\n")
        self.lines[start:start] = [f"        {symbol} = T.int64()" for symbol in self.symbols]
        return results[0] if count == 1 else Value("", fields=tuple(results))

    def helper(self):
        name, pure = self.name("helper"), not self.has("prints", 0.2)
        shapes = [
            self.random.choice([(self.rows, 3), (3, 3)]) for _ in range(self.random.randint(1, 3))
        ]
        params = [Value(self.name("a"), shape) for shape in shapes]
        result = self.function(name, params, ['flag: R.Tensor((), "bool")'], 3, pure)
        self.helpers.append(Value(f"cls.{name}", params=tuple(shapes), result=result, pure=pure))

    def countdown(self):
        type = tensor((self.rows, 3), quoted=True)
        self.lines += [
            "    @R.function(private=True)",
            f'    def again(a: {type}, flag: R.Tensor((), "bool")) -> {type}:',
            "        if flag:",
            "            r = Module.again(R.tanh(a), R.const(False))",
            "        else:",
            "            r = a",
            "        return r\n",
        ]
        wide = (self.rows, 3)
        self.helpers.append(Value("cls.again", params=(wide,), result=Value("", wide)))

    def matrix(self, scope, shape=None):
        """A visible matrix, and more likely a recent one."""
        found = [v for v in scope.values if v.shape and shape in (None, v.shape)]
        if not found:
            return None
        return found[max(self.random.randrange(len(found)), self.random.randrange(len(found)))]

    def bind(self, scope, text, like, repeatable=True):
        value = Value(self.name(), like.shape, like.fields, writable=like.writable)
        self.write(scope, f"{value.name} = {text}")
        scope.values.append(value)
        if repeatable:
            scope.repeatable.append((text, like))
        return value

    def statements(self, scope, count):
        allowed = [(make, weight) for make, weight, wanted in self.choices(scope) if wanted]
        for make in self.random.choices(*zip(*allowed, strict=True), k=count):
            make(scope)

    def choices(self, scope):
        """Each kind of statement, its weight, and whether it may stand here."""
        nests = scope.depth < 2 and not scope.in_dataflow
        return [
            (self.compute, 8, True),
            (self.duplicate, 4, True),
            (self.alias, 2, True),
            (self.call, 4, True),
            (self.dataflow, 4, "dataflow" in self.features and not scope.in_dataflow),
            (self.branch, 2, "branches" in self.features and nests),
            (self.closure, 2, "closures" in self.features and nests),
            (self.tuple, 4, "tuples" in self.features),
            (self.cast, 2, "casts" in self.features),
            (self.constant, 3, "constants" in self.features),
            (self.kernel, 2, "kernels" in self.features),
            (self.overwrite, 2, "inplace" in self.features),
            (self.print, 2, not scope.pure and not scope.in_dataflow),
        ]

    def compute(self, scope):
        a = self.matrix(scope)
        b, square = self.matrix(scope, a.shape), self.matrix(scope, (3, 3))
        unary = self.random.choice(["tanh", "negative", "nn.relu", "sigmoid"])
        binary = self.random.choice(["add", "subtract", "multiply", "maximum"])
        options = [
            f"R.{unary}({a.name})",
            f"R.{binary}({a.name}, {b.name})",
            f"R.{binary}(R.{unary}({a.name}), {b.name})",
            f"R.nn.softmax({a.name}, axis={self.random.randrange(2)})",
            f"R.{binary}({a.name}, R.sum({b.name}, axis=[1], keepdims=True))",
            f'R.ones(({a.shape[0]}, 3), "float32")',
            *([f"R.matmul({a.name}, {square.name})"] if square else []),
        ]
        self.bind(scope, self.random.choice(options), Value("", a.shape, writable=True))

    def duplicate(self, scope):
        if scope.repeatable:
            self.bind(scope, *self.random.choice(scope.repeatable))

    def alias(self, scope):
        source = self.random.choice([v for v in scope.values if v.params is None])
        self.bind(scope, source.name, source)

    def call(self, scope):
        may_print = not scope.pure and not scope.in_dataflow
        callees = [v for v in scope.values if v.params is not None and (v.pure or may_print)]
        if not callees:
            return
        callee = self.random.choice(callees)
        args = [self.matrix(scope, shape) for shape in callee.params]
        if all(args):
            names = [a.name for a in args] + ["flag"] * callee.name.startswith("cls.")
            text = f"{callee.name}({', '.join(names)})"
            result = self.bind(scope, text, callee.result, repeatable=callee.pure)
            if result.fields and self.random.random() < 0.8:
                self.project(scope, result)

    def dataflow(self, scope):
        inner = scope.inner(in_dataflow=True, depth=scope.depth)
        self.write(scope, "with R.dataflow():")
        self.compute(inner)
        self.statements(inner, self.random.randint(1, 6))
        made = inner.values[len(scope.values) :]
        outputs = [v for v in made if self.random.random() < 0.4 or v is made[-1]]
        self.write(inner, f"R.output({', '.join(v.name for v in outputs)})")
        scope.values += outputs
        self.offer_again(scope, inner, {v.name for v in made if v not in outputs})

    def offer_again(self, scope, inner, gone):
        """Let later code repeat what `inner` computed, so that passes meet ended scopes."""
        for text, like in inner.repeatable[len(scope.repeatable) :]:
            words = set("".join(c if c.isalnum() else " " for c in text).split())
            shapes = [v.shape for v in scope.values]
            if words.isdisjoint(gone) and like.shape and like.shape in shapes:
                scope.repeatable.append((text, like))

    def branch(self, scope):
        name, shape = self.name(), self.matrix(scope).shape
        for header in (f"if {self.condition(scope)}:", "else:"):
            self.write(scope, header)
            inner = scope.inner()
            self.statements(inner, self.random.randrange(4))
            last = self.random.choice(["{}", "R.tanh({})"])
            self.write(inner, f"{name} = {last.format(self.matrix(inner, shape).name)}")
        self.offer_again(scope, inner, {v.name for v in inner.values[len(scope.values) :]})
        scope.values.append(Value(name, shape))

    def condition(self, scope):
        return "flag"

    def closure(self, scope):
        name, pure = self.name("f"), scope.pure or not self.has("impure_closures", 0.3)
        param = Value(self.name("a"), self.matrix(scope).shape)
        inner = scope.inner(pure=pure)
        if self.random.random() < 0.3:  # it captures nothing
            inner.values, inner.repeatable, inner.depth = [], [], 2
        inner.values.append(param)
        self.write(scope, f"@R.function(pure={pure})")
        self.write(
            scope, f"def {name}({param.name}: {tensor(param.shape)}) -> {tensor(param.shape)}:"
        )
        self.statements(inner, self.random.randint(1, 3))
        self.write(inner, f"return {self.matrix(inner, param.shape).name}")
        scope.values.append(Value(name, params=(param.shape,), result=param, pure=pure))
        self.call(scope)

    def tuple(self, scope):
        tuples = [v for v in scope.values if v.fields]
        if not tuples or self.random.random() < 0.3:
            fields = tuple(self.matrix(scope) for _ in range(2))
            self.bind(scope, f"({fields[0].name}, {fields[1].name})", Value("", fields=fields))
        elif self.random.random() < 0.8:
            self.project(scope, self.random.choice(tuples))
        else:
            whole = self.random.choice(tuples)
            parts = ", ".join(f"{whole.name}[{i}]" for i in range(len(whole.fields)))
            self.bind(scope, f"({parts})", whole)

    def project(self, scope, whole):
        index = self.random.randrange(len(whole.fields))
        self.bind(scope, f"{whole.name}[{index}]", Value("", whole.fields[index].shape))

    def cast(self, scope):
        source = self.matrix(scope)
        name, shape = source.name, source.shape
        if self.has("symbols", 0.6):
            self.symbols.append(symbol := self.name("k"))
            name, shape = "u" if self.in_main and self.random.random() < 0.5 else name, (symbol, 3)
        text = f"R.match_cast({name}, {tensor(shape)})"
        self.bind(scope, text, Value("", shape), repeatable=shape == source.shape)

    def constant(self, scope):
        a = self.matrix(scope)
        number = f'R.const({self.random.choice([0.5, 2.0, -1.0])}, "float32")'
        if self.random.random() < 0.5:
            self.write(scope, f"{(name := self.name('c'))} = {number}")
            number = name
        if self.random.random() < 0.5:
            number = f'R.add({number}, R.const(0.25, "float32"))'
        self.bind(scope, f"R.multiply({a.name}, {number})", a, repeatable=False)

    def kernel(self, scope):
        a = self.matrix(scope)
        self.kernels.add("twice")
        text = f"R.call_tir(cls.twice, ({a.name},), out_ty={tensor(a.shape)})"
        self.bind(scope, text, Value("", a.shape, writable=True))

    def overwrite(self, scope):
        if targets := [v for v in scope.values if v.writable and v.shape]:
            a = self.random.choice(targets)
            self.kernels.add("bump")
            self.bind(
                scope, f"R.call_tir_inplace(cls.bump, ({a.name},), [0], {tensor(a.shape)})", a
            )

    def print(self, scope):
        self.write(scope, f'R.print({self.matrix(scope).name}, format="{self.name("p")} {{}}")')
