"""A slice of the hunt, and proof that it finds what there is to find."""

import contextlib
from dataclasses import replace

import pytest

from tests.hunt import peer
from tests.hunt.checks import check
from tests.hunt.hunter import Hunter, report
from tests.hunt.planted import FAULTS, kill_the_process_at_a_checked_index
from tests.hunt.trial import random_trial
from tests.hunt.worker import Worker
from tests.support.sweeps import sampled, seeds

QUICK_FAULTS = [
    "dce_drops_effects",
    "printer_loses_the_sign_of_zero",
    "split_forgets_its_guard",
    "flip_always_takes_the_first_axis",
    "floor_division_truncates",
]


@pytest.mark.parametrize("tens", seeds(4, 100))
def test_a_slice(tens):
    for seed in range(10 * tens, 10 * tens + 10):
        finding, counts = check(trial := random_trial(seed, share_for_tvm=0))
        assert finding is None, f"Seed {seed}, {report(trial, finding)}"
        assert counts["round trips"] or counts["programs that fail on every input"]


def first_finding(fault):
    """Counting from seed 0. Programs that cannot show the fault are skipped, to save time."""
    for seed in range(5000):
        if fault.could_show_in(trial := random_trial(seed, share_for_tvm=0)) and (
            finding := check(trial)[0]
        ):
            return seed, trial, finding
    raise AssertionError("The hunt did not find it.")


@pytest.mark.parametrize("name", sampled(FAULTS, QUICK_FAULTS))
def test_a_planted_fault_is_found_and_shrunk(name):
    with pytest.MonkeyPatch.context() as patch:
        FAULTS[name].plant(patch)
        seed, trial, finding = first_finding(FAULTS[name])
        small, finding = Hunter().shrunk(trial, finding, attempts=200)
    lines = [line for line in small.text.splitlines() if line.strip()]
    print(f"{name}: seed {seed}, {len(lines)} lines\n{report(small, finding)}")
    assert len(small.text) < len(trial.text) and len(lines) <= 25
    assert len(small.steps) <= 4 and len(small.inputs) == 1
    assert check(small)[0] is None, "The fault that was found is not the planted one."


def test_a_crash_is_a_finding_and_the_hunt_goes_on():
    with contextlib.closing(Worker(prepare=kill_the_process_at_a_checked_index)) as worker:
        hunter = Hunter(worker)
        finding = next(filter(None, map(hunter.hunt, range(3, 2000, 10))))
        assert (finding.stage, finding.kind) == ("process", "crash")
        assert hunter.call(abs, -1) == 1


def test_a_hang_is_a_finding():
    with contextlib.closing(Worker(seconds=0.1)) as worker:
        finding, _ = Hunter(worker).call(sum, range(10**12))
    assert finding.kind == "hang"


def test_tvm_is_asked_about_a_good_share():
    trials = [*map(random_trial, range(200))]
    assert sum(trial.asks_tvm and peer.applies(trial.text) for trial in trials) >= 20


def test_tvm_is_compared():
    trial = replace(random_trial(2), steps=(), threads=None, asks_tvm=True)
    finding, counts = check(trial)
    assert finding is None and any(name.startswith("TVM's runs") for name in counts)
