"""Lesson 11: mapping loops to a GPU's threads. The threads are played in the interpreter."""

from typing import Any

import numpy as np

from explorer.api import explore
from explorer.exercises import Exercise, predict, schedule_kernel, write_program
from explorer.ir.module import Module
from explorer.ir.threads import WARP
from explorer.schedule import Schedule
from explorer.views import Json
from explorer.views.threads import threads_view


def _launches(module: Module) -> list[Json]:
    """What the Threads tab shows."""
    return [*threads_view(explore(module, []).source).get("launches", ())]


def traffic(schedule: Schedule) -> Exercise:
    def worst() -> dict[str, float]:
        sites = (site for launch in _launches(schedule.mod) for site in launch["sites"])
        return {site["buffer"]: site["worst"]["times"] for site in sites}

    return predict(
        "Bytes moved for each byte that is wanted",
        worst,
        hint="How far apart are the elements of two neighbouring threads? A sector holds 8 floats.",
    )


def _wastes_nothing(schedule: Schedule) -> str | None:
    launches = _launches(schedule.mod)
    if not launches:
        return "No loop is bound to blocks or threads yet."
    if len(launches) > 1:
        return f"It should be one launch, but is {len(launches)}."
    for site in launches[0]["sites"]:
        access = f"`{site['text']}`"
        if site["worst"]["times"] > 1:
            return f"Where it {site['verb']} {access}: {site['worst']['verdict']}."
        if len(set(site["instants"][0]["elements"][:WARP]) - {-1}) < WARP:
            return (
                f"Bind the loops around {access}, so that a warp takes {WARP} different elements."
            )
    return None if launches[0]["blocks"] > 1 else "It has one block, so most of a GPU would idle."


coalesce = schedule_kernel(
    "Coalesce the column sums",
    """
@T.prim_func
def main(A: T.Buffer((16, 128)), S: T.Buffer((128,))):
    for k, j in T.grid(16, 128):
        with T.sblock("S"):
            vk, vj = T.axis.remap("RS", [k, j])
            with T.init():
                S[vj] = 0.0
            S[vj] = S[vj] + A[vk, vj]
""",
    _wastes_nothing,
    hint="Put `j` outermost and split it. Neighbouring threads should get neighbouring columns.",
    explain="Each thread walks down a column, which is slow on a CPU. The warp reads along a row.",
)

_RACY = """
@T.prim_func
def main(A: T.Buffer((64,)), B: T.Buffer((64,))):
    for t in T.thread_binding(64, thread="threadIdx.x"):
        S = T.alloc_shared((64,))
        S[t] = A[t]
        T.tvm_storage_sync("shared")
        for step in range(3):
            neighbour: T.let = S[(t + 1) % 64]
            S[t] = S[t] + neighbour
        B[t] = S[t]
"""


def _three_steps(a: Any) -> Any:
    return sum(weight * np.roll(a, -shift) for shift, weight in enumerate((1, 3, 3, 1)))


def _still_shares(module: Module) -> str | None:
    sites = (site for launch in _launches(module) for site in launch["sites"])
    is_shared = any(site["memory"] == "shared" for site in sites)
    return None if is_shared else "Keep the threads, and their shared buffer."


mend_the_race = write_program(
    "Mend the race",
    _still_shares,
    like=_three_steps,
    starter=_RACY,
    hint="Nobody may write until all have read. And nobody may read again until all have written.",
    explain="`ThreadSync` looks for both hazards: a read after a write, and the reverse.",
)

transpose = schedule_kernel(
    "A transpose that wastes nothing",
    """
@T.prim_func
def main(A: T.Buffer((64, 64)), B: T.Buffer((64, 64))):
    for i, j in T.grid(64, 64):
        with T.sblock("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vj, vi]
""",
    _wastes_nothing,
    hint="Cache `A` at the innermost thread loop, and bind the cache's last two loops. Then pad.",
    explain="With rows of 33 words, the 32 words of a column lie in 32 different banks.",
)
