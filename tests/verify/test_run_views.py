"""What the widget is told about a run."""

import json

import numpy as np
import pytest

import explorer as ex
from explorer import passes as p
from explorer.views.heat import heat_view
from tests.support.asking import ask
from tests.support.programs import floats, graph, tensor
from tests.support.widget_programs import chain
from tests.verify.editing import editing

LINES = "a = R.matmul(x, w)", "b = R.exp(a)", "c = R.matmul(b, w)", "d = R.matmul(c, w)", "return d"
PROGRAM = graph(f"x: {tensor('n', 3)}, w: {tensor(3, 3)}", *LINES)


@pytest.mark.parametrize("passes", [[], [p.LegalizeOps(), p.StaticPlanBlockMemory()]])
def test_every_value_is_shown_even_where_its_memory_is_used_again(passes):
    trace, x, w = ex.explore(PROGRAM, passes), floats(2, 3), floats(3, 3) / 2
    run = ask(trace, "run", len(trace), given={"x": x, "w": w})
    shown = {value["key"]: np.float32(value["cells"]) for value in run["values"]}
    b = np.exp(x @ w)
    for name, expected in {"x": x, "a": x @ w, "b": b, "c": b @ w, "d": b @ w @ w}.items():
        np.testing.assert_allclose(shown[f"main.{name}"], expected, atol=1e-5)
    assert run["keys"][run["result"]] == "main.d"
    assert sum(kernel["calls"] for kernel in run["kernels"]) == 4


@pytest.mark.parametrize(
    ("call", "cell", "origin"),
    [
        ("R.reshape(x, (-1, 2))", 5, "x[1, 1]"),
        ("R.permute_dims(x)", 1, "x[1, 0]"),
        ("R.concat([x, w], axis=0)", 14, "w[0, 2]"),
        ("R.strided_slice(x, [0], [1], [n])", 3, "x[1, 3]"),
        ("R.take(x, R.const([3, 0], 'int64'), axis=1)", 2, "x[1, 3]"),
        ("R.flatten(x)", 6, "x[1, 2]"),
        ("R.tile(x, [1, 100])", 0, "x[0, 3]"),  # the largest of its block
    ],
)
def test_a_moved_element_says_where_it_came_from(call, cell, origin):
    lines = "n = T.int64()", f"y = {call}", "return y"
    trace = ex.explore(graph(f"x: {tensor('n', 4)}, w: {tensor(1, 4)}", *lines), [p.LegalizeOps()])
    given = {"x": np.arange(12, dtype="float32").reshape(3, 4), "w": floats(1, 4)}
    for stop in (0, 1):
        assert ask(trace, "tensor", stop, index=2, given=given)["origins"][cell] == origin


def test_no_origin_is_claimed_for_an_element_that_a_pass_got_wrong():
    program = graph(f"x: {tensor(3)}", "y = R.flip(x, 0)", "return y")
    trace = ex.explore(program, [editing("R.flip(x, axis=0)", "R.abs(x)")])
    view = ask(trace, "tensor", 1, index=1, given={"x": np.float32([1, 2, 3])})
    assert view["origins"] == [None, "x[1]", None]


def test_a_long_run_comes_in_pages():
    trace = ex.explore(chain(60), [])
    run = ask(trace, "run", 0)
    assert len(run["values"]) < len(run["keys"]) == 61
    assert ask(trace, "values", 0, start=54)[-1]["name"] == "v60"
    assert ask(trace, "tensor", 0, index=40)["name"] == "v40"


def test_a_step_that_fails_alone_differs_and_keeps_its_values():
    program = graph(f"x: {tensor(2, dtype='int32')}", "z = R.subtract(x, x)", "return R.add(x, z)")
    run = ask(ex.explore(program, [editing("R.add", "R.divide")]), "run", 1)
    assert run["verdict"] == "differs" and [v["name"] for v in run["values"]] == ["x", "z"]


def test_a_reduced_map_keeps_what_stands_out_and_says_where():
    x = np.zeros((2, 1000, 333), "float32")
    x[1, 501, 7], x[1, 999, 332], x[1, 0, 100], x[0, 0, 0] = np.nan, -5, np.inf, 9
    view = heat_view(x, plane=[7])
    assert view["plane"] == [1] and np.size(view["cells"]) <= 16 * 64
    cells, places = np.ravel(view["cells"]), np.reshape(view["places"], (-1, 2))
    odd = {
        str(text): place.tolist()
        for text, place in zip(cells, places, strict=True)
        if text != "0.0"
    }
    assert odd == {"nan": [501, 7], "-5.0": [999, 332], "inf": [0, 100]}
    assert (view["scale"], view["nans"], view["infinities"]) == (9, 1, 1)
    near = heat_view(x, plane=[1], zoom=[999, 332])
    assert near["cells"][-1][-1] == "-5.0" and near["corner"] == [984, 269] and "block" not in near


@pytest.mark.parametrize(
    ("value", "cells"),
    [
        (np.array([0.1, -0.0, np.nan], "float32"), [["0.1", "-0.0", "nan"]]),
        (np.array(2**62 + 1), [[str(2**62 + 1)]]),
        (np.array([[True], [False]]), [["True"], ["False"]]),
        (np.zeros((0, 3)), None),
    ],
)
def test_cells_are_exact(value, cells):
    assert heat_view(value).get("cells") == cells


def test_the_widget_checks_its_inputs_and_hears_of_a_verification():
    trace = ex.explore(PROGRAM, [editing("R.exp", "R.sin")])
    widget = trace.widget(inputs={"x": floats(5, 3)})
    assert widget._given["sizes"] == {"n": 5} and widget._verdicts is None
    with pytest.raises(ex.RunError, match="must be 3"):
        widget.inputs = [floats(5, 4), floats(3, 3)]
    trace.verify()
    assert widget._verdicts["verdicts"][1]["finding"]["key"] == "main.b"
    assert trace.widget()._verdicts == widget._verdicts


def test_weights_are_sent_only_when_they_are_asked_for():
    w = np.full((16, 16), 0.123456, "float32")
    lines = "t = R.permute_dims(w)", "y = R.matmul(x, t)", "return y"
    program = p.BindParams("main", {"w": w})(
        graph(f"x: {tensor(2, 16)}, w: {tensor(16, 16)}", *lines)
    )
    trace = ex.explore(program, [])
    run = ask(trace, "run", 0)
    assert "0.123456" not in json.dumps(run) and run["values"][1]["role"] == "weight"
    assert ask(trace, "tensor", 0, index=1)["cells"][0][0] == "0.123456"
