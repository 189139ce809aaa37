"""The default schedules: what they decide, and that the result never changes."""

import functools
import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc
from explorer.passes import InlineStages, Parallelize, Tile, Vectorize
from explorer.pipeline.build import build
from explorer.schedule import rules
from tests.support.compare import assert_close
from tests.support.schedules import (
    AVX2,
    AVX512,
    KERNELS,
    NEON,
    assert_same_results,
    awkward,
    kernel,
    loop_kinds,
    matmul_relu,
    program,
    random_schedule,
    stage,
)


def fused(module):
    passes = ex.passes.default_pipeline()
    first = [step.name for step in passes].index("InlineStages")
    return functools.reduce(lambda module, step: step(module), passes[:first], module)


def schedule(module, target=AVX2):
    """The module after the four passes, and their outcomes by name."""
    outcomes = {}
    for step in (InlineStages(), Tile(target), Vectorize(target), Parallelize()):
        outcomes[step.name] = step.run(module)
        module = outcomes[step.name].after
    return module, outcomes


def causes(outcome):
    return {(remark.kind, remark.cause) for remark in outcome.remarks}


def scratch(module):
    statements = (s for k in module.kernels.values() for s in all_statements(k.body))
    return sorted((s.buffer.shape for s in statements if isinstance(s, Alloc)), key=str)


MATMUL, TRANSPOSED = "y = R.matmul(a, b)", "y = R.matmul(a, R.permute_dims(b))"
# A body, its operands' shapes, and the decision that the tiling rule must reach.
CASES = {
    "matmul": (MATMUL, {"a": "mk", "b": "kn"}, "register tile"),
    "both transposed": (
        "y = R.matmul(R.permute_dims(a), R.permute_dims(b))",
        {"a": "km", "b": "nk"},
        "packed",
    ),
    "dot products": (TRANSPOSED, {"a": ("m", 523), "b": ("n", 523)}, "dot products"),
    "matrix times vector": (MATMUL, {"a": "mk", "b": "k"}, "dot products"),
    "vector times matrix": (MATMUL, {"a": "k", "b": "kn"}, "streamed"),
    "vector times narrow matrix": (MATMUL, {"a": "k", "b": ("k", 50)}, "columns innermost"),
    "batched": (MATMUL, {"a": (2, "m", "k"), "b": (2, "k", "n")}, "packed"),
    "shared weight": (MATMUL, {"a": ("m", 7, "k"), "b": "kn"}, "packed"),
    "square": ("y = R.matmul(a, a)", {"a": "nn"}, "packed"),
    "gram": ("y = R.matmul(R.permute_dims(a), a)", {"a": "kn"}, "packed"),
    "prologue": ("y = R.matmul(R.exp(a), R.nn.relu(b))", {"a": "mk", "b": "kn"}, "packed"),
    "epilogue": (
        "z = R.nn.relu(R.matmul(a, b) + c); y = z * z + z",
        {"a": "mk", "b": "kn", "c": "n"},
        "epilogue",
    ),
    "softmax": ("y = R.nn.softmax(a)", {"a": "mn"}, "at the row"),
    "mean of each row": (
        "y = a - R.mean(a, axis=1, keepdims=True)",
        {"a": ("m", 40)},
        "with its total",
    ),
    "softmax of a middle axis": ("y = R.nn.softmax(a, axis=1)", {"a": "mkn"}, "columns innermost"),
    "centred squares": (
        "d = a - R.sum(a, axis=1, keepdims=True); y = d / R.sum(d * d + a * a, 1, keepdims=True)",
        {"a": "mn"},
        "at the row",
    ),
    "row maximum": ("y = R.max(a, axis=1)", {"a": "mn"}, "along rows"),
    "column sum": ("y = R.sum(a, axis=0, keepdims=True)", {"a": "mn"}, "columns innermost"),
    "whole sum": ("y = R.sum(a * a)", {"a": "mn"}, "chunks"),
    "transposition": ("y = R.permute_dims(a)", {"a": "mn"}, "squares"),
    "convolution": (
        "y = R.nn.relu(R.nn.conv2d(a, b, padding=(1, 1)))",
        {"a": ("m", 40, 5, 7), "b": (48, 40, 3, 3)},
        "packed",
    ),
    "layer norm": ("y = R.nn.layer_norm(a, b, b, axes=[-1])", {"a": "mn", "b": "n"}, "at the row"),
    "broadcast": ("y = R.exp(a + b) * a", {"a": "mn", "b": (1, "n")}, "streams"),
}


