"""Programs whose lines are worth following, and short ways to ask what the browser would."""

from explorer.widgets.requests import answer

# The tests name these lines by number. The first line of the text is empty.
GATE = """
@R.function
def main(x: R.Tensor(("n", 8), "float32"), w: R.Tensor((8, 16), "float32"), b: R.Tensor((16,), "float32")):
    with R.dataflow():
        lv0 = R.matmul(x, w)  # <b>mine</b>
        lv1 = R.add(lv0, b)
        lv2 = R.matmul(x, w)
        lv3 = R.add(lv2, b)
        dead = R.exp(lv3)
        y = R.nn.softmax(lv3)
        R.output(y)
    return y
"""  # noqa: E501

# Two layers that share one fused kernel, in which `add` is used twice.
LAYERS = """
@R.function
def main(x: R.Tensor((32, 32), "float32"), w: R.Tensor((32, 32), "float32"), b: R.Tensor((32,), "float32")):
    with R.dataflow():
        m1 = R.matmul(x, w)
        a1 = R.add(m1, b)
        c1 = R.add(a1, b)
        m2 = R.matmul(c1, w)
        a2 = R.add(m2, b)
        c2 = R.add(a2, b)
        R.output(c2)
    return c2
"""  # noqa: E501


def ask(trace, op, **arguments):
    reply = answer(trace, op, 0, arguments)
    assert "error" not in reply, reply["error"]
    return reply["result"]


def stop_of(trace, name):
    return (trace.source, *trace.steps).index(trace[name])


def followed(trace, key, picked_at, seen_at):
    """What is selected, and what lights up, at one step for a key that was picked at another."""
    table = ask(trace, "lineage", key=key)
    threads = table["threads"][key]
    thread = [one for one in threads if one["from"] <= stop_of(trace, picked_at)][-1]
    _, selected, relatives = [p for p in thread["at"] if p[0] <= stop_of(trace, seen_at)][-1]
    keys = table["keys"]
    return None if selected is None else keys[selected], {keys[i] for i in relatives}
