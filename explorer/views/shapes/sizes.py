"""The program at concrete sizes: each shape in numbers, and which constraints hold."""

from collections.abc import Mapping
from itertools import islice

from explorer.analysis.shapes import summarize
from explorer.diagnostics import ExplorerError
from explorer.ir.module import Module
from explorer.pipeline.running.trial import default_sizes
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.keys import keys_of
from explorer.views.shapes.table import CONSTRAINT_LIMIT, PAGE, letter, shown_function

NOTCHES = (*range(17), 24, 32, 48, 64, 128, 256, 512, 1024)
SLIDER_LIMIT = 12


def sizes_view(
    trace: Trace, step: Step, chosen: Mapping[str, int], function: str | None, rows: int = PAGE
) -> Json:
    """`chosen` holds the sizes that the user has set. The others have their defaults."""
    module = step.after
    given = _defaults(trace.source.after) | dict(chosen)
    name = shown_function(module, function)
    if name is None:
        sliders = [_slider(size, value) for size, value in given.items()]
        return {"sliders": sliders, "shapes": {}, "constraints": {}, "broken": 0}

    summary = summarize(module, name)
    sizes = summary.complete({size.name: 4 for size in summary.sizes} | given)
    letters = {id(c): letter(index) for index, c in enumerate(summary.constraints)}

    sliders = []
    for size in summary.sizes[:SLIDER_LIMIT]:
        slider = _slider(size.name, sizes.get(size.name, 0))
        if size.follows is not None:
            because = ", ".join(letters[id(c)] for c in size.because if id(c) in letters)
            slider["follows"] = f"follows {size.follows}" + f", by {because}" * bool(because)
        else:
            trials = (summary.broken(sizes | {size.name: value}) for value in slider["notches"])
            breaks = [{letters[id(c)] for c in broken} for broken in trials]
            regardless = set.intersection(*breaks)  # some other size is to blame for these
            slider["breaks"] = [sorted(broken - regardless)[:5] for broken in breaks]
        sliders.append(slider)

    shapes = {}
    for var, key in islice(keys_of(module, name).variables.items(), rows):
        if (shape := summary.concrete(var, sizes)) is not None:
            shapes[key] = " × ".join("?" if n is None else str(n) for n in shape) or "scalar"
    constraints = {
        letters[id(c)]: {"holds": c.holds(sizes), "instance": c.instance(sizes)}
        for c in summary.constraints[:CONSTRAINT_LIMIT]
    }
    broken = len(summary.broken(sizes))
    return {"sliders": sliders, "shapes": shapes, "constraints": constraints, "broken": broken}


def run_sizes(trace: Trace, step: Step, chosen: Mapping[str, int]) -> dict[str, int]:
    """A value for each size of the source, given those that the user set while viewing `step`."""
    sizes = default_sizes(trace.source.after) | dict(chosen)
    for module in (step.after, trace.source.after):
        if name := shown_function(module, None):
            sizes |= summarize(module, name).complete(sizes)
    return sizes


def _defaults(module: Module) -> dict[str, int]:
    try:
        return default_sizes(module)
    except ExplorerError:  # a module with no entry cannot be run, but still has shapes
        return {}


def _slider(name: str, value: int) -> Json:
    notches = sorted({*NOTCHES, value})
    return {"name": name, "value": value, "notches": notches, "breaks": [], "follows": None}
