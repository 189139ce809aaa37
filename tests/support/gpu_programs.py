"""Kernels for a GPU's threads: written by hand, and made by the default pipeline."""

from functools import cache

import explorer as ex
from explorer.passes import default_pipeline
from tests.support.operator_cases import examples
from tests.support.schedules import program

ROWS, ROW = ("m", "n"), ("n",)
MEAN = "R.mean({}, axis=[-1], keepdims=True)"
TUNED = {
    "gelu": (
        "a = x * R.const(0.7071068); b = R.erf(a) + R.const(1.0); y = x * b * R.const(0.5)",
        {"x": ROWS},
    ),
    "bias": ("y = R.nn.relu(x + b)", {"x": ROWS, "b": ROW}),
    "softmax": ("y = R.nn.softmax(x)", {"x": ROWS}),
    "softmax by parts": (
        "a = R.max(x, axis=[1], keepdims=True); e = R.exp(x - a);"
        "y = e / R.sum(e, axis=[1], keepdims=True)",
        {"x": ROWS},
    ),
    "layer norm": ("y = R.nn.layer_norm(x, g, b, axes=[-1])", {"x": ROWS, "g": ROW, "b": ROW}),
    "layer norm by parts": (
        f"c = x - {MEAN.format('x')}; v = {MEAN.format('c * c')};"
        "y = c * R.rsqrt(v + R.const(1e-5)) * g",
        {"x": ROWS, "g": ROW},
    ),
    "row sum": ("y = R.sum(x, axis=[1])", {"x": ROWS}),
    "matmul": ("y = R.matmul(x, w)", {"x": ("m", "k"), "w": ("k", "n")}),
    "linear": (
        "y = R.nn.relu(R.matmul(x, R.permute_dims(w)) + b)",
        {"x": (2, "m", "k"), "w": ("n", "k"), "b": ROW},
    ),
    "batched": (
        "y = R.matmul(R.permute_dims(x, [0, 2, 1]), w)",
        {"x": (2, "k", "m"), "w": (2, "k", "n")},
    ),
    "conv": (
        "y = R.nn.relu(R.nn.conv2d(x, w, padding=[1, 1]))",
        {"x": (2, "k", "m", "n"), "w": (16, "k", 3, 3)},
    ),
}


def lowered(module):
    for step in default_pipeline("cuda"):
        module = step(module)
    return module


def tuned_source(name, **sizes):
    """One of `TUNED`. The sizes that are not given stay symbolic."""
    body, shapes = TUNED[name]
    return program(body, **{x: tuple(sizes.get(n, n) for n in dims) for x, dims in shapes.items()})


@cache
def tuned(name, **sizes):
    return lowered(tuned_source(name, **sizes))


@cache
def lowered_example(position):
    """An operator's example, and its module after the whole pipeline."""
    case = EXAMPLES[position]
    return case, lowered(ex.parse(case.function()))


EXAMPLES = examples()


def transpose(tile_width):
    return f"""
@T.prim_func
def transpose(A: T.Buffer((64, 64)), B: T.Buffer((64, 64))):
    for by in T.thread_binding(2, thread="blockIdx.y"):
        for bx in T.thread_binding(2, thread="blockIdx.x"):
            S = T.alloc_shared((32, {tile_width}))
            for y in T.thread_binding(8, thread="threadIdx.y"):
                for x in T.thread_binding(32, thread="threadIdx.x"):
                    for i in range(4):
                        S[i * 8 + y, x] = A[by * 32 + i * 8 + y, bx * 32 + x]
                    T.tvm_storage_sync("shared")
                    for j in range(4):
                        B[bx * 32 + j * 8 + y, by * 32 + x] = S[x, j * 8 + y]
"""
