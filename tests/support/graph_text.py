"""Seeded random graphs, as text that TVM accepts. They mix the constructs, not the operators."""

TENSOR = 'R.Tensor(("n", 4), "float32")'
INNER = 'R.Tensor((n, 4), "float32")'


class RandomGraph:
    def __init__(self, rng):
        self.rng = rng
        self.count = 0

    def text(self):
        names = ["x", "y"]
        body = ["cls = Module", "n = T.int64()", *self.body(names, 2)]
        result = self.rng.choice([names[-1], f"({names[-1]}, R.shape([n + 1]))"])
        lines = "".join(f"\n        {line}" for line in [*body, f"return {result}"])
        return f"""@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def copy(a: T.handle, b: T.handle):
        m = T.int64()
        A, B = T.match_buffer(a, (m, 4)), T.match_buffer(b, (m, 4))
        for i, j in T.grid(m, 4):
            B[i, j] = A[i, j]

    @R.function(private=True)
    def twice(x: {TENSOR}) -> {TENSOR}:
        return R.add(x, x)

    @R.function(pure=False)
    def main(x: {TENSOR}, y: {TENSOR}, c: R.Tensor((), "bool"), p: R.Prim("int64")):{lines}
"""

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def value(self, names):
        pick = self.rng.choice
        a, b = pick(names), pick(names)
        return pick(
            [
                a,
                f"R.{pick(['add', 'multiply', 'subtract'])}({a}, {b})",
                f"R.exp({a} * R.const({pick(['2.0', '[0.1, 2, 3, -4]'])}, 'float32'))",
                f"R.nn.softmax({a}, axis={pick([0, -1])})",
                f"cls.twice({a})",
                f"R.call_tir(cls.copy, ({a},), {INNER})",
                f"R.call_pure_packed('f', {a}, {pick(['1', 'p', 'n * 2', '0.5'])}, "
                f"ty_args={INNER})",
            ]
        )

    def pure_statement(self, names):
        pick, new, other = self.rng.choice, self.name(), self.name()
        a, b = pick(names), pick(names)
        lines = pick(
            [
                *([[f"{new} = {self.value(names)}"]] * 3),
                [f"{other} = ({a}, ({b}, R.prim_value(p + 1)))", f"{new} = {other}[1][0]"],
                [
                    f"{other}: R.Tensor(ndim=2) = R.exp(x)",
                    f"{new} = R.match_cast({other}, {INNER})",
                ],
                [
                    f"k{other} = T.int64()",
                    f"{other} = R.match_cast({a}, R.Tensor((k{other}, 4), 'float32'))",
                    f"{new} = R.call_pure_packed('g', R.shape([k{other} // 2]), ty_args={INNER})",
                ],
            ]
        )
        names.append(new)
        return lines

    def body(self, names, depth, pure=False):
        lines = []
        for _ in range(self.rng.randint(1, 4)):
            kinds = ["pure", "dataflow"] + ["print"] * (not pure) + ["if", "function"] * (depth > 0)
            kind, new, inner = self.rng.choice(kinds), self.name(), list(names)
            if kind == "pure":
                lines += self.pure_statement(names)
            elif kind == "print":
                lines.append(f"R.print({self.rng.choice(names)}, format='is {{}}')")
            elif kind == "dataflow":
                block = [*self.pure_statement(inner), *self.pure_statement(inner)]
                lines += ["with R.dataflow():", *_indented([*block, f"R.output({inner[-1]})"])]
                names.append(inner[-1])
            elif kind == "if":
                for head in (f"if {self.rng.choice(['c', 'p > 0'])}:", "else:"):
                    inner = list(names)
                    branch = self.body(inner, depth - 1, pure)
                    lines += [head, *_indented([*branch, f"{new} = {self.value(inner)}"])]
                names.append(new)
            else:
                inner.append(f"a{new}")
                local = [*self.body(inner, depth - 1, pure=True), f"return {self.value(inner)}"]
                lines += ["@R.function", f"def f{new}(a{new}: {INNER}) -> {INNER}:"]
                lines += [*_indented(local), f"{new} = f{new}({self.rng.choice(names)})"]
                names.append(new)
        return lines


def _indented(lines):
    return [f"    {line}" for line in lines]
