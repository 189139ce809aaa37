"""Running seeds, and turning a failure into a small report."""

import contextlib
import re
import time
from collections import Counter
from dataclasses import replace

import numpy as np

import explorer as ex
from tests.hunt.checks import Finding, check
from tests.hunt.shrink import shrink
from tests.hunt.trial import family_of, random_trial
from tests.hunt.worker import Died


class Hunter:
    """Without a `worker`, trials run in this process, and a crash ends the hunt."""

    def __init__(self, worker=None):
        self.worker, self.counts = worker, Counter()

    def call(self, function, *args):
        try:
            return self.worker.call(function, *args) if self.worker else function(*args)
        except Died as died:
            return Finding("process", died.args[0], "The process died."), Counter()

    def hunt(self, seed, share_for_tvm=0):
        """The finding for one seed, or None."""
        finding, counts = self.call(_check_seed, seed, share_for_tvm)
        self.counts.update(counts)
        self.counts.update(["programs", f"programs: {family_of(seed)}"])
        return finding

    def shrunk(self, trial, finding, attempts=1500):
        """A smaller trial that fails in the same way, and its finding."""
        trial = replace(trial, asks_tvm=finding.stage == "TVM", is_thorough=True)
        finding = self.call(check, trial)[0] or finding
        was_sound = self.call(_is_sound, trial) is True

        def still_fails(candidate):
            nonlocal finding
            found, _ = self.call(check, candidate)
            if found is None or _signature(found) != _signature(finding):
                return False
            if was_sound and self.call(_is_sound, candidate) is False:
                return False
            finding = found
            return True

        return shrink(trial, still_fails, attempts), finding


def _check_seed(seed, share_for_tvm):
    start = time.process_time()
    finding, counts = check(random_trial(seed, share_for_tvm))
    counts["milliseconds"] = round(1000 * (time.process_time() - start))
    return finding, counts


def _signature(finding):
    """A refusal must keep its reason, or else any ill-formed program would do."""
    reason = re.sub(r"`.*?`|\d+", "", finding.words)[:24] if finding.kind == "refusal" else ""
    return finding.stage, finding.kind, reason


def _is_sound(trial):
    """Removing a statement can leave memory unwritten or a loop racy, and so no right answer."""
    with contextlib.suppress(ex.ExplorerError):
        module = ex.parse(trial.text)
        arguments = trial.inputs[0].arguments(module).values()
        return ex.explore(module, []).verify(*arguments).source.status != "wrong"
    return True


def report(trial, finding):
    parts = [f"{finding.stage}: {finding.kind}. {finding.words}", trial.text]
    parts += ["\n".join(finding.log or map(str, trial.steps))]
    with contextlib.suppress(ex.ExplorerError), np.printoptions(threshold=200):
        for inputs in trial.inputs:
            arguments = inputs.arguments(ex.parse(trial.text))
            parts.append("\n".join(f"{name} = {value!r}" for name, value in arguments.items()))
    return "\n\n".join(parts)
