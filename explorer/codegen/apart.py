"""LLVM in a process of its own.

An error inside LLVM ends the process, and its options for watching passes cannot be turned off
again. So code that is only to be read is compiled here, out of the notebook's way.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from tempfile import TemporaryFile

from explorer.codegen import toolchain
from explorer.codegen.host import Machine
from explorer.diagnostics import RunError

MOST_SECONDS = 120


def emit(text: str, machine: Machine) -> str:
    """LLVM's assembly, untidied, after the same passes as code that runs."""
    return str(toolchain.target_machine(machine).emit_assembly(toolchain.optimised(text, machine)))


def emit_apart(text: str, machine: Machine, options: Sequence[str] = ()) -> tuple[str, str]:
    """Like `emit`, with these of LLVM's command-line options. Also returns what LLVM printed."""
    request = json.dumps({"text": text, "machine": asdict(machine), "options": options})
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # LLVM prints a word at a time, which a file takes much faster than a pipe.
    with TemporaryFile("w+", encoding="utf-8") as log:
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=request,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
                env=environment,
                timeout=MOST_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise RunError(f"LLVM took more than {MOST_SECONDS} s over this kernel.") from None
        log.seek(0)
        said = log.read()
    if child.returncode:
        raise RunError(f"LLVM could not compile this kernel for {machine.name}.\n{said[-400:]}")
    return child.stdout, said


def _serve() -> None:
    request = json.load(sys.stdin)
    for option in request["options"]:
        toolchain.llvm().set_option("", option)
    sys.stdout.write(emit(request["text"], Machine(**request["machine"])))


if __name__ == "__main__":
    _serve()
