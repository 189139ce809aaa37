"""One call of a compiled program, on arguments that are partly given and partly made up."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.analysis.kernel_access import written_params
from explorer.analysis.shapes import satisfying_sizes
from explorer.diagnostics import RunError
from explorer.ir.module import Module
from explorer.pipeline.inputs import check_sizes, default_sizes, seeded_inputs
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify.cases import Recipe
from explorer.pipeline.verify.engines import Compiler
from explorer.pipeline.verify.observe import labelled
from explorer.pipeline.verify.signatures import effectful_functions
from explorer.pipeline.verify.suite import Suite, accepted, param_names
from explorer.symbolic import Symbol


def arguments_for(
    module: Module, entry: str | None, sizes: Mapping[str, int], given: Mapping[str, Any], seed: int
) -> dict[str, Any]:
    """Every argument, in order. Sizes that are left open suit those that are not."""
    entry = module.entry(entry)
    check_sizes(module, [entry], sizes)
    scalars = {p.name for p in getattr(module[entry], "params", ()) if isinstance(p, Symbol)}
    given = {name: x[()] if name in scalars else x for name, x in given.items()}
    given, implied = accepted(module, entry, given)
    for name in (name for name in sizes if implied.get(name, sizes[name]) != sizes[name]):
        raise RunError(f"`{name}` is set to {sizes[name]}, but is {implied[name]} in the inputs.")
    pinned = {**sizes, **implied}
    others = {name: n for name, n in default_sizes(module, entry).items() if name not in pinned}
    wishes = [pinned | others, *(pinned | dict.fromkeys(others, n) for n in pinned.values())]
    tried = [satisfying_sizes(module, entry, wish) for wish in wishes]
    chosen = next((found for found in tried if pinned.items() <= found.items()), wishes[0])

    made = seeded_inputs(module, chosen, seed, entry, without=given)
    if any(isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in made.values()):
        # Only a run shows which integers will do as indices.
        native = Compiler().kernels_of(module)
        suite = Suite(module, module, entry, effectful_functions([module]), native)
        return dict(suite.seeded(Recipe(chosen, "ordinary", seed, -1), given=given).case.inputs)
    return {name: {**made, **given}[name] for name in param_names(module, entry)}


def run_once(
    trace: Trace, entry: str | None, sizes: Mapping[str, int], given: Mapping[str, Any], seed: int
) -> dict[str, Any]:
    """The last step's results, by label. Those of a kernel are the buffers that it writes."""
    source = trace.source.after
    entry = source.entry(entry)
    args = arguments_for(source, entry, sizes, given, seed)
    result = trace.last.run(*args.values(), entry=entry)
    written = written_params(source).get(entry, ())
    outputs = {
        name: arg for position, (name, arg) in enumerate(args.items()) if position in written
    }
    return outputs if result is None else outputs | dict(labelled("result", result))
