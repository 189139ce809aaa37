"""The answers that the browser gets, for the shapes, the run and the native code."""

import re
from pathlib import Path

import pytest
import traitlets

import explorer as ex
from explorer.views.rail import rail_view
from explorer.widgets.assets import script
from explorer.widgets.requests import ANSWERS, answer
from tests.support.asking import ask
from tests.support.widget_programs import SIZES, chain

ROOT = Path(__file__).parents[2]
PROGRAMS = [ROOT / "assets/two_layer_network.py", *sorted(ROOT.glob("tests/programs/traps/*.py"))]
KERNEL = """
@T.prim_func
def double(a: T.Buffer((4,), "float32"), b: T.Buffer((4,), "float32")):
    for i in range(4):
        b[i] = a[i] * T.float32(2)
"""


@pytest.fixture(scope="module")
def trace():
    return ex.explore(SIZES, [])


def text(tokens):
    return "".join(token[0] for token in tokens)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_every_step_has_every_view(path):
    try:
        trace = ex.explore(path)
    except ex.PassError as error:
        trace = error.trace
    for stop in range(len(trace) + 1):
        assert ask(trace, "diff", stop)["sections"][0]["rows"]
        assert ask(trace, "remarks", stop)["total"] == len([trace.source, *trace][stop].remarks)
        assert ask(trace, "shapes", stop)["rows"]
        assert "sliders" in ask(trace, "sizes", stop, chosen={}, function=None)
        graph = ask(trace, "graph", stop)
        assert graph["svg"] or not graph["functions"]


def test_the_table_has_shapes_and_constraints_with_their_lines(trace):
    view = ask(trace, "shapes")
    assert {row["name"]: row["text"] for row in view["rows"]}["lv1"] == "(m + n, 16)"
    assert [(c["letter"], c["key"], c["line"]) for c in view["constraints"]] == [
        ("A", "main.lv0", 4),
        ("B", "main.lv3", 7),
    ]


def test_sliders_mark_the_values_that_break_a_constraint(trace):
    view = ask(trace, "sizes", chosen={"n": 3, "m": 5, "d": 9}, function="main")
    sliders = {slider["name"]: slider for slider in view["sliders"]}
    assert (view["broken"], view["shapes"]["main.lv3"]) == (0, "4 × 32")
    assert (sliders["k"]["value"], sliders["k"]["follows"]) == (9, "follows d, by A")
    marks = dict(zip(sliders["n"]["notches"], sliders["n"]["breaks"], strict=True))
    assert marks == {n: ["B"] * (n % 2 == 0) for n in marks}

    broken = ask(trace, "sizes", chosen={"n": 4, "m": 5}, function="main")
    assert (broken["broken"], broken["constraints"]["B"]["holds"]) == (1, False)
    assert not any(broken["sliders"][1]["breaks"]), "no value of d is to blame"


def test_an_explanation_leads_back_to_the_line(trace):
    view = ask(trace, "explanation", function="main", key="main.lv2", axis=0)
    assert "m + n" in text(view["claim"])
    assert any(step["line"] == 5 and "concat" in text(step["rule"]) for step in view["steps"])


def test_a_run_uses_the_chosen_sizes_and_reports_broken_ones(trace):
    view = ask(trace, "run", sizes={"n": 3, "m": 5, "d": 9}, seed=1)
    assert [value["shape"] for value in view["values"][:3]] == [[3, 9], [9, 16], [5, 16]]
    assert view["values"][view["result"]]["shape"] == [4, 32]
    assert view["verdict"] in ("identical", "matches")
    assert answer(trace, "run", 0, {"sizes": {"n": 4, "m": 5}})["error"].startswith("RunError")


def test_a_wrong_pass_is_reported_by_its_run():
    def wrong(module):
        return ex.parse(module.script().replace("R.add", "R.multiply"))

    trace = ex.explore(chain(2), [wrong])
    assert [ask(trace, "run", stop, sizes={})["verdict"] for stop in (0, 1)] == [
        "identical",
        "differs",
    ]


def test_a_lone_kernel_has_code_shapes_and_a_run_but_no_graph():
    trace = ex.explore(KERNEL, [])
    assert "no dataflow graph" in ask(trace, "graph")["note"]
    assert [row["text"] for row in ask(trace, "shapes")["rows"]] == ["(4,)", "(4,)"]
    assert ask(trace, "run", sizes={})["values"][-1]["name"] == "b"
    view = ask(trace, "code", 1)
    assert view["kernel"] == "double" and view["llvm"][0][0].startswith("define")


def test_the_step_trait_takes_positions_and_names():
    trace = ex.explore(chain(2), [ex.passes.EliminateCommonSubexpr()] * 2)
    widget = trace.widget()
    assert [stop["label"] for stop in rail_view(trace)["stops"]] == [
        "Source",
        "CSE",
        "CSE",
        "LLVM",
        "Assembly",
    ]
    for wanted, position in (("CSE", 1), (2, 2), (-1, 4), ("EliminateCommonSubexpr", 1)):
        widget.step = wanted
        assert widget.step == position
    with pytest.raises(traitlets.TraitError, match="no step 9"):
        widget.step = 9


def test_the_script_asks_for_what_is_answered_and_defines_each_name_once():
    widgets_own = {"bench", "revise", "python", "measures"}  # for editing and comparing
    assert set(re.findall(r'(?:ask|send)\("(\w+)"', script())) == ANSWERS.keys() | widgets_own
    names = re.findall(r"^(?:async )?(?:function|const) (\w+)", script(), re.MULTILINE)
    assert len(names) == len(set(names)) > 50


def test_several_requests_in_one_get_the_replies_that_each_would(trace):
    requests = [("diff", {"types": True}), ("rows", {"name": "main"}), ("graph", {})]
    replies = answer(trace, "several", 0, {"requests": requests})["result"]
    assert [[*reply] for reply in replies] == [["result"], ["error"], ["result"]]
    assert replies[::2] == [answer(trace, op, 0, given) for op, given in requests[::2]]
