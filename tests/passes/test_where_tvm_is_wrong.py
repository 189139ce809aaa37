"""Programs that are sound until one of TVM's passes has been at them. Ours differ there."""

import numpy as np
import pytest
import tvm
from tvm import relax

import explorer as ex
from explorer import passes as P
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse, tvm_run
from tests.support.passes import main, module, tvm_pass

N = 'R.Tensor(("n",), "float32")'
LOSES_A_SHAPE = {
    "an annotation that says more than inference": (
        P.CanonicalizeBindings(),
        main(
            'n = T.int64()\nz = x\na: R.Tensor((n,), "float32") = R.add(z, y)\nreturn a',
            f'x: {N}, y: R.Tensor(("m",), "float32")',
        ),
    ),
    "a local function in an inlined callee": (
        P.InlinePrivateFunctions(),
        [
            f"""
            @R.function(private=True)
            def outer(v: {N}):
                n = T.int64()
                @R.function
                def inner(a: R.Tensor((n,), "float32")):
                    return R.add(a, v)
                return inner(v)
            """,
            main("return Module.outer(x)", f"x: {N}, y: V"),
        ],
    ),
    "a size that a captured tensor shows": (
        P.LambdaLift(),
        main(
            """
            n = T.int64()
            @R.function
            def f() -> R.Tensor((n,), "float32"):
                return R.add(x, R.ones((n,), "float32"))
            return f()
            """,
            f"x: {N}, y: V",
        ),
    ),
}


def inputs():
    return np.arange(3, dtype="float32"), np.ones(3, "float32")


@pytest.mark.parametrize("case", LOSES_A_SHAPE)
def test_tvm_loses_a_shape_and_can_no_longer_compile(case):
    transform, functions = LOSES_A_SHAPE[case]
    text = module(functions)
    expected = ex.interpret(ex.parse(text), *inputs())
    assert_close(ex.compile(transform(ex.parse(text)), threads=1)(*inputs()), expected)

    lift = relax.transform.LambdaLift()  # TVM compiles no local function
    if transform.name != "LambdaLift":
        assert_close(tvm_run(lift(tvm_parse(text)), *inputs()), expected)
    with pytest.raises(tvm.error.InternalError, match="cannot emit this Relax operator"):
        tvm_run(lift(tvm_pass(transform)(tvm_parse(text))), *inputs())


def test_tvm_merges_across_a_registered_function_that_writes_to_an_input():
    ex.register_func("env.clear", lambda array: array.fill(0))
    tvm.register_global_func(
        "env.clear", lambda tensor: tensor.copyfrom(np.zeros(3, "float32")), override=True
    )
    body = 'a = R.add(x, y)\n_ = R.call_packed("env.clear", x)\nb = R.add(x, y)\nreturn b'
    text, cse = module(main(body, options="pure=False")), P.EliminateCommonSubexpr()
    assert_close(tvm_run(tvm_parse(text), *inputs()), np.ones(3, "float32"))
    assert_close(ex.interpret(cse(ex.parse(text)), *inputs()), np.ones(3, "float32"))
    assert tvm_run(tvm_pass(cse)(tvm_parse(text)), *inputs()).tolist() == [1, 2, 3]


def test_tvm_forgets_the_size_of_a_branch_and_fails():
    kernel = """
        @T.prim_func(private=True, s_tir=True)
        def clear(a: T.handle):
            k = T.int64()
            A = T.match_buffer(a, (k,), "float32")
            for i in range(k):
                A[i] = T.float32(0)
    """
    body = """
        n = T.int64()
        if R.const(True):
            r = R.call_pure_packed("f", x, ty_args=R.Tensor((n,), "float32"))
        else:
            r = R.tanh(x)
        return R.call_tir_inplace(Module.clear, (r,), [0], R.Tensor((n,), "float32"))
    """
    text, transform = module([kernel, main(body, f"x: {N}")]), P.RemovePurityChecking()
    assert ex.analysis.well_formed(transform(ex.parse(text)))
    reference = tvm_parse(text)
    with pytest.raises(ValueError, match="identical shape"):
        tvm_pass(transform)(reference)


def test_tvm_drops_the_check_of_a_cast_that_an_output_casts_again():
    body = "with R.dataflow():\n a = R.match_cast(x, V)\n b = R.match_cast(a, R.Any)\n R.output(b)"
    text, transform = module(main(f"{body}\nreturn b", "x: R.Any")), P.CanonicalizeBindings()
    too_long = np.ones(4, "float32")
    with pytest.raises(ex.RunError):
        ex.interpret(transform(ex.parse(text)), too_long)
    with pytest.raises(Exception, match="match_cast"):
        tvm_run(tvm_parse(text), too_long)
    assert tvm_run(tvm_pass(transform)(tvm_parse(text)), too_long).shape == (4,)