def check(name, target, all_sizes, is_fixed):
    body, shapes, cause = CASES[name]
    rng = np.random.default_rng(0)
    known = all_sizes[0] if is_fixed else {}
    module = program(body, **{x: tuple(known.get(d, d) for d in s) for x, s in shapes.items()})
    scheduled, outcomes = schedule(fused(module), target)
    assert is_fixed or cause in {remark.cause for remark in outcomes["Tile"].remarks}
    assert not any(("kept", "rule refused") in causes(outcome) for outcome in outcomes.values())
    run = build(scheduled, threads=2)["main"]
    for sizes in all_sizes[:1] if is_fixed else all_sizes:
        arrays = [rng.standard_normal([sizes.get(d, d) for d in s], "f") for s in shapes.values()]
        assert_close(run(*arrays), ex.interpret(module, *arrays))
    return scheduled


def sizes_of(*triples):
    return [dict(zip("mkn", triple, strict=True)) for triple in triples]


AROUND_TILES = sizes_of(
    (13, 31, 67), (0, 3, 5), (3, 0, 5), (3, 5, 0), (1, 1, 1), (5, 7, 15), (6, 8, 16), (7, 33, 17)
)


@pytest.mark.parametrize("name", CASES)
def test_one_schedule_serves_all_sizes(name):
    scheduled = check(name, AVX2, AROUND_TILES, is_fixed=False)
    ex.assert_structural_equal(ex.parse(scheduled.script()), scheduled)


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_fixed_sizes_on_each_target(seed):
    rng = random.Random(seed)
    sizes = sizes_of([rng.choice([1, 2, 5, 17, 24, 49, 131]) for _ in range(3)])
    check(list(CASES)[seed], [AVX2, AVX512, NEON][seed % 3], sizes, is_fixed=True)


@pytest.mark.full
@pytest.mark.parametrize("target", [AVX2, AVX512, NEON], ids=lambda target: target.name)
@pytest.mark.parametrize("name", CASES)
def test_every_case_at_every_size_on_every_target(name, target):
    check(name, target, AROUND_TILES, is_fixed=False)
    for sizes in [*AROUND_TILES, *sizes_of((64, 256, 96), (97, 5, 1031), (2, 130, 3))]:
        check(name, target, [sizes], is_fixed=True)


@pytest.mark.parametrize(
    ("target", "dtype", "tile", "lanes"),
    [
        (AVX2, "float32", "6 × 16", "8 lanes"),
        (AVX2, "float64", "4 × 12", "4 lanes"),
        (AVX512, "float32", "6 × 32", "16 lanes"),
        (NEON, "float32", "6 × 16", "4 lanes"),
    ],
)
def test_the_tile_follows_the_target(target, dtype, tile, lanes):
    _, outcomes = schedule(fused(program(MATMUL, dtype, a=("m", "k"), b=("k", "n"))), target)
    assert (outcomes["Tile"].summary, outcomes["Vectorize"].summary) == (tile, lanes)


def test_no_full_size_intermediate_is_left():
    body, _, _ = CASES["epilogue"]
    module, _ = schedule(fused(program(body, a=(600, 512), b=(512, 512), c=(512,))))
    assert scratch(module) == [(6, 16), (8, 512, 16)]
    module, _ = schedule(fused(program("y = R.nn.softmax(a)", a=("m", 100))))
    assert scratch(module) == [(1,), (4, 104), (4,), (4,)]


