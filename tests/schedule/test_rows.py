"""The rules for everything but products, on random programs at random sizes."""

import random
import re

import numpy as np
import pytest

import explorer as ex
from explorer.passes import Tile, Vectorize
from explorer.schedule import Target
from tests.support.compare import assert_close
from tests.support.programs import floats, graph, tensor
from tests.support.sweeps import seeds

TARGETS = [Target("AVX2", 256, 16), Target("AVX-512", 512, 32), Target("NEON", 128, 32)]
LENGTHS = (1, 2, 3, 7, 8, 9, 16, 31, 32, 33, 65)


def random_lines(rng, rank, dtype):
    """Each statement keeps the shape of `x`, but the last."""

    def axes():
        trailing = list(range(rng.randrange(rank), rank))
        return rng.choice([[rank - 1], trailing, sorted(rng.sample(range(rank), len(trailing)))])

    def reduced(keepdims):
        return f"R.{rng.choice(['sum', 'max', 'min'])}(x, axis={axes()}, keepdims={keepdims})"

    steps = [
        lambda: f"x - {reduced(True)}",
        lambda: "x + b",
        lambda: "R.maximum(x * b, a)",
        lambda: f"R.flip(x, axis={rng.randrange(rank)})",
    ]
    if dtype.startswith("float"):
        steps += [
            lambda: f"R.nn.softmax(x, axis={axes()[0]})",
            lambda: "R.tanh(x)",
            lambda: f"x + R.mean(x, axis={axes()}, keepdims=True)",
        ]
    ends = [
        "x",
        reduced(False),
        f"R.permute_dims(x, {rng.sample(range(rank), rank)})",
        f"R.strided_slice(x, [{rank - 1}], [0], [1000], [{rng.randint(2, 5)}])",
        "R.flatten(x)",
    ]
    middle = (f"x = {rng.choice(steps)()}" for _ in range(rng.randint(1, 3)))
    return "x = a", *middle, f"return {rng.choice(ends)}"


@pytest.mark.parametrize("seed", seeds(10, 300))
def test_random_row_programs(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    rank, dtype = rng.randint(1, 4), rng.choice(["float32"] * 3 + ["float64", "int32"])
    lengths = LENGTHS if rank > 2 else (*LENGTHS, 100, 130, 513)
    dims = [name if rng.random() < 0.4 else rng.choice(lengths) for name in "pqrs"[:rank]]
    other = [dim if rng.random() < 0.6 else 1 for dim in dims][rng.randrange(rank) :]
    params = f"a: {tensor(*dims, dtype=dtype)}, b: {tensor(*other, dtype=dtype)}"
    module, target = graph(params, *random_lines(rng, rank, dtype)), rng.choice(TARGETS)
    aimed = {"Tile": Tile(target), "Vectorize": Vectorize(target)}
    trace = ex.explore(module, [aimed.get(x.name, x) for x in ex.passes.default_pipeline()])
    assert not [r.reason for step in trace for r in step.remarks if r.cause == "rule refused"]
    for _ in range(4):
        sizes = {name: rng.choice(lengths[:9]) for name in "pqrs"}
        shapes = ([sizes.get(dim, dim) for dim in shape] for shape in (dims, other))
        args = [numbers.integers(-3, 4, shape).astype(dtype) for shape in shapes]
        assert_close(trace[-1].run(*args), ex.interpret(module, *args))


@pytest.mark.parametrize(("length", "padded"), [(5, 5), (16, 16), (19, 24), (333, 336)])
def test_rows_of_scratch_are_padded_to_whole_vectors(length, padded):
    module = graph(f"a: {tensor('n', length)}", "return R.nn.softmax(a)")
    tiled = Tile(TARGETS[0]).run(ex.passes.LegalizeOps()(module))
    assert f"exp = T.alloc_buffer((4, {padded})" in tiled.after.script()
    assert any(remark.cause == "whole vectors" for remark in tiled.remarks) == (padded > length)
    a = floats(9, length)
    assert_close(ex.compile(tiled.after)(a), ex.interpret(module, a))


def test_a_schedule_can_pad_the_rows_of_a_cache_whose_length_is_not_known():
    module = graph(f"a: {tensor('n', 'd')}", "return R.exp(a)")
    sch = ex.Schedule(ex.passes.LegalizeOps()(module))
    (block,) = sch.get_blocks()
    rows, _ = sch.split(sch.get_loops(block)[0], [None, 3], tail="shorten")
    copy = sch.cache_read(block, 0, "local")
    sch.compute_at(copy, rows)
    sch.storage_align(copy, 0, -2, 8, 1)
    assert "(3, (d + 6) // 8 * 8 + 1)" in sch.mod.script()
    for length in (0, 1, 2, 9, 10):
        a = floats(7, length)
        assert_close(ex.compile(sch.mod, passes=[])(a), np.exp(a))


@pytest.mark.parametrize("mark", ["4", '"x"', "[0, 0]", "[-8, 0]", "[[0, 0, 8, 1]]", "[8, 0]"])
def test_an_alignment_typed_by_hand_counts_only_if_it_makes_sense(mark):
    text = ex.passes.LegalizeOps()(graph(f"a: {tensor(8, 19)}", "return R.nn.softmax(a)")).script()
    marked = re.sub(
        r"( +)exp\[", rf'\1T.sblock_attr({{"storage_align": {mark}}})\n\g<0>', text, count=1
    )
    sch = ex.Schedule(ex.parse(marked))
    rows, _ = sch.split(sch.get_loops("softmax")[0], [None, 4])
    for name in ("share", "total", "exp"):
        sch.compute_at(name, rows)
    assert f"exp = T.alloc_buffer((4, {24 if mark == '[8, 0]' else 19})" in sch.mod.script()
    a = floats(8, 19)
    assert_close(ex.compile(sch.mod, passes=[])(a), ex.interpret(ex.parse(text), a))
