"""Whatever is done to a model, the importer gives a well-formed module or an ExplorerError."""

import random

import onnx
import pytest
from onnx import helper, numpy_helper

import explorer as ex
from explorer.importers import operators  # noqa: F401
from explorer.importers.table import CONVERTERS
from tests.support.onnx_draws import RECIPES, Draw
from tests.support.onnx_models import model_of

NUMBERS = [0, 1, -1, 2, -2, 3, 5, -7, 70, 2**31, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 1e38, float("inf"), float("nan")]
TEXTS = ["", "x", "y", "n", "0", "a/b.0/c_output_0", "SAME_UPPER", "location", "offset", "é\0\n"]

GRAPHS = [
    """(float[batch, length, 6] x) => (float y) <int64[2] rest = {2, -1}, int64 one = {1}> {
        outer = Shape <end = 2> (x)  target = Concat <axis = 0> (outer, rest)
        heads = Reshape(x, target)  turned = Transpose <perm = [0, 2, 1, 3]> (heads)
        length = Gather(outer, one)  at = Range(one, length, one)
        part = Gather <axis = 2> (turned, at)  y = Softmax(part)
    }""",
    """(float[n, 1, h, 8] x) => (float y, int64 at) <float[1, 1, 1, 2] w = {1, 2}> {
        seen = Conv <auto_pad = "SAME_UPPER"> (x, w)
        pooled, at = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (seen)
        flat = Flatten(pooled)  y = Gemm <transB = 1> (flat, flat)
    }""",
    """(float[n, 4] x, int64[1] end) => (float y) <int64[1] start = {0}, int64[1] two = {2}> {
        part = Slice(x, start, end)  a, b = Split <axis = 1, num_outputs = 2> (part)
        size = Shape(a)  twice = Mul(size, two)  half = Div(twice, two)
        ones = ConstantOfShape <value = float[1] {1}> (half)
        limit = Constant <value_float = 0.5> ()  is_low = Less(b, limit)  y = Where(is_low, a, ones)
    }""",
]


def with_other_bytes(model, rng):
    content = bytearray(model.SerializeToString())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content))
        other = rng.choice([rng.randbytes(1), bytes([content[at] ^ 1 << rng.randrange(8)])])
        content[at : at + 1] = rng.choice([other, other, other, b"", other * 2])
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)


def with_other_parts(model, rng):
    """Changes that leave it readable, so that they reach the converters."""
    graph, node = model.graph, rng.choice(model.graph.node)
    for _ in range(rng.randint(1, 2)):
        match rng.randrange(8):
            case 0 | 1 if node.attribute:
                attribute = rng.choice(node.attribute)
                attribute.i, attribute.f = rng.choice(NUMBERS), rng.choice(FLOATS)
                resize(attribute.ints, rng)
            case 2 | 3 if graph.initializer:
                weight = rng.choice(graph.initializer)
                array = numpy_helper.to_array(weight).copy()
                if array.size and array.dtype in ("int64", "float32") and rng.randrange(3):
                    others = NUMBERS if array.dtype == "int64" else FLOATS
                    array.flat[rng.randrange(array.size)] = rng.choice(others)
                else:
                    array = rng.choice([array[None], array.ravel(), array.ravel()[1:], array.T])
                weight.CopyFrom(numpy_helper.from_array(array, weight.name))
            case 4 | 5 if graph.input:
                value = rng.choice(graph.input)
                tensor = value.type.tensor_type
                shape = [dim.dim_param or dim.dim_value for dim in tensor.shape.dim]
                resize(shape, rng, [*NUMBERS, "n"])
                value.CopyFrom(helper.make_tensor_value_info(value.name, tensor.elem_type, shape))
            case 6:
                names = ["", "extra", *node.input]
                resize(rng.choice([node.input, node.output]), rng, names)
            case _:
                node.op_type = rng.choice(
                    [node.op_type, *sorted(CONVERTERS)][: rng.choice([1, 76])]
                )
                model.opset_import[0].version = rng.randint(0, onnx.defs.onnx_opset_version() + 1)
    return model.SerializeToString()


