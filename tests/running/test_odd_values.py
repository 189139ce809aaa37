"""Values that only running can check: shapes held in variables, closures and raw memory."""

import numpy as np
import pytest

import explorer as ex
from tests.support.programs import RUNNERS, floats, graph, tensor

pytestmark = pytest.mark.parametrize("run", RUNNERS)


@pytest.mark.parametrize(
    ("params", "line"),
    [
        ("x: R.Tensor(ndim=2)", "y = R.match_cast(x, R.Tensor(s, 'float32'))"),
        ("x: R.Tensor(s, 'float32')", "y = x"),
        ("x: R.Any", "y = R.call_pure_packed('test.same', x, ty_args=R.Tensor(s, 'float32'))"),
    ],
)
def test_a_shape_variable_in_a_type_is_checked(run, params, line):
    ex.register_func("test.same", lambda a: a)
    module, x = graph(f"s: R.Shape(ndim=2), {params}", line, "return y"), floats(2, 3)
    np.testing.assert_array_equal(run(module, (2, 3), x), x)
    with pytest.raises(ex.RunError, match="has size 2"):
        run(module, (3, 2), x)


def test_operators_on_scalars_alone(run):
    module = graph("a: T.float32, b: T.float32", "return R.add(a, b), R.less(a, b)")
    assert run(module, 1.5, 2.0) == (3.5, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("R.make_closure(x, (x,))", "cannot run on"),
        ("R.vm.alloc_tensor(s, -4, R.shape([2]), 'float32')", "at offset -4 does not fit"),
        ("R.vm.alloc_tensor(s, x, R.shape([2]), 'float32')", "cannot run on"),
        ("R.vm.alloc_tensor(s, 0, (-1,), 'float32')", "no shape"),
        ("R.vm.alloc_storage((x, x), 0, 'uint8')", "no shape"),
        ("R.vm.alloc_storage(R.shape([2]), 0, 'bfloat16')", "bfloat16"),
        ("R.astype(x, 'bfloat16')", "bfloat16"),
        ("R.call_packed('vm.builtin.copy', x)", "not built in"),
    ],
)
def test_what_cannot_run_says_so(run, line, message):
    storage = "s = R.vm.alloc_storage(R.shape([16]), 0, 'uint8')"
    module = graph(f"x: {tensor(4)}", storage, f"return {line}", pure=False)
    with pytest.raises(ex.RunError, match=message):
        run(module, floats(4))


def test_an_array_of_the_other_byte_order(run):
    x = floats(4)
    swapped = x.astype(x.dtype.newbyteorder())
    result = run(graph(f"x: {tensor(4)}", "return R.concat([x + x, x])"), swapped)
    np.testing.assert_array_equal(result, np.concatenate([x + x, x]), strict=True)
