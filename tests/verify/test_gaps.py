"""Elements of a graph's tensors that no kernel writes."""

import numpy as np
import pytest

import explorer as ex

MODULE = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def most(A: T.Buffer((8,), "float32"), C: T.Buffer((8,), "float32")):
        for i in range(7):
            C[i] = A[i]

    @T.prim_func(s_tir=True, private=True)
    def last(C: T.Buffer((8,), "float32")):
        C[7] = T.float32(1)

    @T.prim_func(s_tir=True, private=True)
    def double(A: T.Buffer((8,), "float32"), C: T.Buffer((8,), "float32")):
        for i in range(8):
            C[i] = A[i] * T.float32(2)

    @R.function(pure=False)
    def main(x: EIGHT):
"""
MOST = "y = R.call_tir(Module.most, (x,), EIGHT)"
NEW = 'y = R.builtin.alloc_tensor(R.shape([8]), "float32", 0)'
PLANNED = [
    's = R.memory.alloc_storage(R.shape([64]), 0, "global", "float32")',
    'y = R.memory.alloc_tensor(s, 16, R.shape([8]), "float32")',
]


def program(*lines):
    text = MODULE + "".join(f"        {line}\n" for line in lines)
    return text.replace("EIGHT", 'R.Tensor((8,), "float32")')


@pytest.fixture(autouse=True, scope="module")
def functions():
    ex.register_func("gaps.look", lambda x: None)
    ex.register_func("gaps.sum", lambda x: np.array(x.sum()))
    ex.register_func("gaps.fill", lambda x: x.fill(1))
    ex.register_func("gaps.random", lambda x: np.random.default_rng().random((), "float32") + x[:1])


SCALAR = 'ty_args=R.Tensor(dtype="float32")'
FILL = 'R.call_packed("gaps.fill", y, ty_args=R.Tuple())'
SHOWN = {
    "the result": [MOST, "return y"],
    "an operator": [MOST, "return R.sum(y)"],
    "a comparison": [MOST, "return R.less(y, x)"],
    "an index": [MOST, 'return R.take(x, R.astype(R.multiply(y, y), "int64"))'],
    "a kernel": [MOST, "return R.call_tir(Module.double, (y,), EIGHT)"],
    "a print": [MOST, "R.print(y)", "return x"],
    "an effect": [MOST, 'R.call_packed("gaps.look", y, ty_args=R.Tuple())', "return x"],
    "a pure function": [MOST, f'return R.call_pure_packed("gaps.sum", y, {SCALAR})'],
    "explicit memory": [NEW, "Module.most(x, y)", "return y"],
    "a storage": [*PLANNED, "Module.most(x, y)", "return y"],
}


@pytest.mark.parametrize("way", SHOWN)
def test_a_gap_that_shows_is_reported_at_the_store(way):
    finding = ex.explore(program(*SHOWN[way]), []).verify().source.finding
    assert (finding.kind, finding.binding, finding.line) == ("hazard", "C", 7)
    assert "`most` never writes `C[7]`" in finding.message and "cover every" in finding.message


@pytest.mark.parametrize("dtype", ["float16", "int8", "uint8", "int64", "bool"])
def test_in_any_dtype(dtype):
    text = program(MOST, "return y").replace("float32", dtype).replace("A[i] * ", "")
    text = text.replace(f"T.{dtype}(2)", "A[i]")
    assert "never writes `C[7]`," in ex.explore(text, []).verify().finding.message
    assert ex.explore(text.replace("range(7)", "range(8)"), []).verify().ok


HIDDEN = {
    "cut off": [MOST, "return R.strided_slice(y, [0], [0], [7])"],
    "unused": [MOST, "return x"],
    "filled in place": [MOST, "return R.call_tir_inplace(Module.last, (y,), [0], EIGHT)"],
    "filled by two kernels": [NEW, "Module.most(x, y)", "Module.last(y)", "return y"],
    "filled in a storage": [*PLANNED, "Module.last(y)", "Module.most(x, y)", "return y"],
    "filled by Python": [NEW, "Module.most(x, y)", FILL, "return y"],
    "Python's scratch": [NEW, 'R.call_packed("gaps.look", y, ty_args=R.Tuple())', "return x"],
    "random anyway": [MOST, f'return R.call_pure_packed("gaps.random", y, {SCALAR})'],
    "empty": [NEW.replace("[8]", "[0]"), "return (x, y)"],
}


@pytest.mark.parametrize("way", HIDDEN)
def test_a_gap_that_does_not_show_is_no_fault(way):
    assert ex.explore(program(*HIDDEN[way]), []).verify().ok


def test_the_gap_that_shows_is_told_from_one_that_does_not():
    lines = [MOST, "z = R.call_tir(Module.last, (), EIGHT)", "return z"]
    message = ex.explore(program(*lines), []).verify().finding.message
    assert "`last` never writes `C[0]` (7 of the 8" in message


@pytest.mark.parametrize("lines", [[NEW], PLANNED])
def test_memory_that_no_kernel_is_given(lines):
    finding = ex.explore(program(*lines, "return y"), []).verify().finding
    assert "Nothing writes `y`" in finding.message and finding.line == 19 + len(lines)


TAIL = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def copy(a: T.handle, c: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        C = T.match_buffer(c, (n,), "float32")
        for i in range(T.min(n, 64)):
            C[i] = A[i]

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        return R.call_tir(Module.copy, (x,), R.Tensor((n,), "float32"))
"""


def test_a_gap_at_some_sizes_comes_with_one_of_them():
    trace = ex.explore(TAIL, [])
    finding = trace.verify().finding
    assert "`C[64]`" in finding.message and finding.sizes["n"] > 64
    assert trace.verify(sizes={"n": 64}).ok
    assert not trace.verify(np.ones(100_000, "float32")).ok
