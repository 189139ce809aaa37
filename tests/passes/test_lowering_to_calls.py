"""RemovePurityChecking and CallTIRRewrite."""

from functools import partial

import numpy as np
import pytest

import explorer as ex
from explorer.passes import CallTIRRewrite, RemovePurityChecking
from tests.support.passes import BUMP, COPY, check, main, module

FORCED = 'R.func_attr({"relax.force_pure": True})\n'
ALLOC = 'R.builtin.alloc_tensor(R.shape([3]), "float32", 0)'
IN_PLACE = 'R.call_inplace_packed("f", {}, inplace_indices=[0], ty_args=V)'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('R.call_pure_packed("f", x, ty_args=V)', 'R.call_packed("f", x, ty_args=V)'),
        ("R.invoke_pure_closure(c, (x,), ty_args=V)", "R.invoke_closure(c, (x,), ty_args=V)"),
        (IN_PLACE.format("x"), 'R.call_packed("f", x, ty_args=V)'),
    ],
)
def test_pure_calls_are_unwrapped(before, after):
    check(
        RemovePurityChecking(),
        main(f"a = {before}\nreturn a", "x: V, c: R.Any"),
        main(f"{FORCED}a = {after}\nreturn a", "x: V, c: R.Any"),
        ["rewritten a: unwrapped", "marked main: forced pure"],
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('with R.dataflow():\n a = R.call_pure_packed("f")\n R.output(a)', "in dataflow"),
        (f"b = R.exp(x)\na = {IN_PLACE.format('b')}", "in place"),
    ],
)
def test_calls_that_must_stay_wrapped(body, cause):
    before = main(f"{body}\nreturn a", options="pure=False")
    check(RemovePurityChecking(), before, None, [f"kept a: {cause}"], like_tvm=False)


def test_an_unwrapped_call_still_overwrites_a_computed_tensor():
    ex.register_func("f", lambda array: np.add(array, 1, out=array))
    body = "b = R.negative(x)\nc = R.negative(x)\na = {}\nreturn (a, b, c)"
    after = check(
        RemovePurityChecking(),
        main(body.format(IN_PLACE.format("b")), "x: V"),
        main(FORCED + body.format('R.call_packed("f", b, ty_args=V)'), "x: V"),
        ["rewritten a: unwrapped", "marked main: forced pure"],
    ).after
    x = np.ones(3, "float32")
    for run in (partial(ex.interpret, after), ex.compile(after, threads=1)):
        np.testing.assert_array_equal(run(x), [x - 1, x - 1, -x])


def test_local_functions_are_marked_and_impure_ones_are_not():
    body = "@R.function\ndef f() -> V:\n {} return x\na = f()\nreturn a"
    check(
        RemovePurityChecking(),
        main(body.format("\n"), options="pure=False"),
        main(body.format(FORCED), options="pure=False"),
        ["marked f: forced pure"],
    )


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("R.call_tir(Module.copy, (x,), V)", f"o = {ALLOC}\nModule.copy(x, o)\na = o", "allocated"),
        (
            "R.call_tir(Module.copy, (), [V, V])",
            f"o = {ALLOC}\np = {ALLOC}\nModule.copy(o, p)\na = (o, p)",
            "allocated",
        ),
        (
            'R.call_dps_packed("f", (x,), V)',
            f'o = {ALLOC}\n_ = R.call_packed("f", x, o)\na = o',
            "allocated",
        ),
        ("R.call_tir_inplace(Module.bump, (x,), [0], V)", "Module.bump(x)\na = x", "in place"),
    ],
)
def test_allocations_are_written_out(before, after, cause):
    check(
        CallTIRRewrite(),
        [BUMP, COPY, main(f"{FORCED}a = {before}\nreturn a")],
        [BUMP, COPY, main(f"{FORCED}{after}\nreturn a")],
        [f"rewritten a: {cause}"],
    )


@pytest.mark.parametrize("body", ["{}", FORCED + "with R.dataflow():\n {}\n R.output(a)"])
def test_the_passes_that_must_come_first_are_named(body):
    body = body.replace("{}", "a = R.call_tir(Module.copy, (x,), V)")
    with pytest.raises(ex.PassError, match="ToNonDataflow and RemovePurityChecking"):
        CallTIRRewrite()(ex.parse(module([COPY, main(f"{body}\nreturn a")])))
