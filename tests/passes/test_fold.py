"""FoldConstant."""

import pytest

import explorer as ex
from explorer.passes import FoldConstant
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.passes import BUMP, COPY, check, main, module, tvm_pass

FOLD = FoldConstant()
VECTOR = "R.const([1.0, 2.0, 3.0])"
PARAMS = 'x: R.Tensor(("n",), "float32")'


def dataflow(*lines):
    inside = "".join(f" {line}\n" for line in lines)
    return main(f"n = T.int64()\nwith R.dataflow():\n{inside} R.output(r)\nreturn r", PARAMS)


def test_results_propagate():
    check(
        FOLD,
        dataflow("c = R.const(1.0)", "a = R.add(c, c)", "b = R.add(a, c)", "r = R.add(x, b)"),
        dataflow("r = R.add(x, R.const(3.0))"),
        [
            *("inlined c: constant", "folded a: folded", "folded b: folded"),
            *("removed c: unused", "removed a: unused", "removed b: unused"),
        ],
    )


def test_kernels_fold_anywhere_but_operators_do_not():
    check(
        FOLD,
        [COPY, main(f"a = R.call_tir(Module.copy, ({VECTOR},), V)\nb = R.exp(a)\nreturn b")],
        [COPY, main(f"b = R.exp({VECTOR})\nreturn b")],
        ["folded a: folded", "kept b: outside dataflow", "removed a: unused"],
        like_tvm=False,  # it prints constants as references that it cannot read back
    )


def test_several_outputs_become_a_tuple():
    check(
        FOLD,
        dataflow("r = R.split(R.const([1, 2]), 2)"),
        dataflow("r = (R.const([1]), R.const([2]))"),
        ["folded r: folded"],
        like_tvm=False,
    )


def test_shapes_fold():
    check(
        FOLD,
        dataflow(
            "a = R.shape_to_tensor(R.shape([2, 3]))",
            "s = R.tensor_to_shape(a)",
            "r = R.full(s, R.sum(x))",
        ),
        dataflow("r = R.full((2, 3), R.sum(x))"),
        [
            *("folded a: folded", "folded s: folded", "rewritten r: known shape"),
            *("removed a: unused", "removed s: unused"),
        ],
        like_tvm=False,
    )


@pytest.mark.parametrize(
    ("call", "remarks"),
    [
        ('R.zeros((1025,), "float32")', ["kept r: too large"]),
        ('R.zeros((n,), "float32")', []),
        (
            "R.call_tir(Module.fill, (R.const(1.0),), R.Tensor((n,), 'float32'))",
            ["kept r: symbolic shape"],
        ),
        ("R.call_tir(Module.scaled, (R.prim_value(2),), V)", ["kept r: scalar argument"]),
    ],
)
def test_what_blocks_folding(call, remarks):
    kernels = """
        @T.prim_func(private=True, s_tir=True)
        def fill(a: T.Buffer((), "float32"), h: T.handle):
            m = T.int64()
            b = T.match_buffer(h, (m,), "float32")
            for i in range(m):
                b[i] = a[()]

        @T.prim_func(private=True, s_tir=True)
        def scaled(k: T.int64, b: T.Buffer((3,), "float32")):
            for i in range(3):
                b[i] = T.Cast("float32", k)
    """
    check(FOLD, [kernels, dataflow(f"r = {call}")], None, remarks)


def test_writes_in_place_block_folding():
    before = dataflow(
        'a = R.ones((3,), "float32")', "r = R.call_tir_inplace(Module.bump, (a,), [0], V)"
    )
    check(FOLD, [BUMP, before], None, ["kept a: overwritten"], like_tvm=False)

    writes_input = COPY.replace("b[i] = a[i]", "a[i] = b[i]")
    before = dataflow(f"c = {VECTOR}", "r = R.call_tir(Module.copy, (c,), V)")
    check(FOLD, [writes_input, before], like_tvm=False)


@pytest.mark.parametrize(
    "lines",
    [
        ["r = R.zeros_like(x)"],
        ['r = R.ones_like(x, "int32")'],
        ["r = R.full_like(x, R.const(2))"],
        ["s = R.shape_of(x)", "r = R.shape_to_tensor(s)"],
        [f"t = ({VECTOR}, {VECTOR})", "r = R.concat(t)"],
        ["r = R.collapse_sum_like(R.const([[1.0, 2.0, 3.0]]), x)"],
        ["r = R.arange(5)"],
    ],
)
def test_operands_known_by_their_type_or_definition(lines):
    text = module(dataflow(*lines).replace(PARAMS, "x: V"))
    assert_same_as_tvm(FOLD(ex.parse(text)), tvm_pass(FOLD)(tvm_parse(text)))