def with_other_fields(model, rng):
    """Sets, clears or repeats any field that the format has, whether the model used it or not."""
    for _ in range(rng.randint(1, 2)):
        message = rng.choice(list(messages_in(model)))
        used = [field for field, _ in message.ListFields()]
        field = rng.choice(rng.choice([used, None]) or message.DESCRIPTOR.fields)
        value = getattr(message, field.name)
        if rng.random() < 0.15:
            message.ClearField(field.name)
        elif field.message_type and not field.is_repeated:
            value.SetInParent()
        elif field.message_type:
            value.append(rng.choice(value)) if value else value.add()
        elif field.is_repeated:
            resize(value, rng, values_for(field, model))
        else:
            setattr(message, field.name, rng.choice(values_for(field, model)))
    return model.SerializeToString()


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        for inner in () if not field.message_type else value if field.is_repeated else [value]:
            yield from messages_in(inner)


def values_for(field, model):
    texts = [*TEXTS, *(name for node in model.graph.node for name in node.output)]
    return {
        field.TYPE_STRING: texts,
        field.TYPE_BYTES: [b"\xff" * 8, *(text.encode() for text in TEXTS)],
        field.TYPE_FLOAT: FLOATS,
        field.TYPE_DOUBLE: FLOATS,
        field.TYPE_INT32: range(-1, 30),
        field.TYPE_INT64: NUMBERS,
        field.TYPE_UINT64: [0, 1, 2**64 - 1],
        field.TYPE_ENUM: field.enum_type and list(field.enum_type.values_by_number),
    }[field.type]


def resize(items, rng, others=NUMBERS):
    """Change, drop or add one item."""
    way = rng.randrange(4) if items else 3
    if way == 3:
        items.append(rng.choice(others))
    elif way == 2:
        del items[rng.randrange(len(items))]
    else:
        items[rng.randrange(len(items))] = rng.choice(others)


def mutated(seed):
    rng = random.Random(seed)
    if rng.random() < 0.25:
        model = model_of(rng.choice(GRAPHS))
    else:
        op = rng.choice([*sorted(CONVERTERS), *sorted(RECIPES) * 3])
        model, _ = Draw(op, rng.choice(CONVERTERS[op].versions), rng).model()
    ways = [
        with_other_bytes,
        with_other_parts,
        with_other_parts,
        with_other_fields,
        with_other_fields,
    ]
    return rng.choice(ways)(model, rng)


def is_imported(content, path):
    path.write_bytes(content)
    try:
        module = ex.load(path)
    except ex.ExplorerError as error:
        assert str(error)
        return False
    assert ex.analysis.well_formed(module)
    assert module.script()
    return True


@pytest.mark.parametrize("graph", GRAPHS, ids=len)
def test_the_graphs_are_sound_before_they_are_mutated(graph, tmp_path):
    assert is_imported(model_of(graph).SerializeToString(), tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[0, 6] x) => (float y) <int64[2] s = {0, -1}> { y = Reshape(x, s) }", "any size"),
        (f"(float[n, 4, {2**62}] x) => (int64 y) {{ y = Size(x) }}", "64 bits"),
        (f"(float[n, 4, {2**62}] x) => (float y) {{ y = Flatten <axis = 0> (x) }}", "64 bits"),
        (
            f"(float[n, 1, {2**62}, 8] x) => (float y, int64 i) "
            "{ y, i = MaxPool <kernel_shape = [1, 1]> (x) }",
            "does not fit in int64",
        ),
    ],
    ids=["empty", "size", "shape", "positions"],
)
def test_extreme_sizes_are_explained(graph, message):
    with pytest.raises(ex.ShapeError, match=message):
        ex.from_onnx(model_of(graph))


@pytest.mark.parametrize(
    "seeds", [range(1500), pytest.param(range(1500, 20_000), marks=pytest.mark.full)], ids=len
)
def test_a_mutated_model_is_imported_or_refused(seeds, tmp_path):
    imported = sum(is_imported(mutated(seed), tmp_path / "model.onnx") for seed in seeds)
    assert 0.1 < imported / len(seeds) < 0.9  # so the mutations are neither all mild nor all fatal
