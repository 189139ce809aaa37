"""Long programs: no recursion along dependences, and work that grows linearly.

Work is counted in calls. benchmarks/growth.py measures time and memory.
"""

import cProfile
import pstats
import tracemalloc

import numpy as np
import pytest

import explorer as ex
from benchmarks.growth import PROGRAMS, V, dataflow, module, stages
from tests.passes.test_random import OWN, SHARED

PASSES = [transform for transform in SHARED + OWN if "breadth-first" not in repr(transform)]


def aliases(count):
    values = ["R.abs(v)", "v", f"R.match_cast(v, {V})", "R.add(v, R.const(0.0))"]
    return module(dataflow([f"v = {values[i % 4]}" for i in range(count)])), 1


def blocks(count):
    return module([*dataflow(["v = R.abs(v)"]), "v = R.abs(v)"] * (count // 2)), 1


def casts(count):
    return module(f'y = R.match_cast(v, R.Tensor(("k{i}",)))' for i in range(count)), 1


def closures(count):
    step = ["@R.function", f"def f(a: {V}) -> {V}:", " return R.add(a, v)", "v = f(x)"]
    return module(step * (count // 3)), count // 3 + 1


def nested_calls(count):
    members = []
    for i in range(count // 2):
        members += ["@R.function(private=True)", f"def f{i}(v: {V}, w: {V}) -> {V}:"]
        members += [f" return M.f{i - 1}(R.abs(v), w)" if i else " return v"]
    return module([f"v = M.f{count // 2 - 1}(x, x)"], members), 1


def layers(count):
    """Functions that give the passes for models something to match."""
    members = []
    for i in range(count // 4):
        members += ["@R.function", f'def f{i}(m: R.Tensor((2, 2), "float32")):']
        members += [" return R.nn.softmax(R.matmul(R.permute_dims(R.permute_dims(m)), m))"]
    return module([], members), 1


def pieces(count):
    lines = [f"t = R.split(R.zeros(({count // 2},), 'float32'), {count // 2})"]
    return module(dataflow([*lines, *(f"v = R.add(v, t[{i}])" for i in range(count // 2))])), 1


def handles(count):
    lines = [f' A{i} = T.match_buffer(a{i}, (1,), "int8")' for i in range(count)]
    header = f"def f({', '.join(f'a{i}: T.handle' for i in range(count))}):"
    return module([], ["@T.prim_func", header, *lines, " A0[0] = 1"]), 1


def other_python(count):
    return "".join(f"a{i} = [{i}]\nb{i} = f(a{i})\n" for i in range(count)) + module([]), 1


SHAPES = [*PROGRAMS.values(), aliases, blocks, casts, closures, nested_calls, layers]
SHAPES += [handles, other_python]


def counted(work, *args):
    with cProfile.Profile() as profile:
        result = work(*args)
    return result, pstats.Stats(profile).total_calls


def calls_by_stage(make, count, until):
    work, found = stages(*make(count)), {}
    while until not in found:
        found.update([counted(next, work)])
    source = ex.parse(make(count)[0])
    return found | {repr(transform): counted(transform, source)[1] for transform in PASSES}


@pytest.mark.parametrize(
    ("make", "count", "until"),
    [
        *((make, 36, "graph passes") for make in SHAPES),
        *(
            pytest.param(PROGRAMS[name], 150, "compile", marks=pytest.mark.full)
            for name in ("chain", "branches", "functions")  # a short fan fuses, and a long one not
        ),
    ],
)
def test_work_grows_linearly(make, count, until):
    calls_by_stage(make, 6, until)  # fills the caches
    small, large = (calls_by_stage(make, n, until) for n in (count, 4 * count))
    for stage in small:
        assert large[stage] < 4.6 * small[stage], stage


@pytest.mark.parametrize("name", ["RecognizeAttention", "FoldTransposes", "MergeParallelMatmuls"])
def test_work_grows_linearly_with_the_functions_that_have_something_to_match(name):
    transform = getattr(ex.passes, name)()
    small, large = (counted(transform, ex.parse(layers(count)[0]))[1] for count in (36, 144))
    assert large < 4.6 * small


def test_work_grows_linearly_along_a_size_that_grows():
    def calls(count):
        lines = "    y = R.concat((y, x))\n" * count
        header = '@R.function\ndef main(x: R.Tensor(("n",), "float32")):\n    y = x\n'
        return counted(ex.passes.LegalizeOps(), ex.parse(f"{header}{lines}    return y"))[1]

    assert calls(96) < 4.6 * calls(24)


def test_the_outputs_of_a_kernel_are_told_apart_in_linear_work():
    def prepared(count):
        source = ex.passes.LegalizeOps()(ex.parse(pieces(2 * count)[0]))
        [kernel] = [kernel for kernel in source.kernels.values() if len(kernel.params) > count]
        return kernel, np.zeros(count, "float32"), *np.ones((count, 1), "float32")

    small, large = (counted(ex.interpret, *prepared(count))[1] for count in (50, 200))
    assert large < 4.6 * small
    *arguments, _ = prepared(50)
    with pytest.raises(ex.RunError, match="overlaps"):
        ex.interpret(*arguments, arguments[1][17:18])


def test_naming_indices_takes_memory_linear_in_the_variables_of_a_kernel():
    def peak(count):
        lines = "".join(f"    v{i}: T.let = n + {i}\n" for i in range(count))
        kernel = ex.parse(f"@T.prim_func\ndef main(n: T.int32):\n{lines}    T.evaluate(0)")
        tracemalloc.start()
        try:
            ex.passes.CommonSubexprElim()(kernel)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(800) < 8 * peak(200)


@pytest.mark.parametrize(("make", "count"), [(aliases, 1_100), (nested_calls, 2_200)])
def test_chains_deeper_than_the_recursion_limit(make, count):
    source = ex.parse(make(count)[0])
    for transform in (ex.passes.TopologicalSort(), ex.passes.InlinePrivateFunctions()):
        assert ex.analysis.well_formed(transform(source)), transform


def test_ten_thousand_bindings_are_read():
    assert len(ex.parse(module(["v = R.exp(v)"] * 10_000))["main"].bindings) == 10_001


@pytest.mark.full
@pytest.mark.parametrize("make", [aliases, PROGRAMS["fan"], blocks, closures, nested_calls])
def test_ten_thousand_bindings(make):
    source = ex.parse(make(10_000)[0])
    for transform in PASSES:
        assert ex.analysis.well_formed(transform(source)), transform
    assert ex.analysis.free_vars(source["main"]) == []


def test_a_local_function_does_not_keep_every_size_around_it():
    def peak(count):
        cast = 'y = R.match_cast(v, R.Tensor(("k{}",)))'
        local = ["@R.function", f"def f(a: {V}):", " return a"]
        program = ex.parse(module(x for i in range(count) for x in (cast.format(i), *local)))
        ex.interpret(program, np.ones(4, "float32"), True)  # it is checked only once
        tracemalloc.start()
        try:
            ex.interpret(program, np.ones(4, "float32"), True)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 5 * peak(100)
