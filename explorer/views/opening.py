"""The start of a very long function, which is all that its first picture needs."""

from dataclasses import replace
from functools import lru_cache

from explorer.ir.graph import BindingBlock, Body
from explorer.pipeline.step import Step, source_step

LONG, OPENING = 3000, 200  # bindings


@lru_cache(maxsize=8)
def opening_of(step: Step, name: str) -> Step | None:
    """The source with the function `name` cut short. None for a short function, and for a pass."""
    function = step.after.graphs.get(name)
    if step.before is not step.after or step.remarks or function is None:
        return None
    if len(function.bindings) <= LONG:
        return None
    blocks: list[BindingBlock] = []
    room = OPENING
    for block in function.body.blocks:
        if kept := block.bindings[:room]:
            defined = {binding.var for binding in kept}
            outputs = tuple(var for var in block.outputs if var in defined)
            blocks.append(replace(block, bindings=kept, outputs=outputs))
            room -= len(kept)
    body = Body(tuple(blocks), blocks[-1].bindings[-1].var)
    functions = {**step.after.functions, name: replace(function, body=body)}
    return source_step(step.after.with_functions(functions))
