"""The default pipeline for a GPU, run in the interpreter."""

from dataclasses import replace

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, Barrier, For
from explorer.ir.threads import tag_of
from explorer.passes import BindSymbolicVars, default_pipeline
from explorer.schedule.tree import Tree
from explorer.views.threads import threads_view
from tests.support import models
from tests.support.compare import assert_close
from tests.support.gpu_programs import (
    EXAMPLES,
    TUNED,
    lowered,
    lowered_example,
    tuned,
    tuned_source,
)
from tests.support.operator_cases import ordinary
from tests.support.random_graphs import RandomGraph
from tests.support.schedules import program
from tests.support.sweeps import full

PRODUCTS = ("matmul", "linear", "batched")
ROW_KERNELS = [name for name in TUNED if name not in (*PRODUCTS, "conv")]


def arrays(shapes, sizes, dtype="float32"):
    draw = ordinary(0)
    return [draw([sizes.get(n, n) for n in shape], dtype) for shape in shapes.values()]


def check(name, module, **sizes):
    inputs = arrays(TUNED[name][1], sizes)
    assert_close(ex.interpret(module, *inputs), ex.interpret(tuned_source(name), *inputs))


def statements(module, kind):
    found = (s for kernel in module.kernels.values() for s in all_statements(kernel.body))
    return [statement for statement in found if isinstance(statement, kind)]


def remarks_of(module):
    trace = ex.explore(module, passes=default_pipeline("cuda"))
    return trace, {(r.kind, r.cause) for step in trace for r in step.remarks}


@pytest.mark.parametrize("position", range(len(EXAMPLES)), ids=[case.name for case in EXAMPLES])
def test_every_operator_matches_its_reference(position):
    case, module = lowered_example(position)
    sizes = {name: (5, 3, 7, 4, 6)[i % 5] for i, name in enumerate(case.symbols)}
    inputs = case.arguments(sizes, ordinary(position))
    with np.errstate(all="ignore"):
        assert_close(
            ex.interpret(module, *inputs), ex.interpret(ex.parse(case.function()), *inputs)
        )


@pytest.mark.parametrize("name", ROW_KERNELS)
def test_row_kernels_at_the_edges_of_their_tiles(name):
    edges = [
        (0, 5),
        (1, 1),
        (3, 127),
        (4, 128),
        (5, 129),
        (2, 1023),
        (1, 1024),
        (3, 1025),
        (2, 2053),
    ]
    for m, n in edges + [(2, 0)] * ("parts" not in name):
        check(name, tuned(name), m=m, n=n)


@pytest.mark.parametrize("n", [16, 17, 100, 1024, 1027, *full(8192, 8193)])
def test_rows_of_a_constant_length(n):
    for name in ("softmax", "layer norm"):
        check(name, tuned(name, n=n), m=5, n=n)


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(
    "sizes", [(0, 3, 2), (2, 3, 0), (129, 127, 9), *full((1, 1, 1), (127, 129, 7), (128, 131, 17))]
)
def test_products_at_the_edges_of_their_tiles(name, sizes):
    check(name, tuned(name), **dict(zip("mnk", sizes, strict=True)))


@pytest.mark.parametrize("sizes", [(8, 31, 5), (65, 63, 9), *full((33, 64, 8), (32, 32, 16))])
def test_small_constant_products_get_small_tiles(sizes):
    m, n, k = sizes
    for name in ("matmul", "linear"):
        module = tuned(name, m=m, n=n, k=k)
        check(name, module, m=m, n=n, k=k)
        shared = [x.buffer for x in statements(module, Alloc) if x.buffer.scope == "shared"]
        assert len(shared) == 2 and all(buffer.shape[-1] < 128 for buffer in shared)


def test_convolution_goes_through_the_same_tile():
    for module in (tuned("conv"), tuned("conv", k=2, m=5, n=7)):
        check("conv", module, k=2, m=5, n=7)
        assert sum(x.buffer.scope == "shared" for x in statements(module, Alloc)) == 2


def test_padding_does_not_turn_infinity_into_nan():
    x, w = np.full((3, 5), np.inf, "float32"), np.ones((5, 2), "float32")
    assert np.isposinf(ex.interpret(tuned("matmul"), x, w)).all()


@pytest.mark.parametrize(
    ("body", "shapes", "dtype"),
    [
        ("y = R.sum(x)", {"x": (70001,)}, "float32"),
        ("y = R.sum(x)", {"x": ("m", "n")}, "int64"),
        ("y = R.max(x, axis=[1, 2])", {"x": (3, "m", "n")}, "float64"),
        ("y = R.nn.log_softmax(x)", {"x": (2, "m", "n")}, "float16"),
        ("y = R.nn.softmax(x, axis=0)", {"x": ("n", "m")}, "float32"),
        ("y = R.matmul(x, w)", {"x": ("m", "n"), "w": ("n",)}, "float32"),
        ("y = R.matmul(x, x)", {"x": (9, 9)}, "int32"),
        ("y = R.matmul(x, R.permute_dims(x))", {"x": (9, 12)}, "float16"),
        (
            "y = R.nn.layer_norm(x, g, g, axes=[1, 2])",
            {"x": (2, "m", "n"), "g": ("m", "n")},
            "float32",
        ),
    ],
)
def test_other_shapes_and_dtypes(body, shapes, dtype):
    source, inputs = program(body, dtype, **shapes), arrays(shapes, {"m": 3, "n": 37}, dtype)
    assert_close(ex.interpret(lowered(source), *inputs), ex.interpret(source, *inputs))


