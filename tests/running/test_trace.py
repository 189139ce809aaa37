"""Traces, steps and trial runs."""

import numpy as np
import pytest

import explorer as ex
from explorer.pipeline.running.trial import default_sizes, run_trial
from tests.support.programs import ROOT, graph, tensor

PROGRAM = graph(f"x: {tensor('n', 4)}", "a = R.exp(x)", "b = R.exp(x)", "return a - b * x")


def test_steps_are_found_by_position_and_by_name():
    cse = ex.passes.EliminateCommonSubexpr()
    trace = ex.explore(PROGRAM, [cse, ex.passes.CanonicalizeBindings, cse])
    assert [step.changed for step in trace] == [True, True, False]
    assert trace["EliminateCommonSubexpr"] is trace[0] and trace[1].before is trace[0].after
    assert trace[0].before is PROGRAM and trace[0].summary == "1 replaced"
    with pytest.raises(KeyError, match="nearest known name is `CanonicalizeBindings`"):
        trace["Canonicalise"]
    with pytest.raises(IndexError, match="no step 3"):
        trace[3]


def test_a_program_may_be_text_a_path_or_a_function():
    path = ROOT / "assets" / "two_layer_network.py"
    module = ex.load(path)
    for program in (path, str(path), path.read_text(), module["forward"]):
        ex.assert_structural_equal(ex.explore(program, []).source.after, module)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.explore(3), "Expected a module"),
        (lambda: ex.explore(PROGRAM, "CSE"), "list of passes"),
        (lambda: ex.explore(PROGRAM, ["CSE"]), "is not a pass"),
        (lambda: ex.explore(PROGRAM, target="tpu"), "no target"),
        (lambda: ex.compile(PROGRAM, threads=0), "positive integer"),
        (lambda: ex.compile(PROGRAM)["mian"], "nearest known name is `main`"),
        (lambda: ex.interpret(PROGRAM, entry="other"), "no function `other`"),
    ],
)
def test_misuse_gets_a_message(call, message):
    with pytest.raises(ex.ExplorerError, match=message):
        call()


def test_a_pass_that_breaks_the_module_is_named_and_earlier_steps_remain():
    @ex.graph_pass
    def drop_first(rw):
        rw.erase(next(rw.bindings()), "It looked unused.")

    def forgets_to_return(module):
        pass

    for broken in (drop_first, forgets_to_return):
        with pytest.raises(ex.PassError, match=r"drop_first|forgets_to_return") as caught:
            ex.explore(PROGRAM, [ex.passes.EliminateCommonSubexpr(), broken])
        assert [step.name for step in caught.value.trace] == ["EliminateCommonSubexpr"]


def test_a_trial_tells_a_wrong_pass_from_a_right_one():
    def wrong(module):
        return ex.parse(module.script().replace("R.subtract", "R.add"))

    trace = ex.explore(PROGRAM, [ex.passes.EliminateCommonSubexpr(), wrong])
    right, bad = (run_trial(trace, step, {"n": 3}) for step in trace)
    assert right.verdict in ("identical", "matches") and right.outputs["result"].shape == (3, 4)
    assert bad.verdict == "differs" and trace[1].name == "wrong"


def test_a_trial_does_not_blame_a_pass_for_randomness():
    rng = np.random.default_rng(0)
    ex.register_func("test.random", lambda: rng.random(3))
    call = f"R.call_packed('test.random', ty_args={tensor(3, dtype='float64')})"
    trace = ex.explore(graph("", f"return {call}", pure=False))
    assert run_trial(trace, trace[-1], {}).verdict == "identical"


def test_a_trial_follows_a_pass_that_fixes_a_parameter_or_a_size():
    passes = [
        ex.passes.BindSymbolicVars({"n": 2}),
        ex.passes.BindParams("main", {"x": np.ones((2, 4), "float32")}),
    ]
    trace = ex.explore(PROGRAM, passes)
    for step in trace:
        trial = run_trial(trace, step, default_sizes(PROGRAM))
        assert trial.verdict != "differs" and trial.outputs["result"].shape == (2, 4)


@pytest.mark.parametrize(
    ("namespace", "typo", "meant"),
    [("relax", "Tensr", "Tensor"), ("relax", "fuction", "function"), ("tir", "Bufer", "Buffer")],
)
def test_a_typo_that_python_itself_evaluates_gets_a_hint(namespace, typo, meant):
    with pytest.raises(ex.ExplorerError, match=f"nearest known name is `{meant}`"):
        getattr(getattr(ex.script, namespace), typo)
