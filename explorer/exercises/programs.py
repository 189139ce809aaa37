"""Small seeded programs to try a pass on. An exercise says what they should hold."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from explorer.diagnostics import ExplorerError, did_you_mean
from explorer.exercises.outline import Body, Line, script, simpler, tensor_type, without_dead_code
from explorer.ir import dtypes

FEATURES = (
    *("duplicates", "dead", "aliases", "constants", "prints", "branches"),
    *("dataflow", "tuples", "closures", "functions", "inplace"),
)
_BINARY = ("add", "subtract", "multiply", "maximum")


class Programs:
    """`count` programs of about `size` statements, each with a `main`. Iterating gives their text.

    `features` says what they may hold besides arithmetic: "duplicates", "dead", "aliases",
    "constants", "prints", "branches", "dataflow", "tuples", "closures", "functions", "inplace".

    `plant` lists right-hand sides to sow in them, such as "R.multiply({a}, {a})", where `{a}`,
    `{b}` and `{c}` become tensors that are in scope. All tensors have this `shape` and `dtype`,
    except those that earlier lines of a plant bind: "{t} = R.sum({a})\\nR.add({b}, {t})".
    """

    def __init__(
        self,
        *features: str,
        plant: Iterable[str] = (),
        shape: Iterable[int | str] = ("n", 3),
        dtype: str = "float32",
        size: int = 6,
        count: int = 12,
        seed: int = 0,
    ) -> None:
        for unknown in (feature for feature in features if feature not in FEATURES):
            hint = did_you_mean(str(unknown), FEATURES)
            raise ExplorerError(f"Programs have no feature {unknown!r}.", hint=hint)
        if not all(isinstance(n, int) and n > 0 for n in (size, count)):
            raise ExplorerError("`size` and `count` must be positive integers.")
        self.features, self.plant = features, [plant] if isinstance(plant, str) else [*plant]
        self.shape, self.dtype = tuple(shape), dtype
        self.size, self.count, self.seed = size, count, seed

    def __iter__(self) -> Iterator[str]:
        return map(self._text, self._outlines())

    def __len__(self) -> int:
        return self.count

    def __repr__(self) -> str:
        return f"<{self.count} programs with {', '.join(self.features) or 'plain arithmetic'}>"

    def _outlines(self) -> Iterator[Body]:
        for number in range(self.count):
            yield _Writer(self, number).program()

    def _text(self, outline: Body) -> str:
        return script(outline, self.shape, self.dtype)

    def _simpler(self, outline: Body) -> Iterator[Body]:
        """A goal may count on there being no dead code, unless it was asked for."""
        for candidate in simpler(outline):
            yield without_dead_code(candidate)
            if "dead" in self.features:
                yield candidate


@dataclass
class _Scope:
    """`fresh` tensors are no alias of an input or a constant, so they may be overwritten."""

    tensors: list[str]
    may_print: bool
    may_branch: bool
    depth: int = 0
    in_dataflow: bool = False
    lines: list[Line] = field(default_factory=list)
    fresh: list[str] = field(default_factory=list)

    def inner(self) -> "_Scope":
        return replace(self, tensors=[*self.tensors], depth=self.depth + 1, lines=[], fresh=[])


class _Writer:
    def __init__(self, wanted: Programs, number: int) -> None:
        self.wanted, self.random = wanted, random.Random(f"{wanted.seed} {number}")
        self.names = (f"${serial}" for serial in itertools.count())
        # Each program starts at another plant, so that every one is used.
        self.plants = itertools.islice(itertools.cycle(wanted.plant), number, None)
        self.earlier: list[Line] = []  # in any scope, so that some duplicates are out of reach
        self.globals: list[Line] = []
        self.unary = ["negative", "abs", *(["tanh", "sigmoid"] * dtypes.is_float(wanted.dtype))]

    def program(self) -> Body:
        scope = _Scope(["$x", "$y"], may_print=True, may_branch=True)
        self.fill(scope, self.wanted.size // 2)
        (self.planted if self.wanted.plant else self.arithmetic)(scope)
        self.fill(scope, (self.wanted.size - 1) // 2)
        body = self.closed(scope, ["$x", "$y"])
        return replace(body, lines=(*self.globals, *body.lines))

    def fill(self, scope: _Scope, count: int) -> None:
        nests = scope.depth < 2 and not scope.in_dataflow
        makers = {
            "duplicates": self.duplicate,
            "aliases": self.alias,
            "constants": self.constant,
            "tuples": self.pair,
            "inplace": self.overwrite,
            "prints": scope.may_print and self.print,
            "branches": nests and scope.may_branch and self.branch,
            "dataflow": nests and self.dataflow,
            "closures": nests and self.closure,
            "functions": scope.depth == 0 and self.function,
        }
        choices = [self.arithmetic] * 2 + [self.planted] * 2 * bool(self.wanted.plant)
        choices += [make for feature in self.wanted.features if (make := makers.get(feature))]
        choices += [self.duplicate] * ("duplicates" in self.wanted.features)
        for make in self.random.choices(choices, k=count):
            make(scope)

    def closed(self, scope: _Scope, outer: list[str]) -> Body:
        """A body whose result depends on all its tensors, unless some are to be dead."""
        used, result = Body(tuple(scope.lines)).uses(), scope.tensors[-1]
        for loose in [t for t in scope.tensors[:-1] if t not in used and t not in outer]:
            if "dead" not in self.wanted.features or self.random.random() < 0.3:
                name = next(self.names)
                scope.lines.append(Line("value", name, f"R.add({loose}, {result})"))
                result = name
        return Body(tuple(scope.lines), result)

    def tensor(self, scope: _Scope) -> str:
        """More likely a recent one."""
        return scope.tensors[max(self.random.choices(range(len(scope.tensors)), k=2))]

    def bind(self, scope: _Scope, text: str, is_tensor: bool = True) -> str:
        scope.lines.append(line := Line("value", next(self.names), text))
        if is_tensor:
            scope.tensors.append(line.name)
            self.earlier.append(line)
        return line.name

    def arithmetic(self, scope: _Scope) -> None:
        op = self.random.choice([*self.unary, *_BINARY])
        operands = [self.tensor(scope) for _ in range(2 if op in _BINARY else 1)]
        scope.fresh.append(self.bind(scope, f"R.{op}({', '.join(operands)})"))

    def planted(self, scope: _Scope) -> None:
        blanks = {letter: self.tensor(scope) for letter in "abc"}

        def filled(text: str) -> str:
            return re.sub(r"\{(\w)\}", lambda found: blanks.get(found[1], found[0]), text.strip())

        *steps, last = next(self.plants).strip().splitlines()
        for step in steps:
            if found := re.fullmatch(r"\s*\{(\w)\}\s*=(.*)", step):
                blanks[found[1]] = self.bind(scope, filled(found[2]), is_tensor=False)
            elif scope.may_print:
                scope.lines.append(Line("effect", text=filled(step)))
        self.bind(scope, filled(last))

    def duplicate(self, scope: _Scope) -> None:
        """An earlier line again; or nearly, with its operands swapped."""
        visible = set(scope.tensors)
        fitting = [
            line
            for line in self.earlier
            if visible.issuperset(re.findall(r"\$\w+", line.text))
            and (line.kind == "value" or scope.may_print)
        ]
        if not fitting:
            return self.arithmetic(scope)
        line = self.random.choice(fitting[-4:])
        if line.kind == "effect":
            return scope.lines.append(replace(line))
        swapped = re.sub(r"^(R\.\w+)\((\$\w+), (\$\w+)\)$", r"\1(\3, \2)", line.text)
        self.bind(scope, swapped if self.random.random() < 0.3 else line.text)

    def alias(self, scope: _Scope) -> None:
        self.bind(scope, self.tensor(scope))

    def constant(self, scope: _Scope) -> None:
        def number() -> str:
            return f'R.const({self.random.choice([2, 3, 5])}, "{self.wanted.dtype}")'

        value = number()
        for op in self.random.choices(_BINARY[:3], k=self.random.randrange(3)):
            value = self.bind(scope, f"R.{op}({value}, {number()})", is_tensor=False)
        self.bind(scope, f"R.{self.random.choice(_BINARY[:3])}({self.tensor(scope)}, {value})")

    def pair(self, scope: _Scope) -> None:
        pair = self.bind(scope, f"({self.tensor(scope)}, {self.tensor(scope)})", is_tensor=False)
        self.bind(scope, f"{pair}[{self.random.randrange(2)}]")

    def overwrite(self, scope: _Scope) -> None:
        if not scope.fresh:
            self.arithmetic(scope)
        target, type = scope.fresh[-1], tensor_type(self.wanted.shape, self.wanted.dtype)
        if "duplicates" in self.wanted.features:
            self.bind(scope, next(line.text for line in scope.lines if line.name == target))
        self.bind(scope, f"R.call_tir_inplace(Module.add_one, ({target},), [0], {type})")

    def print(self, scope: _Scope) -> None:
        scope.lines.append(line := Line("effect", text=f"R.print({self.tensor(scope)})"))
        self.earlier.append(line)

    def branch(self, scope: _Scope) -> None:
        sides = []
        for inner in (scope.inner(), scope.inner()):
            self.fill(inner, self.random.randint(1, 2))
            sides.append(self.closed(inner, scope.tensors))
        scope.lines.append(line := Line("if", next(self.names), "$flag", (*sides,)))
        scope.tensors.append(line.name)

    def dataflow(self, scope: _Scope) -> None:
        inner = replace(scope.inner(), may_print=False, in_dataflow=True)
        self.fill(inner, self.random.randint(2, 4))
        scope.lines.append(Line("dataflow", bodies=(Body(tuple(inner.lines)),)))
        used = Body(tuple(inner.lines)).uses()
        scope.tensors += [t for t in inner.tensors if t not in used and t not in scope.tensors]

    def closure(self, scope: _Scope) -> None:
        captures = self.random.random() < 0.75
        inner = replace(scope.inner(), may_print=False, may_branch=captures and scope.may_branch)
        param = next(self.names)
        inner.tensors = [*(scope.tensors if captures else ()), param]
        self.fill(inner, self.random.randint(1, 2))
        name, body = next(self.names), self.closed(inner, scope.tensors)
        scope.lines.append(Line("local", name, param, (body,)))
        for _ in range(self.random.randint(1, 2)):
            self.bind(scope, f"{name}({self.tensor(scope)})")

    def function(self, scope: _Scope) -> None:
        params = [next(self.names), next(self.names)]
        inner = _Scope([*params], may_print=False, may_branch=False, depth=1)
        self.fill(inner, self.random.randint(1, 3))
        name = next(self.names)
        self.globals.append(Line("global", name, " ".join(params), (self.closed(inner, params),)))
        for _ in range(self.random.randint(1, 2)):
            self.bind(scope, f"Module.{name}({self.tensor(scope)}, {self.tensor(scope)})")
