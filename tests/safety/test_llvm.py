"""The ways in which LLVM, or the code that it makes, can kill a process.

Division, large buffers and the life of code are with the other faults of kernels and threads.
"""

import gc
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import explorer as ex
from explorer.codegen import apart, toolchain
from explorer.codegen.host import AVX2, AVX512, NEON, host
from explorer.runtime import library, loader
from tests.support.faults import check_all_works
from tests.support.native import agree, kernel_text, library_of, native

EXP = "A:float32[n]", "for i in T.vectorized(n): A[i] = T.exp(A[i]) + T.sin(A[i])"


def test_an_unresolved_symbol():
    text = "declare void @absent()\ndefine void @f() {\n  call void @absent()\n  ret void\n}"
    with pytest.raises(ex.RunError, match="cannot be loaded"):
        loader.Code([text], ["f"], {})["f"]
    check_all_works(1)


def test_a_thread_that_cannot_be_started():
    with patch("threading.Thread.start", side_effect=RuntimeError("can't start new thread")):
        for _ in range(toolchain.SEATS):
            with pytest.raises(RuntimeError, match="can't start"):
                toolchain.object_code("", host())
    assert toolchain.free_seats.qsize() == toolchain.SEATS


def test_a_module_that_is_collected_in_a_cycle():
    cycle = [toolchain.optimised("define void @f() {\n  ret void\n}", host())]
    cycle.append(cycle)
    del cycle
    gc.collect()
    check_all_works(1)


def test_invalid_ir():
    text = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %b\n}"
    with pytest.raises(RuntimeError, match="does not dominate"):
        loader.Code([text], ["f"], {})
    check_all_works(1)


@pytest.mark.parametrize("change", [{"cpu": "pentium 9"}, {"features": "-sse,-sse2"}])
def test_a_processor_that_llvm_gives_up_on(change):
    with pytest.raises(ex.RunError, match="LLVM could not compile"):
        library_of(*EXP).assembly_of("f", replace(AVX2, **change))


def test_code_for_other_processors_is_shown_but_not_run():
    kernels = library_of(*EXP)
    assert "zmm" in kernels.assembly_of("f", AVX512) and ".4s" in kernels.assembly_of("f", NEON)
    kernels["f"](a := np.zeros(40, "float32"))
    assert (a == 1).all()


@pytest.mark.parametrize(
    "line",
    [
        'A[0] = T.call_llvm_intrin("float32", "llvm.x86.avx512.rcp14.ss", A[0])',
        'A[0] = T.call_extern("float32", "abort")',
        'T.call_packed("f", A.data)',
        "T.evaluate(T.address_of(A[0]))",
        'V = T.decl_buffer((100,), "float32", data=A.data)',
        "A[T.ramp(0, 1, 1000)] = T.broadcast(1.0, 1000)",
        "while A[0] > 0.0: A[1] = 1.0",
    ],
)
def test_a_kernel_cannot_name_instructions_functions_or_addresses(line):
    with pytest.raises(ex.ParseError, match="not supported") as caught:
        ex.parse(kernel_text("A:float32[4]", line))
    assert line in caught.value.span.excerpt()


def test_an_intrinsic_or_inline_assembly_ends_only_the_child():
    for call in ("@llvm.x86.sse2.pause()", 'asm sideeffect "nonsense", ""()'):
        text = f"define void @f() {{\n  call void {call}\n  ret void\n}}"
        with pytest.raises(ex.RunError, match="LLVM could not compile"):
            apart.emit_apart(text, NEON)


def test_half_floats_need_no_library():
    body = 'for i in T.vectorized(n): H[i] = T.Cast("float16", D[i])'
    args = np.zeros(4, "float16"), np.array([1 + 2**-11 + 2**-40, 1e9, -1e-9, np.nan])
    assert agree(kernel_text("H:float16[n] D:float64[n]", body), args) == 1
    old = replace(host(), has_float16=False)
    with patch.object(library, "host", lambda: old), pytest.raises(ex.RunError, match="float16"):
        native("H:float16[n] D:float64[n]", body)
    with pytest.raises(ex.RunError, match="bfloat16"):
        native("A:float32[1]", 'A[0] = T.Cast("float32", T.Cast("bfloat16", A[0]))')


def test_vectors_need_no_alignment_and_constants_no_fixed_address():
    function, whole = native(*EXP), np.zeros(200, "float32")
    for start in range(16):
        whole[:] = 0
        function(whole[start : start + 100])
        assert whole.sum() == 100


def test_one_target_machine_serves_many_engines():
    for k in range(3):
        check_all_works(200 + k)
        loader.load.cache_clear()  # the next link disposes of this engine
