"""A function that its sizes alone steer runs from a plan, and must behave as on the machine."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.planned import PlannedFunction
from tests.support.compare import assert_close
from tests.support.programs import floats, graph, tensor

PAIR = f"a: {tensor('n')}, b: {tensor('n')}"


def planned(module, passes=()):
    function = ex.explore(module, passes).last.executable["main"]
    assert isinstance(function, PlannedFunction)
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
    run, first = planned(module, passes), floats(4)
    calls = [
        (first, first),
        (floats(4, seed=1), floats(4, seed=2)),
        (floats(2), floats(2, seed=3)),
    ] * 2
    results = [run(*args) for args in calls]
    for args, result in zip(calls, results, strict=True):
        assert_close(result, ex.interpret(module, *args))


def test_a_planned_call_still_checks_its_arguments():
    run = planned(graph(PAIR, "return a + b"))
    run(floats(4), floats(4))
    with pytest.raises(ex.RunError, match="has size 3, but must be n"):
        run(floats(4), floats(3))


def test_a_shared_kernel_blames_the_call_that_failed():
    params = ", ".join(f"{name}: {tensor(1, dtype='int32')}" for name in "abc")
    run = planned(graph(params, "p = a / b", "q = a / c", "return (p, q)"))
    one, zero = np.ones(1, "int32"), np.zeros(1, "int32")
    for _ in range(2):
        with pytest.raises(ex.RunError, match="by zero") as caught:
            run(one, one, zero)
        assert "q = a / c" in str(caught.value)
        run(one, one, one)


def test_a_function_that_elements_can_steer_is_not_planned():
    module = graph(f"s: {tensor(1, dtype='int64')}", 'return R.ones(R.tensor_to_shape(s), "int32")')
    run = ex.compile(module)["main"]
    assert [run(np.array([n])).shape for n in (2, 5)] == [(2,), (5,)]


def layers(count):
    steps = ["a = R.nn.softmax(R.matmul(a, R.permute_dims(b)))", "a = R.matmul(a, b)"] * count
    return graph(f"a: {tensor('n', 8)}, b: {tensor('m', 8)}", *steps, "return a")


def test_python_does_no_work_for_each_kernel():
    def python_calls(count):
        run, calls = ex.compile(layers(count))["main"], []
        a, b = floats(5, 8), floats(7, 8)
        run(a, b)
        sys.setprofile(lambda *event: calls.append(event))
        run(a, b)
        sys.setprofile(None)
        return len(calls)

    assert python_calls(2) == python_calls(5)


def test_concurrent_calls_with_changing_sizes_do_not_share_memory():
    module = layers(2)
    run = ex.compile(module)["main"]
    calls = [(floats(n * 9, 8, seed=n), floats(200 - n, 8, seed=n + 1)) for n in range(30)]
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda args: run(*args), calls))
    for args, result in zip(calls, results, strict=True):
        assert_close(result, ex.interpret(module, *args))


def test_arguments_that_need_converting_give_the_same_results():
    run, x = planned(graph(PAIR, "return a - b")), floats(8)
    assert_close(run(x[::2], x[1::2]), x[::2] - x[1::2])
    assert_close(run([1.0, 2.0], x[:2]), np.float32([1, 2]) - x[:2])
    with pytest.raises(ex.RunError, match="float64"):
        run(x[:2].astype("float64"), x[:2])
    with pytest.raises(ex.RunError, match="takes 2 arguments"):
        run(x)


def test_sizes_reach_kernels_as_tensors_and_through_match_cast():
    module = graph(
        f"a: {tensor('n', 'm')}",
        "k = T.int64()",
        'b = R.match_cast(a, R.Tensor((k, k), "float32"))',
        "s = R.shape_to_tensor(R.shape([k * 3, k]))",
        'return (s * s, s, R.arange(0, k, 1, "int64"), R.prim_value(k + 1))',
    )
    run = planned(module)
    for size in (3, 0, 5):
        assert_close(run(floats(size, size)), ex.interpret(module, floats(size, size)))
    with pytest.raises(ex.RunError, match="has size 2, but must be"):
        run(floats(3, 2))
