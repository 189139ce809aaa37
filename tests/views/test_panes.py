import pytest

import explorer as ex
from tests.support.widget_programs import CONTROL


@pytest.fixture(scope="module")
def trace():
    return ex.explore(CONTROL)


def test_each_pane_opens_where_it_has_most_to_show(trace):
    opens = {name: trace.pane(name).shown.label for name in ("diff", "graph", "shapes", "memory")}
    assert opens == {"diff": "CSE", "graph": "CSE", "shapes": "Source", "memory": "Memory"}
    assert trace.pane("loops", "Tile").shown is trace["Tile"]
    assert trace.pane("run", 0).shown is trace[0]


def test_a_pane_opens_at_the_native_code_by_name(trace):
    stops = [trace.pane("code", name).step for name in ("LLVM", "Assembly")]
    assert stops == [len(trace) + 1, len(trace) + 2]


def test_a_graph_pane_exports_the_step_that_it_shows(trace):
    pane = trace.pane("graph")
    assert pane.source == trace["CSE"].graph.source
    pane.step = "LegalizeOps"
    assert pane.svg() == trace["LegalizeOps"].graph.svg() != trace["CSE"].graph.svg()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["grpah"], "The panes are diff, graph"), (["diff", "Nope"], "No step")],
)
def test_a_wrong_name_is_a_clear_error(trace, arguments, words):
    with pytest.raises(ex.ExplorerError, match=words):
        trace.pane(*arguments)
