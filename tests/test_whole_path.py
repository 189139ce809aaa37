"""A network that TVM's own front end builds and prints, from its text to native code."""

import numpy as np
import pytest
from tvm import relax
from tvm.relax.frontend import nn

import explorer as ex
from tests.support.compare import assert_close
from tests.support.oracle import assert_same_as_tvm, tvm_parse, tvm_run
from tests.support.programs import ROOT, floats


class TwoLayers(nn.Module):
    def __init__(self):
        self.fc1 = nn.Linear(784, 128)
        self.fc2 = nn.Linear(128, 10)

    def forward(self, x):
        hidden = nn.relu(self.fc1(x)) + nn.relu(self.fc1(x))
        return nn.softmax(self.fc2(hidden))


def in_numpy(x, w1, b1, w2, b2):
    logits = 2 * np.maximum(x @ w1.T + b1, 0) @ w2.T + b2
    e = np.exp(logits - logits.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def inputs(batch):
    shapes = [(batch, 784), (128, 784), (128,), (10, 128), (10,)]
    return [floats(*shape, seed=seed) * np.float32(0.2) for seed, shape in enumerate(shapes)]


@pytest.fixture(scope="module")
def theirs():
    return TwoLayers().export_tvm({"forward": {"x": nn.spec.Tensor(["n", 784], "float32")}})[0]


@pytest.fixture(scope="module")
def trace(theirs):
    return ex.explore(theirs.script())


def test_the_sample_program_is_what_tvm_prints(theirs):
    assert (ROOT / "assets" / "two_layer_network.py").read_text().strip() == theirs.script()


def test_it_is_read_unedited(trace, theirs):
    assert_same_as_tvm(trace.source.after, theirs)


def test_cse_equals_tvms(trace, theirs):
    step = trace["EliminateCommonSubexpr"]
    assert_same_as_tvm(step.after, relax.transform.EliminateCommonSubexpr()(theirs))
    assert [(r.kind, r.subject, r.replacement, r.line) for r in step.remarks] == [
        ("replaced", "permute_dims1", "permute_dims", 16),
        ("replaced", "matmul1", "matmul", 17),
        ("replaced", "add1", "add", 18),
        ("replaced", "relu1", "relu", 19),
    ]


def test_the_loop_steps_all_do_something(trace):
    for name in ("LegalizeOps", "FuseOps", "FuseTIR", "Tile", "Vectorize", "Parallelize"):
        assert trace[name].changed and trace[name].remarks, name


def test_every_step_matches_tvm_and_numpy(trace, theirs):
    for batch in (1, 19):
        arrays = inputs(batch)
        from_tvm = tvm_run(theirs, *arrays, entry="forward")
        for step in (trace.source, *trace):
            result = step.run(*arrays)
            assert_close(result, in_numpy(*arrays))
            assert_close(result, from_tvm)


@pytest.mark.full
def test_tvm_parses_and_runs_what_we_print_at_every_step(trace):
    arrays = inputs(7)
    for step in trace:
        text = step.after.script()
        ex.assert_structural_equal(ex.parse(text), step.after)
        assert_close(tvm_run(tvm_parse(text), *arrays, entry="forward"), in_numpy(*arrays))


def test_one_compile_serves_every_batch(trace):
    executable = ex.compile(trace.source.after)
    for batch in (0, 1, 5, 6, 7, 100, 257, 5):
        assert_close(executable["forward"](*inputs(batch)), in_numpy(*inputs(batch)))
    assert "llvm.fmuladd.v" in executable.llvm


def test_a_module_compiles_at_any_stage(trace):
    for step in trace:
        assert_close(ex.compile(step.after)(*inputs(9)), in_numpy(*inputs(9)))
