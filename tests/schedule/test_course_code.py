"""Schedules as a course on TVM has students type them, and as TVM prints them."""

import pytest

import explorer as ex
from explorer import te
from tests.support.oracle import tvm_parse
from tests.support.schedules import assert_same_results


def bmm_relu():
    A, B = (te.placeholder((2, 16, 16), "float32", name) for name in "AB")
    k = te.reduce_axis((0, 16), "k")
    Y = te.compute(A.shape, lambda n, i, j: te.sum(A[n, i, k] * B[n, k, j], axis=k), name="Y")
    C = te.compute(A.shape, lambda n, i, j: te.max(Y[n, i, j], 0), name="C")
    return te.create_prim_func([A, B, C])


def assignment(sch):
    Y, C = sch.get_sblock("Y", func_name="main"), sch.get_sblock("C", "main")
    n, _, j, k = sch.get_loops(block=Y)
    j0, j1 = sch.split(loop=j, factors=[None, 8])
    k0, k1 = sch.split(k, factors=[None, 4])
    sch.reorder(j0, k0, k1, j1)
    sch.reverse_compute_at(block=C, loop=j0)
    sch.compute_at(sch.cache_read(Y, read_buffer_index=1, storage_scope="local"), k0)
    sch.parallel(n)
    init = sch.decompose_reduction(Y, k0)
    sch.vectorize(sch.get_loops(init)[-1])
    sch.vectorize(sch.get_loops(C)[-1])
    sch.unroll(k1)
    return sch


def test_the_assignment_keeps_the_result():
    module = ex.Module({"main": bmm_relu()})
    sch = assignment(ex.Schedule(module))
    assert [int(sch.get(loop).extent) for loop in sch.get_loops("Y_update")] == [2, 16, 2, 4, 4, 8]
    assert_same_results(module, sch.mod, [{}])


def test_a_trace_that_tvm_printed_replays():
    from tvm.s_tir import Schedule

    module = ex.Module({"main": bmm_relu()})
    theirs = assignment(Schedule(tvm_parse(module.script())))
    sch = ex.Schedule(module)
    exec("\n".join(theirs.trace.as_python()), {"sch": sch})
    ex.assert_structural_equal(sch.mod, assignment(ex.Schedule(module)).mod)


def test_with_attr_names_a_kernel():
    kernel = bmm_relu()
    named = kernel.with_attr({"global_symbol": "bmm_relu"}).with_attr("note", 1)
    assert kernel.attrs["global_symbol"] == "main" and named.attrs["note"] == 1
    module = ex.Module({"bmm_relu": named, "main": kernel})
    ex.assert_structural_equal(ex.parse(module.script()), module)
    for program in (module, named):
        assert ex.Schedule(program).get_block("Y", func_name="bmm_relu").function == "bmm_relu"


def test_a_place_in_the_loop_cannot_be_chosen():
    sch = ex.Schedule(bmm_relu())
    with pytest.raises(ex.ScheduleError, match="`index` must be -1"):
        sch.reverse_compute_at("C", sch.get_loops("Y")[0], index=0)
