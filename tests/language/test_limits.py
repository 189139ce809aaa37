"""Whatever the text, parsing ends soon: with a module, or with an error that explains itself."""

import ast
import contextlib
import cProfile
import pstats
import random
import re

import pytest

import explorer as ex
from explorer.script import limits
from tests.language.corpus import expand, programs


def function(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    header = '@R.function\ndef main(c: B, x: F, s: R.Shape(["a", "b", "d", "e"])):\n'
    return expand(f"{header}{body}    return x\n")


def nested_ifs(depth):
    lines = ["x = R.exp(x)"]
    for _ in range(depth):
        lines = ["if c:", *(f" {line}" for line in lines), "else:", " x = x"]
    return function(*lines)


TOO_LARGE = {
    "power": function("y = 9 ** 9 ** 9"),
    "shift": function("y = 1 << 10 ** 12"),
    "squaring": "k = 3\n" + "k = k * k\n" * 60 + function("y = k"),
    "repeat": function("y = [0] * 10 ** 10"),
    "repeat of repeats": function("y = R.const([[[0] * 9999] * 9999] * 9999)"),
    "string": function("y = 'a' * 10 ** 12"),
    "format": function("y = f'{1:10000000000}'"),
    "percent": function("y = '%10000000000d' % 1"),
    "doubled string": function("y = 'a'", *["y = y + y"] * 60),
    "doubled f-string": function("y = 'a'", *["y = f'{y}{y}'"] * 60),
    "doubled list": function("y = [0]", *["y = [y, y]"] * 60),
    "starred list": function("y = [0]", *["y = [*y, *y]"] * 60),
    "doubled tuple type": function(*["x = (x, x)"] * 60),
    "deep tuple type": function(*["x = (x,)"] * 2000),
    "doubled scalar": function("y = I.meta_var(a < b)", *["y = I.meta_var(y and y)"] * 60),
    "doubled call": function("y = I.meta_var(x)", *["y = I.meta_var(y + y)"] * 60, "z = y"),
    "range": function("y = list(range(10 ** 12))"),
    "comprehension": function("y = [0 for i in range(9999) for j in range(9999) if j < 0]"),
    "array": "import numpy as np\n" + function("y = R.const(np.zeros((10 ** 6, 10 ** 6)))"),
    "polynomial": function("y = R.shape([" + " * ".join(["(a + b + d + e + 1)"] * 60) + "])"),
    "huge size": function("y = R.shape([2 ** 70])"),
    "squared size": function(
        "x = R.ones((3,), 'int8')", *["x = R.flatten(x * R.expand_dims(x, 1))"] * 60
    ),
    "rank": function("y = R.match_cast(x, R.Tensor(ndim=10 ** 9))"),
    "long sum": function("y = " + " + ".join(["x"] * 500)),
    "longer sum": function("y = " + " + ".join(["x"] * 100_000)),
    "brackets": function("y = " + "(" * 5000 + "x" + ")" * 5000),
    "minus signs": function("y = " + "-" * 50_000 + "x"),
    "attributes": function("y = R" + ".nn" * 900),
    "branches": nested_ifs(limits.NESTING + 1),
    "elifs": function("if c: y = x", *["elif c: y = x"] * 500, "else: y = x"),
}


@pytest.mark.parametrize("text", TOO_LARGE.values(), ids=TOO_LARGE)
def test_too_large_is_refused(text):
    with pytest.raises(ex.ParseError) as caught:
        ex.parse(text)
    assert len(str(caught.value)) < 1000


def test_too_long_a_text_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_CHARACTERS", 10)
    with pytest.raises(ex.ParseError, match="longer than 10 characters"):
        ex.parse(function())


def test_the_deepest_program_can_be_printed_and_read_back():
    module = ex.parse(nested_ifs(limits.NESTING - 2))
    assert ex.structural_equal(ex.parse(module.script()), module)


def many_functions(count):
    member = "    @R.function\n    def f{0}(x: F) -> F:\n        return M.f{1}(x)\n"
    members = "".join(member.format(i, (i + 1) % count) for i in range(count))
    return expand(f"@I.ir_module\nclass M:\n{members}")


GROWING = {
    "chain": lambda n: function(*["x = R.add(R.exp(x), x)"] * n),
    "names": lambda n: function(*(f"y{i} = R.exp(x)" for i in range(n))),
    "blocks": lambda n: function(*["with R.dataflow():", " x = R.exp(x)", " R.output(x)"] * n),
    "branches": lambda n: function(*["if c:", " x = R.exp(x)", "else:", " x = x"] * n),
    "casts": lambda n: function(*(f'x = R.match_cast(x, R.Tensor(("k{i}",)))' for i in range(n))),
    "local functions": lambda n: function(*["@R.function", "def f(y: F):", " return y"] * n),
    "functions": many_functions,
    "constants": lambda n: (
        "".join(f"a{i} = [{i}]\nb{i} = f(a{i})\n" for i in range(n)) + function()
    ),
}


@pytest.mark.parametrize("make", GROWING.values(), ids=GROWING)
def test_work_grows_linearly(make):
    def calls(count):
        text = make(count)
        with cProfile.Profile() as profile:
            ex.parse(text)
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(400) < 4.3 * calls(100)


def test_ten_thousand_bindings():
    assert len(ex.parse(function(*["x = R.exp(x)"] * 10_000))["main"].bindings) == 10_000


TOKEN = re.compile(r'"[^"\n]*"|[RTI]\.[\w.]+|\w+|\S')
ODD = ["None", "-1", "0", "2**62", "1.5", "True", '""', '"n"', "()", "[]", "{}", "...", "b''", "1j"]
ODD += ["R", "T.int64", "T.int64()", "R.Tensor", "M", "main", "R.tuple()", "R.shape([])", "x[0]"]


def mutate(text, others, rng):
    """Swaps one expression, token or line for one from anywhere in the corpus."""
    lines, donor = text.split("\n"), rng.choice([text, rng.choice(others)])
    choice = rng.random()
    if choice < 0.6:
        old, new = (rng.choice(expressions(source)) for source in (text, donor))
        line = lines[old.lineno - 1]
        written = rng.choice(ODD) if rng.random() < 0.4 else ast.unparse(new)
        lines[old.lineno - 1] = line[: old.col_offset] + written + line[old.end_col_offset :]
    elif choice < 0.75:
        token = rng.choice(list(TOKEN.finditer(text)))
        return text[: token.start()] + rng.choice(TOKEN.findall(donor)) + text[token.end() :]
    else:
        at = rng.randrange(len(lines))
        indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
        lines[at : at + rng.randrange(2)] = [indent + rng.choice(donor.split("\n")).lstrip()]
    return "\n".join(lines)


def expressions(text):
    nodes = ast.walk(ast.parse(text))
    return [node for node in nodes if isinstance(node, ast.expr) and node.lineno == node.end_lineno]


@pytest.mark.parametrize("count", [1500, pytest.param(40_000, marks=pytest.mark.full)])
def test_a_mutated_program_is_read_or_refused(count):
    corpus = [text for _, text in programs("accepted.txt")]
    read = 0
    for seed in range(count):
        rng = random.Random(seed)
        text, module = mutate(rng.choice(corpus), corpus, rng), None
        with contextlib.suppress(ex.ParseError):
            module = ex.parse(text)
        if module is not None:
            read += 1
            again = ex.parse(printed := module.script())
            # A function that holds itself as a value gets a longer type each time it is read.
            assert ex.structural_equal(again, module) or "R.Callable" in printed, text
    assert count // 20 < read < count // 2