def test_inlining_weighs_recomputation():
    module = kernel(
        {"A": "(n,)", "C": "(n, n)"},
        {"X": "(n,)", "Y": "(n,)", "Z": "(n, n)", "W": "(n, n)"},
        stage("X", "i:n", "X[vi] = T.exp(A[vi])"),
        stage("Y", "i:n", "Y[vi] = A[vi] + 1"),
        stage("Z", "i:n j:n", "Z[vi, vj] = T.exp(X[vi] + Y[vj])"),
        stage("W", "i:n j:n", "W[vi, vj] = Z[vj, vi]"),
        stage("C", "i:n j:n", "C[vi, vj] = W[vi, vj] * W[vi, vj]"),
    )
    assert {r.subject: (r.kind, r.cause) for r in InlineStages().run(module).remarks} == {
        "W": ("inlined", "only moves data"),
        "Z": ("inlined", "read once"),
        "Y": ("inlined", "cheap"),
        "X": ("kept", "reused"),
    }


def test_a_long_chain_of_squares_stays_small():
    body = "x0 = a; " + "".join(f"x{i + 1} = x{i} * x{i}; " for i in range(60)) + "y = x60 + a"
    module = program(body, a=("n",))
    scheduled, _ = schedule(fused(module))
    assert len(scheduled.script()) < 100_000
    x = np.array([0, 1, -1, 0.5], "float32")
    assert_close(build(scheduled)["main"](x), ex.interpret(module, x))


def test_threads_get_only_work_that_is_worth_sharing():
    small, outcomes = schedule(matmul_relu(sizes={"m": 8, "n": 8, "p": 8}))
    assert "parallel" not in loop_kinds(small)
    assert causes(outcomes["Parallelize"]) == {("kept", "little work")}
    large, _ = schedule(matmul_relu(sizes={"m": 512, "n": 4096, "p": 512}))
    assert loop_kinds(large)[0] == "parallel"


def test_a_kernel_that_lies_is_left_alone_with_reasons():
    module, outcomes = schedule(awkward())
    reasons = {r.subject: r.reason for r in outcomes["Tile"].remarks}
    assert "works in place" in reasons["B"] and "not the indices" in reasons["A"]
    assert ("kept", "dependence") in causes(outcomes["Parallelize"])
    assert_same_results(awkward(), module, [{"m": 21, "n": 19}])


def test_marked_blockless_and_huge_kernels_compile_as_written():
    plain = kernel({"A": "(n,)"}, {}, "for i in range(n):\n    A[i] = 0")
    mark = 'T.func_attr({"tirx.is_scheduled": True})'
    marked = kernel({"A": "(n,)"}, {}, mark, stage("A", "i:n", "A[vi] = 0"))
    huge = kernel({"A": "(n,)"}, {}, *[stage("A", "i:n", "A[vi] = 0")] * 257)
    for module, cause in [(plain, "no blocks"), (marked, "already scheduled"), (huge, "too large")]:
        after, outcomes = schedule(module)
        assert after is module
        assert causes(outcomes["Vectorize"]) == {("kept", cause)}


@pytest.mark.parametrize("name", ["epilogue", "dot products", "softmax", "whole sum"])
def test_the_passes_need_no_memory_of_earlier_steps_and_can_be_repeated(name):
    body, shapes, _ = CASES[name]
    module = fused(program(body, **{x: tuple(shape) for x, shape in shapes.items()}))
    once, _ = schedule(module)
    for step in (InlineStages(), Tile(AVX2), Vectorize(AVX2), Parallelize()):
        module = step(ex.parse(module.script()))
    ex.assert_structural_equal(module, once)
    ex.assert_structural_equal(schedule(once)[0], once)


@pytest.mark.parametrize("seed", range(10))
def test_the_passes_are_harmless_after_any_schedule(seed):
    rng = random.Random(seed)
    module = KERNELS[seed % len(KERNELS)]()
    text = random_schedule(module, rng, attempts=rng.choice([3, 10, 30])).mod.script()
    after, _ = schedule(ex.parse(text))
    assert_same_results(module, after, [{"m": 7, "n": 19, "p": 5}])


def test_the_rules_are_nothing_but_primitives():
    sch, replayed = ex.Schedule(matmul_relu()), ex.Schedule(matmul_relu())
    rules.apply_default_rules(sch, AVX2)
    exec(str(sch.trace), {"sch": replayed})
    ex.assert_structural_equal(replayed.mod, sch.mod)
    ex.assert_structural_equal(schedule(matmul_relu())[0], sch.mod)
