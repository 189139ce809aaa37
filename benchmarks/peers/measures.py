"""The targets that are not the speed of a workload. Each function returns rows for their table."""

import gc
import math
import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers.race import seconds_per_call
from benchmarks.peers.workloads import WORKLOADS, Case


class Row(NamedTuple):
    measure: str
    target: str
    figure: str
    is_met: bool


def in_a_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _compiled(params, result):
    import explorer as ex

    text = f"@R.function\ndef main({params}):\n    return {result}"
    return ex.compile(ex.parse(text))["main"]


def scratch():
    lengths = (4096, 16384)
    short, long = (in_a_new_process(_attention_scratch, length) for length in lengths)
    figure = f"{short:.1f} MB at length {lengths[0]:,} and {long:.1f} MB at {lengths[1]:,}"
    # Four times the length takes 4 times the memory if linear, and 16 times if quadratic.
    return [Row("Attention's scratch memory", "Linear in the length", figure, long < 8 * short)]


def _attention_scratch(length):
    """How far a call raises the process's peak memory, its result included."""
    import explorer as ex

    case = Case("attention", (1, length, 64))
    run = ex.compile(ex.parse(case.script(is_symbolic=True)), threads=1)["main"]
    inputs, _ = case.tensors()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _megabytes("VmHWM")
    run(*inputs.values())
    return _megabytes("VmHWM") - before


def accuracy():
    exact = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "erf": np.vectorize(math.erf)}
    special = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 88.72283, 88.72284, -104])
    x = np.concatenate([np.arange(0, 2**32, 509, "uint32").view("float32"), special])
    worst, is_right = {}, True
    for name, function in exact.items():
        got = _compiled('x: R.Tensor(("n",), "float32")', f"R.{name}(x)")(x)
        with np.errstate(all="ignore"):
            wanted = function(x.astype("float64"))
            rounded = wanted.astype("float32")
            errors = abs(got - wanted) / np.spacing(abs(rounded))
        is_special = ~np.isfinite(rounded) | (x == 0) | np.isinf(x)
        worst[name] = errors[~is_special].max()
        is_right &= np.array_equal(got[is_special], rounded[is_special], equal_nan=True)
        is_right &= np.array_equal(np.signbit(got[x == 0]), np.signbit(rounded[x == 0]))
    figure = ", ".join(f"{name} {error:.1f}" for name, error in worst.items())
    figure += f"; special values {'right' if is_right else 'wrong'}"
    target = "5 ULP; right at NaN, infinities, zeros and overflow"
    return [Row("Error of vector functions", target, figure, is_right and max(worst.values()) <= 5)]


def call():
    vector = 'R.Tensor(("n",), "float32")'
    a, b = np.arange(8, dtype="float32").reshape(2, 4)
    calls = [partial(f, a, b) for f in (_compiled(f"a: {vector}, b: {vector}", "a + b"), np.add)]
    np.testing.assert_array_equal(*(call() for call in calls))
    ours, theirs = np.min([[seconds_per_call(call) for call in calls] for _ in range(20)], axis=0)
    figure = f"{ours / theirs:.1f}× ({ours * 1e6:.1f} µs)"
    return [Row("A call of a tiny function, over `np.add`", "10×", figure, ours <= 10 * theirs)]


def latency(rounds=20):
    """Each process compiles the two in turn. The second shows the cost once all is loaded."""
    rows, times = [], {}
    for order in [("mlp", "attention"), ("attention", "mlp")] * rounds:
        for work in (_to_first_result, _to_tvm_executable):
            for turn, seconds in enumerate(in_a_new_process(_in_turn, work, order)):
                times.setdefault((order[turn], turn, work), []).append(seconds)
    for name, label in (("mlp", "MLP"), ("attention", "attention")):
        for turn, when in enumerate(("in a new process", "after another program")):
            ours, theirs = (
                min(times[name, turn, x]) for x in (_to_first_result, _to_tvm_executable)
            )
            target = f"TVM's parse and compile: {theirs * 1000:.0f} ms"
            measure = f"Text to first result, {label}, {when}"
            rows.append(Row(measure, target, f"{ours * 1000:.0f} ms", ours < theirs))
    return rows


def _in_turn(work, names):
    times = []
    for name in names:
        case = Case(name, WORKLOADS[name].sizes[0])
        text, (inputs, weights) = case.script(is_symbolic=False), case.tensors()
        start = time.perf_counter()
        work(text, (inputs | weights).values())
        times.append(time.perf_counter() - start)
    return times


def _to_first_result(text, arrays):
    import explorer as ex

    ex.compile(ex.parse(text))["main"](*arrays)


def _to_tvm_executable(text, _):
    sys.modules.setdefault("torch", None)  # TVM would import it, only because it is installed
    import tvm
    import tvm.relax

    tvm.compile(tvm.script.from_source(text), "llvm")


def front_end():
    from benchmarks import parse

    rows = []
    for annotated, ours, theirs in parse.speed_rows(rounds=3):
        measure = f"Parse, CSE, DCE and print 1,000 bindings, {'with' if annotated else 'no'} types"
        figure = f"{theirs / ours:.1f}× ({ours * 1000:.0f} ms)"
        rows.append(Row(measure, "5× TVM's speed", figure, theirs >= 5 * ours))
    small, large = parse.growth_row(rounds=3)
    measure, figure = "The same for 10,000 bindings", f"{large / small:.1f}×"
    return [*rows, Row(measure, "13× the time for 1,000", figure, large <= 13 * small)]


def imports():
    from benchmarks import startup

    statement, ours, theirs, loaded = startup.rows(rounds=3)[0]
    figure = f"{ours / theirs:.2f} ({ours * 1000:.0f} ms); loads {', '.join(loaded) or 'neither'}"
    target = "0.2 of TVM's time; no LLVM or Jupyter"
    return [Row(f"`{statement}`", target, figure, ours <= theirs / 5 and not loaded)]


def growth():
    grown = in_a_new_process(_growth, 2000)
    return [Row("Memory growth over 2,000 compiles", "25 MB", f"{grown:.0f} MB", grown < 25)]


def _growth(count):
    """Each program has a constant of its own, so no cache of code can serve it."""
    for number in range(1 + count):
        run = _compiled('x: R.Tensor((4,), "float32")', f'x + R.const({number}, "float32")')
        assert run(np.zeros(4, "float32"))[0] == number
        if number == 0:
            before = _megabytes("VmRSS")
    gc.collect()
    return _megabytes("VmRSS") - before


MEASURES = {
    measure.__name__: measure
    for measure in (scratch, accuracy, call, latency, front_end, imports, growth)
}
