"""Course code gives TVM's own result, and TVM runs what our schedules make."""

import numpy as np
import pytest
import tvm

import explorer as ex
from explorer.schedule import rules
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.schedules import arguments, blur, matmul_relu, rows, shuffles

SIZES = {"m": 32, "n": 48, "p": 16}

COURSE = {
    "split and reorder": """
Y = sch.get_sblock("Y", func_name="main")
i, j, k = sch.get_loops(Y)
j0, j1 = sch.split(j, factors=[None, 4])
sch.reorder(j0, k, j1)
""",
    "epilogue and init": """
Y = sch.get_sblock("Y")
i, j, k = sch.get_loops(Y)
j0, j1 = sch.split(j, factors=[None, 8])
sch.reorder(j0, k, j1)
sch.reverse_compute_at(sch.get_sblock("C", "main"), j0)
sch.parallel(i)
sch.decompose_reduction(Y, k)
sch.vectorize(sch.get_loops(sch.get_sblock("Y_init"))[-1])
sch.vectorize(sch.get_loops(sch.get_sblock("C"))[-1])
sch.unroll(sch.split(k, factors=[None, 4])[1])
""",
    "two levels of tiles": """
i, j, k = sch.get_loops(block=sch.get_sblock("Y"))
i0, i1, i2 = sch.split(loop=i, factors=[None, 4, 2])
j0, j1, j2 = sch.split(loop=j, factors=[None, 2, 8])
sch.reorder(i0, j0, i1, j1, k, i2, j2)
sch.reverse_compute_at(sch.get_sblock("C"), j0)
""",
    "fuse and an uneven split": """
i, j = sch.get_loops(sch.get_sblock("C"))
sch.parallel(sch.fuse(i, j))
sch.split(sch.get_loops(sch.get_sblock("Y"))[0], factors=[None, 5])
""",
}


@pytest.mark.parametrize("code", COURSE.values(), ids=COURSE)
def test_course_code_makes_the_same_loops_as_in_tvm(code):
    module = matmul_relu(sizes=SIZES)
    ours, theirs = ex.Schedule(module), tvm.s_tir.Schedule(tvm_parse(module.script()))
    for sch in (ours, theirs):
        exec(code, {"sch": sch})
    assert_same_as_tvm(ours.mod, theirs.mod)


def assert_runs_in_tvm(module, scheduled, sizes):
    expected = arguments(module, sizes)
    given = [tvm.runtime.tensor(array) for array in expected]
    ex.interpret(module, *expected)
    tvm.compile(tvm_parse(scheduled.script()), "llvm")["main"](*given)
    for actual, wanted in zip(given, expected, strict=True):
        np.testing.assert_array_equal(actual.numpy(), wanted)


@pytest.mark.parametrize(
    ("make", "is_fixed"),
    [
        *((make, True) for make in (matmul_relu, rows, blur, shuffles)),
        (rows, False),
        # TVM takes many seconds over each of these.
        *(
            pytest.param(make, False, marks=pytest.mark.full)
            for make in (matmul_relu, blur, shuffles)
        ),
    ],
)
def test_tvm_runs_the_default_schedules(make, is_fixed):
    sizes = {"m": 37, "n": 131, "p": 67}
    module = make(sizes=sizes) if is_fixed else make()
    sch = ex.Schedule(module)
    rules.apply_default_rules(sch, rules.Target("AVX2", 256, 16))
    assert "T.vectorized" in sch.mod.script()
    assert_runs_in_tvm(module, sch.mod, sizes)


def test_tvm_runs_the_course_schedule_with_caches():
    module = matmul_relu(sizes=SIZES)
    sch = ex.Schedule(module)
    block = sch.get_block("Y")
    local = sch.cache_write(block, 0, "local")
    i, j, k = sch.get_loops(block=block)
    i0, i1, i2 = sch.split(loop=i, factors=[None, 2, 4])
    j0, j1, j2 = sch.split(loop=j, factors=[None, 2, 4])
    k0, k1 = sch.split(loop=k, factors=[None, 4])
    sch.reorder(i0, j0, i1, j1, k0, k1, i2, j2)
    sch.reverse_compute_at(local, j1)
    for index in (0, 1):
        cache = sch.cache_read(block=block, read_buffer_index=index, storage_scope="global")
        sch.compute_at(block=cache, loop=k0)
        sch.split(loop=sch.fuse(*sch.get_loops(block=cache)[-2:]), factors=[None, 2, 4])
    sch.decompose_reduction(block, k0)
    assert_runs_in_tvm(module, sch.mod, SIZES)
