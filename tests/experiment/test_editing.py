"""Editing the source and the passes, through the requests that the browser sends."""

import json
import pickle
import random
import runpy
import sys
import types

import numpy as np
import pytest

import explorer as ex
from explorer.pipeline.editing import draft, python_code
from explorer.schedule.rules.base import Target
from tests.support.asking import result_of
from tests.support.random_programs import random_program

PROGRAM = """
@R.function
def main(x: R.Tensor(("n", 4), "float32")):
    a = R.exp(x)  # twice
    b = R.exp(x)
    y = R.add(a, b)
    return y
"""
CSE, TIDY = ex.passes.EliminateCommonSubexpr(), ex.passes.CanonicalizeBindings()


@pytest.fixture(autouse=True)
def notebook(monkeypatch):
    """The variables of a notebook."""
    monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
    return vars(module)


class Bench:
    def __init__(self, trace):
        self.widget = trace.widget()
        self.view = self.ask("bench")
        self.text, self.rows = self.view["text"], self.view["rows"]

    def ask(self, op, **arguments):
        return result_of(self.widget._answer(op, 0, json.loads(json.dumps(arguments))))

    def revise(self, old="", new=""):
        if old:
            assert old in self.text
            self.text = self.text.replace(old, new, 1)
        return self.ask("revise", text=self.text, rows=self.rows)

    def add(self, name, **options):
        view = self.ask("bench")
        (key,) = (key for key in view["offers"] if view["recipes"][key]["name"] == name)
        self.rows.append({"recipe": key, "on": True, "options": options})
        return self.revise()

    def check_python(self, notebook):
        """The copied code runs in the notebook, and makes the same steps."""
        code = self.ask("python")
        names = dict(notebook)
        exec(code.replace("\nex.explore(", "\nagain = ex.explore(", 1), names)
        ours, again = self.widget.trace, names["again"]
        assert [step.name for step in again] == [step.name for step in ours]
        for a, b in zip((ours.source, *ours), (again.source, *again), strict=True):
            ex.assert_structural_equal(a.after, b.after)
        return code


def words(tokens):
    return "".join(token[0] for token in tokens)


def decorated(tmp_path, notebook, body, above=""):
    path = tmp_path / "cell.py"
    path.write_text(f"from explorer.script import ir as I, relax as R\n{above}\n\n{body}\n")
    notebook.update(runpy.run_path(str(path), dict(notebook)))


def test_an_edit_makes_a_new_trace_whose_lines_are_the_editors(notebook):
    trace = ex.explore(PROGRAM, [CSE, TIDY])
    bench, seen = Bench(trace), []
    bench.widget.observe(lambda change: seen.append(change.new), "trace")
    bench.widget.step = "CSE"
    assert "# twice" in bench.text and bench.view["draft"]["first_line"] == 2

    outcome = bench.revise("    y =", "    c = R.exp(x)\n    y =")
    assert outcome["rows"][0]["summary"] == "2 replaced"
    assert seen == [bench.widget.trace] and bench.widget.step == 1
    assert [remark.line for remark in bench.widget.trace[0].remarks] == [5, 6]
    assert len(trace[0].remarks) == 1
    bench.check_python(notebook)

    bench.revise("    c = R.exp(x)\n", "")
    assert bench.widget.trace is trace


@pytest.mark.parametrize(
    ("new", "column", "message"),
    [("R.add(a, c)", 17, "c is not defined"), ("R.add(a, b", 13, "not valid Python")],
)
def test_an_error_has_its_place_and_leaves_the_steps_and_the_text(new, column, message):
    bench = Bench(trace := ex.explore(PROGRAM, [CSE, TIDY]))
    problem = bench.revise("R.add(a, b)", new)["problem"]
    assert (problem["line"], problem["column"]) == (6, column)
    assert message in words(problem["message"])
    assert bench.widget.trace is trace and bench.ask("bench")["text"] == bench.text

    bench.rows[1]["on"] = False  # the passes still apply, to the last good text
    assert bench.revise()["problem"] and len(bench.widget.trace) == 1


def test_the_text_is_never_run(tmp_path, notebook):
    path, calls = tmp_path / "made", []
    notebook["hook"] = lambda: calls.append(1)
    bench = Bench(ex.explore(PROGRAM, [CSE]))
    bench.revise("@R.function", f"open({str(path)!r}, 'w')\nhook()\n@R.function")
    assert bench.revise("R.exp(x)", "R.add(x, R.const(hook()))")["problem"]
    assert not path.exists() and not calls


def test_the_users_own_text_is_edited_with_the_names_around_it(tmp_path, notebook):
    notebook.update(width=4, weights=np.arange(400, dtype="float32").reshape(4, 100), x=np.ones(3))
    body = """@I.ir_module
class Layer:
    @R.function
    def main(x: R.Tensor(("n", width), "float32")):
        y = R.matmul(x, R.const(weights))
        z = R.reshape(y, (-1, half))
        return z
"""
    decorated(tmp_path, notebook, body, above="half = 50")
    del notebook["half"]
    bench = Bench(ex.explore(notebook["Layer"], [CSE]))
    assert "R.const(weights)" in bench.text and "half = 50" in bench.text
    assert "ex.explore(\n    Layer," in bench.check_python(notebook)

    notebook["quarter"] = 25
    assert bench.revise("(-1, half)", "(-1, quarter)")["problem"] is None
    assert "'x'" not in bench.check_python(notebook)


def test_a_variable_of_the_notebook_does_not_capture_a_size(notebook):
    notebook.update(n=5, R=3)
    bench = Bench(ex.explore(PROGRAM, [CSE]))
    assert bench.revise('"float32"))', '"float32"), z: R.Tensor(("n * 2",)))')["problem"] is None
    assert str(bench.widget.trace.source.after["main"].params[1].type.shape[0]) == "n * 2"


