"""Asking for a view as the widget's front end does."""

import json

from explorer.widgets.requests import answer


def ask(trace, op, stop=0, **arguments):
    """The result as the browser gets it, through JSON."""
    reply = answer(trace, op, stop, arguments)
    assert "error" not in reply, reply["error"]
    return json.loads(json.dumps(reply["result"], allow_nan=False))
