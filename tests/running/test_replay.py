"""A second call with the same shapes replays the first, and must behave just like it."""

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.host_replay import Replayer
from tests.support.compare import assert_close
from tests.support.programs import floats, graph, tensor

PAIR = f"a: {tensor('n')}, b: {tensor('n')}"


def replayer(module, passes=()):
    function = ex.explore(module, passes).last.executable["main"]
    assert isinstance(function, Replayer)
    return function


@pytest.mark.parametrize(
    "passes",
    [
        (),
        (
            ex.passes.LegalizeOps,
            ex.passes.ToNonDataflow,
            ex.passes.RemovePurityChecking,
            ex.passes.CallTIRRewrite,
        ),
    ],
)
def test_later_calls_use_their_own_arguments(passes):
    module = graph(
        PAIR,
        "n = T.int64()",
        "c = a - b",
        "return (c * c, (b, R.const([1.0])), R.shape([n]), c, c)",
    )
    run, first = replayer(module, passes), floats(4)
    calls = [
        (first, first),
        (floats(4, seed=1), floats(4, seed=2)),
        (floats(2), floats(2, seed=3)),
    ] * 2
    results = [run(*args) for args in calls]
    for args, result in zip(calls, results, strict=True):
        assert_close(result, ex.interpret(module, *args))


def test_a_replayed_call_still_checks_its_arguments():
    run = replayer(graph(PAIR, "return a + b"))
    run(floats(4), floats(4))
    with pytest.raises(ex.RunError, match="has size 3, but must be n"):
        run(floats(4), floats(3))


def test_a_shared_kernel_blames_the_call_that_failed():
    params = ", ".join(f"{name}: {tensor(1, dtype='int32')}" for name in "abc")
    run = replayer(graph(params, "p = a / b", "q = a / c", "return (p, q)"))
    one, zero = np.ones(1, "int32"), np.zeros(1, "int32")
    for _ in range(2):
        with pytest.raises(ex.RunError, match="by zero") as caught:
            run(one, one, zero)
        assert "q = a / c" in str(caught.value)
        run(one, one, one)


def test_a_function_that_elements_can_steer_is_not_replayed():
    module = graph(f"s: {tensor(1, dtype='int64')}", 'return R.ones(R.tensor_to_shape(s), "int32")')
    run = ex.compile(module)["main"]
    assert [run(np.array([n])).shape for n in (2, 5)] == [(2,), (5,)]
