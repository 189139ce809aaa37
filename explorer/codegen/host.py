"""The processors that code is generated for. LLVM is loaded only when the host is asked about."""

from dataclasses import dataclass, field
from functools import cache


@dataclass(frozen=True)
class Machine:
    """What a schedule needs to know about a processor, and then LLVM's names for it."""

    name: str
    vector_bits: int
    vector_registers: int
    triple: str = field(repr=False)
    cpu: str = field(repr=False)
    features: str = field(default="", repr=False)
    has_float16: bool = field(default=True, repr=False)

    @property
    def is_gpu(self) -> bool:
        return self.triple.startswith("nvptx")

    @property
    def has_masks(self) -> bool:
        """Whether it has registers for masks, and so can skip lanes at no cost."""
        return self.vector_bits >= 512 or self.is_gpu


# Code for these can be shown on any host. Only code for `host()` is ever run.
AVX2 = Machine("x86-64 AVX2", 256, 16, "x86_64-unknown-linux-gnu", "x86-64-v3")
AVX512 = Machine("x86-64 AVX-512", 512, 32, "x86_64-unknown-linux-gnu", "x86-64-v4")
NEON = Machine("AArch64 NEON", 128, 32, "aarch64-unknown-linux-gnu", "generic", "+neon")
# A thread moves 16 bytes at once. The driver compiles this PTX for any later GPU too.
CUDA = Machine("NVIDIA PTX", 128, 64, "nvptx64-nvidia-cuda", "sm_80", "+ptx78")


@cache
def host() -> Machine:
    """The processor that this process runs on."""
    import llvmlite.binding as llvm

    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    is_x86 = triple.startswith("x86_64")
    if triple.startswith(("aarch64", "arm64")):
        vectors = NEON.name, 128, 32
    elif features.get("avx512f"):
        vectors = AVX512.name, 512, 32
    elif features.get("avx2"):
        vectors = AVX2.name, 256, 16
    else:
        vectors = "x86-64 SSE" if is_x86 else triple.split("-")[0], 128, 16
    has_float16 = bool(features.get("f16c")) or not is_x86
    return Machine(*vectors, triple, llvm.get_host_cpu_name(), features.flatten(), has_float16)
