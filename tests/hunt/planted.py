"""Faults to plant in the compiler, to show that the hunt finds them. Each takes a `MonkeyPatch`."""

import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, replace

from explorer import te
from explorer.codegen import arithmetic, bounds
from explorer.ir.graph import MatchCast
from explorer.ir.scalar import Literal
from explorer.ops import OPERATORS, whole
from explorer.passes.memory import static_plan_block_memory as memory
from explorer.passes.simplify import dead_code_elimination, eliminate_common_subexpr
from explorer.schedule.primitives import loops
from explorer.script.printer import scalars

FAULTS = {}


@dataclass(frozen=True)
class Fault:
    """Only a trial that reaches `stage`, of a program that says `needs`, can show it."""

    plant: Callable
    stage: str
    needs: str

    def could_show_in(self, trial):
        stages = [step.name for step in trial.steps] + ["compiled"] * bool(trial.threads)
        return self.stage in stages and self.needs in trial.text


def fault(stage, needs=""):
    return lambda plant: FAULTS.setdefault(plant.__name__, Fault(plant, stage, needs))


def _wrap(patch, owner, name, wrapper):
    """`wrapper` is given the original first."""
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *args: wrapper(original, *args))


@fault("EliminateCommonSubexpr", "inplace")
def cse_merges_what_is_overwritten(patch):
    def obstacle(original, earlier, later, rw, call_only):
        return original(earlier, later, rw, call_only) if rw.effects.of(later) else None

    _wrap(patch, eliminate_common_subexpr, "obstacle", obstacle)


@fault("DeadCodeElimination", "pure=False")
def dce_drops_effects(patch):
    def must_run(original, binding, effects):
        return original(binding, effects) if isinstance(binding.value, MatchCast) else None

    _wrap(patch, dead_code_elimination, "must_run", must_run)


@fault("StaticPlanBlockMemory", "R.function")
def storage_is_reused_one_binding_early(patch):
    def plan(original, tensors, function):
        return original([replace(t, last=t.last - 1) for t in tensors], function)

    _wrap(patch, memory, "plan", plan)


@fault("Reread", " * ")
def printer_omits_parentheses(patch):
    patch.setitem(scalars._PRECEDENCE, "*", scalars._PRECEDENCE["+"])


@fault("Reread", "(-0.0)")
def printer_loses_the_sign_of_zero(patch):
    def write(original, out, literal):
        is_float = isinstance(literal.value, float)
        original(out, Literal(literal.value + 0.0, literal.dtype) if is_float else literal)

    _wrap(patch, scalars, "write_literal", write)


@fault("Schedule", "T.init")
def reorder_ignores_dependences(patch):
    patch.setattr(loops, "_commutes", lambda *_: True)


@fault("Schedule")
def split_forgets_its_guard(patch):
    patch.setattr(loops, "_guarded", lambda body, test: body)


@fault("LegalizeOps", "R.flip")
def flip_always_takes_the_first_axis(patch):
    def compute(original, op, x):
        return original(replace(op, axis=0), x)

    _wrap(patch, OPERATORS["flip"], "compute", compute)


@fault("LegalizeOps", "R.nn.softmax")
def softmax_does_not_subtract_the_maximum(patch):
    def compute(op, data):
        e = whole.elementwise("exp", te.exp, data)
        total = whole.sum(e, [op.axis % data.ndim], True, "total")
        return whole.elementwise("softmax", lambda x, t: (x / t).astype(data.dtype), e, total)

    patch.setattr(OPERATORS["nn.softmax"], "compute", compute)


@fault("LegalizeOps", "R.tanh")
def tanh_is_off_in_the_fifth_digit(patch):
    def compute(original, op, x):
        return whole.elementwise("off", lambda y: y * te.const(1.00002, x.dtype), original(op, x))

    _wrap(patch, OPERATORS["tanh"], "compute", compute)


@fault("compiled", "floordiv")
def floor_division_truncates(patch):
    def divide(original, code, op, *operands):
        return original(code, "/" if op == "//" else op, *operands)

    _wrap(patch, arithmetic, "divide", divide)


@fault("compiled", "T.max(")
def maximum_drops_nan(patch):
    def floating(original, code, op, a, b):
        return code.intrinsic("maxnum", a, b) if op == "max" else original(code, op, a, b)

    _wrap(patch, arithmetic, "_floating", floating)


def kill_the_process_at_a_checked_index():
    """For a worker to run when it starts."""
    bounds._check_here = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
