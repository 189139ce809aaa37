"""Short ways to write the programs that tests need."""

from pathlib import Path

import numpy as np

import explorer as ex
from explorer.ir import Call, Constant
from explorer.ir.walk import leaves

ROOT = Path(__file__).parents[2]


def graph(params, *lines, pure=True, kernels=""):
    """A module whose `main` has these parameters and lines."""
    body = "".join(f"\n        {line}" for line in lines)
    return ex.parse(
        f"@I.ir_module\nclass Module:\n{kernels}\n"
        f"    @R.function(pure={pure})\n    def main({params}):\n        cls = Module{body}\n"
    )


def tensor(*shape, dtype="float32"):
    return f"R.Tensor({shape!r}, {dtype!r})"


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def apply(module, *passes):
    for transform in passes:
        module = transform(module)
    return module


def operators_of(module):
    """The names of what `main` calls, in order."""
    return [b.value.callee.name for b in module["main"].bindings if isinstance(b.value, Call)]


def constants_in(module):
    operands = (x for binding in module["main"].bindings for x in leaves(binding.value))
    return [x for x in operands if isinstance(x, Constant)]


def interpreted(module, *args):
    return ex.interpret(module, *args)


def unoptimised(module, *args):
    return ex.explore(module, passes=[]).source.run(*args)


def compiled(module, *args):
    return ex.compile(module)(*args)


RUNNERS = (interpreted, unoptimised, compiled)
