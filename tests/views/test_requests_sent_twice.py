"""The page repeats a request that goes unanswered."""

import explorer as ex
from tests.support.programs import graph, tensor


def test_a_repeated_request_is_answered_again_but_runs_once():
    calls, sent = [], []
    ex.register_func("test.count", lambda x: calls.append(1) or x)
    line = f"return R.call_packed('test.count', x, ty_args={tensor(2)})"
    widget = ex.explore(graph(f"x: {tensor(2)}", line, pure=False), []).widget()
    widget.send = sent.append
    request = {"id": "a-1", "op": "run", "stop": 0, "arguments": {"sizes": {}, "seed": 0}}

    widget._handle_custom_msg(request, [])
    once = len(calls)
    widget._handle_custom_msg(request, [])
    assert once > 0 and len(calls) == once
    assert sent[0] == sent[1] and "result" in sent[0]
