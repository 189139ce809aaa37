"""From LLVM IR to machine code. LLVM itself is loaded on first use."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from explorer.codegen.host import Machine

PASSES = ("sroa", "instruction_combine", "simplify_cfg")  # under llvmlite's names


@cache
def llvm() -> Any:
    import llvmlite.binding as binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.set_option("", "-x86-asm-syntax=intel")
    return binding


@cache
def target_machine(machine: Machine) -> Any:
    return (
        llvm()
        .Target.from_triple(machine.triple)
        .create_target_machine(
            cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
        )
    )


def optimised(text: str, machine: Machine) -> Any:
    """The module after three passes. The generator has already done what else `-O3` would."""
    binding, target = llvm(), target_machine(machine)
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()  # LLVM aborts the process on IR that is not valid

    # A pass builder or manager that is used twice crashes.
    builder = binding.create_pass_builder(target, binding.create_pipeline_tuning_options(2))
    manager = binding.create_new_module_pass_manager()
    for name in ("always_inliner", *PASSES) if machine.is_gpu else PASSES:
        getattr(manager, f"add_{name}_pass")()
    manager.run(module, builder)
    # llvmlite's own `close` finds an empty `_dispose` first, and leaks the manager.
    binding.newpassmanagers.NewPassManager._dispose(manager)
    manager.detach()
    return module


def object_code(text: str, machine: Machine) -> Future[bytes]:
    """Choosing instructions takes longest and needs no GIL, so another thread does it."""
    module, helper = optimised(text, machine), ThreadPoolExecutor(1, "explorer-llvm")
    code = helper.submit(target_machine(machine).emit_object, module)
    helper.shutdown(wait=False)
    return code
