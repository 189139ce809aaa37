"""Kernels without blocks to schedule: every scalar operation, and every kind of statement."""

import textwrap

from tests.hunt.stages import ALL_DTYPES, FLOATS, INTEGERS
from tests.support.random_kernels import RandomKernel

_FUNCTIONS = """exp exp2 log log2 log10 log1p sqrt rsqrt cbrt erf sigmoid sin cos tan sinh cosh tanh
    asin acos atan asinh acosh atanh""".split()  # noqa: SIM905
_EXACT_FUNCTIONS = ("floor", "ceil", "round", "trunc", "fabs", "nearbyint")
_LITERALS = ("0.0", "-0.0", "1.0", "-1.0", "0.1", "2.5", "1e-07", '"inf"', '"-inf"', '"nan"')
_LONGEST = 1500  # characters; LLVM takes long over the rest
_CALLEE = """
@T.prim_func(private=True)
def add_to(x: T.handle, amount: T.{0}):
    size = T.{1}()
    X = T.match_buffer(x, (size,), "{0}")
    for i in T.vectorized(size):
        X[i] = X[i] + amount
"""


def loops_program(rng):
    while len((kernel := WideKernel(rng.getrandbits(32))).text) > _LONGEST:
        pass
    callee = _CALLEE.format(kernel.dtype, kernel.index_dtype) if "add_to" in kernel.text else ""
    members = kernel.text.replace("def f(", "def main(") + callee
    return f"@I.ir_module\nclass Module:\n{textwrap.indent(members, '    ')}"


class WideKernel(RandomKernel):
    DTYPES = (*INTEGERS, *FLOATS, "float32", "float32", "float32")

    def value(self, depth=0):
        r, dtype = self.random, self.dtype
        if depth > 1 or (dtype in INTEGERS and r.random() < 0.7):
            return super().value(depth)
        if r.random() < 0.3:
            return super().value(2)
        a, b, other = self.value(depth + 1), self.value(depth + 1), r.choice(ALL_DTYPES)
        shared = [
            *(f"T.min({a}, {b})", f"T.max({a}, {b})", f"T.abs({a})", f"(-{a})"),
            f'T.Cast("{dtype}", T.Cast("{other}", {a}))',
            f'T.Cast("{dtype}", T.Cast("{other}", {a}) * {b})' if other != "bool" else a,
            f"T.Select({self.condition(2)}, {a}, {b})",
        ]
        return r.choice(shared + (self.of_floats if dtype in FLOATS else self.of_integers)(a, b))

    def of_floats(self, a, b):
        r = self.random
        literal = f"T.{self.dtype}({r.choice(_LITERALS)})"
        return [
            *(f"({a} {op} {b})" for op in "++--**/"),
            *(f"({a} {r.choice('+-*/')} {literal})", f"({literal} {r.choice('+-*/')} {a})"),
            *(f"T.{r.choice(names)}({a})" for names in (_FUNCTIONS, _FUNCTIONS, _EXACT_FUNCTIONS)),
            f"T.{r.choice(['pow', 'atan2', 'fmod', 'copysign', 'FloorDiv', 'FloorMod'])}({a}, {b})",
            f"T.pow({a}, T.{self.dtype}({r.choice([2, 3, 0.5, -1])}))",
            f"T.fma({a}, {b}, {self.value(2)})",
            f"T.if_then_else(T.{r.choice(['isnan', 'isinf', 'isfinite'])}({a}), {b}, {literal})",
            f"T.if_then_else({a} {r.choice(['<', '>=', '==', '!='])} {b}, {a}, {b})",
        ]

    def of_integers(self, a, b):
        r, dtype = self.random, self.dtype
        ends = [f'T.max_value("{dtype}")'] * (dtype != "uint64")
        literal = r.choice([*ends, *(f"T.{dtype}({n})" for n in (1, 2, 7, 64))])
        if dtype.startswith("int") and r.random() < 0.4:
            literal = r.choice([f"T.{dtype}(-1)", f"T.{dtype}(-4)", f'T.min_value("{dtype}")'])
        divisions = ("floordiv", "floormod", "truncdiv", "truncmod", "ceildiv")
        return [
            *(f"({a} {op} {b})" for op in ("&", "|", "<<")),
            f"({a} {r.choice(['+', '-', '*', '<<', '>>'])} {literal})",
            f"T.{r.choice(divisions)}({a}, {literal})",
            f"T.{r.choice(divisions)}({a}, {b} | T.{dtype}(1))",
            f'T.Cast("{dtype}", T.{r.choice(["clz", "popcount", "bitwise_not"])}({a}))',
        ]

    def statement(self, depth):
        r = self.random
        if not self.loops or depth > 3 or r.random() < 0.8:
            return super().statement(depth)
        return r.choice([self.variable, self.view, self.stepped, self.block, self.aside])(depth)

    def variable(self, depth):
        """A scalar that an inner loop assigns again."""
        name, (target, guard) = self.name("y"), self.access("C")
        lines = [f"{name}: T.{self.dtype} = {self.value(1)}"]
        lines.append(f"for {self.name('z')} in T.{self.random.choice(['serial', 'unroll'])}(2):")
        lines.append(f"    {name} = {name} {self.random.choice('+*-')} {self.value(2)}")
        return "\n".join([*lines, f"if {guard or True}:", f"    {target} = {name}"])

    def view(self, depth):
        name, guards = self.name("V"), []
        source = "A" if self.row else self.random.choice("AC")
        row = self.index(self.n, guards)
        header = (
            f'{name} = T.match_buffer({source}[{row}, 0:{self.m}], ({self.m},), "{self.dtype}")'
        )
        target, guard = self.access("C")
        own = f"{name}[{self.index(self.m, inner := [])}]"
        condition = " and ".join(filter(None, [guard, *inner])) or True
        store = f"{target} = {own}" if source == "A" else f"{own} = {target} + {self.value(2)}"
        body = "\n".join([header, f"if {condition}:", f"    {store}"])
        return f"if {' and '.join(guards) or True}:\n{textwrap.indent(body, '    ')}"

    def stepped(self, depth):
        r, var = self.random, self.name("i")
        bounds = (
            f"T.{self.index_dtype}({r.randint(-2, 3)}), T.{self.index_dtype}({r.randint(0, 5)})"
        )
        self.loops.append((var, None))
        text = self.nested(f"for {var} in range({bounds}, {r.randint(1, 3)}):", depth + 1)
        self.loops.pop()
        return text

    def block(self, depth):
        """The loops around a block reach it only as its axes."""
        outer = self.loops, self.lets, self.row
        names = {var: self.name("v") for var, _ in self.loops}
        if any(extent not in (self.n, self.m, "2", "3") for _, extent in self.loops):
            return super().statement(depth)
        lines = [f"{names[var]} = T.axis.opaque({extent}, {var})" for var, extent in self.loops]
        lines.append(f"T.where({self.loops[-1][0]} % 3 != {self.random.randrange(3)})")
        self.loops = [(names[var], extent) for var, extent in self.loops]
        self.lets, self.row = [], names.get(self.row)
        lines.append(self.body(depth + 1))
        self.loops, self.lets, self.row = outer
        body = textwrap.indent("\n".join(lines), "    ")
        return f'with T.sblock("{self.name("b")}"):\n{body}'

    def aside(self, depth):
        """An assertion that mostly holds, or a call of another kernel."""
        if self.row or self.random.random() < 0.3:
            return f'assert {self.any_index(1)} != 5, "five"'
        return f"Module.add_to(D, {self.value(1)})"
