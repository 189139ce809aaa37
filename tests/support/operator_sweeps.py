"""Seeded random calls that range over every attribute of the operators that have some."""

import random

import numpy as np

from explorer.ops.base import Example
from tests.support.operator_cases import Case

SWEEPS = {}


def sweep(*names):
    return lambda function: SWEEPS.update(dict.fromkeys(names, function))


def random_cases(name, count, seed=0):
    rng = Dice(f"{name} {seed}")
    return [Case(name, SWEEPS[name](rng, name)) for _ in range(count)]


class Dice(random.Random):
    def flip(self):
        return self.random() < 0.5

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, least_rank=1):
        return tuple(self.ints(self.randint(least_rank, 3), 1, 5))

    def axis(self, shape):
        return self.randrange(-len(shape), len(shape))

    def axes(self, shape):
        chosen = self.sample(range(len(shape)), self.randint(1, len(shape)))
        return [axis - len(shape) * self.flip() for axis in chosen]

    def indices(self, shape, low, high):
        return np.array(self.ints(int(np.prod(shape)), low, high), "int64").reshape(shape)

    def layout(self, standard):
        """A layout, and a function that puts a standard shape in it."""
        layout = standard if self.flip() else standard[0] + standard[2:] + standard[1]
        return layout, lambda *shape: tuple(shape[standard.index(letter)] for letter in layout)


def _with(shape, axis, *sizes):
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@sweep("sum", "prod", "max", "min", "mean", "variance", "std", "median")
def _(r, name):
    axes = r.axes(shape := r.shape())[: 1 if name == "median" else None]
    return Example(shape, axis=r.choice([None, axes, axes]), keepdims=r.flip())


@sweep("argmax", "argmin")
def _(r, name):
    return Example(shape := r.shape(), axis=r.choice([None, r.axis(shape)]), keepdims=r.flip())


@sweep("nn.softmax", "nn.log_softmax", "flip")
def _(r, name):
    return Example(shape := r.shape(), axis=r.axis(shape))


@sweep("cumsum", "cumprod")
def _(r, name):
    axis, dtype = r.choice([None, r.axis(shape := r.shape())]), r.choice([None, "float64"])
    return Example(shape, axis=axis, dtype=dtype, exclusive=r.flip())


@sweep("sort", "argsort")
def _(r, name):
    return Example(shape := r.shape(), axis=r.axis(shape), descending=r.flip())


@sweep("unique")
def _(r, name):
    flags = {key: r.flip() for key in ("sorted", "return_index", "return_inverse", "return_counts")}
    data = r.indices(shape := r.shape(), 0, 2)
    return Example(data, axis=r.choice([None, r.randrange(len(shape))]), **flags)


@sweep("permute_dims")
def _(r, name):
    shape = r.shape()
    return Example(
        shape, axes=[d - len(shape) * r.flip() for d in r.sample(range(len(shape)), len(shape))]
    )


@sweep("reshape")
def _(r, name):
    shape = r.shape()
    new = [*r.sample(shape, len(shape)), *[1] * r.flip()]
    return Example(shape, tuple(r.choice([new, [-1, *new[2:]], [0, -1], [*new[:-1], -1]])))


@sweep("squeeze")
def _(r, name):
    shape = tuple(r.choice([1, 1, 3]) for _ in r.shape())
    return Example(shape, axis=r.choice([None, r.axes(shape)]))


@sweep("expand_dims")
def _(r, name):
    axes = r.axes(range(4))
    return Example(tuple(r.ints(4 - len(axes), 1, 3)), axis=axes)


@sweep("repeat")
def _(r, name):
    return Example(
        shape := r.shape(), repeats=r.randint(1, 3), axis=r.choice([None, r.axis(shape)])
    )


@sweep("tile")
def _(r, name):
    return Example(r.shape(), repeats=r.ints(r.randint(1, 3), 1, 3))


@sweep("concat", "stack")
def _(r, name):
    axis = r.axis(shape := r.shape())
    sizes = r.ints(r.randint(1, 5), 1, 3)
    return Example([shape if name == "stack" else _with(shape, axis, n) for n in sizes], axis=axis)


@sweep("split")
def _(r, name):
    axis = r.axis(shape := r.shape())
    cuts = r.choice([r.randint(2, 3), sorted(r.sample(range(1, 7), r.randint(1, 3)))])
    return Example(_with(shape, axis, r.randint(7, 9)), indices_or_sections=cuts, axis=axis)


