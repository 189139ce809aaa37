"""Decorators in scripts and in cells, and the cell magic."""

import runpy
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import explorer as ex
from tests.language.corpus import underlined

IMPORTS = "import numpy as np\nfrom explorer.script import ir as I, relax as R, tir as T, tirx\n"
MODULE = """
@I.ir_module
class Net:
    @R.function
    def main(x: R.Tensor(("n", "n * 2"), "float32"), k: T.int64) -> R.Tensor:
        n = T.int64()
        return R.call_tir(Net.copy, (R.exp(x),), R.Tensor((n, n * 2), "float32"))

    @T.prim_func(private=True)
    def copy(A: T.Buffer(("n", "m"), "float32"), B: T.Buffer(("n", "m"), "float32")):
        for i, j in T.grid(*A.shape):
            B[i, j] = A[i, j]
"""


@pytest.fixture(params=["script", "cell"])
def run(request, tmp_path):
    """Runs Python text, and gives its variables."""

    def as_script(text):
        (path := tmp_path / "script.py").write_text(IMPORTS + text)
        return runpy.run_path(str(path))

    def as_cell(text):
        shell.run_cell(IMPORTS + text).raise_error()
        return shell.user_ns

    if request.param == "script":
        return as_script
    shell = request.getfixturevalue("shell")
    return as_cell


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    yield InteractiveShell.instance()
    InteractiveShell.clear_instance()


def test_a_module_is_what_its_text_is(run):
    ex.assert_structural_equal(run(MODULE)["Net"], ex.parse(MODULE))


def test_printed_text_runs_as_python(run):
    module = ex.parse(MODULE)
    names = run("from typing import TypeVar\n" + module.script())
    ex.assert_structural_equal(names["Net"], module)


def test_namesakes_are_told_apart(run):
    edited = MODULE.replace("R.exp", "R.negative")
    names = run(MODULE + "first = Net\n" + edited)
    ex.assert_structural_equal(names["first"], ex.parse(MODULE))
    ex.assert_structural_equal(names["Net"], ex.parse(edited))
    ex.assert_structural_equal(run(edited)["Net"], ex.parse(edited))


def test_the_enclosing_scope_is_read(run):
    names = run("""
class config:
    scale = 2.0
def build(size, dtype):
    weights = np.arange(size)
    def inner():
        @R.function(private=size > 2)
        def f(x: R.Tensor((size,), dtype)):
            return x * R.const(weights[::-1], dtype) * R.const(config.scale, np.dtype(dtype))
        return f
    return inner()
f = build(3, "float64")
""")
    assert not names["f"].is_public
    np.testing.assert_array_equal(ex.interpret(names["f"], np.ones(3)), [4, 2, 0])


def test_a_function_made_earlier_joins_a_module(run):
    names = run("""
@tirx.prim_func
def fill(A: T.Buffer((2,), "int32")):
    for i in range(2):
        A[i] = 7
@I.ir_module
class M:
    sevens = fill
    @R.function
    def main():
        return R.call_tir(M.sevens, (), R.Tensor((2,), "int32"))
""")
    np.testing.assert_array_equal(ex.interpret(names["M"]), [7, 7])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("R.exp(x)", "R.exp(x, x)"), ('R.Tensor(("n", "n * 2"), "float32")', 'R.Tensor((1,), "f32")')],
)
def test_an_error_points_into_the_source(run, right, wrong):
    with pytest.raises(ex.ParseError) as caught:
        run(MODULE.replace(right, wrong))
    assert underlined(caught.value) == wrong


def test_a_failing_helper_is_named(run):
    with pytest.raises(ex.ParseError, match="`size` failed with KeyError") as caught:
        run("def size():\n    return {}['n']\n" + MODULE.replace("(n, n * 2)", "(size(),)"))
    assert underlined(caught.value) == "size()"


def test_without_source_the_error_names_parse():
    with pytest.raises(ex.ParseError, match=r"explorer\.parse\(text\)"):
        exec(compile(IMPORTS + MODULE, "<nowhere>", "exec"), {})


def test_a_command_line_program():
    command = [sys.executable, "-c", f"{IMPORTS}{MODULE}\nprint(*Net)"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "main copy\n"


def test_the_magic_reads_a_pasted_cell(shell):
    shell.run_line_magic("load_ext", "explorer")
    cell = textwrap.indent("import tvm\nfrom tvm.script import tir as T\n" + MODULE, "  ")
    trace = shell.run_cell_magic("explore", "kept --passes DeadCodeElimination", cell)
    assert shell.user_ns["kept"] is trace
    assert [step.name for step in trace] == ["DeadCodeElimination"]
    ex.assert_structural_equal(trace[0].before, ex.parse(MODULE))

    with pytest.raises(ex.ParseError) as caught:
        shell.run_cell_magic("explore", "", "@R.function\ndef f(x):\n    return x")
    assert caught.value.line == 3
    for line in ("--passes", "--passes Nothing", "a b"):
        with pytest.raises(ex.ExplorerError):
            shell.run_cell_magic("explore", line, cell)
