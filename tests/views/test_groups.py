"""A model's graph, grouped by layer."""

import random
from itertools import pairwise

import pytest

import explorer as ex
from explorer.views.graph import graph_view, visible_graph, whole_graph
from explorer.views.graph.groups import ancestors
from tests.support.layered_model import layered_model
from tests.support.widget_programs import chain


@pytest.fixture(scope="module")
def trace():
    return ex.explore(layered_model())


def closed(graph):
    return [pair.node.name for pair in graph.nodes.values() if pair.node.kind == "group"]


def test_a_model_starts_as_a_chain_of_layers(trace):
    graph = visible_graph(trace.source)
    assert closed(graph) == [f"layer.{n}" for n in range(4)]
    names = [(graph.nodes[e.tail].node.name, graph.nodes[e.head].node.name) for e in graph.edges]
    chain = ["x", *closed(graph), "return"]
    assert names == [*pairwise(chain)]


def test_layers_survive_every_pass(trace):
    for step in trace:
        groups = whole_graph(step, "main").groups
        assert {f"main./encoder/layer.{n}" for n in range(4)} <= groups.keys(), step.name


def test_the_selection_opens_the_groups_around_it(trace):
    key = f"main.{trace.source.after['main'].bindings[14].var.name}"
    graph = visible_graph(trace.source, key)
    labels = [graph.groups[group].label for group in ancestors(graph, key)]
    assert labels == ["query", "attention", "layer.1", "encoder"]
    assert closed(graph) == ["layer.0", "key", "output", "layer.2", "layer.3"]


@pytest.mark.parametrize("seed", range(20))
def test_any_folding_keeps_each_node_once_and_each_dependence(trace, seed):
    rng = random.Random(seed)
    step = rng.choice([step for step in trace if step.changed])
    whole = whole_graph(step, "main")
    opened = ["main", *(key for key in whole.groups if rng.random() < 0.7)]
    graph = visible_graph(step, "main", opened)
    places = [(k, key) for key, pair in graph.nodes.items() for k in pair.node.members or [key]]
    assert sorted(key for key, _ in places) == sorted(whole.nodes)
    home = dict(places)
    crossing = {(home[e.tail], home[e.head]) for e in whole.edges if home[e.tail] != home[e.head]}
    assert {(edge.tail, edge.head) for edge in graph.edges} == crossing
    if seed < 4:
        assert graph_view(step, "main", opened)["svg"]


def test_the_branches_of_a_large_function_close():
    def branch(name):
        lines = [f"{name}{i + 1} = R.exp({f'{name}{i}' if i else 'x'})" for i in range(70)]
        return "".join(f"        {line}\n" for line in [*lines, f"y = R.exp({name}70)"])

    header = '@R.function\ndef main(x: R.Tensor((2,), "float32"), c: R.Tensor((), "bool")):\n'
    text = f"{header}    if c:\n{branch('a')}    else:\n{branch('b')}    return y"
    assert closed(visible_graph(ex.explore(text, []).source)) == ["then", "else"]


def test_a_neighbourhood_says_which_edges_it_leaves_out():
    step = ex.explore(chain(200), []).source
    graph = visible_graph(step, "main.v50")
    assert [edge.head for edge in graph.edges if edge.tail == "main.v0"] == ["main.v50"]
    assert "Most uses of v0 are not drawn" in graph_view(step, "main.v50")["note"]
