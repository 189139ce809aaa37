"""The passes that real models call for: what they rewrite, what they decline, and the values."""

import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.graph import Constant
from explorer.passes import FoldBatchNorm, FoldTransposes, MergeParallelMatmuls, RecognizeAttention
from tests.support.passes import BUMP, causes, main, module

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype("float32")


def program(body, inputs, members=(), **constants):
    params = ", ".join(f'{n}: R.Tensor({x.shape}, "{x.dtype}")' for n, x in inputs.items())
    names = {name: Constant(array) for name, array in constants.items()}
    return ex.parse(module([*members, main(body, params)]), names=names)


def apply(passes, source, inputs):
    """The operators that are left and the remarks, once the values are found to be the same."""
    trace = ex.explore(source, passes)
    expected, actual = (
        ex.interpret(m, *(x.copy() for x in inputs.values())) for m in (source, trace[-1].after)
    )
    for a, e in zip(*(v if isinstance(v, tuple) else [v] for v in (actual, expected)), strict=True):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        np.testing.assert_allclose(a, e, rtol=1e-4, atol=1e-4)
    calls = [b.value for b in trace[-1].after["main"].bindings if hasattr(b.value, "callee")]
    said = [cause.split(": ")[1] for step in trace for cause in causes(step)]
    return [call.callee.name for call in calls], [cause for cause in said if cause != "unused"]


def statistics(channels):
    return {
        **{name: normal(channels) for name in ("gamma", "beta", "mean")},
        "var": np.abs(normal(channels)) + 0.1,
    }


def normed(layer, axis=1, options="training=False", result="t[0]"):
    norm = f"R.nn.batch_norm(c, gamma, beta, mean, var, axis={axis}, {options})"
    return f"c = {layer}\nt = {norm}\ny = {result}\nreturn y"


@pytest.mark.parametrize(
    ("layer", "x", "w", "axis", "options"),
    [
        ("R.nn.conv2d(x, w, padding=1)", (2, 3, 5, 5), (4, 3, 3, 3), 1, ""),
        ("R.nn.conv2d(x, w, groups=2)", (1, 4, 4, 4), (4, 2, 1, 1), -3, "center=False"),
        (
            "R.nn.conv2d(x, w) + R.reshape(b, (4, 1, 1))",
            (1, 4, 4, 4),
            (4, 4, 1, 1),
            1,
            "epsilon=1.",
        ),
        ('R.nn.conv1d(x, w, data_layout="NWC", kernel_layout="WIO")', (2, 4, 4), (1, 4, 4), 2, ""),
        ("b + R.matmul(x, R.permute_dims(w))", (4, 4), (4, 4), 1, "scale=False"),
    ],
)
def test_batch_norm_moves_into_the_weights(layer, x, w, axis, options):
    inputs, text = {"x": normal(*x)}, normed(layer, axis, f"training=False, {options}")
    source = program(text, inputs, w=normal(*w), b=normal(4), **statistics(4))
    left, said = apply([FoldBatchNorm()], source, inputs)
    assert (left[1:], said) == (["add"], ["folded"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (normed("R.nn.conv2d(x, w)", options="training=True"), "training"),
        (normed("R.nn.conv2d(x, w)", axis=2), "no layer"),
        (normed("R.exp(x)"), "no layer"),
        (normed("R.nn.conv2d_transpose(x, w)"), "no layer"),
        (normed("R.nn.conv2d(x, v)"), "not constant"),
        (normed("R.nn.conv2d(x, w)", result="t[0] + c"), "shared"),
        (normed("R.nn.conv2d(x, w)", options="training=False, epsilon=-9."), "not finite"),
    ],
)
def test_batch_norm_stays(text, cause):
    inputs = {"x": normal(1, 4, 4, 4), "v": normal(4, 4, 1, 1)}
    source = program(text, inputs, w=normal(4, 4, 1, 1), **statistics(4))
    left, said = apply([FoldBatchNorm()], source, inputs)
    assert "nn.batch_norm" in left and said == [cause]


