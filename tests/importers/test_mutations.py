"""Whatever is done to a model, the importer gives a well-formed module or an ExplorerError."""

import random

import onnx
import pytest
from onnx import helper, numpy_helper

import explorer as ex
from explorer.importers import operators  # noqa: F401
from explorer.importers.table import CONVERTERS
from tests.support.onnx_draws import RECIPES, Draw

NUMBERS = [0, 1, -1, 2, -2, 3, 5, -7, 70, 2**31, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 1e38, float("inf"), float("nan")]


def with_other_bytes(model, rng):
    content = bytearray(model.SerializeToString())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content))
        other = rng.choice([rng.randbytes(1), bytes([content[at] ^ 1 << rng.randrange(8)])])
        content[at : at + 1] = rng.choice([other, other, other, b"", other * 2])
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)


def with_other_parts(model, rng):
    """Changes that leave it readable, so that they reach the converters."""
    graph, node = model.graph, model.graph.node[-1]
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


def resize(items, rng, others=NUMBERS):
    """Change, drop or add one item."""
    way = rng.randrange(4) if items else 3
    if way == 3:
        items.append(rng.choice(others))
    elif way == 2:
        del items[rng.randrange(len(items))]
    else:
        items[rng.randrange(len(items))] = rng.choice(others)


def is_imported(seed, path):
    rng = random.Random(seed)
    op = rng.choice([*sorted(CONVERTERS), *sorted(RECIPES) * 3])
    model, _ = Draw(op, rng.choice(CONVERTERS[op].versions), rng).model()
    path.write_bytes(rng.choice([with_other_bytes, with_other_parts, with_other_parts])(model, rng))
    try:
        module = ex.load(path)
    except ex.ExplorerError as error:
        assert str(error)
        return False
    assert ex.analysis.well_formed(module), seed
    assert module.script()
    return True


@pytest.mark.parametrize(
    "seeds", [range(1500), pytest.param(range(1500, 15_000), marks=pytest.mark.full)], ids=len
)
def test_a_mutated_model_is_imported_or_refused(seeds, tmp_path):
    imported = sum(is_imported(seed, tmp_path / "model.onnx") for seed in seeds)
    assert 0.1 < imported / len(seeds) < 0.9  # so the mutations are neither all mild nor all fatal
