"""Histories, and the lineage under them."""

import cProfile
import pstats

import pytest

import explorer as ex
from explorer.pipeline.native import native_code
from tests.support.following import GATE, LAYERS, ask, followed, stop_of
from tests.support.programs import graph, tensor
from tests.support.random_graphs import RandomGraph
from tests.support.random_programs import random_program
from tests.support.sweeps import seeds
from tests.support.widget_programs import chain


@pytest.fixture(scope="module")
def gate():
    return ex.explore(GATE)


@pytest.fixture(scope="module")
def layers():
    return ex.explore(LAYERS)


def story(history):
    return [(event.step, event.headline) for event in history]


def names(trace, step, keys):
    """The statements among `keys`, by name."""
    census = native_code(trace).lineage.censuses[stop_of(trace, step)]
    ids = (int(key.partition("#")[2]) for key in keys if "#" in key)
    return {census.items[id].name for id in ids if id in census.items}


def test_a_duplicate_is_followed_into_the_value_that_replaced_it(gate):
    history = gate.history("lv2")
    assert (history.name, history.line, history.now) == ("main.lv2", 7, ("main.lv1",))
    assert story(history)[:5] == [
        ("Source", "lv2 born"),
        ("EliminateCommonSubexpr", "lv2 replaced by lv0"),
        ("CanonicalizeBindings", "lv2 replaced by lv0"),
        ("LegalizeOps", "lv0 lowered"),
        ("FuseOps", "lv0 fused"),
    ]
    assert history[1].reason == gate["CSE"].remarks[0].reason
    assert gate[history[1].position - 1] is gate["CSE"]
    assert ("Tile", "matmul tiled") in story(history)
    assert "lv2 replaced by lv0. It is the same value" in repr(history)


def test_a_survivor_is_not_said_to_be_replaced_and_hears_nothing_of_its_neighbours(gate):
    events = story(gate.history("lv1"))
    assert ("EliminateCommonSubexpr", "lv1 gained uses") in events
    assert not [words for _, words in events if "replaced" in words or "matmul" in words]
    assert story(gate.history("lv1", "DCE")) == events


def test_a_dead_value_ends_with_the_reason(gate):
    history = gate.history("main.dead")
    assert story(history) == [("Source", "dead born"), ("DeadCodeElimination", "dead removed")]
    assert history.now == () and "Neither the result" in history[-1].reason


def test_a_value_is_found_by_line_and_as_it_stands_at_a_later_step(gate):
    assert gate.history(7).name == "main.lv2"
    assert story(gate.history("x")) == [("Source", "x born")]
    assert ("Tile", "matmul tiled") in story(gate.history("lv1", "FuseTIR"))


@pytest.mark.parametrize(
    ("value", "words"), [("lv22", "lv2"), (4, "line 4"), (None, "No value"), ([], "No value")]
)
def test_an_unknown_value_is_refused(gate, value, words):
    with pytest.raises(ex.ExplorerError, match=words):
        gate.history(value)


def test_a_value_in_a_dead_branch_goes_with_it():
    lines = "if c:", "    t = R.exp(x)", "    y = R.add(t, t)", "else:", "    y = x", "return x"
    trace = ex.explore(graph(f"x: {tensor(4)}, c: {tensor(dtype='bool')}", *lines))
    assert trace.history("t")[-1].reason.startswith("It was part of `y`, which was removed.")


def test_a_value_that_a_pattern_took_over_is_replaced_rather_than_dead():
    lines = "s = R.matmul(q, k)", "p = R.nn.softmax(s)", "o = R.matmul(p, q)", "return o"
    history = ex.explore(graph(f"q: {tensor(16, 16)}, k: {tensor(16, 16)}", *lines)).history("p")
    assert story(history)[1] == ("RecognizeAttention", "p replaced by o")
    assert history.now[0] == "main.o"


def test_the_selection_follows_a_value_forwards(gate):
    assert followed(gate, "main.lv2", "Source", "CSE") == ("main.lv2", {"main.lv2", "main.lv0"})
    assert followed(gate, "main.lv2", "Source", "DCE") == ("main.lv0", {"main.lv0"})
    _, lit = followed(gate, "main.lv2", "Source", "Legalize")
    assert {key.partition("#")[0] for key in lit} == {"main.lv0", "matmul"}
    selected, lit = followed(gate, "main.lv2", "Source", "Tile")
    assert names(gate, "Tile", [selected]) == {"store to lv0"}
    assert "store to lv1" not in names(gate, "Tile", lit)
    assert followed(gate, "main.dead", "Source", "Legalize") == (None, set())


def test_the_selection_follows_a_value_backwards_into_all_that_merged_into_it(gate):
    assert followed(gate, "main.lv1", "Source", "Source")[1] == {"main.lv1"}
    assert followed(gate, "main.lv1", "DCE", "Source")[1] == {"main.lv1", "main.lv3"}
    everything = {f"main.lv{i}" for i in range(4)}
    assert followed(gate, "main.lv1", "FuseTIR", "Source") == ("main.lv1", everything)


def test_a_tiled_statement_leads_back_to_its_operator(gate):
    code = ask(gate, "code", kernel="fused_matmul_add")
    (store,) = (s["key"] for s in code["statements"] if s["name"] == "store to lv1")
    selected, _ = followed(gate, store, "Memory", "Legalize")
    assert selected.startswith("add#")
    assert followed(gate, store, "Memory", "Source") == ("main.lv1", {"main.lv1", "main.lv3"})


