"""The whole default pipeline against the interpreter, on seeded random graphs."""

import pytest

import explorer as ex
from tests.support.compare import assert_close
from tests.support.random_graphs import RandomGraph
from tests.support.sweeps import seeds


@pytest.mark.parametrize("seed", seeds(4, 60))
def test_compiled_graphs_agree_with_the_interpreter(seed):
    graph = RandomGraph(seed)
    module = ex.parse(graph.text)
    executable = ex.compile(module)
    cases = [(13, 9, False), (13, 9, True), (1, 2, True), (0, 3, False), (2, 0, False)]
    # All run before any is checked, so a result that shares memory with a later call shows.
    results = [executable(*graph.inputs(*case)) for case in cases]
    for case, result in zip(cases, results, strict=True):
        assert_close(result, ex.interpret(module, *graph.inputs(*case)))


@pytest.mark.parametrize("seed", seeds(1, 10))
def test_every_step_keeps_the_result(seed):
    graph = RandomGraph(100 + seed, size=6)
    trace = ex.explore(graph.text)
    expected = ex.interpret(trace[0].before, *graph.inputs(3, 2, special=True))
    for step in trace:
        if step.changed:
            assert_close(step.run(*graph.inputs(3, 2, special=True)), expected)
