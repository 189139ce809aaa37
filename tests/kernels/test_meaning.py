"""What a kernel's spelling means, where structure alone does not show it."""

import numpy as np
import pytest

import explorer as ex
from explorer.script import tir as T
from explorer.script import tirx
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import ir as I
from explorer.script.ir_builder import tir as build
from tests.support.kernels import assert_reads_back


def run(*lines, start=(1, 2, 3, 4), dtype="float32"):
    body = "".join(f"\n    {line}" for line in lines)
    module = ex.parse(f'@T.prim_func\ndef main(A: T.Buffer((4,), "{dtype}")):{body}')
    assert_reads_back(module)
    array = np.array(start, dtype)
    ex.interpret(module, array)
    return array


def test_a_name_keeps_the_value_that_it_was_given():
    assert run("x = A[0]", "A[0] = 9", "A[1] = x").tolist() == [9, 1, 3, 4]


def test_assigning_again_changes_the_variable_even_from_inside_a_loop():
    lines = ("total = A[0]", "for i in range(4):", "    total += A[i]", "A[0] = total")
    assert run(*lines).tolist() == [11, 2, 3, 4]


def test_two_variables_swap():
    lines = ("a = A[0]", "b = A[1]", "a, b = b, a", "A[0] = a", "A[1] = b")
    assert run(*lines).tolist() == [2, 1, 3, 4]


def test_a_copy_of_a_variable_does_not_follow_it():
    lines = ("a = A[0]", "b = a", "a = 7", "b = b + 1", "A[0] = a", "A[1] = b")
    assert run(*lines).tolist() == [7, 2, 3, 4]


@pytest.mark.parametrize("bounds", [(0, 4, 2), (1, 4, 2), (0, 4, 3), (3, 3, 2), (3, 0, 2)])
def test_a_loop_with_a_step_visits_what_python_does(bounds):
    visited = run(f"for i in range{bounds}:", "    A[i] = 0") == 0
    assert np.flatnonzero(visited).tolist() == list(range(*bounds))


def test_float_identities_are_not_folded():
    lines = ("A[0] = A[0] * 0", "A[1] = A[1] + 0", "A[2] = 0 / A[2]", "A[3] = -A[3]")
    result = run(*lines, start=(np.inf, -0.0, 0, 0))
    assert np.isnan(result[[0, 2]]).all() and np.signbit(result[[1, 3]]).tolist() == [False, True]


def test_folded_integers_wrap_and_round_as_they_do_at_run_time():
    lines = (
        "A[0] = T.int32(2147483647) + 1",
        "A[1] = T.int32(-7) // 2",
        "A[2] = T.truncdiv(-7, 2)",
        "A[3] = T.truncmod(-7, 2)",
    )
    assert run(*lines, dtype="int32").tolist() == [-(2**31), -4, -3, -1]


def test_the_decorator_reads_names_from_around_it():
    size, dtype = 4, "int32"

    @T.prim_func
    def double(A: T.Buffer((size,), dtype), b: T.handle):
        B = T.match_buffer(b, (size,), dtype)
        for i in range(size):
            B[i] = A[i] * 2

    out = np.zeros(4, dtype)
    ex.interpret(double, np.arange(4, dtype=dtype), out)
    assert out.tolist() == [0, 2, 4, 6] and tirx is T


def test_the_builder_makes_what_the_parser_makes():
    with IRBuilder() as builder, I.ir_module(), build.prim_func():
        build.func_name("rows")
        n = build.int64()
        A = build.arg("A", build.Buffer((n, 4), "float32"))
        B = build.match_buffer(build.arg("b", build.handle()), (n,))
        with build.grid(n, 4) as (i, k), build.sblock("B"):
            vi, vk = build.axis.remap("SR", [i, k])
            with build.init():
                B[vi] = 0
            with build.If(build.LT(vk, 3)), build.Then():
                build.sblock_attr({"found": True})  # through two frames
                B[vi] = B[vi] + build.max(A[vi, vk + 1], 0) * 2
    expected = """
n = TypeVar("n")
@T.prim_func
def rows(A: T.Buffer((n, 4)), B: T.Buffer((n,))):
    for i, k in T.grid(n, 4):
        with T.sblock("B"):
            vi, vk = T.axis.remap("SR", [i, k])
            T.sblock_attr({"found": True})
            with T.init():
                B[vi] = 0
            if vk < 3:
                B[vi] += T.max(A[vi, vk + 1], 0) * 2
"""
    ex.assert_structural_equal(builder.get(), ex.parse(expected))
    assert_reads_back(builder.get())


def test_the_builder_refuses_a_name_after_its_frame():
    with IRBuilder(), build.prim_func():
        A = build.arg("A", build.Buffer(4))
        with build.serial(4) as i:
            A[i] = 0
        with pytest.raises(ex.ParseError, match="after the end of its scope"):
            A[i] = 1


def test_a_frame_left_by_an_exception_does_not_hide_it():
    with pytest.raises(ZeroDivisionError), IRBuilder(), build.prim_func():
        build.arg("a", build.handle())  # finishing would complain that it has no buffer
        _ = 1 / 0
