"""Whatever is done to a program's text, the parser gives a module or an error of its own."""

import ast
import random
import re
import textwrap
from functools import cache

import pytest

import explorer as ex
from explorer.script import ir, relax, tir
from explorer.script.failures import UnexpectedError
from explorer.script.namespaces import dotted_names
from tests.language.corpus import programs
from tests.support.operator_cases import TENSOR_OPERATORS, examples
from tests.support.programs import ROOT

TOKEN = re.compile(r'"[^"\n]*"|[RTI]\.[\w.]+|\w+|\S')
ODD = ["None", "-1", "0", "2**62", "2**64", "1.5", "1e400", "True", '""', '"n"', '"int8"', "b''"]
ODD += ["()", "[]", "{}", "...", "1j", "[[1], 2]", "(None,)", '("n", 1.5)', "{1: 2}", "{'a': R}"]
ODD += ["R", "T.int64", "T.int64()", "R.Tensor", "M", "main", "R.tuple()", "R.shape([])", "x[0]"]
ODD += ["range(2)", "len", "R.const(1)", "T.float32(1)", "T.Buffer(4)", "T.handle()", "T.grid(2)"]
CHARACTERS = "\0\t\f\r\n\\\"'#()[]{}:,.=@*-_ 0xé\u00a0\u2028\ufeff\ud800"
NAMES = [f"{k}.{n}" for k, v in {"I": ir, "R": relax, "T": tir}.items() for n in dotted_names(v)]
NOT_OPERATORS = [name for name in NAMES if name.removeprefix("R.") not in TENSOR_OPERATORS]


@cache
def corpora():
    """Graph programs, kernels, whole modules from the tests and the manual, and each operator."""
    kernels = (ROOT / "tests/kernels" / name for name in ("accepted.txt", "course.txt"))
    files = [*sorted(ROOT.glob("tests/programs/**/*.py")), ROOT / "assets/two_layer_network.py"]
    pages = "".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/*.md")))
    quoted = re.findall(r'"""\n( *@[IRT]\..*?)"""', pages, re.DOTALL)
    return [
        [text for _, text in programs("accepted.txt")],
        [text for path in kernels for text in re.split(r"(?m)^## .*\n", path.read_text())[1:]],
        [*(path.read_text(encoding="utf-8") for path in files), *map(textwrap.dedent, quoted)],
        [case.function() for case in examples()],
    ]


@cache
def expressions(text):
    nodes = ast.walk(ast.parse(text))
    return [node for node in nodes if isinstance(node, ast.expr) and node.lineno == node.end_lineno]


def with_another_expression(text, donor, rng):
    other = rng.choice([rng.choice(ODD), ast.unparse(rng.choice(expressions(donor)))])
    old = rng.choice(expressions(text))
    if rng.random() < 0.25:
        own, sign = ast.unparse(old), rng.choice(["+", "*", "//", "<", "@", "and", "in", "<<"])
        other = rng.choice([f"({own}) {sign} {other}", f"({own})[{other}]", f"*{own}", f"-({own})"])
    return replaced(text, old, other)


def with_another_call(text, donor, rng):
    """Changes what is called, or adds, drops or names an argument."""
    if not (calls := [node for node in expressions(text) if isinstance(node, ast.Call)]):
        return text
    old = rng.choice(calls)
    callee, args = ast.unparse(old.func), [ast.unparse(x) for x in (*old.args, *old.keywords)]
    keywords = [*re.findall(r"(\w+)=", text + donor), "dtype"]
    at, odd = rng.randrange(len(args) + 1), rng.choice(ODD)
    match rng.randrange(4):
        case 0:
            callee = rng.choice(NAMES)
        case 1:
            args[at : at + 1] = [odd] * rng.randrange(3)
        case 2:
            args.append(f"{rng.choice(keywords)}={odd}")
        case _:
            args[at : at + 1] = [re.match(r"\w+=|", x)[0] + odd for x in args[at : at + 1]]
    return replaced(text, old, f"{callee}({', '.join(args)})")


def with_a_made_up_call(text, donor, rng):
    """Any name of the language, on arguments of every kind."""
    callee = rng.choice([rng.choice(NAMES), rng.choice(NOT_OPERATORS), rng.choice(NOT_OPERATORS)])
    own = [ast.unparse(node) for node in expressions(text)]
    args = [rng.choice(rng.choice([ODD, own])) for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4]))]
    calls = [node for node in expressions(text) if isinstance(node, ast.Call)] or expressions(text)
    return replaced(text, rng.choice(calls), f"{callee}({', '.join(args)})")


def replaced(text, node, written):
    lines = text.encode().split(b"\n")
    line = lines[node.lineno - 1]
    lines[node.lineno - 1] = (
        line[: node.col_offset] + written.encode() + line[node.end_col_offset :]
    )
    return b"\n".join(lines).decode()


def with_another_token(text, donor, rng):
    token = rng.choice(list(TOKEN.finditer(text)))
    other = rng.choice([rng.choice(TOKEN.findall(donor))] * 3 + [rng.choice(CHARACTERS), ""])
    return text[: token.start()] + other + text[token.end() :]


def with_another_line(text, donor, rng):
    lines = text.split("\n")
    at = rng.randrange(len(lines))
    indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
    new = [indent + rng.choice(donor.split("\n")).lstrip()] * rng.choice([0, 1, 1, 2])
    lines[at : at + rng.randrange(2)] = new
    return "\n".join(lines)


def mutated(seed):
    rng = random.Random(seed)
    text = rng.choice(own := rng.choice(corpora()))
    donor = rng.choice([text, text, rng.choice(own), rng.choice(rng.choice(corpora()))])
    ways = [with_another_expression, with_another_call, with_a_made_up_call] * 2
    return rng.choice([*ways, with_another_token, with_another_line])(text, donor, rng)


def is_read(text):
    try:
        module = ex.parse(text)
    except UnexpectedError:
        raise
    except ex.ParseError as error:
        assert 0 < len(str(error)) < 3000, text
        return False
    again = ex.parse(printed := module.script())
    # A function that holds itself as a value gets a longer type each time it is read.
    assert ex.structural_equal(again, module) or "R.Callable" in printed, text
    return True


@pytest.mark.parametrize(
    "seeds", [range(1500), pytest.param(range(1500, 40_000), marks=pytest.mark.full)], ids=len
)
def test_a_mutated_program_is_read_or_refused(seeds):
    read = sum(is_read(mutated(seed)) for seed in seeds)
    assert 0.05 < read / len(seeds) < 0.5  # so the mutations are neither all mild nor all fatal


def test_a_fault_of_ours_is_not_passed_off_as_the_users(monkeypatch):
    text = "@R.function\ndef main():\n    return R.shape([{}])"
    assert not is_read(text.format("1 // 0")) and is_read(text.format("1"))
    monkeypatch.setattr("explorer.script.relax_values.ShapeValue", None)
    with pytest.raises(UnexpectedError, match="a fault of its own"):
        is_read(text.format("1"))
