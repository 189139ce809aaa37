"""Which of a GPU's threads touches which element, and what that costs each warp."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from explorer.analysis.shapes import satisfying_sizes
from explorer.diagnostics.wording import counted
from explorer.interpreter.extents import size_values
from explorer.ir import dtypes
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.threads import BLOCK_TAGS, THREAD_TAGS, WARP, has_launch
from explorer.pipeline.step import Step
from explorer.script.printer import text_of
from explorer.views import Json
from explorer.views.keys import keys_of
from explorer.views.loops.thread_recorder import BlockRecorder, Instant, Site, record_threads
from explorer.views.loops.warps import bank_conflict, sectors

USUAL_SIZE = 256  # enough to fill a block
SITES = 60


@lru_cache(maxsize=1024)  # the rail asks at every step, and most steps keep most kernels
def has_threads(kernel: Kernel) -> bool:
    return has_launch(kernel.body)


def threads_view(
    step: Step,
    kernel: str | None = None,
    sizes: Mapping[str, int] | None = None,
    block: int | None = None,
) -> Json:
    """Each access to global or shared memory by one block of each launch."""
    module = step.after
    names = [name for name, member in module.kernels.items() if has_threads(member)]
    if not names:
        return {"kernels": []}
    name = kernel if kernel is not None and kernel in names else names[0]
    symbols = (x for x in size_values(module.kernels[name], {}) if dtypes.is_integer(x.dtype))
    wishes = {symbol.name: (sizes or {}).get(symbol.name, USUAL_SIZE) for symbol in symbols}
    used = satisfying_sizes(module, name, wishes)
    recorders, fault = record_threads(module.kernels[name], used, max(block or 0, 0))
    return {
        "kernels": names,
        "kernel": name,
        "sizes": used,
        "launches": [_launch(module, name, recorder) for recorder in recorders],
        "fault": fault and str(fault),
    }


def _launch(module: Module, name: str, recorder: BlockRecorder) -> Json:
    def extents(tags: tuple[str, ...]) -> str:
        return " × ".join(str(recorder.counts[t]) for t in tags if t in recorder.counts) or "1"

    keys = keys_of(module, name)
    return {
        "about": f"{extents(BLOCK_TAGS)} blocks of {extents(THREAD_TAGS)} threads",
        "blocks": recorder.blocks,
        "block": recorder.shown,
        "sites": [
            _site(site) | {"key": keys.of_node(site.statement.id)}
            for site in [*recorder.sites.values()][:SITES]
        ],
    }


def _site(site: Site) -> Json:
    size = np.dtype(site.access.dtype).itemsize
    instants = [_instant(instant, size, site.is_shared) for instant in site.instants]
    costs = (cost for instant in instants for cost in instant["warps"] if cost)
    return {
        "text": text_of(site.access),
        "buffer": site.access.buffer.name,
        "verb": "writes" if site.writes else "reads",
        "memory": "shared" if site.is_shared else "global",
        "shape": site.shape,
        "size": size,
        "instants": instants,
        "worst": max(costs, key=lambda cost: cost["times"]),
    }


def _instant(instant: Instant, size: int, is_shared: bool) -> Json:
    elements = instant.elements.tolist()
    addresses = [element * size if element >= 0 else None for element in elements]
    warps = (addresses[first : first + WARP] for first in range(0, len(addresses), WARP))
    return {
        "turns": ", ".join(f"{name} = {step}" for name, step in instant.turns),
        "elements": elements,
        "lanes": instant.lanes,
        "warps": [_cost(warp, size * instant.lanes, is_shared) for warp in warps],
    }


def _cost(addresses: list[int | None], width: int, is_shared: bool) -> Json | None:
    """`times` is how many times slower than it could be. An idle warp has no cost."""
    distinct = {address for address in addresses if address is not None}
    if not distinct:
        return None
    is_broadcast = len(distinct) == 1 and addresses.count(None) < len(addresses) - 1
    if is_shared:
        ways = bank_conflict(addresses, width)
        fine = "broadcast" if is_broadcast else "no conflict"
        detail = f"One bank must serve {ways} different words, one after another."
        return {
            "times": ways,
            "verdict": f"{ways}-way bank conflict" if ways > 1 else fine,
            "detail": detail if ways > 1 else "No bank is asked for two different words at once.",
        }
    moved, fewest = sectors(addresses, width)
    # A run that merely starts inside a sector is still one run.
    is_one_run = max(distinct) - min(distinct) == (len(distinct) - 1) * width
    fine = "broadcast" if is_broadcast else "coalesced"
    return {
        "times": 1 if is_one_run else moved / fewest,
        "verdict": fine if is_one_run or moved == fewest else f"{moved / fewest:.2g}× the traffic",
        "detail": f"The warp moves {counted(moved, 'sector')} of 32 bytes, for "
        f"{counted(len(distinct) * width, 'byte')} that it wants.",
    }