@pytest.mark.parametrize("body", ["y = R.sort(x)", "y = R.cumsum(x, axis=1)"])
def test_procedures_get_a_thread_for_each_row(body):
    (kernel,) = lowered(program(body, x=("m", "n"))).kernels.values()
    assert all(tag_of(statement) for statement in kernel.body if isinstance(statement, For))


@pytest.mark.parametrize(
    ("name", "sizes", "count"),
    [
        ("softmax", {"m": 2, "n": 1100}, 2),
        ("layer norm", {"m": 2, "n": 1100}, 2),
        ("matmul", {"m": 3, "n": 5, "k": 9}, 2),
    ],
)
def test_every_barrier_is_needed(name, sizes, count):
    ((function, kernel),) = tuned(name).kernels.items()
    barriers = statements(tuned(name), Barrier)
    assert len(barriers) == count
    for barrier in barriers:
        without = replace(kernel, body=Tree(kernel).edit({barrier: []}).kernel.body)
        module = tuned(name).with_functions({**tuned(name).functions, function: without})
        with pytest.raises(ex.RunError, match="A race"):
            check(name, module, **sizes)


@pytest.mark.parametrize("name", ["gelu", "softmax", "layer norm by parts"])
def test_a_bounded_row_needs_neither_barriers_nor_shared_memory(name):
    module = tuned(name, n=1024)
    assert not statements(module, Barrier)
    assert {alloc.buffer.scope for alloc in statements(module, Alloc)} <= {"local"}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("gelu", {}),
        ("softmax", {}),
        ("layer norm", {"n": 2048}),
        ("matmul", {}),
        ("matmul", {"m": 64, "n": 64}),
        ("matmul", {"m": 32, "n": 32}),
        *(pytest.param(name, {}, marks=pytest.mark.full) for name in ("linear", "batched")),
    ],
)
def test_accesses_coalesce_and_banks_do_not_conflict(name, sizes):
    step = remarks_of(tuned_source(name, **sizes))[0][-1]
    view = threads_view(step, sizes={"k": 16, "m": 128, "n": 128})
    sites = [site for launch in view["launches"] for site in launch["sites"]]
    assert view["fault"] is None and sites
    assert [(x["text"], x["worst"]["verdict"]) for x in sites if x["worst"]["times"] > 1] == []
    assert {i["lanes"] for x in sites if x["memory"] == "global" for i in x["instants"]} == {4}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gelu", {("bound", "dense"), ("kept", "no clash")}),
        (
            "softmax",
            {("bound", "row in registers"), ("bound", "row re-read"), ("lowered", "shuffles")},
        ),
        (
            "linear",
            {("tiled", "shared tile"), ("moved", "fetched ahead"), ("added", "next iteration")},
        ),
    ],
)
def test_each_step_says_why_and_keeps_the_result(name, expected):
    trace, causes = remarks_of(tuned_source(name))
    assert expected <= causes
    for step in trace[-7:]:
        if step.changed:
            check(name, step.after, m=2, n=9, k=3)
            ex.assert_structural_equal(ex.parse(step.after.script()), step.after)


@pytest.mark.parametrize("seed", [1, *full(0, *range(2, 20))])
def test_random_graphs(seed):
    graph = RandomGraph(seed)
    source = ex.parse(graph.text)
    module = lowered(source)
    for case in [(13, 9, False), (1, 2, True), (0, 3, False), (2, 0, False)]:
        inputs = graph.inputs(*case)
        assert_close(ex.interpret(module, *inputs), ex.interpret(source, *inputs))


@pytest.mark.full
def test_minilm_goes_through_every_rule():
    _, causes = remarks_of(ex.from_onnx(models.minilm()))
    assert {("tiled", "shared tile"), ("bound", "row in registers")} <= causes
    assert not causes & {("kept", "rule refused"), ("kept", "not legal")}


@pytest.mark.full
def test_minilm_matches_on_a_short_sentence():
    """With so few rows the products are not tiled, which would take the interpreter minutes."""
    sizes = BindSymbolicVars({"batch_size": 1, "sequence_length": 3})
    module, inputs = lowered(sizes(ex.from_onnx(models.minilm()))), models.sentences(1, 3)
    expected = models.runtime_of(models.minilm())(*inputs)
    assert models.error_of(ex.interpret(module, *inputs), expected) < 1e-4
