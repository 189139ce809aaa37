"""TVM's modules and passes in the explorer."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tvm
from tvm import relax

import explorer as ex
from explorer.views.diff import sections_of
from tests.support.oracle import tvm_parse

TRAP = Path(__file__).parents[1] / "programs/traps/cse-merges-overwritten-value.py"
RNG = np.random.default_rng(0)
W, B = RNG.normal(size=(40, 24)).astype("float32"), RNG.normal(size=24).astype("float32")
X = RNG.normal(size=(5, 40)).astype("float32")
EXPECTED = np.maximum(2 * X @ W + B, 0)


def layer():
    text = """
@I.ir_module
class Layer:
    @R.function
    def main(x: R.Tensor(("n", 40), "float32")):
        with R.dataflow():
            a = R.matmul(x, w)
            c = R.matmul(x, w)
            y = R.nn.relu(a + c + b)
            R.output(y)
        return y
"""
    names = {"w": relax.const(W), "b": relax.const(B), "I": tvm.script.ir, "R": tvm.script.relax}
    return tvm.script.from_source(text, extra_vars=names)


@pytest.fixture(scope="module")
def compiled():
    pipeline = relax.get_default_pipeline(tvm.target.Target("llvm"))
    with ex.watch_tvm() as trace:
        tvm.compile(layer(), "llvm", relax_pipeline=pipeline)
    return trace


def test_a_module_of_tvms_goes_through_our_pipeline_with_its_weights():
    np.testing.assert_allclose(ex.explore(layer())[-1].run(X), EXPECTED, atol=1e-4)
    np.testing.assert_allclose(ex.compile(layer()["main"])["main"](X), EXPECTED, atol=1e-4)


def test_a_module_of_tvms_will_do_wherever_one_of_ours_does():
    np.testing.assert_allclose(ex.interpret(layer(), X), EXPECTED, atol=1e-4)
    assert ex.passes.EliminateCommonSubexpr()(layer()).script().count("R.matmul") == 1
    assert str(ex.shapes.of(layer()).shape("y")) == "(n, 24)"
    schedule = ex.Schedule(relax.transform.LegalizeOps()(layer())["matmul"])
    assert len(schedule.get_loops(schedule.get_block("matmul"))) == 3


@pytest.mark.parametrize(
    "value",
    [
        np.int64(2**62 + 1),
        np.float64(0.1),
        np.float32(-0.0),
        np.float16("inf"),
        np.uint64(2**64 - 1),
        np.int8(-7),
        np.True_,
        np.arange(300_000, dtype="float64") / 7,
        np.zeros((0, 3), "int32"),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}",
)
def test_constants_cross_both_ways_bit_for_bit(value):
    builder = relax.BlockBuilder()
    with builder.function("main", []):
        builder.emit_func_output(relax.const(tvm.runtime.tensor(np.asarray(value))))
    passes = [ex.passes.Normalize(), relax.transform.Normalize()]
    result = np.asarray(ex.interpret(ex.explore(builder.get(), passes)[-1].after))
    assert (result.dtype, result.shape) == (value.dtype, value.shape)
    assert result.tobytes() == value.tobytes()


def test_their_passes_mix_with_ours():
    passes = [
        relax.transform.EliminateCommonSubexpr(),
        ex.passes.CanonicalizeBindings(),
        relax.transform.LegalizeOps(),
        relax.transform.DeadCodeElimination(),
        ex.passes.Tile(),
    ]
    trace = ex.explore(layer(), passes)
    assert [step.changed for step in trace][:4] == [True, True, True, False]
    assert trace["EliminateCommonSubexpr"].after.script().count("R.matmul") == 1
    for step in trace:
        np.testing.assert_allclose(step.run(X), EXPECTED, atol=1e-4)


def test_a_pass_of_theirs_that_fails_leaves_the_steps_before_it():
    @tvm.transform.module_pass(opt_level=0)
    def broken(module, context):
        raise ValueError("no luck")

    with pytest.raises(ex.PassError, match=r"TVM's broken failed.*no luck") as caught:
        ex.explore(layer(), [ex.passes.EliminateCommonSubexpr(), broken])
    assert caught.value.trace[0].changed


def test_a_whole_compile_is_recorded_pass_by_pass(compiled):
    names = [step.name for step in compiled]
    wanted = ["LegalizeOps", "FuseOps", "FuseTIR", "VMShapeLower", "tirx.MakePackedAPI"]
    assert [name for name in names if name in wanted] == wanted
    assert not {"sequential", "_pipeline", "FuseTIRInner"} & set(names)
    np.testing.assert_allclose(compiled["FuseTIR"].run(X), EXPECTED, atol=1e-4)
    assert compiled["ConvertBlocksToOpaque"].after.kernels


def test_the_diff_sets_aside_the_functions_that_a_pass_left_alone(compiled):
    sections = sections_of(compiled["LowerInitBlock"])
    statuses = {("matmul" in section.name, section.status) for section in sections}
    assert statuses == {(True, "changed"), (False, "same")}


def test_stages_share_their_weights(compiled):
    def weights(step):
        text = step.after["main"].bindings
        return {
            id(c.array) for b in text for c in ex.ir.walk.leaves(b.value) if hasattr(c, "array")
        }

    assert weights(compiled.source) == weights(compiled["FuseTIR"]) != set()


def test_a_stage_that_we_cannot_read_says_why_and_has_a_diff(compiled):
    step = compiled["MakePackedAPI"]
    assert step.changed and not step.readable
    with pytest.raises(ex.ParseError, match=r"cannot read .* after tirx.MakePackedAPI.*`T\.\w+`"):
        step.run(X)
    assert "+ " in repr(step.diff) and "tvm_struct_get" in repr(step.diff)


def test_the_pipelines_own_context_is_kept_and_watched():
    cse = relax.transform.EliminateCommonSubexpr()
    own = tvm.transform.PassContext(opt_level=3, disabled_pass=["DeadCodeElimination"])
    with ex.watch_tvm() as trace, own:
        assert tvm.transform.PassContext.current().opt_level == 3
        tvm.transform.Sequential([cse, relax.transform.DeadCodeElimination()])(layer())
    assert [step.name for step in trace] == ["EliminateCommonSubexpr"]
    with tvm.transform.PassContext() as context:
        assert not context.instruments


def test_other_instruments_go_on_undisturbed():
    timer = tvm.ir.instrument.PassTimingInstrument()
    with tvm.transform.PassContext(instruments=[timer]) as context:
        module = relax.transform.EliminateCommonSubexpr()(layer())
        with ex.watch_tvm() as trace:
            relax.transform.LegalizeOps()(module)
        assert "EliminateCommonSubexpr" in timer.render() and "LegalizeOps" in timer.render()
        assert len(context.instruments) == 1
    assert [step.name for step in trace] == ["LegalizeOps"]


def test_blocks_nest_and_outlast_a_change_of_instruments():
    with ex.watch_tvm() as outer:
        module = relax.transform.EliminateCommonSubexpr()(layer())
        with ex.watch_tvm() as inner, tvm.transform.PassContext() as context:
            context.override_instruments([])
            module = relax.transform.LegalizeOps()(module)
        relax.transform.DeadCodeElimination()(module)
    assert [step.label[:5] for step in outer] == ["Elimi", "Legal", "DeadC"]
    assert [step.name for step in inner] == ["LegalizeOps"]
    assert not context.instruments and not tvm.transform.PassContext.current().instruments


def test_a_lone_kernel_is_recorded_and_checked_until_its_buffers_are_flattened():
    kernel = relax.transform.LegalizeOps()(layer())["relu"].with_attr("global_symbol", "relu")
    with ex.watch_tvm() as trace:
        tvm.compile(kernel, "llvm")
    report = trace.verify()
    assert report["LowerOpaqueBlock"].ok and report.first_wrong is None
    assert "after tirx.FlattenBuffer" in report["FlattenBuffer"].reason
    assert "RemoveNoOp" not in report["HoistIfThenElse"].reason


def test_a_python_pass_that_edits_in_place_between_passes_is_seen():
    @tvm.transform.module_pass(opt_level=0)
    def mine(module, context):
        module = relax.transform.EliminateCommonSubexpr()(module)
        module["copy"] = relax.utils.copy_with_new_vars(module["main"]).without_attr(
            "global_symbol"
        )
        return relax.transform.DeadCodeElimination()(module)

    with ex.watch_tvm() as trace:
        mine(layer())
    assert [(step.name, sorted(step.after)) for step in trace] == [
        ("EliminateCommonSubexpr", ["main"]),
        ("mine", ["copy", "main"]),
        ("DeadCodeElimination", ["main"]),
    ]


def test_an_error_in_the_block_keeps_what_was_recorded():
    @tvm.transform.module_pass(opt_level=0)
    def broken(module, context):
        raise ValueError("no luck")

    with pytest.raises(ValueError, match="no luck"), ex.watch_tvm() as trace:
        tvm.transform.Sequential([relax.transform.EliminateCommonSubexpr(), broken])(layer())
    assert [step.name for step in trace] == ["EliminateCommonSubexpr"]


def test_a_block_that_runs_no_pass_says_so():
    with ex.watch_tvm() as trace:
        pass
    with pytest.raises(ex.ExplorerError, match="No pass of TVM's has been recorded"):
        len(trace)


@pytest.mark.parametrize("watched", [False, True])
def test_verify_exposes_the_wrong_result_of_tvms_cse(watched):
    cse = relax.transform.EliminateCommonSubexpr()
    if watched:
        with ex.watch_tvm() as trace:
            cse(tvm_parse("@I.ir_module" + TRAP.read_text().split("@I.ir_module")[1]))
    else:
        trace = ex.explore(TRAP, [cse])
    report = trace.verify()
    assert not report.ok and report.first_wrong is trace["EliminateCommonSubexpr"]
    assert ex.explore(TRAP, [ex.passes.EliminateCommonSubexpr()]).verify().ok


def test_verify_checks_the_stages_that_it_can_read(compiled):
    report = compiled.verify()
    assert report.first_wrong is None
    assert "cannot read" in repr(report)


def test_tvm_is_not_imported_unless_it_is_used():
    code = f"import explorer, sys; explorer.explore({str(TRAP)!r}); assert 'tvm' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
