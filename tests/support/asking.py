"""Asking for a view as the widget's front end does."""

import json

from explorer.widgets.requests import answer


def ask(trace, op, stop=0, **arguments):
    return result_of(answer(trace, op, stop, arguments))


def result_of(reply):
    """The result as the browser gets it, through JSON."""
    assert "error" not in reply, reply["error"]
    return json.loads(json.dumps(reply["result"], allow_nan=False))
