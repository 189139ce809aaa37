"""Random models of one node, for every version of every operator that we read.

Sizes may be symbolic or zero. An integer input may be a weight, an input of the model, or computed
from the shape of another input, and each of these takes another way through the importer.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

FAR = [2**63 - 1, -(2**63)]


class Fixed:
    """An input that must be a weight, as axes must."""

    def __init__(self, values):
        self.array = np.array(values, "int64")


class Integers(Fixed):
    """An input that may be given in any of the three ways."""


class Draw:
    def __init__(self, op, version, rng):
        self.op, self.version, self.rng = op, version, rng
        self.opset, self.outputs = max(version, 11), 1
        self.schema = onnx.defs.get_schema(op, version)
        self.dtype = self.dtype_for(-1 if op == "Where" else 0) if self.schema.inputs else None

    def dtype_for(self, position):
        names = {"float": "float32", "double": "float64"}
        names |= {x: x for x in ("float16", "bool", "int32", "int64", "int8", "uint8")}
        types = self.schema.inputs[position].types
        return self.rng.choice([ours for x, ours in names.items() if f"tensor({x})" in types])

    def shape(self, ranks=(0, 4), least=0):
        sizes = [int(least), 1, 1, 2, 2, 3, 3, 4, 4, 5]
        return [self.rng.choice(sizes) for _ in range(self.rng.randint(*ranks))]

    def tensor(self, shape, dtype=None, positive=False):
        dtype = np.dtype(dtype or self.dtype)
        numbers = np.random.default_rng(self.rng.getrandbits(32))
        values = numbers.integers(1 if positive else 0 if dtype.kind in "ub" else -6, 7, shape)
        return np.asarray(
            values / 4 if dtype.kind == "f" else values % 2 if dtype.kind == "b" else values, dtype
        )

    def stretchable(self, shape):
        return [self.rng.choice([n, n, 1]) for n in shape[self.rng.randint(0, len(shape)) :]]

    def axis(self, rank):
        return self.rng.randrange(-rank, rank)

    def axes(self, rank, least=1):
        chosen = self.rng.sample(range(rank), self.rng.randint(least, rank))
        return [axis - rank * self.flag() for axis in chosen]

    def flag(self):
        return self.rng.randrange(2)

    def ints(self, count, low, high):
        return [self.rng.randint(low, high) for _ in range(count)]

    def model(self):
        """The model and its inputs."""
        inputs, attributes = (RECIPES.get(self.op) or elementwise)(self)
        attributes = {k: v for k, v in attributes.items() if k in self.schema.attributes}
        self.nodes, self.inputs, self.weights, self.arrays = [], [], [], []
        names = ["" if x is None else self.supply(f"x{i}", x) for i, x in enumerate(inputs)]
        outputs = [f"y{i}" for i in range(self.outputs)]
        self.nodes.append(helper.make_node(self.op, names, outputs, **attributes))
        results = [*map(helper.make_empty_tensor_value_info, outputs)]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), self.arrays

    def supply(self, name, x):
        if not isinstance(x, Fixed):
            if self.rng.random() < 0.2:
                return self.weight(name, x)
            rigid = {"GatherND": [x.ndim - 1]}.get(self.op, [])
            return self.input(name, x, [i for i in range(x.ndim) if self.flag() and i not in rigid])
        way = self.rng.randrange(3) if isinstance(x, Integers) else 0
        if way == 0:
            return self.weight(name, x.array)
        if way == 1 or x.array.size > 8 or (abs(x.array.astype(float)) > 20).any():
            return self.input(name, x.array, [])
        # Reshape never reads a symbolic size as its special 0 or -1.
        is_size = np.asarray((x.array > 0) | (self.op != "Reshape"))
        offset = np.where(is_size & (x.array >= 0), 0, 20)
        sizes = (x.array + offset).ravel().tolist()
        symbolic = [i + 1 for i, wanted in enumerate(is_size.flat) if wanted and self.flag()]
        self.input(f"{name}_from", np.zeros([0, *sizes], "float32"), symbolic)
        places = self.weight(f"{name}_at", np.arange(1, x.array.size + 1).reshape(x.array.shape))
        self.nodes += [
            helper.make_node("Shape", [f"{name}_from"], [f"{name}_shape"]),
            helper.make_node("Gather", [f"{name}_shape", places], [f"{name}_sizes"]),
            helper.make_node("Sub", [f"{name}_sizes", self.weight(f"{name}_less", offset)], [name]),
        ]
        return name

    def weight(self, name, array):
        self.weights.append(numpy_helper.from_array(array, name))
        return name

    def input(self, name, array, symbolic):
        shape = [f"{name}_{i}" if i in symbolic else n for i, n in enumerate(array.shape)]
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        self.arrays.append(array)
        return name


RECIPES = {}


def recipe(*names):
    def register(function):
        RECIPES.update(dict.fromkeys(names, function))
        return function

    return register


def elementwise(d):
    shape, positive = d.shape(), d.op in ("Log", "Sqrt", "Div", "Mod", "Reciprocal", "Pow")
    count = d.rng.randint(1, 3) if d.op in ("Max", "Min") else d.schema.min_input
    inputs = [d.tensor(d.stretchable(shape), positive=positive) for _ in range(count)]
    if d.op == "Where":
        inputs[0] = d.tensor(d.stretchable(shape), "bool")
    if d.op == "Pow" and d.version >= 12:
        inputs[1] = d.tensor(inputs[1].shape, d.dtype_for(1), positive=True)
    if d.op in ("Div", "Mod"):
        inputs[0] = d.tensor(inputs[0].shape)
    fmod = d.flag() or d.dtype.startswith("float")
    to = d.rng.choice([1, 6, 7, 9, 10, 11])
    approximate = d.rng.choice(["none", "tanh"])
    return inputs, {"fmod": int(fmod), "to": to, "alpha": 0.25, "approximate": approximate}


@recipe("Clip")
def clip(d):
    return [d.tensor(d.shape()), *(d.rng.choice([None, d.tensor([])]) for _ in range(2))], {}


@recipe("Constant")
def constant(d):
    ways = [{"value": numpy_helper.from_array(d.tensor(d.shape(), "float32"))}]
    if d.version > 11:
        ways += [{"value_int": 3}, {"value_ints": [1, 2]}, {"value_floats": [0.5]}]
    return [], d.rng.choice(ways)


@recipe("ConstantOfShape")
def constant_of_shape(d):
    value = numpy_helper.from_array(d.tensor([1], d.rng.choice(["int64", "bool", "float16"])))
    return [Integers(d.shape())], {"value": value} if d.flag() else {}


@recipe("Range")
def arange(d):
    numbers = [*d.ints(2, -7, 7), d.rng.choice([-3, -1, 1, 2])]
    if d.dtype == "int64" or d.flag():
        return [*map(Integers, numbers)], {}
    return [np.array(n / 2 if d.dtype.startswith("float") else n, d.dtype) for n in numbers], {}


@recipe("Shape", "Size", "Flatten", "Transpose")
def plain(d):
    rank = len(shape := d.shape((1, 4), least=d.op == "Flatten"))
    start, end = d.ints(2, -5, 5)
    perm = d.rng.choice([None, d.rng.sample(range(rank), rank)])
    axis = d.rng.randint(-rank, rank)
    return [d.tensor(shape)], {"start": start, "end": end, "axis": axis, "perm": perm}


@recipe("Reshape")
def reshape(d):
    shape = d.shape((1, 4), least=1)
    cut = d.rng.randrange(len(shape))
    target = [*shape[:cut], *[1] * d.flag(), int(np.prod(shape[cut:]))]
    allowzero = d.flag() if d.version >= 14 else 0
    if cut and not allowzero and d.flag():
        target[0] = 0
    if d.flag():
        target[d.axis(len(target))] = -1
    return [d.tensor(shape), Integers(target)], {"allowzero": allowzero}


def with_axes(d, x, axes, **attributes):
    if "axes" in d.schema.attributes:
        return [x], {**attributes, "axes": axes or None}
    return [x, Fixed(axes)], attributes


@recipe("Squeeze")
def squeeze(d):
    axes = d.axes(len(shape := d.shape((1, 4))))
    return with_axes(
        d, d.tensor([1 if {i, i - len(shape)} & {*axes} else n for i, n in enumerate(shape)]), axes
    )


@recipe("Unsqueeze")
def unsqueeze(d):
    axes = d.axes(rank := d.rng.randint(1, 4))
    return with_axes(d, d.tensor(d.shape([rank - len(axes)] * 2)), axes)


@recipe("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
def reduction(d):
    shape = d.shape((1, 2 if d.op == "ReduceProd" else 4), least=d.op != "ReduceSum")
    x = d.tensor(shape)
    x = x.clip(-2, 2) if d.op == "ReduceProd" else x
    return with_axes(d, x, d.axes(len(shape), 0), keepdims=d.flag(), noop_with_empty_axes=d.flag())


@recipe("ArgMax", "ArgMin", "Softmax", "LogSoftmax", "CumSum")
def along_axis(d):
    axis = d.axis(len(shape := d.shape((1, 4), least=1)))
    flags = {x: d.flag() for x in ("keepdims", "select_last_index", "exclusive", "reverse")}
    return [d.tensor(shape), *[Fixed(axis)] * (d.op == "CumSum")], {"axis": axis, **flags}


@recipe("Concat")
def concat(d):
    axis = d.axis(len(shape := d.shape((1, 3), least=1)))
    inputs = []
    for shape[axis] in d.ints(d.rng.randint(1, 3), 0, 3):
        inputs.append(d.tensor(shape))
    return inputs, {"axis": axis}


@recipe("Expand")
def expand(d):
    shape = d.shape(least=1)
    return [d.tensor(d.stretchable(shape)), Integers(d.stretchable(shape))], {}


@recipe("Tile")
def tile(d):
    shape = d.shape((1, 3))
    return [d.tensor(shape), Integers(d.ints(len(shape), 0, 3))], {}


@recipe("Slice")
def slice_(d):
    axes = d.axes(len(shape := d.shape((1, 3))))
    steps = [d.rng.choice([1, 1, 2, -1, -2]) for _ in axes]
    starts = [d.rng.choice([*range(-7, 7), *FAR]) for _ in axes]
    # Going backward, ONNX Runtime reads the greatest int64 as "to the front", against the standard.
    ends = [d.rng.choice([*range(-7, 7), *FAR[step < 0 :]]) for step in steps]
    optional = [d.rng.choice([None, Fixed(axes)]), d.rng.choice([None, Integers(steps)])]
    return [d.tensor(shape), Integers(starts), Integers(ends), *optional], {}


@recipe("Split")
def split(d):
    axis, d.outputs = d.axis(len(shape := d.shape((1, 3), least=1))), d.rng.randint(1, 3)
    if d.flag():
        shape[axis] = d.outputs * 3 - (d.flag() if d.version >= 18 else 0)
        return [d.tensor(shape)], {"axis": axis, "num_outputs": d.outputs}
    shape[axis] = sum(lengths := d.ints(d.outputs, 0, 3))
    given = [Integers(lengths)] * (d.version >= 13)
    return [d.tensor(shape), *given], {"axis": axis, "split": lengths}


@recipe("Gather", "GatherElements")
def gather(d):
    axis = d.axis(len(shape := d.shape((1, 3), least=1)))
    places = d.shape((0, 2)) if d.op == "Gather" else [d.rng.randint(1, n) for n in shape]
    indices = np.reshape(d.ints(int(np.prod(places)), -shape[axis], shape[axis] - 1), places)
    given = d.rng.choice([Integers(indices), indices.astype("int32")])
    return [d.tensor(shape), given], {"axis": axis}


@recipe("GatherND")
def gather_nd(d):
    shape = d.shape((1, 4), least=1)
    batch = d.rng.randrange(len(shape)) if d.version > 11 else 0
    sizes = np.array(shape[batch : d.rng.randint(batch + 1, len(shape))])
    indices = d.tensor([*shape[:batch], *d.shape((0, 2), least=1), len(sizes)], "int64")
    return [d.tensor(shape), Integers(indices % (2 * sizes) - sizes)], {"batch_dims": batch}


@recipe("Trilu")
def trilu(d):
    k = d.rng.choice([None, Integers(d.rng.randint(-3, 3))])
    return [d.tensor(d.shape((2, 3))), k], {"upper": d.flag()}


@recipe("Pad")
def pad(d):
    shape = [n + 3 for n in d.shape((1, 3), least=1)]
    mode = d.rng.choice(["constant", "reflect", "edge", *["wrap"] * (d.version >= 19)])
    axes = d.axes(len(shape)) if d.version >= 18 and d.flag() else None
    pads = d.ints(2 * len(axes or shape), -d.flag(), 1 if mode == "reflect" else 3)
    inputs = [d.tensor(shape), Integers(pads), d.rng.choice([None, d.tensor([])])]
    return [*inputs, *([Fixed(axes)] if axes else [])], {"mode": mode}


@recipe("MatMul")
def matmul(d):
    batch, (m, k, n) = d.shape((0, 2), least=1), d.shape((3, 3), least=1)
    shapes = ([*d.stretchable(batch), m, k], [*d.stretchable(batch), k, n])
    return [d.tensor(d.rng.choice([shape, shape, [k]])) for shape in shapes], {}


@recipe("Gemm")
def gemm(d):
    (m, k, n), a, b = d.shape((3, 3), least=1), d.flag(), d.flag()
    inputs = [d.tensor([k, m] if a else [m, k]), d.tensor([n, k] if b else [k, n])]
    factors = {x: d.rng.choice([1.0, 2.0, 0.0]) for x in ("alpha", "beta")}
    bias = d.rng.choice([None, d.tensor(d.stretchable([m, n]))])
    return [*inputs, bias], {"transA": a, "transB": b, **factors}


@recipe("BatchNormalization")
def batch_norm(d):
    shape, training = [n + 1 for n in d.shape((2, 4), least=1)], d.flag() * (d.version >= 14)
    d.outputs = 3 if training else 1
    inputs = [d.tensor(shape), *(d.tensor([shape[1]], positive=True) for _ in range(4))]
    return inputs, {"epsilon": 0.01, "momentum": 0.75, "training_mode": training}


@recipe("LayerNormalization")
def layer_norm(d):
    axis, d.outputs = d.axis(len(shape := d.shape((1, 4), least=1))), d.rng.randint(1, 3)
    scale, bias = (d.tensor(d.rng.choice([shape[axis:], d.stretchable(shape)])) for _ in range(2))
    return [d.tensor(shape), scale, d.rng.choice([None, bias])], {"axis": axis, "epsilon": 0.01}


@recipe("Conv", "MaxPool", "AveragePool", "GlobalAveragePool")
def window(d):
    rank, group = d.rng.choice([1, 1, 2, 2, 3]), d.rng.randint(1, 2)
    kernel, strides = d.ints(rank, 2, 3), d.ints(rank, 1, 2)
    x = d.tensor([d.rng.randint(1, 2), 2 * group, *d.ints(rank, 5, 8)])
    attributes = {"kernel_shape": kernel, "strides": strides, "group": group}
    attributes |= {"count_include_pad": d.flag(), "storage_order": d.flag()}
    if d.flag():
        attributes["auto_pad"] = d.rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
    else:
        attributes |= {"pads": d.ints(2 * rank, 0, 1), "ceil_mode": d.flag()}
        if not (attributes["ceil_mode"] and attributes["count_include_pad"]):
            attributes["dilations"] = d.ints(rank, 1, 2)
    if d.op != "Conv":
        d.outputs += d.op == "MaxPool" and d.flag()
        return [x], attributes
    return [x, d.tensor([4, 2, *kernel]), d.rng.choice([None, d.tensor([4])])], attributes
