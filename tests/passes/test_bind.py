"""BindParams and BindSymbolicVars."""

import numpy as np
import pytest

import explorer as ex
from explorer.passes import BindParams, BindSymbolicVars
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.passes import BUMP, check, main, module, tvm_pass

SIZES = "n, m = T.int64(), T.int64()\n"
PARAMS = 'x: R.Tensor(("n", "m"), "float32"), w: R.Tensor(("m",), "float32")'
W = np.array([1, 2], "float32")


def test_a_bound_parameter_fixes_its_sizes():
    outcome = check(
        BindParams("main", {"w": W}),
        main(SIZES + "a = R.add(x, w)\nb = R.reshape(a, (n * m,))\nreturn b", PARAMS),
        main(
            "n = T.int64()\na = R.add(x, R.const([1.0, 2.0]))\n"
            "b = R.reshape(a, (n * 2,))\nreturn b",
            'x: R.Tensor(("n", 2), "float32")',
        ),
        ["bound w: bound", "bound m: size follows"],
        like_tvm=False,
    )
    assert outcome.fixed["main"].sizes == {"m": 2}
    np.testing.assert_array_equal(outcome.fixed["main"].params["w"], W)
    source = module(main(SIZES + "a = R.add(x, w)\nb = R.reshape(a, (n * m,))\nreturn b", PARAMS))
    assert_same_as_tvm(outcome.after, tvm_pass(BindParams("main", {"w": W}))(tvm_parse(source)))


def test_sizes_are_bound_in_signatures_casts_and_shapes():
    body = (
        'n = T.int64()\na = R.match_cast(u, R.Tensor(({},), "float32"))\n'
        'b = R.ones(({},), "float32")\nreturn (a, b)'
    )
    params = 'x: R.Tensor(("n", {}), "float32"), u: R.Tensor(dtype="float32", ndim=1)'
    outcome = check(
        BindSymbolicVars({"m": 4}),
        main("m = T.int64()\n" + body.format("m * 2", "m + n"), params.format('"m"')),
        main(body.format(8, "n + 4"), params.format(4)),
        ["bound m: bound"],
    )
    assert outcome.fixed["main"].sizes == {"m": 4}


def test_a_size_can_be_bound_to_arithmetic_on_others():
    before = ex.parse(module(main(SIZES + "return R.reshape(x, (n * m,))", PARAMS)))
    m = next(size for size in ex.analysis.bound_vars(before["main"]) if size.name == "m")
    after = main(
        "m = T.int64()\nreturn R.reshape(x, (m * m * 2,))", PARAMS.replace('"n"', '"m * 2"')
    )
    ex.assert_structural_equal(BindSymbolicVars({"n": m * 2})(before), ex.parse(module(after)))


@pytest.mark.parametrize(("only", "other_size"), [(None, 3), ("main", '"n"')])
def test_one_function_or_all(only, other_size):
    def both(size, other):
        return [
            main("return x", f'x: R.Tensor(({size},), "float32")'),
            main("return x", f'x: R.Tensor(({other},), "float32")').replace("main", "other"),
        ]

    remarks = ["bound n: bound"] * (1 if only else 2)
    check(BindSymbolicVars({"n": 3}, only), both('"n"', '"n"'), both(3, other_size), remarks)


@pytest.mark.parametrize(
    ("transform", "words"),
    [
        (BindParams("mian", {}), "no function `mian`"),
        (BindParams("bump", {}), "not the name of a graph function"),
        (BindParams("main", [W]), "must map"),
        (BindParams("main", {"ww": W}), "no parameter `ww`"),
        (BindParams("main", {"w": "text"}), "array of numbers"),
        (BindParams("main", {"w": W.astype("int32")}), "must be float32"),
        (BindParams("main", {"w": W, "x": np.ones((1, 3), "float32")}), "but is given"),
        (BindParams("main", {"v": np.ones(3, "float32")}), "overwritten"),
        (BindParams("callee", {"x": np.ones(3, "float32")}), "would still pass"),
        (BindSymbolicVars({"k": 1}), "no size `k`"),
        (BindSymbolicVars({"n": -1}), "from 0 up"),
        (BindSymbolicVars({"n": 1.5}), "from 0 up"),
        (BindSymbolicVars({"n": 1}, "callee"), "no size `n`"),
        (BindSymbolicVars("n"), "must map"),
    ],
)
def test_bad_options(transform, words):
    body = (
        "a = R.call_tir_inplace(Module.bump, (v,), [0], V)\nb = Module.callee(R.exp(v))\nreturn a"
    )
    callee = main("return x", "x: V").replace("main", "callee")
    with pytest.raises(ex.PassError, match=words):
        transform(ex.parse(module([BUMP, callee, main(body, PARAMS + ", v: V")])))
