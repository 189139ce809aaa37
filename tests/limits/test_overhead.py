"""A limit on work is reached soon only if each unit of it is cheap. Work is counted in calls."""

import gc
import random

import numpy as np
import pytest

import explorer as ex
from explorer.script.budget import measure
from tests.limits.test_growth import counted
from tests.limits.too_large import function

COUNT_DOWN = """
@R.function(pure=False)
def main(x: R.Tensor(("n",), "float32"), k: R.Tensor((), "int64")) -> R.Tensor(("n",), "float32"):
    if R.equal(k, R.const(0, "int64")):
        R.call_packed("test.bottom", ty_args=R.Tuple())
        r = x
    else:
        r = main(R.add(x, x), R.subtract(k, R.const(1, "int64")))
    return r
"""


@pytest.mark.parametrize(("is_compiled", "most_calls"), [(True, 270), (False, 440)])
def test_a_level_of_recursion_takes_few_calls_and_keeps_few_objects(is_compiled, most_calls):
    module, x, alive = ex.parse(COUNT_DOWN), np.zeros(4, "float32"), []
    run = ex.compile(module) if is_compiled else lambda *args: ex.interpret(module, *args)

    def bottom():
        gc.collect(1)
        alive.append(len(gc.get_objects()))

    ex.register_func("test.bottom", bottom)
    _, shallow, deep = (counted(run, x, np.array(depth))[1] for depth in (1, 1, 501))
    assert (deep - shallow) / 500 < most_calls
    assert (alive[2] - alive[1]) / 500 < 26  # the collector walks them all, again and again


@pytest.mark.parametrize(
    ("value", "most_calls"),
    [
        ("[[1.0 if j <= i else 0.0 for j in range(100)] for i in range(100)]", 30),
        ("enumerate(range(10_000))", 6),
    ],
)
def test_an_element_that_is_computed_while_parsing_takes_few_calls(value, most_calls):
    ex.parse(function())
    assert counted(ex.parse, function(f"y = R.const({value})"))[1] / 10_000 < most_calls


@pytest.mark.parametrize(
    "value",
    [
        "[[i for i in (0.5, 7)] + [i] for i in range(3)]",
        "[i for i in range(2) for i, j in [(i + 0.5, 1), (i, 2)]]",
        "[[i for i in range(i, i + 2)] for i in (1, 5)] + [[i, i]]",
        "[i * 2 for i in (1, True, 2.5, 3) if i != 3]",
    ],
)
def test_the_variables_of_comprehensions_hide_each_other_as_in_python(value):
    module = ex.parse(function(f"y = R.const({value}, 'float64')"), names={"i": 9})
    assert module["main"].bindings[0].value.array.tolist() == eval(value, {"i": 9})


@pytest.mark.parametrize("seed", range(20))
def test_a_list_costs_what_its_elements_do(seed):
    draw = random.Random(seed)
    cells = [0, -1.5, True, None, "a" * 80, 2**200, (), [1, 2]]
    widths = draw.choice([[2], [1, 16], [0, 3], [3, 40]])
    rows = [draw.choices(cells, k=draw.choice(widths)) for _ in range(draw.choice([3, 150]))]
    assert measure(rows) == sum(sum(map(measure, row)) or 1 for row in rows)
