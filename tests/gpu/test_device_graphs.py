"""Graphs whose tensors stay on the GPU, and what the driver is asked to do for them."""

import gc
import sys
import threading
from functools import cache

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.cuda import driver
from tests.support.compare import assert_close
from tests.support.cuda.driver import Status
from tests.support.cuda.programs import graph, normal

X = normal(3, 8)
CHAIN = "y = R.exp(x)\nz = R.sum(y, axis=[1], keepdims=True)\nw = R.divide(y, z)\nreturn w"
WEIGHTED = f"y = R.multiply(x, R.const({[*range(8)]}, 'float32'))\nreturn y"
BRANCH = """
s = R.sum(x)
c = R.greater(s, R.const(0, "float32"))
if c:
    y = R.exp(x)
else:
    y = R.negative(x)
return y"""
TAKE = "y = R.take(x, i, axis=0)\nz = R.take(x, i, axis=1)\nw = R.exp(y)\nreturn (w, z)"
INDICES = 'i: R.Tensor((2,), "int64")'


def compiled(body, *more, **options):
    return ex.compile(ex.parse(graph(body, *more, **options)), target="cuda")


def count(stand_in, name):
    return sum(call[0] == name for call in stand_in.calls)


@pytest.mark.parametrize(
    "body",
    [
        CHAIN,
        WEIGHTED,
        BRANCH,
        "y = R.exp(x)\nreturn (y, y, x, R.shape_of(y), R.const(2.0))",
        "z = R.shape_to_tensor(R.shape([n, 2]))\nreturn (R.reshape(x, (n * 8,)), R.add(z, z))",
        pytest.param("y = R.unique(R.floor(x))\nreturn R.exp(y)", marks=pytest.mark.full),
    ],
)
def test_each_call_agrees_with_the_interpreter(gpu, body):
    run, module = compiled(body), ex.parse(graph(body))
    for x in (abs(X), -abs(X), normal(5, 8), X, X[:0]):  # the same shapes again are replayed
        assert_close(run(x), ex.interpret(module, x))


def test_closures_can_be_called_later(gpu):
    inner = 'def add(z: R.Tensor((n, 8), "float32")) -> R.Tensor((n, 8), "float32"):'
    add = compiled(f"y = R.exp(x)\n@R.function\n{inner}\n    return R.add(y, z)\nreturn add")(X)
    assert_close(add(X), np.exp(X) + X)


def test_effects_happen_in_every_call(gpu, capsys):
    body = """
R.print(format="start")
m = R.max(x)
R.assert_op(R.less(m, R.const(9, "float32")), m, format="{} is too large")
return m"""
    run = compiled(body, pure=False)
    assert run(X) == run(X) == X.max()
    with pytest.raises(ex.RunError, match=r"10\.0 is too large"):
        run(X * 0 + 10)
    printing = compiled('R.print(format="start")\nreturn R.exp(x)', pure=False)
    assert_close(printing(X), printing(X))
    assert capsys.readouterr().out == "start\n" * 5


def test_registered_functions_get_numpy_arrays(gpu):
    ex.register_func("gpu.flip", lambda x, out: np.copyto(out, x[::-1]), override=True)
    call = 'R.call_dps_packed("gpu.flip", (y,), R.Tensor((n, 8), "float32"))'
    run = compiled(f"y = R.exp(x)\nz = {call}\nreturn R.add(z, x)")
    for x in (X, -X):
        assert_close(run(x), np.exp(x)[::-1] + x)


def test_intermediates_stay_and_constants_are_sent_once(stand_in):
    compiled(CHAIN)(X)
    assert count(stand_in, "cuMemcpyHtoDAsync") == count(stand_in, "cuMemcpyDtoHAsync") == 1
    stand_in.calls.clear()
    run = compiled(WEIGHTED)
    for x in (X, X, normal(2, 8)):
        run(x)
    assert (count(stand_in, "cuMemcpyHtoDAsync"), count(stand_in, "cuModuleLoadData")) == (4, 1)


def test_a_call_with_the_same_shapes_does_not_follow_the_graph(gpu, monkeypatch):
    run = compiled(CHAIN)
    run(X)
    monkeypatch.delattr("explorer.runtime.cuda.executable.CudaMachine")
    assert_close(run(2 * X), ex.interpret(ex.parse(graph(CHAIN)), 2 * X))


def test_memory_is_freed_without_the_garbage_collector(stand_in):
    run = compiled(CHAIN)
    gc.disable()
    try:
        for _ in range(2):
            run(X)
            assert count(stand_in, "cuMemAllocAsync") and not stand_in.memory.allocations
    finally:
        gc.enable()


def test_any_thread_may_call(gpu):
    run, results = compiled(CHAIN), []
    expected = run(X)
    thread = threading.Thread(target=lambda: results.append(run(X)))
    thread.start()
    thread.join()
    assert_close(results, [expected])


def test_a_fault_is_blamed_on_its_own_line_in_first_and_later_calls(gpu):
    run, lines = compiled(TAKE, INDICES), graph(TAKE, INDICES).splitlines()
    for _ in range(2):
        with pytest.raises(ex.RunError, match="Index 9 is out of bounds") as caught:
            run(normal(20, 8), np.array([0, 9]))
        assert "z = R.take" in lines[caught.value.line - 1]
        assert_close(run(x := normal(20, 8), np.array([0, 7]))[1], x[:, [0, 7]])


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("cuModuleLoadData", "CUDA_ERROR_INVALID_PTX"),
        ("cuMemAllocAsync", "CUDA_ERROR_OUT_OF_MEMORY"),
        ("cuLaunchKernel", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
    ],
)
def test_driver_errors_are_run_errors_at_their_line(stand_in, name, status):
    run = compiled("y = R.exp(x)\nreturn y")
    for _ in range(1 if name == "cuModuleLoadData" else 2):
        stand_in.failures[name] = getattr(Status, status)
        with pytest.raises(ex.RunError, match=f"{name}: {status}") as caught:
            run(X)
        assert caught.value.line == 4
        assert_close(run(X), np.exp(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"devices": 0}, "the driver finds no device"),
        ({"capability": (7, 5)}, "older than compute capability 8.0"),
    ],
)
def test_one_clear_message_without_a_usable_device(stand_in, change, message):
    vars(stand_in).update(change)
    with pytest.raises(ex.RunError, match=f"needs an NVIDIA GPU, but .*{message}"):
        compiled(CHAIN)(X)


def test_one_clear_message_without_a_driver_or_the_package(monkeypatch):
    def missing(flags):
        raise DynamicLibNotFoundError("cuda")

    from cuda.pathfinder import DynamicLibNotFoundError

    run = compiled(CHAIN)
    monkeypatch.setattr(driver, "device", cache(driver.Device))
    monkeypatch.setattr(driver, "_bindings", driver._bindings.__wrapped__)
    monkeypatch.setattr("cuda.bindings.driver.cuInit", missing)
    with pytest.raises(ex.RunError, match="no NVIDIA driver is installed"):
        run(X)
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(ex.RunError, match="`cuda-bindings` is not installed"):
        run(X)
