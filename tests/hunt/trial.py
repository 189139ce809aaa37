"""What a seed stands for."""

import random
import re
from dataclasses import dataclass

from tests.hunt.flow import flow_program
from tests.hunt.graphs import graph_program
from tests.hunt.inputs import random_inputs
from tests.hunt.loops import loops_program
from tests.hunt.stages import stages_program
from tests.hunt.steps import random_steps

FAMILIES = {
    "flow": flow_program,
    "graphs": graph_program,
    "loops": loops_program,
    "stages": stages_program,
}
_TURNS = ("graphs", "flow", "stages", "loops") * 2 + ("graphs", "stages")
_GROWS_FAST = re.compile(r"call_tir|\((\w+, )*([nm], (\w+, )*){3}")  # loops in Python, or a cube
SHARE_FOR_TVM = 0.25
_SHARE_OF_FLOW_COMPILED = 0.3  # its kernels are the simplest, and many


@dataclass(frozen=True)
class Trial:
    """A program, the steps to take it through, and the inputs to run it on."""

    text: str
    steps: tuple
    inputs: tuple
    threads: int | None = 1  # None: it is not compiled
    asks_tvm: bool = False
    is_thorough: bool = False  # every step gets every input, so the first wrong one is blamed


def family_of(seed):
    return _TURNS[seed % len(_TURNS)]


def random_trial(seed, share_for_tvm=SHARE_FOR_TVM):
    rng, family = random.Random(seed), family_of(seed)
    text, steps = FAMILIES[family](rng), random_steps(rng, family)
    inputs = random_inputs(rng, family == "graphs" and not _GROWS_FAST.search(text))
    threads, asks_tvm = rng.choice([1, 2]), rng.random() < share_for_tvm
    if family == "flow" and rng.random() > _SHARE_OF_FLOW_COMPILED:
        threads = None
    return Trial(text, steps, inputs, threads, asks_tvm)