@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_batch_norm_stays_out_of_weights_that_are_narrower_than_the_result(dtype):
    x, w = ((9 * normal(4, 4)).astype(dtype) for _ in range(2))
    text = normed('R.matmul(x, w, out_dtype="float32")')
    source = program(text, {"x": x}, w=w, **statistics(4))
    assert apply([FoldBatchNorm()], source, {"x": x})[1] == ["narrow weights"]


@pytest.mark.parametrize(
    ("value", "left", "said"),
    [
        ("P(P(x, [1, 0, 2]), [0, 2, 1])", ["permute_dims"], ["composed"]),
        ("R.exp(P(P(x, [1, 2, 0]), [-1, 0, 1]))", ["exp"], ["cancelled"]),
        ("P(P(x, [1, 2, 0]) * R.const(2.0), [2, 0, 1])", ["multiply"], ["cancelled around"]),
        ("P(P(-P(x), [1, 0, 2]), [2, 0, 1])", ["negative"], ["cancelled around"]),
        ("P(P(x) + P(x))", ["add"], ["cancelled around"]),
        (
            "R.reshape(P(R.reshape(R.expand_dims(x, 1), (2, 3, 4)), [0, 2, 1]), (2, 1, 4, 3))",
            ["expand_dims", "permute_dims"],
            ["reshapes cancel"],
        ),
        ("R.matmul(x, P(w, [0, 2, 1]))", ["permute_dims", "matmul"], ["read by a matmul"]),
        ("x + P(w, [0, 1, 2])", ["add"], ["cancelled"]),
        ("R.concat([P(w), P(x)])", ["permute_dims", "concat"], ["constant"]),
    ],
)
def test_transposes_fold(value, left, said):
    inputs = {"x": normal(2, 3, 4)}
    text = f"y = {value.replace('P(', 'R.permute_dims(')}\nreturn y"
    source = program(text, inputs, w=normal(2, 3, 4))
    assert apply([FoldTransposes()], source, inputs) == (left, said)


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_of_transposes_and_reshapes_keep_their_values(seed):
    rng, lines = random.Random(seed), []
    shape = [rng.choice((1, 2, 2, 3)) for _ in range(rng.randint(2, 4))]
    inputs, name, rank = {"x": normal(*shape)}, "x", len(shape)
    for step in range(8):
        order, kind = rng.sample(range(len(shape)), len(shape)), rng.random()
        if kind < 0.5:
            order = [0, *(axis for axis in order if axis)] if rng.random() < 0.5 else order
            value, shape = f"R.permute_dims({name}, {order})", [shape[axis] for axis in order]
        elif kind < 0.8 and len(shape) == rank:
            shape = [shape[0] * shape[1], *shape[2:]]
            value = f"R.reshape({name}, {shape})"
        elif kind < 0.8:
            first = rng.choice([n for n in (1, 2, 3) if shape[0] % n == 0])
            shape = [first, shape[0] // first, *shape[1:]]
            shape = shape if rng.random() < 0.7 else [*shape[:-2], shape[-1], shape[-2]]
            value = f"R.reshape({name}, {shape})"
        else:
            row = f"R.const({list(map(float, range(shape[-1])))})"
            value = f"{name} - {rng.choice(['R.const(1.5)', row, f'R.exp({name})'])}"
        lines.append(f"{(name := f'v{step}')} = {value}")
    apply([FoldTransposes()], program("\n".join([*lines, f"return {name}"]), inputs), inputs)


def test_a_transpose_whose_source_is_overwritten_stays():
    text = """
    a = R.permute_dims(x)
    b = R.call_tir_inplace(Module.bump, (x,), [0], V)
    c = R.permute_dims(a)
    return (b, c)
    """
    inputs = {"x": normal(3)}
    left, _ = apply([FoldTransposes()], program(text, inputs, [BUMP]), inputs)
    assert left[0] == "permute_dims"


def attention(scores="S * R.const(0.3)", weights="w", result="y"):
    scores = scores.replace("S", "R.matmul(q, R.permute_dims(k, order))")
    return f"w = R.nn.softmax({scores})\ny = R.matmul({weights}, v)\nreturn {result}"


GUARDED = "R.where(R.isnan(w), R.const(0.0), w)"


def attention_program(text, leading=(2, 3), mask=(5,), **changed):
    shapes = {"q": (*leading, 4, 6), "k": (*leading, 5, 6), "v": (*leading, 5, 7), "m": mask}
    inputs = {name: normal(*shape) for name, shape in (shapes | changed).items()}
    rank = len(leading) + 2
    order = str([*range(rank - 2), rank - 1, rank - 2])
    return program(text.replace("order", order), inputs), inputs


@pytest.mark.parametrize("leading", [(), (3,), (2, 3)])
@pytest.mark.parametrize(
    "scores", ["S", "R.const(0.3) * S", "S / R.const(4.0) + m", "m + S * R.const(-2.0)", "S + m"]
)
def test_attention_is_recognised(scores, leading):
    for mask in [(), (5,), (4, 1), (*leading, 1, 5), (*leading[1:], 4, 5)]:
        source, inputs = attention_program(attention(scores), leading, mask)
        left, said = apply([RecognizeAttention(), FoldTransposes()], source, inputs)
        assert said[0] == "attention" and "nn.attention" in left and "matmul" not in left
        assert left.count("permute_dims") == (4 if len(leading) == 2 else 0)


def test_rows_with_every_key_masked_give_what_the_guard_gave():
    source, inputs = attention_program(attention("S + m", GUARDED), mask=(4, 5))
    inputs["m"][1] = -np.inf
    inputs["v"][0, 0, 2, :2] = np.nan, np.inf
    inputs["q"][1, 1, 3, 0] = np.nan
    left, _ = apply([RecognizeAttention()], source, inputs)
    assert "nn.attention" in left
    assert not ex.interpret(source, *inputs.values())[1, :, 1].any()


@pytest.mark.parametrize(
    ("text", "changed", "said"),
    [
        (attention(result="(y, w)"), {}, ["weights read"]),
        (attention(), {"v": (5, 7)}, ["uneven"]),
        (attention(), {"k": (1, 3, 5, 6)}, ["uneven"]),
        (attention("S, axis=2"), {}, []),
        (attention("S * m"), {}, []),
        (attention("S + m"), {"q": (2, 3, 1, 6), "m": (4, 5)}, []),
        (attention(weights=GUARDED.replace("0.0", "1.0")), {}, []),
    ],
)
def test_what_is_not_plain_attention_stays(text, changed, said):
    left, actual = apply([RecognizeAttention()], *attention_program(text, **changed))
    assert "nn.softmax" in left and actual == said


def test_matmuls_of_one_input_merge():
    text = """
    a = R.matmul(x, u)
    other = R.matmul(R.exp(x), u)
    b = R.linear(x, w)
    c = R.matmul(x, v)
    return (a, b, c, other)
    """
    inputs = {"x": normal(2, 3, 4), "v": normal(4, 2)}
    source = program(text, inputs, u=normal(4, 5), w=normal(6, 4))
    left, said = apply([MergeParallelMatmuls()], source, inputs)
    assert (left.count("matmul"), said) == (3, ["not constant", "merged", "merged"])


def test_matmuls_in_different_branches_stay_apart():
    text = """
    if c:
        y = R.matmul(x, u)
    else:
        y = R.matmul(x, w)
    return y
    """
    inputs = {"x": normal(3, 4), "c": np.array(True)}
    source = program(text, inputs, u=normal(4, 5), w=normal(4, 5))
    assert MergeParallelMatmuls()(source) is source
