"""Attention that was given an axis of heads only to suit the operator becomes one kernel."""

import numpy as np
import pytest

import explorer as ex
from explorer.passes import LegalizeOps
from tests.support.programs import floats, graph, tensor


def wrapped(axes, bias_axes=None, options="", dropped=None):
    steps = [f"{x}1 = R.expand_dims({x}, {axes})" for x in "qkv"]
    bias = f", R.expand_dims(m, {bias_axes})" if bias_axes else ""
    name = "attention_bias" if bias else "attention"
    call = f"a = R.nn.{name}(q1, k1, v1{bias}, {options})"
    return [*steps, call, f"y = R.squeeze(a, {dropped or axes})"]


def lowered(steps, result="y", declared=None, dtype="float32", **shapes):
    """The kernels that are called, once the values are found to be the interpreter's."""
    types = shapes | (declared or {})
    params = ", ".join(f"{name}: {tensor(*shape, dtype=dtype)}" for name, shape in types.items())
    module = graph(params, *steps, f"return {result}")
    arrays = [floats(*shape).astype(dtype) * (1 + at) for at, shape in enumerate(shapes.values())]
    wanted, tolerance = ex.interpret(module, *arrays), 1e-2 if dtype == "float16" else 1e-4
    for passes in (None, [LegalizeOps()]):
        actual = ex.compile(module, passes=passes)["main"](*arrays)
        for a, w in zip(*(x if type(x) is tuple else [x] for x in (actual, wanted)), strict=True):
            assert (a.shape, a.dtype) == (w.shape, w.dtype)
            np.testing.assert_allclose(a, w, rtol=tolerance, atol=tolerance)
    return [binding.value.args[0].name for binding in LegalizeOps()(module)["main"].bindings]


BATCHED = {"q": (2, 4, 6), "k": (2, 5, 6), "v": (2, 5, 3)}
SINGLE = {"q": (4, 6), "k": (5, 6), "v": (5, 3)}


@pytest.mark.parametrize(
    ("steps", "shapes"),
    [
        (wrapped([2], options='causal_mask="BottomRight", window_size=2'), BATCHED),
        (wrapped([2], [1], "scale=0.3"), BATCHED | {"m": (2, 1, 5)}),
        (wrapped([2], [0, 1]), BATCHED | {"m": (4, 5), "dtype": "float16"}),
        (wrapped([0, 2], [0, 1, 2]), SINGLE | {"m": (5,)}),
        (wrapped([0, 2]), SINGLE | {"k": (0, 6), "v": (0, 3)}),
    ],
)
def test_it_is_one_kernel(steps, shapes):
    assert lowered(steps, **shapes) == ["attention"]


def test_an_operand_that_is_read_elsewhere_is_still_made():
    assert lowered(wrapped([2]), "(y, k1)", **BATCHED) == ["expand_dims", "attention"]


@pytest.mark.parametrize(
    ("steps", "result", "shapes"),
    [
        (wrapped([2]), "(y, a)", BATCHED),
        (wrapped([0]), "y", dict.fromkeys("qkv", (4, 2, 3))),
        (wrapped([2], [0]), "y", BATCHED | {"m": (1, 4, 5)}),
        (wrapped([0, 2], dropped=[2]), "y", SINGLE),
    ],
)
def test_anything_else_is_lowered_one_by_one(steps, result, shapes):
    assert "squeeze" in lowered(steps, result, **shapes)


def test_sizes_are_still_checked():
    sizes = {"q": ("b", "s", 6), "k": ("b", "t", 6), "v": ("b", "u", 3)}
    assert lowered(wrapped([2]), declared=sizes, **BATCHED) == ["attention"]
    params = ", ".join(f"{name}: {tensor(*shape)}" for name, shape in sizes.items())
    run = ex.compile(graph(params, *wrapped([2]), "return y"), passes=[])["main"]
    with pytest.raises(ex.RunError, match=r"R\.nn\.attention.*t = 5"):
        run(floats(2, 4, 6), floats(2, 5, 6), floats(2, 7, 3))
