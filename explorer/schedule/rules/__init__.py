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
    target = target or Target.host()
    decisions = [*inline_stages(sch, target), *tile(sch, target)]
    cases = sch.cases
    for case in reversed(cases):
        if len(cases) > 1:
            sch.work_on(case)
        decisions += [*vectorize(sch, target), *parallelize(sch, target)]
    return decisions
