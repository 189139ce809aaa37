"""InlinePrivateFunctions."""

import numpy as np
import pytest

import explorer as ex
from explorer.passes import InlinePrivateFunctions
from tests.support.oracle import tvm_parse
from tests.support.passes import assert_agrees_with_tvm, check, main, module, tvm_pass

INLINE = InlinePrivateFunctions()
DOUBLE = """
    @R.function(private=True)
    def double(v: R.Tensor(("n",), "float32")):
        n = T.int64()
        r = R.add(v, R.ones((n,), "float32"))
        return r
"""


def test_each_call_gets_a_copy_with_the_callers_sizes():
    outcome = check(
        INLINE,
        [DOUBLE, main("a = Module.double(x)\nb = Module.double(a)\nreturn b")],
        main(
            "a = R.add(x, R.ones((3,), 'float32'))\nb = R.add(a, R.ones((3,), 'float32'))\nreturn b"
        ),
        [
            *("inlined a: inlined", "inlined b: inlined", "removed double: no calls left"),
            *("replaced a: alias", "replaced b: alias"),
        ],
        like_tvm=False,  # it leaves the callee's `n` undefined
    )
    assert all(binding.id in outcome.parents for binding in outcome.after["main"].bindings)


def test_an_ordinary_body_splits_a_dataflow_block():
    callee = """
        @R.function(private=True)
        def pick(v: V, flag: R.Tensor((), "bool")):
            if flag:
                r = R.exp(v)
            else:
                r = R.tanh(v)
            return r
    """
    before = """
        with R.dataflow():
            a = R.exp(x)
            b = Module.pick(a, flag)
            c = R.add(a, b)
            R.output(c)
        return c
    """
    after = INLINE(ex.parse(module([callee, main(before, 'x: V, flag: R.Tensor((), "bool")')])))
    blocks = after["main"].body.blocks
    assert [(b.is_dataflow, [v.name for v in b.outputs]) for b in blocks] == [
        (True, ["a"]),
        (False, []),
        (True, ["c"]),
    ]


def test_the_check_of_a_result_survives():
    callee = """
        @R.function(private=True)
        def narrow(v: R.Tensor(dtype="float32", ndim=1)) -> V:
            return v
    """
    params = 'x: R.Tensor(dtype="float32", ndim=1)'
    check(
        INLINE,
        [callee, main("a = Module.narrow(x)\nreturn a", params)],
        main("a = R.match_cast(x, V)\nreturn a", params),
        ["inlined a: inlined", "removed narrow: no calls left"],
        like_tvm=False,
    )


@pytest.mark.parametrize(
    ("options", "body", "cause"),
    [
        ("", "r = R.exp(v)", "public"),
        ("private=True", "r = Module.f(v)", "recursive"),
        (
            "private=True",
            'R.func_attr({"relax.force_pure": True}); R.print(v); r = v',
            "forced pure",
        ),
    ],
)
def test_calls_that_stay(options, body, cause):
    callee = f"@R.function({options})\ndef f(v: V) -> V:\n    {body}\n    return r"
    before = [callee, main("a = Module.f(x)\nb = a\nreturn b")]
    remarks = [f"kept r: {cause}"] * (cause == "recursive") + [f"kept a: {cause}"]
    check(INLINE, before, None, remarks, like_tvm=cause != "forced pure")


def test_exponential_growth_is_refused():
    def level(i):
        body = f"Module.f{i - 1}(Module.f{i - 1}(v))" if i else "R.exp(v)"
        return f"@R.function(private=True)\ndef f{i}(v: V) -> V:\n    return {body}"

    program = ex.parse(module([*map(level, range(40)), main("return Module.f39(x)")]))
    with pytest.raises(ex.PassError, match="would grow past"):
        INLINE(program)


@pytest.mark.parametrize(
    ("param", "argument", "body"),
    [
        ("R.Tensor", "x", "R.add(v, v)"),
        ('R.Tensor((), "float32")', "R.const(1.0)", "R.add(v, v)"),
        ("R.Tuple(V, V)", "(x, y)", "R.add(v[0], v[1])"),
        ("R.Shape([3])", "R.shape([3])", 'R.call_pure_packed("g", v, ty_args=V)'),
        ('R.Prim("int64")', "R.prim_value(2)", 'R.call_pure_packed("g", v, ty_args=V)'),
    ],
)
def test_an_argument_that_fits_needs_no_cast(param, argument, body):
    callee = f"@R.function(private=True)\ndef f(v: {param}):\n    return {body}"
    text = module([callee, main(f"return Module.f({argument})")])
    assert_agrees_with_tvm(INLINE(ex.parse(text)), tvm_pass(INLINE)(tvm_parse(text)))


def with_unknown_arguments(p, q, ndim):
    callee = f"""
        @R.function(private=True)
        def f(p: R.Tensor({p}, "float32"), q: R.Tensor({q}, "float32")):
            return R.concat((p, q))
    """
    params = ", ".join(f'{name}: R.Tensor(dtype="float32", ndim={ndim})' for name in "xy")
    return ex.parse(module([callee, main("return Module.f(x, y)", params)]))


def test_a_size_is_defined_before_an_earlier_argument_is_checked_against_it():
    after = INLINE(with_unknown_arguments(["n * 2"], ["n"], 1))
    assert ex.interpret(after, np.ones(4, "float32"), np.ones(2, "float32")).shape == (6,)
    with pytest.raises(ex.RunError):
        ex.interpret(after, np.ones(5, "float32"), np.ones(2, "float32"))


def test_arguments_that_define_each_others_sizes_are_refused():
    with pytest.raises(ex.PassError, match="all at once"):
        INLINE(with_unknown_arguments(["n", "m * 2"], ["m", "n * 2"], 2))


def test_a_split_that_closes_again_leaves_no_output_behind():
    callee = "@R.function(private=True)\ndef f(v: V):\n    unused = R.exp(v)\n    return v"
    body = "with R.dataflow():\n a = R.exp(x)\n b = Module.f(y)\n c = R.add(a, b)\n R.output(c)"
    text = module([callee, main(f"{body}\nreturn c")])
    assert_agrees_with_tvm(INLINE(ex.parse(text)), tvm_pass(INLINE)(tvm_parse(text)))
