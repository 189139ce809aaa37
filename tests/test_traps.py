"""Programs of the kinds that have broken real compilers. Each file states its right result."""

import numpy as np
import pytest

import explorer as ex
from explorer import passes as p
from tests.support.programs import ROOT, RUNNERS, apply

TRAPS = ROOT / "tests" / "programs" / "traps"
FUSION = (p.LegalizeOps(), p.AnnotateTIROpPattern(), p.FuseOps(), p.FuseTIR())
CSE = p.EliminateCommonSubexpr()

pytestmark = pytest.mark.parametrize("run", RUNNERS)


def trap(name, *passes):
    module = apply(ex.load(TRAPS / f"{name}.py"), *passes)
    assert ex.analysis.well_formed(module)
    return module


def f32(*values):
    return np.array(values, "float32")


def assert_bits(actual, expected):
    """Equal values, signs of zeros included."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


def test_cse_keeps_allocations_apart(run):
    module = trap("cse-merges-allocations", p.CallTIRRewrite(), CSE)
    assert module.script().count("alloc_tensor(") == 3
    assert_bits(run(module, f32(1, 2, 3)), f32(3, 8, 15))


def test_cse_keeps_an_overwritten_value_apart(run):
    bumped, keep = run(trap("cse-merges-overwritten-value", CSE), f32(1, 2, 3))
    assert_bits(bumped, f32(102, 104, 106))
    assert_bits(keep, f32(2, 4, 6))


def test_cse_keeps_signed_zeros_apart(run):
    module = trap("cse-merges-signed-zeros", CSE)
    assert module.script().count("R.multiply(") == 2
    up, down = run(module, f32(1, -1))
    assert_bits(up, f32(0.0, -0.0))
    assert_bits(down, f32(-0.0, 0.0))


def test_dce_keeps_the_input_of_an_effect(run, capsys):
    step = ex.explore(trap("dce-drops-input-of-effect"), [p.DeadCodeElimination()])[0]
    assert [remark.subject for remark in step.remarks if remark.kind == "removed"] == ["unused"]
    assert run(step.after, np.array([2, 3], "int32")).tolist() == [2, 3]
    assert capsys.readouterr().out == "[4 9]\n"


@pytest.mark.parametrize("passes", [(), (p.FoldConstant(),)])
def test_integers_fold_as_integers(run, passes):
    module = trap("fold-int64-through-float", *passes)
    assert ("R.divide" in module.script()) == (not passes)
    assert run(module).tolist() == [1000000000000000001, -3]


def test_folding_leaves_a_failing_division(run):
    module = trap("fold-traps-in-untaken-branch", p.FoldConstant())
    x = np.array([5, 6], "int32")
    assert "R.divide" in module.script()
    assert run(module, np.array(False), x).tolist() == [5, 6]
    with pytest.raises(ex.RunError, match="by zero"):
        run(module, np.array(True), x)


def test_fusion_passes_symbols_hidden_in_expressions(run):
    module = trap("fusion-loses-symbol-in-expression", *FUSION)
    assert any(name.startswith("fused") for name in module.kernels)
    assert_bits(run(module, f32(1, 2), f32(3)), f32(-1, -4, -9))


def test_fusion_keeps_a_size_after_its_definition(run):
    module = trap("fusion-reorders-shape-definition", *FUSION)
    assert any(name.startswith("fused") for name in module.kernels)
    spread, sized = run(module, f32(1, 2), f32(0, 0, 0))
    assert (spread.tolist(), sized.tolist()) == ([[2, 4]] * 3, [0, 0, 0])


def test_lambda_lift_keeps_a_captured_size(run):
    module = trap("lambda-lift-loses-symbolic-dim", p.LambdaLift())
    assert str(module["main_shift"].return_type) == "float32(n,)"
    assert_bits(run(module, f32(1, 2, 3), np.float32(10)), f32(11, 12, 13))


def test_printing_keeps_float_literals(run):
    module = trap("printer-changes-float-literal")
    reread = ex.parse(module.script())
    ex.assert_structural_equal(reread, module)
    for program in (module, reread):
        run(program, out := np.zeros(6))
        expected = [-np.inf, np.nan, -0.0, 0.30000000000000004, 1e-30, 1.2345678901234568e-10]
        assert_bits(out, np.array(expected))


def test_printing_keeps_tensor_constants(run):
    module = trap("printer-drops-tensor-constant")
    reread = ex.parse(module.script())
    ex.assert_structural_equal(reread, module)
    assert_bits(run(reread, f32(1, 1, 1)), f32(1.5, 3, -2))


def test_binding_a_size_rewrites_casts(run):
    module = trap("shape-binding-skips-match-cast", p.BindSymbolicVars({"n": 2}))
    assert module["main"].bindings[0].value.type.shape == (4,)
    assert "TypeVar" not in module.script().split("@I.ir_module")[0].replace(
        "# from typing import TypeVar", ""
    )
    assert_bits(run(module, f32(1, 2), f32(5, 6, 7, 8)), f32(1, 2, 5, 6, 7, 8))


def test_matmul_checks_unrelated_sizes(run):
    module = trap("shape-mismatch-unchecked-in-matmul")
    with pytest.raises(ex.RunError, match=r"k = 5 and j = 3") as caught:
        run(module, np.ones((2, 5), "float32"), np.ones((3, 2), "float32"))
    assert caught.value.line == 14


def test_a_float_times_zero_is_not_zero(run):
    module = trap("simplify-float-times-zero", p.LegalizeOps())
    assert_bits(run(module, f32(1, -1, np.inf, np.nan)), f32(0.0, -0.0, np.nan, np.nan))
