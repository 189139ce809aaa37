"""From a run that went wrong to an account that its author can act on."""

from contextlib import suppress
from dataclasses import dataclass, replace

from explorer.interpreter.fuel import TooCostlyError
from explorer.pipeline.step import Step
from explorer.pipeline.verify.blame import first_difference, source_span
from explorer.pipeline.verify.engines import Engine
from explorer.pipeline.verify.observe import Case
from explorer.pipeline.verify.reference import Difference, Reference
from explorer.pipeline.verify.report import Finding
from explorer.pipeline.verify.shrink import shrink
from explorer.pipeline.verify.suite import Suite

_ATTEMPTS, _SHRINKING_WORK = 80, 2e8  # one attempt is some two dozen runs of the reference
_FUEL = 6000


@dataclass
class Fault:
    """`engine` ran the case of `reference`, and got it wrong."""

    suite: Suite
    engine: Engine
    reference: Reference
    difference: Difference

    def adopt(self, case: Case) -> bool:
        """Whether `case` shows the same kind of fault. If so, it is the case from now on."""
        work, is_tame = 2 * self.reference.work + 1e8, self.reference.native is not None
        try:
            reference = self.suite.reference(case, work, is_tame)
            seen = self.engine.observer(reference, _FUEL).observe(self.suite.for_step(case))
        except TooCostlyError:
            return False
        difference = None if reference.is_undefined else reference.difference(seen)
        if difference is None or difference.kind != self.difference.kind:
            return False
        self.reference, self.difference = reference, difference
        return True


def explained(fault: Fault, step: Step, right: tuple[Engine, Suite], effort: float) -> Finding:
    """The step's bindings are compared with those of the latest program that was `right`."""
    attempts = min(_ATTEMPTS, 2 + int(effort * _SHRINKING_WORK / (fault.reference.work + 1)))
    case = shrink(fault.suite, fault.reference.case, fault.adopt, attempts)
    reference, found, own_case = fault.reference, fault.difference, fault.suite.for_step(case)

    words = found.words
    with suppress(TooCostlyError):
        interpreter = Engine(step.after).observer(reference, _FUEL)
        if fault.engine.native and not reference.difference(interpreter.observe(own_case)):
            words += " Only compiled code shows this, so the fault may lie in the back end."
    finding = Finding(found.kind, words, case.entry, inputs=case.inputs, sizes=case.sizes)

    engine, suite = right
    earlier = Reference(
        engine.module, suite.for_step(case), suite.effectful, engine.native, script=reference.script
    )
    place = first_difference(earlier, fault.engine.observer(reference), own_case, found)
    if place is None:
        return finding
    return replace(
        finding,
        binding=place.name,
        span=source_span(place, suite.source),
        detail="" if place.words.partition(" ")[2] in words else place.words,
        node=place.binding.id if place.binding else None,
    )
