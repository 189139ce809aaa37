import itertools
import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import explorer as ex
from explorer.ir.module import Module
from explorer.views.graph import NEIGHBOURHOOD, graph_view, visible_graph
from explorer.views.graph.layout import LayoutError, lay_out, remembered_layout, run_graphviz
from tests.support.widget_programs import CONTROL, MARKUP, chain, with_markup

CSE = [ex.passes.EliminateCommonSubexpr()]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(params=["dot", "wasm"])
def engine(request, monkeypatch):
    if request.param == "dot" and not shutil.which("dot"):
        pytest.skip("there is no dot on PATH")
    monkeypatch.setenv("EXPLORER_LAYOUT", request.param)


@pytest.fixture(scope="module")
def step():
    return ex.explore(CONTROL, CSE)[0]


def test_a_merged_node_points_to_its_survivor_and_its_uses_are_rewired(step):
    graph = visible_graph(step)
    assert {k: p.survivor for k, p in graph.nodes.items() if p.status != "same"} == {
        "main.b": "main.a"
    }
    changes = {(e.tail[5:], e.head[5:], e.status) for e in graph.edges if e.status != "same"}
    assert changes == {
        *((tail, "b", "removed") for tail in "xw"),
        *(("b", head, "removed") for head in "tq"),
        *(("a", head, "rewired") for head in "tq"),
    }
    assert graph.nodes["main.p"].node.shape == "(n, 16) impure"


def test_a_second_use_of_the_survivor_is_an_edge_of_its_own():
    program = chain(1).replace("return v1", "b = R.add(v0, v0)\n    c = R.add(v1, b)\n    return c")
    edges = visible_graph(ex.explore(program, CSE)[0]).edges
    assert sorted(e.status for e in edges if (e.tail, e.head) == ("main.v1", "main.c")) == [
        "rewired",
        "same",
    ]


def test_nodes_lie_apart_below_their_inputs_and_inside_their_groups(step, engine):
    graph = visible_graph(step)
    layout = lay_out(graph)
    assert layout.groups.keys() == {"main.inner/body", "main.y/then", "main.y/else"}
    for a, b in itertools.combinations(layout.nodes.values(), 2):
        apart = a.centre - b.centre
        assert (
            2 * abs(apart.real) >= a.width + b.width or 2 * abs(apart.imag) >= a.height + b.height
        )
    for edge in graph.edges:
        tail, head = layout.nodes[edge.tail], layout.nodes[edge.head]
        assert tail.centre.imag < layout.routes[edge][-1].imag <= head.centre.imag + head.height / 2
    for key, pair in graph.nodes.items():
        if group := layout.groups.get(pair.node.group):
            apart = layout.nodes[key].centre - group.centre
            assert 2 * abs(apart.real) < group.width and 2 * abs(apart.imag) < group.height


@pytest.mark.parametrize("text", [MARKUP, "<b>x</b>", 'a\\"', "\\", "]]>&lt;", "\0\x1b\n", "名前"])
def test_text_stays_text_in_dot_svg_and_html(engine, text):
    function = ex.parse(with_markup(text))["main"]
    trace = ex.explore(Module({text: replace(function, name=text, attrs={})}, name=text), CSE)
    pane = trace[0].graph

    parsed = json.loads(run_graphviz(pane.source))
    assert (len(parsed["objects"]), len(parsed["edges"])) == (4, 5)

    svg = ElementTree.fromstring(pane.svg())
    drawn = {"svg", "style", "g", "title", "rect", "text", "tspan", "path", "polygon"}
    assert {element.tag.removeprefix(SVG) for element in svg.iter()} <= drawn
    if text.isprintable():
        assert f'a "{text}" (2,)' in [title.text for title in svg.iter(f"{SVG}title")]

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    for widget in (trace.widget(), trace[0].diff, trace[0].shapes):
        parser.feed(widget.static_html())
    assert {tag for tag, _ in tags} == {"div", "span", "b", "table", "tr", "td", "img"}
    assert [attributes["src"][:5] for tag, attributes in tags if tag == "img"] == ["data:"]


def test_a_large_graph_shows_the_neighbourhood_of_the_selection(engine):
    step = ex.explore(chain(1000), CSE)[0]
    assert "main.v100" in visible_graph(step).nodes
    near = visible_graph(step, "main.v700").nodes
    assert len(near) == NEIGHBOURHOOD and {"main.v699", "main.v700", "main.v701"} <= near.keys()
    assert graph_view(step, "main.v700")["note"].startswith("40 of 1,002 nodes")


def test_an_engine_reports_a_failure_and_works_afterwards(engine):
    with pytest.raises(LayoutError, match="could not lay out"):
        run_graphviz("digraph {")
    assert json.loads(run_graphviz("digraph { a }"))["objects"][0]["name"] == "a"


def test_without_a_layout_the_view_says_why(step, monkeypatch):
    remembered_layout.cache_clear()
    monkeypatch.setenv("EXPLORER_LAYOUT", "dot")
    monkeypatch.setenv("PATH", "")
    view = graph_view(step)
    assert view["svg"] is None and "could not lay out" in view["note"]
    monkeypatch.delenv("EXPLORER_LAYOUT")
    assert graph_view(step)["svg"].startswith("<svg")
