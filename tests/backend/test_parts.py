"""A loop that is shared in parts: when its set-up may be repeated, and when it may not."""

import numpy as np
import pytest

import explorer as ex
from tests.schedule.test_primitives import scheduled
from tests.schedule.test_products import lowered
from tests.support.native import agree, kernel_text, library_of
from tests.support.schedules import matmul_relu, program

PARAMS = "X:int64[n,k] Y:int64[n,m]"
SETUP = "for j in range(k): S[j] = X[i, j] * 2"
INNER = "for j in range(k): Y[i, r] += S[j] + r"
OUTER = "sch.parallel(L(Y)[0]); "


def nested(
    setup=SETUP,
    inner=INNER,
    extent="m",
    loop='T.serial({}, annotations={{"parallel_in_parts": 1}})',
):
    return f"""
for i in T.parallel(n):
    S = T.alloc_buffer((k,), "int64")
    {setup}
    for r in {loop.format(extent)}:
        {inner}"""


def arrays(n, m, k):
    numbers = np.random.default_rng(0)
    return [numbers.integers(0, 9, (n, k)), numbers.integers(0, 9, (n, m))]


def is_in_parts(body):
    return "%latest" in library_of(PARAMS, body).llvm_of("f")


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_each_inner_iteration_runs_once_after_its_set_up(threads):
    function = library_of(PARAMS, nested(), threads)["f"]
    for n in (0, 1, 2, 3, 35):
        for m in (0, 1, 5, 16, 17, 100):
            x, y = arrays(n, m, 9000)
            wanted = y + 2 * x.sum(1, keepdims=True) + 9000 * np.arange(m)
            function(x, y)
            np.testing.assert_array_equal(y, wanted)
    assert is_in_parts(nested())


@pytest.mark.parametrize("extent", ["1", "T.min(i + 1, m)", "T.min(X[i, 0], m)", "m - 100"])
def test_the_inner_extent_may_be_anything(extent):
    body = nested(extent=extent)
    assert is_in_parts(body) and agree(kernel_text(PARAMS, body), arrays(3, 20, 4)) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"setup": "for j in range(k): S[j] = Y[i, 0]"},
        {"setup": f"{SETUP}\n    Y[i, 0] += 1"},
        {"setup": f"{SETUP}\n    first = S[0]\n    S[0] = 5", "inner": "Y[i, r] = first"},
        {"inner": "S[r] += 1; Y[i, r] = S[r]", "extent": "T.min(k, m)"},
        {"inner": "Y[i, r] = 0", "extent": "Y[i, 0]"},
        {"loop": "T.parallel({})"},
    ],
    ids=["reads the result", "writes it", "names scratch", "changes scratch", "extent", "unmarked"],
)
def test_a_set_up_that_cannot_be_repeated_keeps_its_iteration_whole(change):
    body = nested(**change)
    assert not is_in_parts(body) and agree(kernel_text(PARAMS, body), arrays(3, 20, 4)) == 1


def test_a_set_up_fails_even_if_the_inner_loop_is_empty():
    function = library_of(PARAMS, nested(setup="for j in range(k): S[j] = X[i, j + 1]"))["f"]
    with pytest.raises(ex.RunError, match="Index 4 is out of bounds"):
        function(*arrays(3, 0, 4))


def test_a_marked_loop_with_a_guarded_tail_still_runs_each_iteration_once():
    inner = """for j in T.vectorized(4):
            with T.sblock("Y"):
                T.where(r * 4 + j < m)
                Y[i, r * 4 + j] += S[0]"""
    body = nested(inner=inner, extent="(m + 3) // 4")
    x, y = arrays(3, 70, 90_000)
    wanted = y + 2 * x[:, :1]
    library_of(PARAMS, body)["f"](x, y)
    np.testing.assert_array_equal(y, wanted)
    assert is_in_parts(body)


def test_verify_reports_a_race_in_a_marked_loop():
    text = kernel_text(PARAMS, nested(inner="Y[i, 0] += S[0]"))
    assert "both use" in str(ex.explore(text, []).verify())


def test_the_rules_share_a_product_in_parts_but_not_a_softmax():
    def is_marked(body, **shapes):
        return "parallel_in_parts" in lowered(program(body, **shapes))[0].script()

    assert is_marked("y = R.matmul(a, b)", a=(100, 300), b=(300, 96))
    assert not is_marked("y = R.nn.softmax(x)", x=("n", 1000))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("sch.parallel_in_parts(L(Y)[1])", "not the last statement of a parallel loop"),
        (f"{OUTER}sch.parallel(L(Y)[1]); sch.parallel_in_parts(L(Y)[1])", "already marked"),
        (f"{OUTER}sch.reorder(*L(Y)[:0:-1]); sch.parallel_in_parts(L(Y)[1])", "at once"),
    ],
)
def test_refusals(code, words):
    with pytest.raises(ex.ScheduleError, match=words):
        scheduled(matmul_relu(), code)
