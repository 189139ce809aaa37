"""What a report says, and what it admits that it could not check."""

import tracemalloc

import numpy as np
import pytest

import explorer as ex
from explorer import passes as p
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from tests.support.programs import floats, graph, tensor
from tests.verify.editing import editing

X = f"x: {tensor('n', 'm')}"
PROGRAM = graph(X, "y = R.sin(x)", "return y")


def test_there_is_a_verdict_for_each_step():
    passes = [p.DeadCodeElimination(), editing("R.sin", "R.cos"), p.LegalizeOps()]
    trace = ex.explore(PROGRAM, passes)
    report = trace.verify()
    assert [verdict.status for verdict in report] == ["unchanged", "wrong", "still wrong"]
    assert report["edit"] is report[1] is report[trace[1]] and len(report) == 3
    for text in (str(report), report._repr_html_()):
        assert "edit (step 2) is wrong" in text and "y = R.sin(x)" in text and "since edit" in text
    with pytest.raises(ex.ExplorerError, match="LegalizeOps"):
        report["Legalise"]


def test_the_sizes_suit_the_constraints_and_vary():
    lines = "y = R.reshape(x, (-1, 4))", "z = R.matmul(y, w)", "return z"
    program = graph(f"{X}, w: {tensor('k', 2)}", *lines)
    cases = ex.explore(program, []).verify().cases
    fitting = [case.partition("; ")[2] for case in cases if "break" not in case]
    sizes = [eval(f"dict({text})") for text in fitting]
    assert all(s["k"] == 4 and s["n"] * s["m"] % 4 == 0 for s in sizes)
    assert {0, 1} <= {s["n"] for s in sizes} and max(s["n"] for s in sizes) > 64
    assert all("n = 8" in case for case in ex.explore(PROGRAM, []).verify(sizes={"n": 8}).cases)


@pytest.mark.parametrize(
    ("params", "line", "reason"),
    [
        (X, f'R.call_pure_packed("verify.absent", x, ty_args={tensor(2)})', "No function is regis"),
        (f"x: {tensor(2, dtype='bfloat16')}", "R.abs(x)", "bfloat16"),
        ("x: R.Object", "(x, x)", "No input can be made up"),
        (f"x: {tensor(2, dtype='int32')}", "R.divide(x, R.zeros_like(x))", "source itself fails"),
        (X, "R.log(R.negative(R.exp(R.sin(x))))", "only NaN"),
    ],
)
def test_what_cannot_run_is_not_passed(params, line, reason):
    program = graph(params, "dead = x", f"y = {line}", "return y")
    report = ex.explore(program, [p.DeadCodeElimination(), p.DeadCodeElimination()]).verify()
    assert not report.ok and report.first_wrong is None
    assert all(v.status == "not checked" and reason in v.reason for v in report)


def test_a_result_that_is_all_rounding_is_not_passed():
    program = graph(X, 'y = R.greater(R.sum(x), R.const(0.5, "float32"))', "return y")
    trace = ex.explore(program, [editing("R.greater", "R.less")])
    report = trace.verify(np.float32([[1e9, 1, -1e9]]))
    assert report[0].status == "not checked" and "rounding alone" in report[0].reason
    assert trace.verify().first_wrong is trace[0]


def test_a_mask_gets_values_that_leave_something_to_compare():
    mask = 'R.log(R.const(1.5, "float32") - R.astype(mask, "float32"))'
    params = f"x: {tensor(40)}, mask: {tensor(40, dtype='int64')}"
    program = graph(params, f"y = R.sum(R.sin(x) + {mask})", "return y")
    report = ex.explore(program, [editing("R.sin", "R.cos")]).verify(effort=1e-3)
    assert report.finding is not None and len(report.cases) == 1


def test_a_step_that_cannot_be_read():
    class Unreadable(Step):
        readable = False

        def __getattribute__(self, name):
            if name == "after":
                raise ex.ExplorerError("It uses T.ptx_mma.")
            return super().__getattribute__(name)

    trace = ex.explore(PROGRAM, [p.LegalizeOps()])
    hidden = Unreadable("Lower", "Lower", "Lower", "", "loops", trace[0].after, None)
    report = Trace(trace.source, (trace[0], hidden)).verify()
    assert report[0].ok and (report[1].status, report[1].reason) == (
        "not checked",
        "It uses T.ptx_mma.",
    )
    assert not report.ok and report.first_wrong is None
    assert report.headline == "No fault was found, but 1 of 2 steps could not be checked."


@pytest.mark.parametrize(
    ("arrays", "options", "words"),
    [
        ((floats(2),), {}, "must be float32"),
        ((floats(2, 2),) * 2, {}, "takes 1 arguments"),
        ((), {"sizes": {"q": 1}}, "no size `q`"),
        ((), {"sizes": {"n": -1}}, "from 0 up"),
        ((), {"seed": "a"}, "`seed`"),
        ((), {"effort": 0}, "`effort`"),
        ((), {"entry": "mian"}, "no function"),
    ],
)
def test_bad_arguments(arrays, options, words):
    with pytest.raises(ex.ExplorerError, match=words):
        ex.explore(PROGRAM, []).verify(*arrays, **options)


def test_text_from_the_program_stays_text():
    program = graph(X, 'R.print(x, format="<img src=x> {}")', "return x", pure=False)
    html = ex.explore(program, [editing("<img src=x>", "<b>")]).verify()._repr_html_()
    assert "&lt;img" in html and "<img" not in html


def test_weights_are_not_copied():
    weights = {f"w{i}": floats(512, 512, seed=i) / 23 for i in range(24)}
    params = ", ".join(f"{name}: {tensor(512, 512)}" for name in weights)
    lines = [f"v{i + 1} = R.matmul(v{i}, w{i})" for i in range(24)]
    program = p.BindParams("main", weights)(
        graph(f"v0: {tensor(2, 512)}, {params}", *lines, "return v24")
    )
    trace = ex.explore(program, [p.LegalizeOps()])
    ex.explore(PROGRAM, [p.LegalizeOps()]).verify(floats(1, 1))  # loads LLVM
    tracemalloc.start()
    report = trace.verify(floats(2, 512))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report[0].status == "matches" and peak < sum(w.nbytes for w in weights.values()) / 3
