"""A user's pass that goes wrong is blamed at their own line, and the steps before it stay."""

import json

import pytest

import explorer as ex
from explorer.views.rail import rail_view
from tests.support.widget_programs import SIZES

CSE = ex.passes.EliminateCommonSubexpr()


def lookup(table):
    return table["é"] + 1  # here


def plain_raises(module):
    return lookup({})


@ex.graph_pass
def graph_raises(rw):
    for binding in rw.bindings():
        binding.value.no_such_part  # here  # noqa: B018


def raises_in_a_library(module):
    json.loads("{")  # here


def recurses(module):
    return recurses(module)  # here


def asks_for_too_much(module):
    return module["absent"]  # here


@ex.graph_pass
def misuses_the_rewriter(rw):
    for binding in rw.bindings():
        rw.replace(binding, 3, "Why not?")  # here


@ex.graph_pass
def erases_what_is_used(rw):  # here
    rw.erase(next(rw.bindings()), "It looked unused.")


def forgets_to_return(module):  # here
    pass


@pytest.mark.parametrize(
    ("broken", "message", "marked"),
    [
        (plain_raises, "plain_raises raised KeyError: 'é'", 'table["é"]'),
        (graph_raises, "graph_raises raised AttributeError", "binding.value.no_such_part"),
        (raises_in_a_library, "JSONDecodeError", 'json.loads("{")'),
        (recurses, "RecursionError", "recurses(module)"),
        (asks_for_too_much, "asks_for_too_much: The module has no", 'module["absent"]'),
        (misuses_the_rewriter, "Expected a graph value", 'rw.replace(binding, 3, "Why not?")'),
        (erases_what_is_used, "ill-formed", "def erases_what_is_used(rw):  # here"),
        (forgets_to_return, "returned NoneType", "def forgets_to_return(module):  # here"),
    ],
    ids=lambda value: getattr(value, "__name__", getattr(value, "name", "")),
)
def test_the_error_points_at_the_users_line(broken, message, marked):
    with pytest.raises(ex.PassError, match=message) as caught:
        ex.explore(SIZES, [CSE, broken, CSE])
    error = caught.value
    spans = [error.span, *(span for _, span in error.notes)]
    (span,) = (span for span in spans if span and span.source.name == __file__)
    line = span.source.lines[span.line - 1]
    assert "# here" in line and line[span.column : span.end_column] == marked

    assert [step.label for step in error.trace] == ["CSE"] and error.trace.failure is error
    failure = rail_view(error.trace)["failure"]
    assert failure["skipped"] == 1 and marked in failure["places"]


def test_the_original_exception_is_the_cause():
    with pytest.raises(ex.PassError) as caught:
        ex.explore(SIZES, plain_raises)
    assert isinstance(caught.value.__cause__, KeyError)


def test_an_interrupt_is_not_blamed_on_the_pass():
    def interrupted(module):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ex.explore(SIZES, interrupted)
