"""Programs that between them fill every panel of the explorer."""

CONTROL = """
@I.ir_module
class Gate:
    @R.function(pure=False)
    def main(x: R.Tensor(("n", 8), "float32"), w: R.Tensor((8, 16), "float32"), c: R.Tensor((), "bool")):
        n = T.int64()
        a = R.matmul(x, w)
        b = R.matmul(x, w)
        @R.function
        def inner(z: R.Tensor((n, 16), "float32")):
            again = R.matmul(x, w)
            s = R.add(z, again)
            return s
        if c:
            t = R.exp(b)
            y = inner(t)
        else:
            p = R.call_packed("noise", a, ty_args=R.Tensor(("n", 16), "float32"))
            q = R.call_packed("noise", b, ty_args=R.Tensor(("n", 16), "float32"))
            y = R.multiply(p, q)
        u = R.sum(y, axis=0)
        v = R.sum(y, axis=1)
        return (u, v)
"""  # noqa: E501

SIZES = """
@R.function
def main(x: R.Tensor(("n", "d"), "float32"), w: R.Tensor(("k", 16), "float32"), p: R.Tensor(("m", 16), "float32")):
    lv0 = R.matmul(x, w)
    lv1 = R.concat([p, lv0])
    lv2 = R.nn.relu(lv1)
    lv3 = R.reshape(lv2, (-1, 32))
    return lv3
"""  # noqa: E501

MARKUP = '</text><img src=x onerror="window.injected=1">&amp;\\N"]; a -> b; <b>'


def with_markup(text=MARKUP):
    """A program that calls, twice, a function whose name is `text`."""
    call = f'R.call_pure_packed({text!r}, x, ty_args=R.Tensor((2,), "float32"))'
    header = '@R.function\ndef main(x: R.Tensor((2,), "float32")):'
    return f"{header}\n    a = {call}\n    b = {call}\n    return (a, b)\n"


def chain(length):
    """`length` bindings, of which every hundredth repeats the one before it."""
    lines = ["@R.function", 'def main(v0: R.Tensor(("n",), "float32")):']
    for i in range(1, length + 1):
        lines.append(f"    v{i} = R.add(v{i - 1 - (i % 100 == 0)}, v0)")
    return "\n".join([*lines, f"    return v{length}"])