@sweep("strided_slice")
def _(r, name):
    axes, spans = r.axes(shape := r.shape()), []
    for axis in axes:
        span = (0, 0, 1)
        while not range(shape[axis])[slice(*span)]:
            span = (*r.ints(2, -7, 7), r.choice([1, 1, 2, 3, -1, -2]))
        spans.append(span)
    return Example(shape, tuple(axes), *zip(*spans, strict=True))


@sweep("take")
def _(r, name):
    axis, mode = r.axis(shape := r.shape()), r.choice(["fast", "wrap", "clip", "nan"])
    limits = (0, shape[axis] - 1) if mode == "fast" else (-7, 7)
    return Example(shape, r.indices(r.shape(0)[:2], *limits), axis=axis, mode=mode)


@sweep("gather_elements")
def _(r, name):
    axis = r.axis(shape := r.shape())
    return Example(shape, r.indices(_with(shape, axis, 3), 0, shape[axis] - 1), axis=axis)


@sweep("scatter_elements")
def _(r, name):
    axis = r.axis(shape := r.shape())
    indices = r.indices(_with(shape, axis, 3), -shape[axis], shape[axis] - 1)
    reduction = r.choice(["update", "add", "mul", "mean", "min", "max"])
    return Example(shape, indices, indices.shape, axis=axis, reduction=reduction)


@sweep("scatter_nd")
def _(r, name):
    depth, listed = r.randint(1, len(shape := r.shape())), r.shape()[:2]
    indices = r.indices((*listed, depth), 0, min(shape) - 1)
    reduction = r.choice(["update", "add", "mul", "min", "max"])
    return Example(shape, indices, (*listed, *shape[depth:]), reduction=reduction)


@sweep("tril", "triu")
def _(r, name):
    return Example(r.shape(2), r.randint(-3, 3))


@sweep("arange")
def _(r, name):
    start, step = r.randint(-3, 3), r.choice([1, 2, -3, 0.5])
    dtype = r.choice([None, "float32", "float64" if step == 0.5 else "int32"])
    return Example(start, start + r.randint(1, 9) * (1 if step > 0 else -1), step, dtype=dtype)


@sweep("nn.pad")
def _(r, name):
    shape, mode = (
        r.ints(r.randint(1, 3), 3, 5),
        r.choice(["constant", "reflect", "replicate", "circular"]),
    )
    widths = r.ints(2 * len(shape), 0, 2)
    return Example(tuple(shape), pad_width=widths, pad_mode=mode, pad_value=r.choice([0.0, -2.5]))


@sweep("matmul")
def _(r, name):
    m, k, n, batch = r.ints(4, 1, 4)
    a, b = (
        r.choice([(k,), (m, k), (batch, m, k), (2, 1, m, k)]),
        r.choice([(k,), (k, n), (batch, k, n)]),
    )
    return Example(a, b, out_dtype=r.choice([None, "float64"]))


@sweep(*(f"nn.conv{rank}d{kind}" for rank in (1, 2, 3) for kind in ("", "_transpose")))
def _(r, name):
    rank, groups, (inputs, outputs) = int(name[7]), r.randint(1, 2), r.ints(2, 1, 2)
    space, taps, strides = "DHW"[-rank:], r.ints(rank, 2, 3), r.ints(rank, 1, 3)
    common = {"strides": strides, "dilation": r.ints(rank, 1, 2), "groups": groups}
    common["padding"] = r.ints(r.choice([1, rank, 2 * rank]), 0, 1)
    common["out_dtype"] = r.choice([None, None, "float64"])
    if name.endswith("transpose"):
        data, extra = (2, inputs * groups, *r.ints(rank, 2, 3)), [r.randrange(s) for s in strides]
        return Example(data, (inputs * groups, outputs, *taps), output_padding=extra, **common)
    (data_layout, data), (kernel_layout, kernel) = r.layout("NC" + space), r.layout("OI" + space)
    shapes = data(2, inputs * groups, *r.ints(rank, 5, 7)), kernel(outputs * groups, inputs, *taps)
    return Example(*shapes, data_layout=data_layout, kernel_layout=kernel_layout, **common)


