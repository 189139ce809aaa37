"""What a seed stands for."""

import random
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
_TURNS = (
    "graphs",
    "flow",
    "stages",
    "graphs",
    "loops",
    "stages",
    "graphs",
    "flow",
    "loops",
    "stages",
)
_SHARE_FOR_TVM = 0.02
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


def random_trial(seed):
    rng, family = random.Random(seed), family_of(seed)
    steps, inputs = random_steps(rng, family), random_inputs(rng)
    threads, asks_tvm = rng.choice([1, 2]), rng.random() < _SHARE_FOR_TVM
    if family == "flow" and rng.random() > _SHARE_OF_FLOW_COMPILED:
        threads = None
    return Trial(FAMILIES[family](rng), steps, inputs, threads, asks_tvm)
