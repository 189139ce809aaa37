"""What is timed: each workload as every framework would have it written."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Workload:
    """`inputs` and `weights` give the axes of each tensor. A size has a length for each of `axes`.

    Weights are constants for every framework. In explorer's symbolic run, all axes are symbols
    except those of weights and those in `always_fixed`.
    """

    name: str
    axes: str
    sizes: list[tuple[int, ...]]
    inputs: dict[str, str]
    relax: str  # statements that bind `y`, with `{axis}` for a length
    arrays: Callable  # takes `numpy` or `jax.numpy`, and then the tensors
    torch: Callable | None = None  # takes `torch`, and then the tensors
    jax: Callable | None = None  # takes `jax`, where it has a built-in
    onnx: str | None = None  # nodes that bind `y`, in ONNX's text syntax
    weights: dict[str, str] | None = None
    always_fixed: str = ""
    flops: Callable | None = None  # of its matrix products, given a size


def _placed(array):
    """A copy that starts 16 bytes into a cache line, as large NumPy arrays do.

    Smaller ones land anywhere, and a process whose input happens to be aligned gains up to a fifth.
    """
    room = np.empty(array.nbytes + 64, "uint8")
    start = (16 - room.ctypes.data) % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@dataclass(frozen=True)
class Case:
    """A workload at one size. It holds only names and numbers, so that it can go to a process."""

    name: str
    size: tuple[int, ...]

    @property
    def workload(self):
        return WORKLOADS[self.name]

    @property
    def lengths(self):
        return dict(zip(self.workload.axes.split(), self.size, strict=True))

    def shapes(self, tensors):
        lengths = self.lengths
        return {
            name: tuple(lengths.get(axis) or int(axis) for axis in axes.split())
            for name, axes in (tensors or {}).items()
        }

    def tensors(self):
        """The inputs and the weights, by name. They are the same in every process."""
        numbers = np.random.default_rng(0)
        inputs, weights = self.shapes(self.workload.inputs), self.shapes(self.workload.weights)
        return (
            {
                name: _placed(numbers.standard_normal(shape, "float32"))
                for name, shape in inputs.items()
            },
            {
                name: numbers.standard_normal(shape, "float32") / 8
                for name, shape in weights.items()
            },
        )

    def exact(self):
        inputs, weights = self.tensors()
        tensors = (tensor.astype("float64") for tensor in (inputs | weights).values())
        return self.workload.arrays(np, *tensors)

    def script(self, is_symbolic):
        """The TVMScript, in which weights are the last parameters."""
        workload, weights = self.workload, self.workload.weights or {}
        fixed = " ".join([*weights.values(), workload.always_fixed]).split()

        def size(axis):
            is_symbol = is_symbolic and axis in self.lengths and axis not in fixed
            return axis if is_symbol else self.lengths.get(axis) or int(axis)

        params = ", ".join(
            f'{name}: R.Tensor({tuple(map(size, axes.split()))}, "float32")'
            for name, axes in (workload.inputs | weights).items()
        )
        lines = [line.strip() for line in self.filled(workload.relax).strip().splitlines()]
        body = "".join(f"            {line}\n" for line in [*lines, "R.output(y)"])
        head = f"@I.ir_module\nclass Module:\n    @R.function\n    def main({params}):\n"
        return f"{head}        with R.dataflow():\n{body}        return y\n"

    def filled(self, text):
        return text.format(**self.lengths, scale=self.lengths.get("d", 1) ** -0.5)

    def __str__(self):
        return f"{self.name} {'×'.join(map(str, self.size))}"


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * (x * x * x))))


def softmax(xp, x):
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(xp, x, gamma, beta):
    centred = x - x.mean(-1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gamma + beta


def mlp(xp, x, w1, b1, w2, b2):
    return xp.maximum(x @ w1 + b1, 0) @ w2 + b2


def torch_mlp(torch, x, w1, b1, w2, b2):
    return torch.addmm(b2, torch.addmm(b1, x, w1).relu_(), w2)


def attention(xp, q, k, v):
    return softmax(xp, q @ k.swapaxes(1, 2) * q.shape[-1] ** -0.5) @ v


def torch_attention(torch, q, k, v):
    # Its blocked kernel is only for four axes.
    return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def conv(xp, x, filters):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    columns = windows.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), filters[0].size, -1)
    return (filters.reshape(len(filters), -1) @ columns).reshape(len(x), -1, *x.shape[2:])


def product(name, axes, sizes, a="m k", b="k n"):
    """An operand whose axes are the other way round is transposed first."""
    flips = a == "k m", b == "n k"

    def multiply(_, x, y):
        return (x.T if flips[0] else x) @ (y.T if flips[1] else y)

    operands = (f"R.permute_dims({x})" if flip else x for x, flip in zip("ab", flips, strict=True))
    gemm = f"y = Gemm<transA={flips[0]:d}, transB={flips[1]:d}>(a, b)"
    relax, onnx = f"y = R.matmul({', '.join(operands)})", gemm if any(flips) else "y = MatMul(a, b)"
    return Workload(
        name,
        axes,
        sizes,
        {"a": a, "b": b},
        relax,
        multiply,
        multiply,
        onnx=onnx,
        flops=lambda *size: 2 * math.prod(size),
    )


# The last size of each is awkward: odd, and so a multiple of no vector or tile.
MAIN = [
    Workload(
        "gelu",
        "n",
        [(2**22,), (2**16,), (1_000_003,)],
        {"x": "n"},
        relax="""
            inner = x + R.const(0.044715, "float32") * (x * x * x)
            gate = R.const(1.0, "float32") + R.tanh(R.const(0.7978845608, "float32") * inner)
            y = R.const(0.5, "float32") * x * gate""",
        arrays=gelu,
        torch=gelu,
        onnx="""
            half = Constant<value_float=0.5>()  one = Constant<value_float=1.0>()
            c1 = Constant<value_float=0.044715>()  c2 = Constant<value_float=0.7978845608>()
            square = Mul(x, x)  cube = Mul(square, x)  small = Mul(c1, cube)  inner = Add(x, small)
            scaled = Mul(c2, inner)  t = Tanh(scaled)  gate = Add(one, t)
            halved = Mul(half, x)  y = Mul(halved, gate)""",
    ),
    Workload(
        "softmax",
        "n d",
        [(4096, 1024), (1536, 128), (1021, 333)],
        {"x": "n d"},
        relax="y = R.nn.softmax(x, axis=-1)",
        arrays=softmax,
        torch=lambda torch, x: torch.softmax(x, -1),
        jax=lambda jax, x: jax.nn.softmax(x),
        onnx="y = Softmax<axis=-1>(x)",
    ),
    Workload(
        "layer_norm",
        "n d",
        [(4096, 1024), (128, 384), (1021, 333)],
        {"x": "n d"},
        weights={"gamma": "d", "beta": "d"},
        relax="y = R.nn.layer_norm(x, gamma, beta, axes=[-1])",
        arrays=layer_norm,
        torch=lambda torch, x, g, b: torch.nn.functional.layer_norm(x, g.shape, g, b),
        onnx="y = LayerNormalization<axis=-1>(x, gamma, beta)",
    ),
    product("matmul", "m k n", [(1024, 1024, 1024), (256, 256, 256), (509, 509, 509)]),
    product("matmul_odd", "m k n", [(257, 513, 385), (100, 2000, 300), (33, 1031, 97)]),
    Workload(
        "mlp",
        "n i h o",
        [(256, 784, 128, 10), (1, 784, 128, 10), (61, 333, 517, 19)],
        {"x": "n i"},
        weights={"w1": "i h", "b1": "h", "w2": "h o", "b2": "o"},
        relax="y = R.matmul(R.nn.relu(R.matmul(x, w1) + b1), w2) + b2",
        arrays=mlp,
        torch=torch_mlp,
        flops=lambda n, i, h, o: 2 * n * h * (i + o),
        onnx="hidden = Gemm(x, w1, b1)  active = Relu(hidden)  y = Gemm(active, w2, b2)",
    ),
    Workload(
        "attention",
        "h s d",
        [(8, 512, 64), (12, 128, 32), (5, 333, 40)],
        {"q": "h s d", "k": "h s d", "v": "h s d"},
        always_fixed="d",  # the scale depends on it
        relax="""
            scores = R.matmul(q, R.permute_dims(k, [0, 2, 1])) * R.const({scale}, "float32")
            y = R.matmul(R.nn.softmax(scores, axis=-1), v)""",
        arrays=attention,
        torch=torch_attention,
        flops=lambda h, s, d: 4 * h * s * s * d,
        onnx="""
            keys = Transpose<perm=[0, 2, 1]>(k)  raw = MatMul(q, keys)
            scale = Constant<value_float={scale}>()  scores = Mul(raw, scale)
            shares = Softmax<axis=-1>(scores)  y = MatMul(shares, v)""",
    ),
    Workload(
        "conv",
        "n c h w f",
        [(1, 64, 56, 56, 64), (1, 256, 14, 14, 256), (3, 19, 37, 41, 45)],
        {"x": "n c h w"},
        weights={"filters": "f c 3 3"},
        relax="y = R.nn.conv2d(x, filters, padding=1)",
        arrays=conv,
        flops=lambda *size: 2 * 9 * math.prod(size),
        torch=lambda torch, x, filters: torch.nn.functional.conv2d(x, filters, padding=1),
        jax=lambda jax, x, filters: jax.lax.conv(x, filters, (1, 1), "SAME"),
        onnx="y = Conv<pads=[1, 1, 1, 1]>(x, filters)",
    ),
]

# With the two products above, these are compared with OpenBLAS.
PRODUCTS = [
    product("matmul_at", "m k n", [(768, 768, 768)], a="k m"),
    product("matmul_bt", "m k n", [(768, 768, 768), (256, 784, 128)], b="n k"),
    product("matmul_row", "m k n", [(1, 1024, 1024)]),
    product("matmul_batch", "b m k n", [(12, 128, 64, 128), (7, 99, 101, 67)], "b m k", "b k n"),
]

WORKLOADS = {workload.name: workload for workload in MAIN + PRODUCTS}
