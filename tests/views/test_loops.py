"""The loop player shows the accesses that a kernel really makes, and their true strides."""

import json
import random
from collections import Counter

import numpy as np
import pytest

import explorer as ex
from explorer.interpreter import kernels
from explorer.pipeline.step import source_step
from explorer.views.loops import loops_view
from explorer.views.loops.recorder import MOST_MOMENTS, record
from tests.schedule.test_products import lowered
from tests.support.loop_programs import LAYERS, matmul, tiled
from tests.support.schedules import AVX2, KERNELS, arguments, random_schedule


def view_of(program, **options):
    module = ex.parse(program) if isinstance(program, str) else program
    return json.loads(json.dumps(loops_view(source_step(module), **options), allow_nan=False))


def by_hand(params, *lines):
    return "\n    ".join([f"@T.prim_func\ndef main({params}):", *lines])


def accesses(view, position):
    """A moment, as (buffer, cells, stride, width) for each access."""
    return [
        (
            view["buffers"][buffer]["name"],
            [start + i for start, count in runs for i in range(count)],
            *view["descriptions"][description][2:],
        )
        for buffer, runs, description in view["moments"][position][2]
    ]


def last_at(view, *counters):
    paths = [[view["turns"][turn][0] for turn in moment[1]] for moment in view["moments"]]
    return max(position for position, path in enumerate(paths) if path == [*counters])


def test_a_naive_product_walks_along_a_row_and_down_a_column():
    view = view_of(matmul(3, 5, 4))
    assert len(view["moments"]) == 3 * 5 * (4 + 1)
    assert accesses(view, last_at(view, 2, 3, 1)) == [
        ("C", [13], "stays in place", "scalar"),
        ("A", [9], "+4 bytes, contiguous", "scalar"),
        ("B", [8], "+20 bytes, next row", "scalar"),
    ]
    assert view["notes"] == []


def test_strides_follow_the_chosen_loop():
    module = ex.parse(matmul(3, 5, 4))
    j = view_of(module)["statements"][-1]["loops"][1]["key"]
    view = view_of(module, along=j)
    strides = [stride for _, _, stride, _ in accesses(view, last_at(view, 2, 4, 1))]
    assert strides == ["+4 bytes, contiguous", "stays in place", "+4 bytes, contiguous"]


def test_a_vector_is_one_step_and_its_tail_has_fewer_lanes():
    view = view_of(tiled(10, 13, 8).mod)
    assert len(view["moments"]) == 10 * 2 * (8 + 1)
    assert accesses(view, last_at(view, 1, 0, 2, 3, 0)) == [
        ("C", [*range(78, 86)], "stays in place", "8 lanes"),
        ("A", [51], "+4 bytes, contiguous", "broadcast"),
        ("B", [*range(39, 47)], "+52 bytes, next row", "8 lanes"),
    ]
    tail = accesses(view, last_at(view, 1, 1, 2, 3, 0))
    assert tail[2] == ("B", [*range(47, 52)], "+52 bytes, next row", "5 of 8 lanes")

    update = view["statements"][-1]
    roles = [loop["role"] for loop in update["loops"]]
    assert roles == ["tiles", "tiles", "", "reduction", "vectorized"]
    assert (update["tile"], update["along"]) == (2, 3)


def test_lanes_may_be_strided_or_gathered():
    view = view_of(
        by_hand(
            'A: T.Buffer((8, 3), "float64"), B: T.Buffer((64,), "float64"), '
            'C: T.Buffer((3, 8), "float64")',
            "for i in range(3):",
            "    for j in T.vectorized(8):",
            "        C[2 - i, j] = A[j, i] + B[j * j]",
        )
    )
    assert accesses(view, 1) == [
        ("A", [*range(1, 24, 3)], "+8 bytes", "8 lanes, stride 3"),
        ("B", [j * j for j in range(8)], "stays in place", "8 lanes, gathered"),
        ("C", [*range(8, 16)], "−64 bytes, backwards", "8 lanes"),
    ]


@pytest.mark.parametrize("loop", ["range", "T.vectorized"])
def test_padding_reads_nothing(loop):
    view = view_of(
        by_hand(
            "A: T.Buffer((4,)), B: T.Buffer((6,))",
            f"for i in {loop}(6):",
            "    B[i] = T.if_then_else(1 <= i and i < 5, A[i - 1], T.float32(0))",
        )
    )
    made = [access for at in range(len(view["moments"])) for access in accesses(view, at)]
    assert [cell for name, cells, *_ in made if name == "A" for cell in cells] == [0, 1, 2, 3]