def test_a_program_that_needs_running_python_is_printed_with_its_constants_by_name(
    tmp_path, notebook, monkeypatch
):
    notebook["model"] = types.SimpleNamespace(w=np.random.default_rng(0).random((300, 30), "f"))
    body = """@R.function
def main(x: R.Tensor((2, 300), "float32")):
    y = R.matmul(x, R.const(model.w))
    return y
"""
    decorated(tmp_path, notebook, body)
    bench = Bench(ex.explore(notebook["main"], [CSE]))
    assert "constant_0" in bench.text and len(bench.text) < 500
    assert "(300, 30)" in words(bench.view["draft"]["note"])
    assert bench.revise("return y", "return R.negative(y)")["problem"] is None
    x = np.ones((2, 300), "float32")
    result = ex.interpret(bench.widget.trace.last.after, x)
    np.testing.assert_allclose(result, -x @ notebook["model"].w, rtol=1e-4)
    assert "ex.parse(" in bench.check_python(notebook)

    monkeypatch.setattr(python_code, "_ELEMENTS", 1000)
    notebook["shown"] = bench.widget
    assert "shown.trace.source.after" in bench.check_python(notebook)


def test_a_text_that_is_too_long_says_so_and_its_passes_can_still_be_edited(monkeypatch):
    monkeypatch.setattr(draft, "CHARACTERS", 50)
    bench = Bench(ex.explore(PROGRAM, [CSE, TIDY]))
    assert bench.text is None and "longer than 50" in words(bench.view["draft"]["note"])
    bench.rows.pop()
    bench.revise()
    assert len(bench.widget.trace) == 1


def test_moving_a_pass_keeps_the_earlier_steps_and_the_place_on_the_rail():
    trace = ex.explore(PROGRAM, [CSE, TIDY, ex.passes.DeadCodeElimination()])
    bench = Bench(trace)
    bench.widget.step = "DCE"
    bench.rows[1:] = bench.rows[:0:-1]
    bench.revise()
    assert [step.label for step in bench.widget.trace] == ["CSE", "DCE", "Canonicalize"]
    assert bench.widget.trace[0] is trace[0] and bench.widget.step == 2


def test_options_are_read_as_literals(notebook):
    bench = Bench(ex.explore(PROGRAM, []))
    assert "needs a value" in words(bench.add("BindSymbolicVars")["rows"][0]["problem"])
    for bad in ("print(1)", "{", "(" * 1000, "{[]: 1}"):
        bench.rows[0]["options"] = {"binding_map": bad}
        assert "must be a Python literal" in words(bench.revise()["rows"][0]["problem"])
    assert len(bench.widget.trace) == 0

    bench.rows[0]["options"] = {"binding_map": '{"n": 64}', "func_name": "main"}
    bench.add("TopologicalSort", order="breadth-first")
    bench.add("LegalizeOps")
    bench.add("Vectorize", target='Target("narrow", 128, 16)')
    assert bench.widget.trace.last.after["main"].params[0].type.shape == (64, 4)
    assert bench.widget.trace.passes[-1].options == {"target": Target("narrow", 128, 16)}
    bench.check_python(notebook)

    bench.rows[1]["options"] = {"order": "sideways"}
    assert [row.get("failed") for row in bench.revise()["rows"]] == [None, True, None, None]
    assert "sideways" in bench.widget.trace.failure.message


def test_the_users_passes_are_offered_and_named_in_the_python(notebook):
    exec("def same(module):\n    return module", notebook)
    notebook["renamed"] = ex.graph_pass(lambda rw: None)
    bound = ex.passes.BindParams("main", {"x": np.ones((2, 4), "float32")})
    bench = Bench(trace := ex.explore(PROGRAM, [lambda module: module, bound]))
    assert "holds <lambda>" in bench.widget._answer("python", 0, {})["error"]

    notebook["trace"] = trace
    bench.add("same")
    bench.add("<lambda>")
    code = bench.check_python(notebook)
    assert "trace.passes[0],\n" in code and " same,\n" in code and " renamed,\n" in code


def test_setting_the_trace_starts_afresh():
    bench = Bench(ex.explore(PROGRAM, [CSE, TIDY]))
    bench.widget.step = 2
    bench.widget.trace = ex.explore(PROGRAM.replace("R.add", "R.subtract"), [CSE])
    assert "R.subtract" in bench.ask("bench")["text"] and bench.widget.step == 1
    assert len(bench.widget._setup["rail"]["stops"]) == 4


def test_a_trace_can_be_pickled():
    trace = ex.explore(PROGRAM, [CSE, ex.passes.DeadCodeElimination()])
    assert repr(pickle.loads(pickle.dumps(trace))) == repr(trace)


@pytest.mark.parametrize("seed", range(4))
def test_any_series_of_edits_gives_python_that_makes_the_same_steps(seed, notebook):
    rng = random.Random(seed)
    module = ex.parse(random_program(seed, size=6).text)
    passes = ex.passes.default_pipeline()[:5]
    bench = Bench(ex.explore(TIDY(CSE(module)) if seed % 2 else module, passes))
    bench.revise("def main", "def  main")
    for _ in range(4):
        rng.shuffle(bench.rows)
        rng.choice(bench.rows)["on"] ^= True
        bench.add(rng.choice(["LambdaLift", "ToNonDataflow", "InlinePrivateFunctions"]))
    assert len(bench.widget.trace) == sum(row["on"] for row in bench.rows)
    bench.check_python(notebook)
