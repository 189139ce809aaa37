"""The stand-in notices what a GPU would not forgive, and agrees with the real bindings."""

import subprocess
import sys

import pytest

from tests.support.cuda.memory import Memory, Violation
from tests.support.cuda.ptx import Function, Grid
from tests.support.programs import ROOT


def run(body):
    """64 threads, with their number in %r1 and the address of 64 bytes in %rd1."""
    start = "ld.param.b64 %rd1, [p];\nmov.u32 %r1, %tid.x;\nsetp.lt.u32 %p1, %r1, 16;"
    function = Function(f".entry f(\n.param .u64 p\n)\n{{\n{start}\n{body}\nret;\n}}", "f")
    memory = Memory()
    Grid(function, memory, (1, 1, 1), (64, 1, 1), [address := memory.allocate(64)]).run()
    return memory.bytes_at(address, 64).view("int32")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ld.global.v2.b32 {%r2, %r3}, [%rd1+4];", "misaligned"),
        ("st.global.b32 [%rd1+64], %r1;", "no live allocation"),
        ("ld.global.b32 %r2, [%rd1+-4];", "no live allocation"),
        ("ld.shared.b32 %r2, [%rd1];", "reaches global memory"),
        ("sin.approx.f32 %r2, %r1;", "unknown"),
        ("mul.f32 %r2, %r1, %r1;", "free to fuse"),
        ("@%p1 bra A;\nbar.sync 0;\nret;\nA:\nbar.sync 0;", "different barriers"),
    ],
)
def test_violations(body, message):
    with pytest.raises(Violation, match=message):
        run(body)


def test_threads_that_have_exited_pass_barriers_and_give_nothing_to_a_shuffle():
    shuffle = "@!%p1 ret;\nbar.sync 0;\nshfl.sync.down.b32 %r2, %r1, 1, 31, -1;"
    store = "mul.wide.u32 %rd2, %r1, 4;\nadd.s64 %rd2, %rd2, %rd1;\nst.global.b32 [%rd2], %r2;"
    *passed, last = run(f"{shuffle}\n{store}")
    assert passed == [*range(1, 16)] and last > 64


@pytest.mark.full
def test_the_real_bindings_take_our_arguments(tmp_path):
    script = f"""
import pytest
from tests.support.cuda import beneath, driver
beneath.install(stand_in := driver.Driver(), {str(tmp_path)!r})
status = pytest.main(["--real-gpu", "-q", "tests/gpu/test_device_kernels.py"])
assert not status and set(beneath._SIGNATURES) == {{call[0] for call in stand_in.calls}}
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