def test_calls_that_share_a_kernel_keep_their_own_values(layers):
    assert len(layers.last.after.kernels) == 1
    for value, holder, store in [("a1", "c1", "a1"), ("a2", "c2", "a1"), ("c2", "c2", "c1")]:
        _, lit = followed(layers, f"main.{value}", "Source", "FuseTIR")
        assert {key for key in lit if key.startswith("main.")} == {f"main.{holder}"}
        stores = {name for name in names(layers, "FuseTIR", lit) if name.startswith("store")}
        assert stores == {f"store to {store}"}


def test_a_trace_that_ends_with_operators_is_lowered_only_for_the_native_code():
    trace = ex.explore(GATE, [ex.passes.EliminateCommonSubexpr()])
    assert [event.step for event in trace.history("lv2")] == ["Source", "EliminateCommonSubexpr"]
    short, whole = (ask(trace, "lineage", key="main.y", native=flag) for flag in (False, True))
    assert short["short"] and short["threads"]["main.y"][0]["code"] is None
    assert whole["threads"]["main.y"][0]["code"]["kernel"] == "softmax"


def test_a_split_loop_is_followed_into_its_parts(gate):
    sch = ex.Schedule(gate["LegalizeOps"].after)
    sch.work_on("matmul")
    _, j, _ = sch.get_loops(sch.get_block("matmul"))
    sch.split(j, [None, 4])
    trace = ex.explore(sch)
    _, lit = followed(trace, f"matmul#{j.id}", "Source", "split")
    assert names(trace, "split", lit) == {"loop j_0", "loop j_1"}
    assert story(trace.history("lv0"))[1:] == [("split", "store to matmul rescheduled")]
    assert story(trace.history("y"))[1:] == []


def test_tvms_own_pass_is_followed_by_name_and_structure():
    relax = pytest.importorskip("tvm").relax
    trace = ex.explore(
        GATE, [relax.transform.EliminateCommonSubexpr(), relax.transform.CanonicalizeBindings()]
    )
    assert trace.history("lv2")[-1].is_recorded is False
    assert trace.history("lv2").now == ("main.lv0",)


def test_a_pass_with_no_record_is_matched_by_name_and_structure_and_says_so():
    def afresh(module):
        lines = module.script().splitlines()
        kept = (line for line in lines if not line.lstrip().startswith(("lv2", "dead")))
        return ex.parse("\n".join(kept).replace("lv2", "lv0").replace("lv3", "renamed"))

    trace = ex.explore(GATE, [afresh])
    ends = {name: trace.history(name)[1] for name in ("lv0", "lv2", "lv3", "dead")}
    assert {name: event.headline for name, event in ends.items()} == {
        "lv0": "lv0 matched",
        "lv2": "lv2 replaced by lv0",
        "lv3": "lv3 replaced by renamed",
        "dead": "dead removed",
    }
    assert ends["lv0"].reason.endswith("by name.") and ends["lv3"].reason.endswith("by structure.")
    assert not any(event.is_recorded for event in ends.values())


def check_provenance(program):
    """Spans are kept apart from lineage, so the two check each other."""
    trace = ex.explore(program)
    lineage = native_code(trace).lineage
    written = lineage.censuses[0].items
    lowered = lineage.censuses[stop_of(trace, "LegalizeOps")]
    shared = {kernel for kernel, calls in lowered.callers.items() if len(calls) > 1}
    for stop, census in enumerate(lineage.censuses[1:], 1):
        for ref, item in census.items.items():
            if item.kind == "function" or not item.node or ref in lineage.censuses[stop - 1].items:
                continue
            calls = census.callers[item.function] if item.kind == "statement" else [None]
            leads = [written[lineage.origins(stop, ref, call)[0]].span for call in calls]
            if item.span == census.module[item.function].span and item.function in shared:
                continue  # it has the line of its first call, which fusion may have taken away
            assert item.span in leads, (lineage.steps[stop - 1].name, item.function, item.name)
    for item in written.values():
        if item.kind == "value":
            assert "no reason" not in repr(trace.history(f"{item.function}.{item.name}"))


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_every_node_of_a_random_graph_reaches_its_own_line(seed):
    check_provenance(RandomGraph(seed).text)


@pytest.mark.parametrize("seed", seeds(4, 40))
def test_every_node_of_a_random_program_reaches_its_own_line(seed):
    check_provenance(random_program(seed).text)


def test_two_reductions_in_one_kernel_keep_their_own_lines():
    mean = "R.mean({}, axis=1, keepdims=True)".format
    lines = f"m = {mean('x')}", "c = R.subtract(x, m)", f"v = {mean('c')}", "y = R.divide(c, v)"
    check_provenance(graph(f"x: {tensor(64, 256)}", *lines, "return y"))


def test_a_stage_that_can_fail_gives_its_line_to_the_store_that_it_joins():
    lines = "t = R.take(x, at, axis=1)", "r = R.reshape(t, (2, 12))", "y = R.negative(r)"
    check_provenance(graph(f'x: {tensor(8, 5)}, at: R.Tensor((3,), "int64")', *lines, "return y"))


def test_scratch_keeps_its_line_when_a_stage_that_can_fail_joins_its_store():
    params = 'x: R.Tensor(("m", "n"), "float32"), at: R.Tensor(("k",), "int64")'
    check_provenance(graph(params, "t = R.take(x, at, axis=1)", "y = R.nn.softmax(t)", "return y"))


def test_following_takes_linear_work():
    passes = [
        p for p in ex.passes.default_pipeline() if p.name.startswith(("El", "Ca", "Le", "Fu"))
    ]

    def calls(length):
        trace = ex.explore(chain(length), passes)
        with cProfile.Profile() as profile:
            code = ask(trace, "code")
            ask(trace, "lineage", key=code["statements"][code["hottest"]]["key"])
            ask(trace, "lineage", key="main.v100")
        return pstats.Stats(profile).total_calls

    small, middle, large = calls(100), calls(200), calls(400)
    assert large - middle < 2.6 * (middle - small)
