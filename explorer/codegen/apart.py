"""Keeping LLVM out of the notebook's way.

Nothing can stop LLVM once it has started, an error inside it ends the process, and its options for
watching passes cannot be turned off again. So a module that would take long, or that is only to be
read, is compiled in a process of its own. For the others, Ctrl-C waits a moment.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from tempfile import TemporaryFile

from explorer.codegen import toolchain
from explorer.codegen.host import AVX2, AVX512, CUDA, NEON, Machine, host
from explorer.diagnostics import RunError

MOST_SECONDS = 120  # for code that is only to be read
BRIEF_SECONDS = 0.6

# Without an instruction for these, LLVM writes out each lane. (One pattern would be far slower.)
_BY_LANE = (r"masked\.\w+\.v(\d+)", r"div <(\d+)", r"rem <(\d+)")


def object_code(text: str, machine: Machine) -> Future[bytes]:
    """A brief module is still being compiled when this returns."""
    if expected_seconds(text) <= BRIEF_SECONDS:
        with uninterrupted():
            return toolchain.object_code(text, machine)
    code: Future[bytes] = Future()
    code.set_result(_in_child("object", text, machine, (), None)[0])
    return code


def emit(text: str, machine: Machine) -> str:
    """LLVM's assembly, untidied, after the same passes as code that runs."""
    is_tried = machine in (host(), AVX2, AVX512, NEON, CUDA)  # LLVM may abort over any other
    if not is_tried or expected_seconds(text) > BRIEF_SECONDS:
        return _in_child("assembly", text, machine, (), None)[0].decode()
    with uninterrupted():
        return _emitted("assembly", text, machine).decode()


def emit_apart(text: str, machine: Machine, options: Sequence[str] = ()) -> tuple[str, str]:
    """Like `emit`, with these of LLVM's command-line options. Also returns what LLVM printed."""
    assembly, said = _in_child("assembly", text, machine, options, MOST_SECONDS)
    return assembly.decode(), said


def expected_seconds(text: str) -> float:
    """Roughly how long LLVM will take. It is quadratic in the loops of one function."""
    lines = text.count("\n") - text.count("\n!")
    lines += sum(text.count(f"<{n} x") * n // 32 for n in (32, 64, 128))  # several registers each
    lanes = sum(int(count) for pattern in _BY_LANE for count in re.findall(pattern, text))
    loops = sum(function.count(" = phi ") ** 2 for function in text.split("\ndefine "))
    return 8e-5 * lines + 3e-4 * lanes + 2e-5 * loops


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. In llvmlite it could be lost, or leave a lock held."""
    handler, arrived = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    try:
        signal.signal(signal.SIGINT, lambda *details: arrived.append(details))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            handler(*arrived[0])


def _in_child(
    form: str, text: str, machine: Machine, options: Sequence[str], seconds: float | None
) -> tuple[bytes, str]:
    """The child is killed if the wait for it is interrupted."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # LLVM prints a word at a time, which a file takes much faster than a pipe.
    with TemporaryFile() as request, TemporaryFile("w+", encoding="utf-8") as log:
        pickle.dump((form, text, machine, options), request)
        request.seek(0)
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                stdin=request,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise RunError(f"LLVM took more than {seconds} s over this kernel.") from None
        log.seek(0)
        said = log.read()
    if child.returncode:
        raise RunError(f"LLVM could not compile this kernel for {machine.name}.\n{said[-400:]}")
    return child.stdout, said


def _emitted(form: str, text: str, machine: Machine) -> bytes:
    target, module = toolchain.target_machine(machine), toolchain.optimised(text, machine)
    if form == "object":
        return bytes(target.emit_object(module))
    return str(target.emit_assembly(module)).encode()


def _serve() -> None:
    form, text, machine, options = pickle.load(sys.stdin.buffer)
    for option in options:
        toolchain.llvm().set_option("", option)
    sys.stdout.buffer.write(_emitted(form, text, machine))


if __name__ == "__main__":
    _serve()
