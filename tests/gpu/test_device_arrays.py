"""PyTorch's and CuPy's arrays are used where they are, on their library's current stream."""

from importlib.util import find_spec

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.cuda import driver
from tests.support.compare import assert_close
from tests.support.cuda.libraries import CuPy, StandIn, Torch
from tests.support.cuda.programs import THREADS, compiled, graph, kernel, normal

X = normal(3, 8)
SCALED = graph(f"y = R.multiply(R.exp(x), R.const({[*range(8)]}, 'float32'))\nreturn y")
DOUBLE = kernel('A: T.Buffer(("n",))', f"for t in {THREADS('n')}:\n    A[t] = A[t] * 2.0")


@pytest.fixture(params=["torch", "cupy"])
def pretend(request, stand_in, monkeypatch):
    return StandIn(request.param, stand_in.memory, monkeypatch)


@pytest.fixture(params=["torch", "cupy"])
def library(request, monkeypatch):
    name = request.param
    if driver.has_device() and find_spec(name):
        return {"torch": Torch, "cupy": CuPy}[name]()
    return StandIn(name, request.getfixturevalue("stand_in").memory, monkeypatch)


def test_results_are_the_librarys_own_and_all_distinct(library):
    text = graph("y = R.exp(x)\nreturn (y, y, R.sum(x), R.const([1, 2]), R.greater(x, y))")
    run = ex.compile(ex.parse(text), target="cuda")
    for x in (X, -X, X[:0]):
        results = run(given := library.send(x))
        assert {type(result) for result in results} == {type(given)}
        assert results[0] is not results[1]
        assert_close([*map(library.fetch, results)], ex.interpret(ex.parse(text), x))


def test_a_later_call_leaves_an_earlier_result_alone(library):
    run = ex.compile(ex.parse(SCALED), target="cuda")
    with library.new_stream():
        results = [run(library.send(X * n)) for n in range(3)]
        assert_close(
            [*map(library.fetch, results)],
            [np.exp(X * n) * np.arange(8, dtype="float32") for n in range(3)],
        )


@pytest.mark.parametrize("part", [slice(0, 8), slice(1, 9), slice(0, 16, 2)])
def test_arguments_are_written_in_place_however_they_lie(library, part):
    run, expected = compiled(DOUBLE), normal(16)
    given = library.send(expected)
    run(given[:8])
    run(given[part])
    expected[:8] *= 2
    expected[part] *= 2
    np.testing.assert_array_equal(library.fetch(given), expected)


def test_a_call_in_place_changes_the_argument_itself(library):
    text = f"""
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def double(A: T.Buffer((8,))):
        for t in {THREADS(8)}:
            A[t] = A[t] * 2.0

    @R.function
    def main(x: R.Tensor((8,), "float32")):
        y = R.call_tir_inplace(Module.double, (x,), [0], R.Tensor((8,), "float32"))
        return y
"""
    run, on_host, given = compiled(text), X[0].copy(), library.send(X[0])
    for times in (2, 4):
        assert run(given) is given
        assert_close([run(on_host), on_host, library.fetch(given)], [X[0] * times] * 3)


def test_misaligned_inputs_are_not_replayed_as_aligned_ones(library):
    text = '@R.function\ndef main(x: R.Tensor((64,), "float32")):\n    return R.exp(x)'
    run, x = ex.compile(ex.parse(text), target="cuda"), normal(65)
    for part in (slice(0, 64), slice(1, 65)):
        assert_close(library.fetch(run(library.send(x)[part])), np.exp(x[part]))


def test_nothing_is_copied_or_waited_for_and_all_is_on_the_current_stream(pretend, stand_in):
    run, x = ex.compile(ex.parse(SCALED), target="cuda"), pretend.send(X)
    with pretend.new_stream():
        run(x)
        for given in (x, x[:2]):
            stand_in.calls.clear()
            run(given)
            push, launch, pop = stand_in.calls
            assert (push[0], pop[0]) == ("cuCtxPushCurrent", "cuCtxPopCurrent")
            assert (launch[0], launch[-3]) == ("cuLaunchKernel", pretend.stream)


def test_no_room(library):
    body = f"C = T.alloc_buffer((k,))\nfor t in {THREADS(1)}:\n    C[t] = 2.0\n    A[t] = C[t]"
    with pytest.raises(ex.RunError, match="does not fit in the GPU's memory"):
        compiled(kernel("A: T.Buffer((1,)), k: T.int64", body))(library.send(normal(1)), 2**42)


def test_arrays_that_cannot_be_used(stand_in, monkeypatch):
    torch, cupy = (StandIn(name, stand_in.memory, monkeypatch) for name in ("torch", "cupy"))
    elsewhere = torch.send(X[0])
    elsewhere.device = type(elsewhere.device)(1)
    for args, message in [
        ((torch.send(X[0]), cupy.send(X[0])), "all PyTorch's, or all CuPy's"),
        ((elsewhere, torch.send(X[0])), "on two devices"),
        ((cupy.send(X[0].astype("complex64")),), "complex64 are not supported"),
        ((type("Other", (), {"__cuda_array_interface__": {}})(),), "PyTorch's or CuPy's"),
    ]:
        with pytest.raises(ex.RunError, match=message):
            compiled(DOUBLE)(*args)
