"""Lesson 10: LLVM and assembly."""

import math
import re
from fractions import Fraction
from typing import Any

import numpy as np

from explorer.api import explore
from explorer.exercises import Exercise, predict, question, schedule_kernel, write_program
from explorer.interpreter import interpret
from explorer.ir.module import Module, Program, as_module
from explorer.runtime.library import KernelLibrary
from explorer.schedule import Schedule


def _llvm(program: Program) -> str:
    module = as_module(program)
    return KernelLibrary(module.kernels).llvm_of(module.entry())


def instructions(kernel: Program) -> Exercise:
    def counts() -> dict[str, int]:
        text = _llvm(kernel)
        return {
            name: len(re.findall(rf"(?:=| ) {name} ", text)) for name in ("load", "store", "phi")
        }

    return predict(
        "The instructions of the loop",
        counts,
        hint="Count reads and writes of buffers. What is carried from one iteration to the next?",
    )


def checks(kernel: Program) -> Exercise:
    return predict(
        "The number of bounds checks",
        lambda: _llvm(kernel).count("call void @explorer.fail"),
        hint="An index needs no check if the range of the loop proves it to be in bounds.",
    )


def _uses_vectors(schedule: Schedule) -> str | None:
    assembly = explore(schedule.mod, []).assembly("avx2")
    count = len(re.findall(r"vfmadd\w+ps +ymm", assembly))
    if count == 0:
        return "The assembly for AVX2 has no `vfmadd…ps` on `ymm` registers."
    return None if count == 4 else f"The loop has {count} `vfmadd…ps`, and should have 4."


four_vectors = schedule_kernel(
    "Four vectors a trip",
    """
@T.prim_func
def main(X: T.Buffer((1024,)), Y: T.Buffer((1024,))):
    for i in range(1024):
        with T.sblock("Y"):
            vi = T.axis.remap("S", [i])
            Y[vi] = Y[vi] + 3.0 * X[vi]
""",
    _uses_vectors,
    hint="Split by `[None, 4, 8]`. Unroll one of the new loops, and vectorize another.",
    explain="The count, the comparison and the jump are now paid once for 32 elements.",
)

_LOOKUP = """
@T.prim_func
def main(table: T.Buffer((256,)), index: T.Buffer((64,), "int32"), out: T.Buffer((64,))):
    for i in range(64):
        out[i] = table[index[i]]
"""


def _needs_no_check(module: Module) -> str | None:
    if "call void @explorer.fail" in _llvm(module):
        return "It still has a bounds check: some index is not proved to be in bounds."
    table, out = np.arange(256, dtype="float32"), np.empty(64, "float32")
    index = np.resize(np.array([0, 7, 255, 256, 300, -1, -300], "int32"), 64)
    interpret(module, table, index, out)
    for wanted, got, right in zip(index, out, index.clip(0, 255), strict=True):
        if got != right:
            return f"For the index {wanted} it gives `table[{got:g}]`, and not `table[{right}]`."
    return None


drop_the_check = write_program(
    "Make the check needless",
    _needs_no_check,
    starter=_LOOKUP,
    hint="An index can be too small as well as too large. Use `T.min` and `T.max`.",
    explain="The prover follows ranges through `min` and `max`, so the code has no branch to fail.",
)


def _rounds_differently(numbers: Any) -> str | None:
    a, b, c = map(float, numbers)
    if not all(map(math.isfinite, (a, b, c, twice := a * b + c))):
        return "Keep to finite numbers, with a finite result."
    once = float(Fraction(a) * Fraction(b) + Fraction(c))
    if twice == 0 and once != 0:
        return None
    return f"Rounded twice it is `{twice!r}`, and rounded once it is `{once!r}`."


one_rounding = question(
    "One rounding or two",
    _rounds_differently,
    hint="Choose `a` and `b` whose exact product is not a float. What must `c` then be?",
    explain="The fused result is the product's rounding error. So fusing is for a schedule to ask.",
)
