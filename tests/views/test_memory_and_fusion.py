"""Fusion groups on the graph, the chart of lifetimes, and the times of a schedule's steps."""

from xml.etree import ElementTree

import pytest

import explorer as ex
from explorer.pipeline.running import timing
from explorer.views.graph import graph_view
from explorer.views.memory import DRAWN, memory_view
from explorer.views.timing import time_view, timing_plan_view
from tests.support.loop_programs import LAYERS, matmul, tiled
from tests.support.widget_programs import MARKUP, chain


@pytest.fixture(scope="module")
def layers():
    return ex.explore(LAYERS)


def with_class(svg, name):
    return [e for e in ElementTree.fromstring(svg).iter() if name in e.get("class", "").split()]


def corners(group):
    rect = group.find("{*}rect")
    x, y, width, height = (float(rect.get(name)) for name in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def tenants(side):
    return [[tensor["name"] for tensor in lane["tensors"]] for lane in side["lanes"]]


def test_an_outline_holds_its_group_and_nothing_else(layers):
    svg = graph_view(layers["FuseOps"])["svg"]
    nodes = {node.get("data-key"): corners(node) for node in with_class(svg, "xp-node")}
    inside = {}
    for group in with_class(svg, "is-fused"):
        if group.find("{*}rect") is not None:
            left, top, right, low = corners(group)
            keys = [
                k for k, (a, b, c, d) in nodes.items() if left < a < c < right and top < b < low
            ]
            assert keys == group.get("data-members").split()
            inside[group.get("data-key")] = keys
    assert inside == {
        "fused_matmul_add_relu": ["main.a", "main.b", "main.h1"],
        "fused_matmul_relu": ["main.c", "main.h2"],
    }


def test_a_node_that_stayed_apart_has_its_remarks_number(layers):
    step = layers["FuseOps"]
    pins = {
        node.get("data-key"): "".join(part.itertext())
        for node in with_class(graph_view(step)["svg"], "xp-node")
        for part in node
        if "xp-pin" in part.get("class", "")
    }
    kept = {f"main.{r.subject}": str(n) for n, r in enumerate(step.remarks, 1) if r.kind == "kept"}
    assert pins == kept and "main.h1" in pins


def test_markup_in_a_groups_name_stays_text():
    @ex.graph_pass
    def Fuse(rw):
        for binding in rw.bindings("main"):
            with rw.derived_from(binding):
                callee = rw.add_function(rw.module["main"], MARKUP)
                rw.replace(binding, ex.ir.Call(callee, binding.value.args), "", kind="fused")

    text = '@R.function\ndef main(x: R.Tensor((2,), "float32")):\n    y = R.exp(x)\n    return y'
    svg = graph_view(ex.explore(text, [Fuse])[0])["svg"]
    assert "<img" not in svg
    assert "".join(with_class(svg, "is-fused")[-1].itertext()).startswith(MARKUP[:30])


def test_the_peaks_before_and_after_planning(layers):
    view = memory_view(layers, layers["Memory"], {"n": 100})
    assert view["before"]["peak"] == 100 * 4 * (128 + 128 + 64 + 10 + 10)
    assert view["after"]["peak"] == 100 * 4 * (128 + 128 + 10)
    assert view["needed"] == 100 * 4 * (128 + 128)
    assert view["after"]["formula"] == "n * 1064"
    assert tenants(view["after"]) == [["h1", "h3"], ["h2", "logits"], ["y"]]
    spans = [(t["first"], t["last"]) for lane in view["before"]["lanes"] for t in lane["tensors"]]
    assert spans == [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)]
    assert view["notes"] == []


def test_a_storage_is_as_large_as_its_largest_tenant():
    trace = ex.explore(
        """
@R.function
def main(x: R.Tensor(("n",), "float32"), z: R.Tensor(("m",), "float32")):
    a = R.exp(x)
    s = R.sum(a)
    b = R.exp(z)
    y = R.add(b, s)
    return y
""",
        [ex.passes.LegalizeOps(), ex.passes.StaticPlanBlockMemory()],
    )
    for n, m in [(3, 50), (50, 3), (0, 0)]:
        view = memory_view(trace, trace.last, {"n": n, "m": m})
        assert view["before"]["peak"] == 4 * (n + 1 + m + m)
        assert view["after"]["peak"] == 4 * (max(n, m) + 1 + m)


def test_the_chart_says_when_nothing_is_shared():
    trace = ex.explore(chain(2), [ex.passes.LegalizeOps(), ex.passes.StaticPlanBlockMemory()])
    view = memory_view(trace, trace.last, {"n": 5})
    assert view["before"]["peak"] == view["after"]["peak"] == 40
    assert view["notes"][0].startswith("Nothing is shared")

    kernel = ex.explore(matmul(2, 2, 2), [ex.passes.StaticPlanBlockMemory()])
    assert memory_view(kernel, kernel.last) == {"functions": []}


def test_a_long_function_is_drawn_in_part_and_counted_whole():
    trace = ex.explore(chain(90), [ex.passes.LegalizeOps(), ex.passes.StaticPlanBlockMemory()])
    view = memory_view(trace, trace.last, {"n": 1})
    assert (view["before"]["peak"], view["after"]["peak"]) == (4 * 90, 4 * 3)
    assert len(view["before"]["lanes"]) == DRAWN


def test_each_step_of_a_schedule_is_timed_without_the_interpreter(monkeypatch):
    monkeypatch.setattr("explorer.interpreter.kernels.Frame.run", None)
    monkeypatch.setattr(timing, "_BUDGET", 0)
    trace = ex.explore(tiled(16, 16, 16))
    assert timing_plan_view(trace, trace.source, {}) == {"sizes": {}, "wait": None}
    assert all(0 < time_view(trace, step, {})["seconds"] < float("inf") for step in trace)


def test_timing_chooses_sizes_by_the_work_and_waits_when_it_is_great():
    trace = ex.explore(ex.Schedule(ex.parse('n = TypeVar("n")' + matmul("n", "n", "n"))))
    assert timing_plan_view(trace, trace.source, {}) == {"sizes": {"n": 256}, "wait": None}
    plan = timing_plan_view(trace, trace.source, {"n": 2048})
    assert plan["sizes"] == {"n": 2048} and "seconds" in plan["wait"]


def test_a_schedule_for_a_gpu_is_not_timed_unasked():
    kernel = """
@T.prim_func
def main(A: T.Buffer((64,))):
    for i in range(64):
        with T.sblock("A"):
            vi = T.axis.remap("S", [i])
            A[vi] = 1.0
"""
    sch = ex.Schedule(ex.parse(kernel))
    sch.bind(sch.get_loops("A")[0], "threadIdx.x")
    trace = ex.explore(sch)
    assert "for a GPU" in timing_plan_view(trace, trace.source, {})["wait"]
