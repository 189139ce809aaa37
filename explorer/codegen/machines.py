"""The processors whose code can be shown on any host, by the names that users give them."""

from explorer.codegen.host import AVX2, AVX512, NEON, Machine, host
from explorer.diagnostics import ExplorerError, did_you_mean

# RV64GC with the vector extension, at the shortest vector length that the extension allows.
RISCV = Machine(
    "RISC-V RVV", 128, 32, "riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c,+v,+zvl128b"
)

FOREIGN = {"avx2": AVX2, "avx512": AVX512, "aarch64": NEON, "riscv": RISCV}


def machine_named(name: str | None) -> Machine:
    """None is this processor. Only listed ones reach LLVM, which exits on a name that it lacks."""
    if name is None:
        return host()
    if not isinstance(name, str) or name not in FOREIGN:
        known = ", ".join(f'"{known}"' for known in FOREIGN)
        hint = did_you_mean(str(name), FOREIGN) or f"Use one of {known}, or None for this one."
        raise ExplorerError(f"There is no processor {name!r}.", hint=hint)
    return FOREIGN[name]
