"""The default schedules. A rule looks at a kernel, calls primitives, and yields its decisions."""

from explorer.schedule.rules.base import Decision, Rule, Target
from explorer.schedule.rules.inline import inline_stages
from explorer.schedule.rules.parallelize import parallelize
from explorer.schedule.rules.tile import tile
from explorer.schedule.rules.vectorize import vectorize
from explorer.schedule.schedule import Schedule

__all__ = [
    "Decision",
    "Rule",
    "Target",
    "apply_default_rules",
    "inline_stages",
    "parallelize",
    "tile",
    "vectorize",
]


def apply_default_rules(sch: Schedule, target: Target | None = None) -> list[Decision]:
    """What the default pipeline does to a kernel, with every primitive left in `sch.trace`."""
    rules: list[Rule] = [inline_stages, tile, vectorize, parallelize]
    return [decision for rule in rules for decision in rule(sch, target or Target.host())]