def test_a_view_touches_the_buffer_behind_it():
    view = view_of(
        by_hand(
            "A: T.Buffer((4, 6))",
            "for i in range(2):",
            '    with T.sblock("b"):',
            "        V = T.match_buffer(A[2 * i : 2 * i + 2, 3:6], (2, 3))",
            "        V[1, 2] = T.float32(0)",
        )
    )
    assert accesses(view, 1) == [("A", [23], "+48 bytes, 2 rows on", "scalar")]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_schedule_records_what_the_interpreter_touches(seed, monkeypatch):
    rng = random.Random(seed)
    sizes = {name: rng.choice([0, 1, 3, 4, 5]) for name in "mnp"}
    module = random_schedule(KERNELS[seed % len(KERNELS)](), rng).mod
    recording = record(module["main"], sizes, {})
    assert not recording.is_cut_off and recording.fault is None

    read, written = set(), Counter()
    for access in (a for moment in recording.moments for a in moment.accesses.values()):
        if access.buffer in module["main"].params:
            cells = [(access.buffer.name, cell) for cell in access.cells]
            read.update(cells * access.reads)
            written.update(cells * access.writes)

    # The interpreter runs one element at a time, on arrays that tell on it.
    really_read, really_written = set(), Counter()

    class Spy(np.ndarray):
        def __getitem__(self, index):
            really_read.add((self.name, np.ravel_multi_index(index, self.shape)))
            return super().__getitem__(index)

        def __setitem__(self, index, value):
            really_written[self.name, np.ravel_multi_index(index, self.shape)] += 1
            super().__setitem__(index, value)

    spies = [array.view(Spy) for array in arguments(module, sizes)]
    for spy, param in zip(spies, module["main"].params, strict=True):
        spy.name = param.name
    monkeypatch.setattr(kernels, "to_value", lambda given, *_: given)
    monkeypatch.setattr(kernels, "independent_nest", lambda loop: None)
    kernels.run_kernel(module.kernels, "main", spies)
    assert (read, written) == (really_read, really_written)


@pytest.mark.parametrize("program", [matmul(1024, 1024, 1024), LAYERS], ids=["square", "layers"])
def test_a_large_scheduled_kernel_is_abridged_but_reaches_every_buffer(program):
    view = view_of(lowered(ex.parse(program), AVX2)[0])
    assert "stop early" in view["notes"][0] and len(view["notes"]) == 1
    touched = {buffer for moment in view["moments"] for buffer, *_ in moment[2]}
    assert touched == set(range(len(view["buffers"])))
    assert any(len(buffer["shape"]) == 3 and buffer["births"] for buffer in view["buffers"])

    total, left, packed = accesses(view, view["opening"])
    assert total[2] == "stays in place"
    # The loop around the tile takes two steps of the reduction at a time.
    assert left[2:] == ("+8 bytes", "broadcast")
    assert packed[2:] == (f"+{8 * len(packed[1])} bytes, 2 rows on", f"{len(packed[1])} lanes")


def test_a_kernel_that_steers_itself_skips_no_iteration():
    view = view_of(
        by_hand(
            'A: T.Buffer((10000,)), at: T.Buffer((1,), "int32")',
            "at[0] = 0",
            "for i, j in T.grid(100, 100):",
            "    A[at[0]] = T.float32(1)",
            "    at[0] = at[0] + 1",
        )
    )
    assert view["played"] == {} and len(view["moments"]) == MOST_MOMENTS
    assert view["notes"] == ["The recording ends after its first 3,000 steps."]
    assert accesses(view, MOST_MOMENTS - 1)[-1][:2] == ("A", [1499])


def test_an_access_out_of_bounds_ends_the_recording():
    text = by_hand("A: T.Buffer((4,))", "for i in range(4):", "    A[i] = A[i + 1]")
    view = view_of(text)
    assert len(view["moments"]) == 3
    assert "Index 4 is out of bounds" in view["fault"]


def test_sizes_may_be_zero_but_not_enormous():
    module = ex.explore(LAYERS)["LegalizeOps"].after
    assert view_of(module, kernel="relu", sizes={"n": 0})["moments"] == []
    with pytest.raises(ex.ExplorerError, match="Choose sizes"):
        view_of(module, kernel="relu", sizes={"n": 2**31 - 1})
