"""With no GPU, each step still runs and is checked, and says where."""

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.cuda import driver
from explorer.views.code import code_view
from tests.support.gpu_programs import transpose

LAYER = """
@R.function
def main(x: R.Tensor(("n", 12), "float32"), w: R.Tensor((12, 20), "float32")):
    with R.dataflow():
        h = R.matmul(x, w)
        y = R.nn.softmax(h)
        R.output(y)
    return y
"""
INPUTS = [np.random.default_rng(0).normal(size=s).astype("float32") for s in [(5, 12), (12, 20)]]
SYNC = 'T.tvm_storage_sync("shared")'


@pytest.fixture(autouse=True)
def no_device(monkeypatch):
    monkeypatch.setattr(driver, "has_device", lambda: False)


@pytest.fixture(scope="module")
def trace():
    return ex.explore(LAYER, target="cuda")


def test_a_step_runs_in_the_interpreter_and_says_so(trace, capsys):
    expected = ex.interpret(trace.source.after, *INPUTS)
    np.testing.assert_allclose(trace[-1].run(*INPUTS), expected, atol=1e-5)
    assert "runs on the interpreter" in capsys.readouterr().out


def test_verify_checks_every_step_and_says_where(trace):
    report = trace.verify(*INPUTS)
    assert report.ok
    assert report["ThreadSync"].engines == ("interpreted as GPU threads",)


def test_a_pass_that_drops_a_barrier_is_blamed_at_the_line_that_races():
    def drop_barriers(module):
        return ex.parse(module.script().replace(SYNC, "pass"))

    trace = ex.explore(transpose(33), [drop_barriers])
    report = trace.verify()
    assert report.first_wrong is trace[0] and "no barrier" in repr(report)


def test_a_race_in_the_source_is_found_by_a_run_and_by_verify():
    trace = ex.explore(transpose(33).replace(SYNC, "pass"), [])
    with pytest.raises(ex.RunError, match="no barrier") as caught:
        trace.source.run(*np.ones((2, 64, 64), "float32"))
    finding = trace.verify().finding
    assert caught.value.line == finding.line == 13 and "no barrier" in finding.message


def test_the_ptx_is_linked_to_the_source(trace):
    view = code_view(trace, None, kernel=next(k for k in trace[-1].after.kernels if "matmul" in k))
    lines = view["calls"][0]["lines"]
    products = {n for text, at, *_ in view["assembly"] if "fma.rn" in text for n in lines[at]}
    assert view["machine"] == "NVIDIA PTX" and products == {5}
