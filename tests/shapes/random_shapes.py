"""Seeded random programs in which the sizes are the interesting part.

Each step is tried on NumPy arrays of one set of sizes, and kept only if it works there. So every
program has sizes that it accepts, while most other sizes break one of its assumptions.
"""

import random

import numpy as np

import explorer as ex
from tests.shapes.programs import source

SYMBOLS = "nmkj"


def make_inputs(shapes, sizes):
    rng = np.random.default_rng(0)
    concrete = ([sizes.get(size, size) for size in shape] for shape in shapes.values())
    return [rng.integers(-3, 4, shape).astype("float32") for shape in concrete]


def random_shape_program(seed, steps=7):
    """The text, the parameters' shapes, and sizes that the program accepts."""
    rng = random.Random(seed)
    sizes = {name: rng.choice([1, 2, 2, 4, 4, 6]) for name in SYMBOLS}
    shapes = {f"p{i}": (rng.choice(SYMBOLS), rng.choice([*SYMBOLS, 1, 4])) for i in range(4)}
    shapes["all"] = tuple(SYMBOLS)
    params = {name: 2 if name == "p3" else shape for name, shape in shapes.items()}
    inputs = make_inputs(shapes, sizes)
    values, lines = [*shapes][:4], []
    in_dataflow = rng.random() < 0.6

    def text():
        result = f"({', '.join(values[4:])},)"
        body = lines
        if in_dataflow:
            body = ["with R.dataflow():", *(f"    {x}" for x in (*lines, f"R.output{result}"))]
        return source(params, "n, m = T.int64(), T.int64()", *body, f"return {result}")

    while len(values) < 4 + steps:
        a, b, name = rng.choice(values[-3:]), rng.choice(values), f"v{len(values)}"
        count = len(lines)
        value = _step(rng, a, b)
        if not in_dataflow and rng.random() < 0.15:
            lines += [
                "if n > 2:",
                f"    {name} = {value}",
                "else:",
                f"    {name} = {_step(rng, a, b)}",
            ]
        else:
            lines.append(f"{name} = {value}")
        values.append(name)
        try:
            if ex.interpret(ex.parse(text()), *inputs)[-1].size <= 600:
                continue
        except ex.ExplorerError:
            pass
        del lines[count:], values[-1]
    return text(), shapes, sizes


def _step(rng, a, b):
    axis = rng.randrange(2)
    begin, end = rng.choice([(0, 3), (1, 100), (-2, 100), (0, -1), (0, "n"), ("m", 5)])
    dims = f"R.shape_to_tensor(R.shape_of({b}))"
    size = f'R.take({dims}, R.const([{axis}], "int64"))'
    return rng.choice(
        [
            f"R.add({a}, {b})",
            f"R.multiply({b}, {a})",
            f"R.matmul({a}, {b})",
            f"R.concat([{a}, {b}], axis={axis})",
            f"R.permute_dims({a})",
            f"R.nn.relu({a})",
            f"R.sum({a}, axis={axis}, keepdims=True)",
            f"R.reshape({a}, (-1, {rng.choice([2, 3, 4])}))",
            f"R.strided_slice({a}, [{axis}], [{begin}], [{end}], [{rng.choice([1, 1, 2])}])",
            f"R.broadcast_to({a}, R.shape_of({b}))",
            f'R.reshape({a}, R.tensor_to_shape(R.concat([{size}, R.const([-1], "int64")])))',
            f'R.ones(R.tensor_to_shape(R.add({dims}, R.const(1, "int64"))), "float32")',
            f"R.expand_dims(R.unique({a}), {axis})",
            f'R.astype(R.nonzero({a}), "float32")',
        ]
    )
