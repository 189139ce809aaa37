"""Products, convolutions and attention through the default pipeline, against the reference."""

import math
import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc
from explorer.passes import BindParams, Tile, Vectorize
from explorer.pipeline.build import build
from explorer.symbolic import evaluate, symbols_in
from tests.support.programs import constants_in
from tests.support.schedules import AVX2, AVX512, NEON, program
from tests.support.sweeps import seeds

TARGETS = [AVX2, AVX2, AVX512, NEON]
LENGTHS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 17, 23, 24, 25, 31, 47, 49, 64, 67]


def lowered(module, target=AVX2):
    """The module after the default passes, aimed at `target`, and each pass's outcome."""
    aimed, outcomes = {"Tile": Tile(target), "Vectorize": Vectorize(target)}, {}
    for step in ex.passes.default_pipeline():
        outcomes[step.name] = outcome = aimed.get(step.name, step).run(module)
        assert not [r.reason for r in outcome.remarks if r.cause == "rule refused"]
        module = outcome.after
    return module, outcomes


def whole_numbers(rng, shape, dtype="float32"):
    """So small that every order of summing gives the same bits."""
    return np.random.default_rng(rng.randrange(2**32)).integers(-3, 4, shape).astype(dtype)


def check(rng, body, shapes, draw, constants=(), dtype="float32", tolerance=0):
    """`draw` gives all the named sizes. Some are fixed, and the others drawn again and again."""
    first = draw()
    share = rng.choice([0, 0.5, 1])
    fixed = {d: n for d, n in first.items() if rng.random() < share}
    fixed |= {d: first[d] for name in constants for d in shapes[name] if d in first}
    stated = {name: tuple(fixed.get(d, d) for d in shape) for name, shape in shapes.items()}
    module = program(body, dtype, **stated)
    if constants:
        weights = {name: whole_numbers(rng, stated[name], dtype) for name in constants}
        module = BindParams("main", weights)(module)
    run = build(lowered(module, rng.choice(TARGETS))[0], passes=[], threads=2)["main"]
    for sizes in [first, *(draw() | fixed for _ in range(4 * (fixed != first)))]:
        given = ([sizes.get(d, d) for d in s] for x, s in shapes.items() if x not in constants)
        arrays = [whole_numbers(rng, shape, dtype) for shape in given]
        np.testing.assert_allclose(
            run(*arrays),
            ex.interpret(module, *arrays),
            rtol=tolerance,
            atol=tolerance,
            err_msg=f"{body} {stated} {constants} {sizes}",
        )


@pytest.mark.parametrize("seed", seeds(10, 150))
def test_random_products(seed):
    rng = random.Random(seed)
    batch = rng.choice([(), (), ("p",), ("p", "q")])
    shapes, operands = {}, []
    for name, outer, inner in [("a", batch, "mk"), ("b", rng.choice([(), batch]), "kn")]:
        is_transposed, rank = rng.random() < 0.3, len(outer)
        shapes[name] = (*outer, *(inner[::-1] if is_transposed else inner))
        axes = [*range(rank), rank + 1, rank]
        operands.append(f"R.permute_dims({name}, {axes})" if is_transposed else name)
    body = f"y = R.matmul({', '.join(operands)})"
    if rng.random() < 0.6:
        shapes |= {"c": ("n",), "d": (*batch, "m", "n")}
        body = f"y = R.nn.relu({body[4:]} + c) + d"

    def draw():
        rows = rng.choice([1, 2, 3, 4, 5, *LENGTHS])
        sizes = {"p": rng.choice([0, 1, 2, 3, 5]), "q": rng.randint(1, 3), "m": rows}
        return sizes | {"k": rng.choice([*LENGTHS, 263, 1031]), "n": rng.choice([*LENGTHS, 331])}

    dtype = rng.choice(["float32"] * 4 + ["float64", "int32"])
    check(rng, body, shapes, draw, rng.choice(["", "", "a", "b", "b"]), dtype)


