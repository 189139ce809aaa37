"""InlinePrivateFunctions."""

import pytest

import explorer as ex
from explorer.passes import InlinePrivateFunctions
from tests.support.passes import check, main, module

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
