"""Long programs: no recursion along dependences, and work that grows linearly."""

import cProfile
import functools
import pstats
import tracemalloc

import pytest

import explorer as ex
from tests.passes.test_random import OWN, SHARED
from tests.support.passes import main, module

PASSES = [transform for transform in SHARED + OWN if "breadth-first" not in repr(transform)]


def dataflow(lines, result):
    return ["with R.dataflow():", *(f" {line}" for line in lines), f" R.output({result})"]


def chain(count):
    values = ["R.exp(v{})", "v{}", "R.match_cast(v{}, V)", "R.add(v{}, R.const(1.0))"]
    lines = [f"v{i + 1} = {values[i % 4].format(i)}" for i in range(count)]
    return [main("\n".join(["v0 = x", *dataflow(lines, f"v{count}"), f"return v{count}"]))]


def fan(count):
    lines = [f"v{i} = R.exp(x)" for i in range(count)]
    lines.append(f"t = ({', '.join(f'v{i}' for i in range(count))})")
    return [main("\n".join([*dataflow(lines, "t"), "return t"]))]


def branches(count):
    block = " with R.dataflow():\n  a = R.exp(v)\n  R.output(a)"
    step = f"if flag:\n{block}\n v = a\nelse:\n v = R.abs(v)\n"
    return [main(f"v = x\n{step * (count // 4)}return v", 'x: V, flag: R.Tensor((), "bool")')]


def closures(count):
    step = "@R.function\ndef f(a: V) -> V:\n r = R.add(a, v)\n return r\nv = f(v)\n"
    return [main(f"v = x\n{step * (count // 3)}return v")]


def calls(count):
    def link(i):
        body = f"Module.f{i - 1}(R.exp(v), w)" if i else "v"
        return f"@R.function(private=True)\ndef f{i}(v: V, w: V) -> V:\n    return {body}"

    return [*map(link, range(count // 2)), main(f"return Module.f{count // 2 - 1}(x, y)")]


def layers(count):
    body = "a = R.permute_dims(m)\nb = R.matmul(R.permute_dims(a), m)\nreturn R.nn.softmax(b)"
    layer = main(body, 'm: R.Tensor((2, 2), "float32")')
    return [layer.replace("main", f"f{i}") for i in range(count // 4)]


SHAPES = [chain, fan, branches, closures, calls]


@functools.cache
def program(shape, count):
    return ex.parse(module(shape(count)))


def calls_made(transform, source):
    with cProfile.Profile() as profile:
        transform(source)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("shape", SHAPES)
def test_work_grows_linearly(shape):
    for transform in PASSES:
        small, large = (calls_made(transform, program(shape, count)) for count in (36, 144))
        assert large < 4.6 * small, transform


@pytest.mark.parametrize("name", ["RecognizeAttention", "FoldTransposes", "MergeParallelMatmuls"])
def test_work_grows_linearly_with_the_functions_that_have_something_to_match(name):
    transform = getattr(ex.passes, name)()
    small, large = (calls_made(transform, program(layers, count)) for count in (36, 144))
    assert large < 4.6 * small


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


@pytest.mark.parametrize(("shape", "count"), [(chain, 1_100), (calls, 2_200)])
def test_chains_deeper_than_the_recursion_limit(shape, count):
    source = ex.parse(module(shape(count)))
    for transform in (ex.passes.TopologicalSort(), ex.passes.InlinePrivateFunctions()):
        assert ex.analysis.well_formed(transform(source)), transform


@pytest.mark.full
@pytest.mark.parametrize("shape", SHAPES)
def test_ten_thousand_bindings(shape):
    source = ex.parse(module(shape(10_000)))
    for transform in PASSES:
        assert ex.analysis.well_formed(transform(source)), transform
    assert ex.analysis.free_vars(source["main"]) == []
