"""CanonicalizeBindings."""

import numpy as np
import pytest

import explorer as ex
from explorer.passes import CanonicalizeBindings
from tests.support.oracle import tvm_parse
from tests.support.passes import BUMP, assert_agrees_with_tvm, causes, check, main, module, tvm_pass

PASS = CanonicalizeBindings()


@pytest.mark.parametrize(
    ("before", "after", "remarks"),
    [
        ("a = x\nb = a\nreturn b", "return x", ["replaced a: alias", "replaced b: alias"]),
        ("a = R.match_cast(x, V)\nreturn a", "return x", ["replaced a: trivial cast"]),
        ("a = R.match_cast(x, R.Tensor(ndim=1))\nreturn a", None, []),
        ("t = (x, y)\na = t[1]\nreturn a", "t = (x, y)\nreturn y", ["replaced a: known field"]),
        (
            "t = ((x, y), x)\nu = t[0]\na = u[1]\nreturn a",
            "t = ((x, y), x)\nu = t[0]\nreturn y",
            ["replaced a: known field"],
        ),
        (
            "a = p[0]\nb = p[1]\nt = (a, b)\nreturn t",
            "a = p[0]\nb = p[1]\nreturn p",
            ["replaced t: same tuple"],
        ),
        ("s = R.split(x, 3)\nt = (s[0], s[1], s[2])\nreturn t", None, ["kept t: computed tuple"]),
        ("a = p[0]\nb = p[1]\nt = (b, a)\nu = (a,)\nreturn (t, u)", None, []),
        (
            "c = R.const(1.0)\na = R.add(x, c)\nreturn (a, c)",
            "c = R.const(1.0)\na = R.add(x, R.const(1.0))\nreturn (a, R.const(1.0))",
            ["inlined c: constant"],
        ),
        (
            "with R.dataflow():\n a = R.exp(x)\n b = R.exp(a)\n c = a\n R.output(b, c)\nreturn c",
            "with R.dataflow():\n a = R.exp(x)\n b = R.exp(a)\n R.output(a)\nreturn a",
            ["replaced c: alias", "exported a: now output", "unexported b: now local"],
        ),
        (
            "with R.dataflow():\n a = R.const(1)\n b = a\n R.output(b)\nreturn b",
            "with R.dataflow():\n a = R.const(1)\n R.output(a)\nreturn a",
            ["replaced b: alias", "exported a: now output", "kept a: just moved"],
        ),
        (
            "with R.dataflow():\n a = R.exp(x)\n t = (a, x)\n R.output(t)\nb = t[0]\nreturn b",
            "with R.dataflow():\n a = R.exp(x)\n t = (a, x)\n R.output(a, t)\nreturn a",
            ["replaced b: known field", "exported a: now output"],
        ),
    ],
)
def test_renamings(before, after, remarks):
    params = "x: V, y: V, p: R.Tuple(V, V)"
    check(PASS, main(before, params), after and main(after, params), remarks)


def test_a_capture_counts_as_a_use_outside_the_block():
    body = """
        with R.dataflow():
            a = R.exp(x)

            @R.function
            def f() -> V:
                return a

            b = f()
            R.output(a, b)
        return b
    """
    check(PASS, main(body))


def test_a_constant_that_is_overwritten_keeps_its_name():
    body = (
        "c = R.const([1.0, 2.0, 3.0])\na = R.call_tir_inplace(Module.bump, (c,), [0], V)\nreturn c"
    )
    check(PASS, [BUMP, main(body)], None, ["kept c: overwritten"], like_tvm=False)


CAST = 'k = T.int64()\na = R.match_cast(x, R.Tensor((k,), "float32"))\n'


def test_known_sizes_are_substituted():
    check(
        PASS,
        main(CAST + 'b = R.ones((k * 2,), "float32")\nreturn (a, b)'),
        main('b = R.ones((6,), "float32")\nreturn (x, b)'),
        ["rewritten a: known size", "replaced a: trivial cast"],
    )


def test_a_cast_stays_to_define_a_scalar():
    body = (
        CAST + 'b = R.ones(({},), "float32")\nc = R.call_pure_packed("f", k, ty_args=V)\nreturn b'
    )
    check(PASS, main(body.format("k")), main(body.format(3)), ["kept a: scalar use"])


def test_sizes_that_stay_as_scalars_still_leave_the_types():
    body = """
        i, j, k = T.int64(), T.int64(), T.int64()
        a = R.match_cast(x, R.Tensor((i, k), "float32"))
        b = R.match_cast(x, R.Tensor((j, k), "float32"))
        c = R.concat((a, b))
        d = R.strided_slice(c, [0], [i], [i + j])
        return d
    """
    text = module(main(body, 'x: R.Tensor((4, 2), "float32")'))
    after = PASS(ex.parse(text))
    assert after["main"].return_type.shape == (4, 2)
    assert_agrees_with_tvm(after, tvm_pass(PASS)(tvm_parse(text)))


def test_contradictory_casts_are_an_error():
    body = CAST + 'b = R.match_cast(y, R.Tensor((k,), "float32"))\nreturn b'
    with pytest.raises(ex.PassError, match="contradict"):
        PASS(ex.parse(module(main(body, 'x: V, y: R.Tensor((4,), "float32")'))))


def test_a_cast_that_can_fail_stays():
    params = 'x: R.Tensor(("n",), "float32"), y: V'
    before = main('n = T.int64()\na = R.match_cast(y, R.Tensor((n,), "float32"))\nreturn x', params)
    after = check(PASS, before, None, ["kept a: real check"], like_tvm=False).after
    with pytest.raises(ex.RunError):
        ex.interpret(after, np.ones(2, "float32"), np.ones(3, "float32"))


def test_what_a_branch_learns_ends_with_it():
    params = 's: R.Tensor(("n",), "float32"), x: V, y: R.Tensor((4,), "float32")'
    body = """
        n = T.int64()
        if R.const(True):
            {}
        else:
            {}
        z = R.add(r, s)
        return z
    """
    cast = 'R.match_cast({}, R.Tensor((n,), "float32"))'
    before = (f"{a} = {cast.format(v)}; r = R.exp({a})" for a, v in ("ax", "by"))
    after = (f"{a} = R.exp({v}); r = {cast.format(a)}" for a, v in ("ax", "by"))
    remarks = ["rewritten a: known size", "rewritten b: known size", "rewritten r: cast back"]
    remarks += ["replaced a: trivial cast", "replaced b: trivial cast"]
    check(PASS, main(body.format(*before), params), main(body.format(*after), params), remarks)


def test_a_cast_stays_in_a_branch_that_tests_its_size():
    params = 's: R.Tensor(("n",), "float32"), x: V'
    cast = 'a = R.match_cast(x, R.Tensor((n,), "float32"))'
    branches = f"if R.prim_value(n == 3):\n {cast}\n r = R.exp(a)\nelse:\n r = s"
    text = module(main(f"n = T.int64()\n{branches}\nreturn r", params))
    outcome = PASS.run(ex.parse(text))
    assert causes(outcome)[:2] == ["kept a: scalar use", "rewritten r: cast back"]
    assert_agrees_with_tvm(outcome.after, tvm_pass(PASS)(tvm_parse(text)))