@sweep(*(f"nn.{kind}_pool{rank}d" for rank in (1, 2, 3) for kind in ("max", "avg")))
def _(r, name):
    layout, shape = r.layout("NC" + "DHW"[-(rank := int(name[-2])) :])
    return Example(
        shape(1, 2, *r.ints(rank, 5, 7)),
        pool_size=r.ints(rank, 2, 3),
        strides=r.ints(rank, 1, 3),
        padding=r.ints(r.choice([1, rank, 2 * rank]), 0, 1),
        dilation=r.ints(rank, 1, 2),
        ceil_mode=r.flip(),
        count_include_pad=r.flip(),
        layout=layout,
    )


@sweep(*(f"nn.adaptive_avg_pool{rank}d" for rank in (1, 2, 3)))
def _(r, name):
    layout, shape = r.layout("NC" + "DHW"[-(rank := int(name[-2])) :])
    return Example(shape(1, 2, *r.ints(rank, 1, 7)), output_size=r.ints(rank, 1, 4), layout=layout)


@sweep("nn.layer_norm", "nn.rms_norm")
def _(r, name):
    axes = sorted(r.axes(shape := r.shape()), key=lambda axis: axis % len(shape))
    parameters = [tuple(shape[axis] for axis in axes)] * (1 + (name == "nn.layer_norm"))
    axes = [axis + (axis >= 0) for axis in axes]
    return Example((2, *shape), *parameters, axes=axes, epsilon=r.choice([1e-5, 0.1]))


@sweep("nn.group_norm", "nn.instance_norm")
def _(r, name):
    channel, axes = r.choice([(1, [2, 3]), (3, [1, 2]), (1, [-1])])
    groups = {"num_groups": r.choice([1, 2, 4])} if name == "nn.group_norm" else {}
    shape = _with((2, 3, 2, 3), channel, 4)
    return Example(shape, (4,), (4,), channel_axis=channel, axes=axes, epsilon=0.01, **groups)


@sweep("nn.batch_norm")
def _(r, name):
    axis = r.randrange(len(shape := r.shape(2)))
    flags = {key: r.flip() for key in ("center", "scale", "training")}
    spread = r.indices((shape[axis],), 1, 4).astype("float32")
    return Example(shape, *[spread.shape] * 3, spread, axis=axis, momentum=r.random(), **flags)


@sweep("nn.nll_loss")
def _(r, name):
    shape = r.shape()
    classes = shape[axis := min(1, len(shape) - 1)]
    weights = [r.indices((classes,), 1, 4).astype("float32")] * r.flip()
    options = {"reduction": r.choice(["mean", "sum", "none"]), "ignore_index": r.choice([-100, 1])}
    return Example(shape, r.indices(_with(shape, axis), 0, classes - 1), *weights, **options)


@sweep("nn.attention")
def _(r, name):
    b, s, h, d, f = r.ints(5, 1, 3)
    t = s + r.randint(0, 2)
    bias = [(r.choice([1, b]), r.choice([1, h]), r.choice([1, s]), t)] * r.flip()
    options = {
        "scale": r.choice([None, 0.25]),
        "causal_mask": r.choice([None, "TopLeft", "BottomRight"]),
    }
    return Example((b, s, h, d), (b, t, h, d), (b, t, h, f), *bias, **options)


@sweep("quantize", "dequantize")
def _(r, name):
    axis = r.axis(shape := r.shape())
    each = r.choice([(), (shape[axis],)])
    operands = (
        shape,
        np.asarray(r.indices(each, 1, 9) / 64, "float32"),
        r.indices(each, 0, 9).astype("int8"),
    )
    integer = r.choice(["int8", "uint8", "int16", "uint16"])
    if name == "quantize":
        return Example(*operands, axis=axis, out_dtype=integer)
    return Example(
        *operands, axis=axis, out_dtype=r.choice(["float32", "float16"]), operand_dtype=integer
    )


@sweep("einsum")
def _(r, name):
    sizes = dict(zip("ijkl", r.ints(4, 1, 4), strict=True))
    terms = ["".join(r.choices("ijkl", k=r.randint(1, 3))) for _ in range(r.randint(1, 3))]
    used = sorted(set("".join(terms)))
    output = r.choice(["", "->" + "".join(r.sample(used, r.randint(0, len(used))))])
    return Example(
        [tuple(map(sizes.get, term)) for term in terms], subscripts=",".join(terms) + output
    )
