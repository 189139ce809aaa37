"""How long a step's program takes. Unlike a trial, this never waits for the interpreter."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from explorer.analysis.shapes import satisfying_sizes
from explorer.diagnostics.printing import captured_output
from explorer.interpreter.extents import count_stores, typical_extents
from explorer.ir.module import Module
from explorer.pipeline.inputs import default_sizes, seeded_inputs
from explorer.pipeline.step import Step

_STORES, _ELEMENTS = 1 << 25, 1 << 22  # enough to leave the first caches, and over in a moment
_BUDGET = 0.15  # seconds


def work_of(module: Module, sizes: Mapping[str, int]) -> int:
    """Roughly how many stores the kernels make, if each is called once."""
    kernels = module.kernels.values()
    return sum(count_stores(kernel.body, typical_extents(kernel, sizes)) for kernel in kernels)


def timing_sizes(module: Module, chosen: Mapping[str, int]) -> dict[str, int]:
    """The chosen sizes, and for the others the largest power of two that is still quick."""
    names = default_sizes(module)
    for power in range(20, 2, -1):
        wishes = {name: chosen.get(name, 1 << power) for name in names}
        free = sum(name not in chosen for name in names)
        if work_of(module, wishes) <= _STORES and 1 << (power * min(free, 2)) <= _ELEMENTS:
            break
    return satisfying_sizes(module, module.entry(), wishes)


def best_time(step: Step, sizes: Mapping[str, int], seed: int = 0) -> float:
    """The fastest of as many runs as fit the budget, in seconds, on seeded inputs."""
    run = step.executable.compile_kernels()[step.after.entry()]
    args = [*seeded_inputs(step.after, sizes, seed).values()]
    return fastest(run, lambda: args, _BUDGET)


def fastest(
    run: Callable[..., Any], arguments: Callable[[], Iterable[Any]], budget: float, least: int = 1
) -> float:
    """The best time of `least` runs, and of as many more as start within `budget` seconds."""
    best, runs, deadline = float("inf"), 0, time.perf_counter() + budget
    with captured_output():
        while (runs := runs + 1) <= least or time.perf_counter() < deadline:
            args = arguments()
            start = time.perf_counter()
            run(*args)
            best = min(best, time.perf_counter() - start)
    return best