@pytest.mark.parametrize("seed", seeds(8, 150))
def test_random_convolutions(seed):
    rng = random.Random(seed)
    rank, groups = rng.choice([1, 2, 2, 2, 2, 3]), rng.choice([1] * 7 + [2])
    space, is_pointwise = "DHW"[-rank:], rng.random() < 0.3
    taps = [1 if is_pointwise else rng.choice([1, 2, 3, 3, 7 if rank < 3 else 1]) for _ in space]
    strides, dilation = ([rng.choice([1, 1, 2]) for _ in space] for _ in range(2))
    padding = [rng.choice([0, n // 2, n // 2, n // 2, 1]) for n in taps * 2]
    channels, filters = rng.choice([1, 3, 20, 130]), rng.choice([1, 2, 7, 16, 33, 130])
    is_last = rng.random() < 0.2
    layout = f"N{space}C" if is_last else f"NC{space}"
    shapes = {
        "x": tuple(channels * groups if d == "C" else d for d in layout),
        "w": (filters * groups, channels, *taps),
        "b": tuple(filters * groups if d == "C" else 1 for d in layout),
    }
    options = f"{strides=}, {padding=}, {dilation=}, {groups=}, data_layout={layout!r}"
    body = f"y = R.nn.conv{rank}d(x, w, {options})"
    body = rng.choice([body, f"y = R.nn.relu({body[4:]} + b)"])

    def draw():
        extra = [0, 1, 2, 5, 6, 7, 13, 17][: 8 if rank < 3 else 4]
        least = ((n - 1) * d + 1 for n, d in zip(taps, dilation, strict=True))
        sizes = {d: n + rng.choice(extra) for d, n in zip(space, least, strict=True)}
        return sizes | {"N": rng.choice([0, 1, 1, 2, 3])}

    check(rng, body, shapes, draw, rng.choice(["", "w", "wb"]))


@pytest.mark.parametrize("seed", seeds(4, 100))
def test_random_attention(seed):
    rng = random.Random(seed)
    heads, shared = rng.choice([(1, 1), (3, 3), (3, 3), (4, 2), (2, 1)])
    size, out = rng.choice([(32, 32), (64, 64), (5, 17), (1, 1)])
    shapes = {"q": ("b", "s", heads, size), "k": ("b", "t", shared, size)}
    shapes["v"] = ("b", "t", shared, out)
    if rng.random() < 0.5:
        shapes["m"] = (rng.choice(["b", 1]), rng.choice([heads, 1]), rng.choice(["s", 1]), "t")
    mask = rng.choice([None, None, "TopLeft", "BottomRight"])
    window = rng.choice([None, 3]) if mask else None
    body = f"y = R.nn.attention({', '.join(shapes)}, causal_mask={mask!r}, window_size={window})"

    def draw():
        return {"b": rng.choice([0, 1, 1, 2]), "s": rng.choice(LENGTHS), "t": rng.choice(LENGTHS)}

    check(rng, body, shapes, draw, tolerance=2e-5)


@pytest.fixture(scope="module")
def attention():
    operands = {x: ("b", "s" if x == "q" else "t", 2, 32) for x in "qkv"}
    body = 'y = R.nn.attention(q, k, v, m, causal_mask="BottomRight")'
    module = program(body, **operands, m=("b", 1, "s", "t"))
    return module, lowered(module)[0]


def test_the_scratch_of_attention_is_linear(attention):
    (kernel,) = attention[1].kernels.values()
    shapes = [s.buffer.shape for s in all_statements(kernel.body) if isinstance(s, Alloc)]

    def elements(length):
        sizes = {x: length for shape in shapes for n in shape for x in symbols_in(n)}
        return sum(math.prod(evaluate(n, sizes) for n in shape) for shape in shapes)

    assert 4096 < elements(4096) < 200 * 4096
    assert elements(8192) <= 2 * elements(4096)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_attention_treats_odd_values_as_the_reference_does(attention, odd):
    module, scheduled = attention
    run, rng = build(scheduled, passes=[])["main"], np.random.default_rng(0)
    for operand in range(4):
        shapes = [(2, 29, 2, 32), (2, 27, 2, 32), (2, 27, 2, 32), (2, 1, 29, 27)]
        arrays = [rng.standard_normal(shape, "float32") for shape in shapes]
        arrays[3][0, 0, 9] = arrays[3][1, 0, :, 3] = -np.inf  # a whole row, and a whole key
        arrays[operand][1, 0, 1, 5] = arrays[operand][0, -1, -1, -1] = odd
        expected = ex.interpret(module, *arrays)
        assert np.isnan(expected[0, 9]).all() and np.isfinite(expected).any()
        np.testing.assert_allclose(run(*arrays), expected, rtol=1e-4, atol=1e-5)


def test_blocks_of_queries_end_where_the_sequence_does(attention):
    module, scheduled = attention
    run, rng = build(scheduled, passes=[], threads=2)["main"], np.random.default_rng(0)
    for queries in (0, 1, 191, 192, 193, 389):
        shapes = [(1, queries, 2, 32), (1, 401, 2, 32), (1, 401, 2, 32), (1, 1, queries, 401)]
        arrays = [rng.standard_normal(shape, "float32") for shape in shapes]
        np.testing.assert_allclose(run(*arrays), ex.interpret(module, *arrays), atol=1e-5)


def layers(body, **shapes):
    rng = random.Random(0)
    weights = {name: whole_numbers(rng, shape) for name, shape in shapes.items()}
    module = BindParams("main", weights)(program(body, x=("n", 48), z=(48, 48), **shapes))
    scheduled, outcomes = lowered(module)
    arrays = whole_numbers(rng, (7, 48)), whole_numbers(rng, (48, 48))
    actual = build(scheduled, passes=[])["main"](*arrays)
    np.testing.assert_array_equal(actual, ex.interpret(module, *arrays))
    return scheduled, outcomes["PackWeights"]


def test_layers_share_a_kernel_and_each_weight_is_packed_once():
    body = "y = R.linear(R.linear(R.linear(x, u), w), u)"
    scheduled, outcome = layers(body.replace("linear", "matmul"), u=(48, 48), w=(48, 48))
    first, second, third = constants_in(scheduled)
    assert first is third and first != second and first.array.shape == (2, 48, 24)
    (kernel,) = scheduled.kernels.values()
    assert [s.buffer.shape for s in all_statements(kernel.body) if isinstance(s, Alloc)] == [
        (4, 24)
    ]
    assert outcome.summary == "2 packed"
    assert [remark.kind for remark in outcome.remarks] == ["removed", *["packed"] * 3]
    assert ex.passes.PackWeights()(outcome.after) is outcome.after


def test_a_weight_is_packed_from_behind_a_transposition():
    scheduled, _ = layers("y = R.linear(x, w)", w=(24, 48))
    assert [constant.array.shape for constant in constants_in(scheduled)] == [(1, 48, 24)]


def test_a_kernel_that_is_also_given_a_variable_keeps_its_layout():
    scheduled, outcome = layers("y = R.matmul(R.matmul(x, w), z)", w=(48, 48))
    assert outcome.after is outcome.before and len(scheduled.kernels) == 1


@pytest.mark.parametrize(
    "read",
    [
        "B[vk, vj]",
        "B[vk, T.min(vj, q - 1)]",
        "B[vk, vj % q]",
        "T.if_then_else(vj < 4096 // q, B[vk, vj], T.float32(0))",
    ],
)
def test_packing_reads_nothing_for_a_product_with_no_rows(read):
    module = ex.parse(f"""
@T.prim_func
def main(
    A: T.Buffer(("m", 8), "float32"), B: T.Buffer((8, "q"), "float32"),
    C: T.Buffer(("m", 64), "float32"),
):
    for i, j, k in T.grid(m, 64, 8):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * {read}
""")
    sch = ex.Schedule(module)
    _, j, k = sch.get_loops("C")
    sch.cache_read("C", "B", "local", pack=[j, k])
    rng = random.Random(0)
    for run in (ex.compile(module)["main"], ex.compile(sch.mod, passes=[])["main"]):
        too_narrow = whole_numbers(rng, (8, 0))
        run(whole_numbers(rng, (0, 8)), too_narrow, whole_numbers(rng, (0, 64)))
        a, b, c = (whole_numbers(rng, shape) for shape in ((3, 8), (8, 64), (3, 64)))
        with pytest.raises(ex.RunError):
            run(a, too_narrow, c)
        run(a, b, c)
        np.testing.assert_array_equal(c, a @ b)
