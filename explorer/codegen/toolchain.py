"""From LLVM IR to machine code. LLVM itself is loaded on first use.

llvmlite lets one thread at a time into LLVM. But modules that share neither a context nor a target
machine can be compiled side by side, so the two slow steps go round its lock.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any

from explorer.codegen.host import Machine

PASSES = ("sroa", "instruction_combine", "simplify_cfg")  # under llvmlite's names
SEATS = min(os.cpu_count() or 1, 4)  # we cannot write IR fast enough to keep more threads busy
_BRIEF_TURN = 4e-4  # seconds

# A thread takes a seat for as long as it compiles. Each seat has target machines of its own.
free_seats = SimpleQueue[int]()
for _seat in range(SEATS):
    free_seats.put(_seat)


@cache
def llvm() -> Any:
    import llvmlite.binding as binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.set_option("", "-x86-asm-syntax=intel")
    return binding


@cache
def target_machine(machine: Machine, seat: int | None = None) -> Any:
    return (
        llvm()
        .Target.from_triple(machine.triple)
        .create_target_machine(
            cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
        )
    )


def parsed(text: str) -> Any:
    """A module in a context of its own, which frees it.

    Were both to free themselves, then in a cycle, such as a traceback makes, the collector might
    take the context first, and the process would crash.
    """
    module = llvm().parse_assembly(text, llvm().create_context())
    module._owned = True
    return module


class _Job:
    """A module, and three passes to run on it. The generator has done what else `-O3` would."""

    def __init__(self, text: str, machine: Machine, seat: int | None) -> None:
        binding = llvm()
        self.target = target = target_machine(machine, seat)
        self.module = module = parsed(text)
        module.triple, module.data_layout = target.triple, str(target.target_data)
        module.verify()  # LLVM aborts the process on IR that is not valid

        # A pass builder or manager that is used twice crashes.
        options = binding.create_pipeline_tuning_options(2)
        self.builder = binding.create_pass_builder(target, options)
        self.manager = binding.create_new_module_pass_manager()
        for name in ("always_inliner", *PASSES) if machine.is_gpu else PASSES:
            getattr(self.manager, f"add_{name}_pass")()

    def close(self) -> None:
        """llvmlite's own `close` finds an empty `_dispose` first, and leaks the manager."""
        llvm().newpassmanagers.NewPassManager._dispose(self.manager)
        self.manager.detach()


def optimised(text: str, machine: Machine) -> Any:
    """The module after `PASSES`."""
    with closing(_Job(text, machine, None)) as job:
        job.manager.run(job.module, job.builder)
    return job.module


def object_code(text: str, machine: Machine) -> Future[bytes]:
    """The slow steps need no GIL, so another thread does them while the caller goes on."""
    held, helper = ExitStack(), ThreadPoolExecutor(1, "explorer-llvm")
    held.callback(free_seats.put, seat := free_seats.get())
    try:
        job = held.enter_context(closing(_Job(text, machine, seat)))
        code = helper.submit(_compiled, job, held)
    except BaseException:
        held.close()
        raise
    helper.shutdown(wait=False)
    return code


@contextmanager
def sharing_the_gil() -> Iterator[None]:
    """A helper needs the GIL between its two steps, and would wait 5 ms while we write IR."""
    if (usual := sys.getswitchinterval()) > _BRIEF_TURN:  # or else another thread will restore it
        sys.setswitchinterval(_BRIEF_TURN / 2)
    try:
        yield
    finally:
        if usual > _BRIEF_TURN:
            sys.setswitchinterval(usual)


def _compiled(job: _Job, held: ExitStack) -> bytes:
    ffi = llvm().ffi
    with held, ffi.OutputString() as complaint:
        _unlocked("RunNewModulePassManager")(job.manager, job.module, job.builder)
        buffer = _unlocked("TargetMachineEmitToMemory")(job.target, job.module, True, complaint)
        if not buffer:
            raise RuntimeError(str(complaint))
        held.callback(ffi.lib.LLVMPY_DisposeMemoryBuffer, buffer)
        start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        return ctypes.string_at(start, size)


def _unlocked(name: str) -> Any:
    return getattr(llvm().ffi.lib, f"LLVMPY_{name}")._cfn
