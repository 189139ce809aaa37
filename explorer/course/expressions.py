"""Lesson 7: from tensor expressions to loops."""

from typing import Any

import numpy as np

from explorer.analysis.shapes import satisfying_sizes
from explorer.exercises import Exercise, loops, predict, write_program
from explorer.interpreter import interpret
from explorer.ir.module import Module, Program, as_module
from explorer.passes import LegalizeOps
from explorer.pipeline.inputs import default_sizes
from explorer.pipeline.running.one_call import arguments_for
from explorer.schedule import Schedule


def _nests(module: Module) -> list[list[int | str]]:
    schedule = Schedule(module)
    blocks = [block for name in module.kernels for block in schedule.get_blocks(name)]
    return [[loop.extent for loop in loops(schedule, block)] for block in blocks]


def extents(kernel: Program) -> Exercise:
    return predict(
        "The extents of the loops",
        lambda: _nests(as_module(kernel))[-1],
        hint="There is a loop for each axis of the result, and then one for each axis of the sum.",
    )


def nest_count(program: Program) -> Exercise:
    return predict(
        "The number of loop nests",
        lambda: len(_nests(LegalizeOps()(as_module(program)))),
        hint="A reduction is a tensor of its own. So is a value that is used many times.",
    )


convolve = write_program(
    "A sliding window",
    like=lambda x, w: np.correlate(x, w, "valid"),
    hint="The result has 8 elements. Sum `X[i + k] * W[k]` over a `te.reduce_axis`.",
    explain="An index may be any arithmetic on the axes. A convolution layer is this, with more.",
)

_ROW_MAXIMUM = """
@T.prim_func
def main(A: T.Buffer((8, 3), "float32"), M: T.Buffer((8,), "float32")):
    for i, k in T.grid(8, 3):
        with T.sblock("M"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                M[vi] = 0.0
            M[vi] = T.max(M[vi], A[vi, vk])
"""


def _run_on_rows(module: Module, value: float, peak: int | None = None) -> tuple[Any, Any]:
    """The input and the results. Each element is `value`, but the first row has 1000 at `peak`."""
    entry = module.entry()
    sizes = satisfying_sizes(module, entry, default_sizes(module, entry))
    rows, results = arguments_for(module, entry, sizes, {}, 0).values()
    rows.fill(value)
    if peak is not None:
        rows[0, peak] = 1000
    interpret(module, rows, results)
    return rows, results


def _starts_low_enough(module: Module) -> str | None:
    for value in (-1e38, -np.inf):
        if (found := _run_on_rows(module, value)[1][0]) != np.float32(value):
            return f"If every element is {value:g}, it gives {found:g}."
    return None


mend_the_maximum = write_program(
    "Mend the row maximum",
    _starts_low_enough,
    like=lambda a: a.max(axis=1),
    starter=_ROW_MAXIMUM,
    hint='`T.infinity("float32")` is infinity.',
    explain="A reduction starts from its identity: the value that changes nothing it meets.",
)


def _is_stable(module: Module) -> str | None:
    """Only a row's own maximum will do: not its mean, one of its elements, or another row's."""
    for value, peak in ((1000, None), (-1000, None), (-1000, 0), (-1000, -1)):
        for row, found in zip(*_run_on_rows(module, value, peak), strict=True):
            if not np.isclose(found, right := np.logaddexp.reduce(row)):
                return f"For the row `{row.tolist()}` it gives {found:g}, and not {right:g}."
    return None


log_sum_exp = write_program(
    "Log of a sum of exponentials",
    _is_stable,
    like=lambda a: np.logaddexp.reduce(a, axis=1),
    hint="Subtract each row's maximum first, and add it back last. That makes three tensors.",
    explain="Softmax subtracts the maximum for the same reason.",
)
