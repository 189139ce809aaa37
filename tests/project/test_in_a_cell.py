"""What a student sees under a cell: the explorer, or an error without our frames."""

import json
import subprocess
import sys

import pytest

import explorer as ex
from explorer.diagnostics import did_you_mean
from tests.support.programs import ROOT

NETWORK = ROOT / "assets" / "two_layer_network.py"

# IPython changes its process for good, so it gets one of its own.
SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from explorer import Trace

shell, shown = InteractiveShell.instance(), {}
Trace._ipython_display_ = lambda trace: shown[cell].append("explorer")
shell._showtraceback = lambda kind, error, lines: shown[cell].extend(lines)
for cell in json.load(sys.stdin):
    shown[cell] = []
    shell.run_cell(cell, store_history=True)
json.dump(shown, sys.stderr)
"""
SET_UP = f"""
import explorer as ex
from explorer.script import relax as R
net = ex.load({str(NETWORK)!r})
"""
MISMATCH = """@R.function
def f(x: R.Tensor((4, 3), "float32")):
    return R.matmul(x, x)
"""
DISPLAYS = {
    "ex.explore(net, [])": 1,
    "trace = ex.explore(net, [])  # last line": 1,
    "%pwd\né = 'é'; trace = ex.explore(\n    net, [])": 1,
    "trace = ex.explore(net, [])\ntrace": 1,
    "first = ex.explore(net, [])\nsecond = ex.explore(net, [])": 1,
    "trace = ex.explore(net, []);": 0,
    "trace = ex.explore(net, [])\ncount = len(trace)": 0,
    "count = len(ex.explore(net, []))": 0,
    "source = ex.explore(net, []).source": 0,
    "def go(): return ex.explore(net, [])\ntrace = go()": 0,
}
MISTAKES = {
    "ex.explor(net)": "`explore`",
    "ex.explore('')": "neither a file nor a program",
    "ex.explore('y = R.add(x, x)')": "neither a file nor a program",
    "ex.explore('absent.py')": "absent.py",
    "ex.compile(trace)": "trace[-1].after",
    "ex.compile(trace.source)": "trace[-1].after",
    "class Plain: pass\nex.explore(Plain)": "Write @I.ir_module above it",
    "def plain(x): return x\nex.interpret(plain)": "Write @R.function",
    "net['mian']": "ExplorerError",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    cells = json.dumps([SET_UP, MISMATCH, *DISPLAYS, *MISTAKES])
    home = tmp_path_factory.mktemp("ipython")
    code = f"import os; os.environ['IPYTHONDIR'] = {str(home)!r}\n{SHELL}"
    done = subprocess.run(
        [sys.executable, "-c", code], input=cells, capture_output=True, text=True, check=True
    )
    return json.loads(done.stderr)


@pytest.mark.parametrize(("cell", "count"), DISPLAYS.items())
def test_the_last_line_shows_the_explorer_once(shown, cell, count):
    assert shown[cell] == ["explorer"] * count


def test_an_error_has_a_public_name_and_underlines_its_cell(shown):
    heading, *rest = shown[MISMATCH]
    assert heading.startswith("\x1b[1;31mShapeError\x1b[0m: R.matmul")
    assert rest[:3] == [
        " --> Cell In[2], line 3, column 12",
        " 3 |     return R.matmul(x, x)",
        "   |            ^^^^^^^^^^^^^^",
    ]


@pytest.mark.parametrize(("cell", "words"), MISTAKES.items())
def test_a_mistake_gets_a_short_message(shown, cell, words):
    assert words in "\n".join(shown[cell]) and len(shown[cell]) <= 2


def test_a_slip_of_case_is_the_nearest_name():
    assert "`CSE`" in did_you_mean("cse", ["FuseTIR", "CSE"])


def test_an_unknown_name_is_still_an_attribute_error():
    assert not hasattr(ex, "explor")


def test_a_path_may_look_like_a_program(tmp_path):
    path = tmp_path / "def main (1).py"
    path.write_text(NETWORK.read_text())
    assert ex.structural_equal(ex.explore(str(path), []).source.after, ex.load(NETWORK))


def test_the_default_pipeline_may_go_without_its_brackets():
    names = [step.name for step in ex.explore(NETWORK, ex.passes.default_pipeline)]
    assert names == [transform.name for transform in ex.passes.default_pipeline()]
