"""Working tables are replayed as the pass had them. Searching and filtering see everything."""

import pytest

import explorer as ex
from explorer.pipeline.playback import Playback
from tests.support.asking import ask
from tests.support.random_programs import random_program
from tests.support.widget_programs import CONTROL, chain

CSE, DCE = ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()


def tables(step):
    playback = Playback(step)
    (table,) = playback.tables
    held = (playback.held_at(now, table) for now in range(len(playback.moments)))
    return [" ".join(str(entry.name) for entry in entries) for entries in held]


def test_available_values_expire_with_their_branch():
    assert tables(ex.explore(CONTROL, CSE)[0]) == [
        "a",
        "a b",
        "a b again",
        "a b again s",
        "a b inner",
        "a b inner t",
        "a b inner t y_then",
        "a b inner p",
        "a b inner q",  # an impure repeat takes the place of the first
        "a b inner q y_else",
        "a b inner y",
        "a b inner y u",
        "a b inner y u v",
    ]


def test_the_live_set_grows_backwards_and_the_dead_binding_is_decided_on_the_way():
    trace = ex.explore(
        """
@R.function
def main(x: R.Tensor((2,), "float32")):
    a = R.exp(x)
    dead = R.negative(x)
    y = R.add(a, a)
    return y
""",
        DCE,
    )
    assert tables(trace[0]) == ["y", "y a", "y a", "y a x"]
    moments = ask(trace, "play", 1)["moments"]
    assert [m["key"] for m in moments] == ["main.return", "main.y", "main.dead", "main.a"]
    assert [m["remark"] and m["remark"]["verdict"] for m in moments] == [
        None,
        None,
        "removed",
        None,
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_replay_of_a_users_table_is_what_the_pass_could_see(seed):
    seen = []

    @ex.graph_pass
    def remember(rw):
        table, added = rw.scoped_table(), []
        for binding in rw.bindings():
            table.add(binding.id, binding)
            added.append((rw.function_name, binding))
            here = (b.var for name, b in added[:-1] if name == rw.function_name)
            seen.append({var for var in here if var in rw.scope} | {binding.var})

    playback = Playback(ex.explore(random_program(seed).text, remember)[0])
    held = [playback.held_at(now, "Table") for now in range(len(playback.moments))]
    assert [{entry.name for entry in entries} for entries in held] == seen
    assert playback.sizes["Table"] == [*map(len, held)]


@pytest.mark.parametrize("seed", range(3))
def test_every_pass_plays_each_of_its_remarks_once_on_a_line(seed):
    trace = ex.explore(random_program(seed, size=6).text)
    for stop, step in enumerate(trace, 1):
        first = ask(trace, "play", stop)
        pages = [
            ask(trace, "play", stop, start=at) for at in range(0, first["total"], first["page"])
        ]
        played = [(m, page["listings"]) for page in pages for m in page["moments"]]
        numbers = [m["remark"]["number"] for m, _ in played if m["remark"]]
        assert sorted(numbers) == [*range(1, len(step.remarks) + 1)]
        assert all(str(m["line"]) in listings[m["listing"]]["lines"] for m, listings in played)


def test_the_journal_is_linear_and_a_late_page_is_small():
    trace = ex.explore(chain(1000), CSE)
    assert len(trace[0].journal) < 2.1 * 1000
    page = ask(trace, "play", 1, start=800)
    assert len(page["entries"]) < 300 and page["moments"][-1]["sizes"] == [1000]
    last = page["moments"][-1]
    assert [page["entries"][str(number)]["name"] for number in last["found"]] == ["v999"]


def test_search_and_the_index_of_remarks_cover_what_is_not_loaded():
    trace = ex.explore(chain(1000), CSE)
    (listing,) = ask(trace, "search", 1)
    assert [text for key, text in listing["lines"] if key == "main.v900"] == [
        "v900 = R.add(v898, v0)",
        "v900 = v899",
    ]
    index = ask(trace, "remark_index", 1)
    assert [entry["key"] for entry in index] == [f"main.v{i}" for i in range(100, 1001, 100)]


def test_a_function_knows_the_stops_that_change_it():
    trace = ex.explore(chain(100), [DCE, ex.passes.InferShapes(), ex.passes.LegalizeOps()])
    assert ask(trace, "functions", 0) == [
        {"name": "main", "first": 0, "last": 3, "changed": [1, 3]},
        {"name": "add", "first": 3, "last": 3, "changed": [3]},
    ]
