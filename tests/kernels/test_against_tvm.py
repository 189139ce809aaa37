"""Kernels mean here what they mean in TVM, and TVM reads what we print."""

import random
import re
from pathlib import Path

import pytest
import tvm
from tvm import relax

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Block
from tests.support.kernels import (
    RandomKernel,
    assert_agrees_with_tvm,
    assert_reads_back,
    cases,
    kernel,
)
from tests.support.oracle import assert_same_as_tvm, tvm_parse

HERE = Path(__file__).parent

pytestmark = pytest.mark.filterwarnings("ignore:T\\..* is deprecated")  # TVM, on older spellings


def sample(quick, whole):
    return [range(quick), pytest.param(range(quick, whole), marks=pytest.mark.full)]


@pytest.mark.parametrize("text", cases(HERE / "accepted.txt"))
def test_written_kernels(text):
    assert_agrees_with_tvm(text)


@pytest.mark.parametrize("text", cases(HERE / "course.txt"))
def test_older_spellings_mean_what_the_newer_do(text):
    renamed = text.replace("T.block", "T.sblock").replace("T.alloc_b", "T.sblock_alloc_b")
    renamed = renamed.replace("@T.prim_func", "@T.prim_func(s_tir=True)")
    ex.assert_structural_equal(ex.parse(text), assert_agrees_with_tvm(renamed))


@pytest.mark.parametrize("seeds", sample(15, 60), ids=["quick", "whole"])
def test_random_expressions(seeds):
    for seed in seeds:
        make = RandomKernel(random.Random(seed))
        kinds = (make.integer, make.real, make.condition)
        expressions = [kind(["k"], depth) for kind in kinds for depth in (1, 2)]
        assert_agrees_with_tvm(kernel(*(f"D[0] = T.Cast('float64', {e})" for e in expressions)))


@pytest.mark.parametrize("seeds", sample(15, 60), ids=["quick", "whole"])
def test_random_kernels(seeds):
    for seed in seeds:
        assert_agrees_with_tvm(RandomKernel(random.Random(seed)).text())


CALLS = [
    "R.nn.softmax(x)",
    "R.nn.conv2d(x, w, padding=1, strides=2)",
    "R.nn.layer_norm(x, h, h, axes=[-1])",
    "R.argmax(x, axis=1)",
    "R.matmul(x, x)",
    "R.reshape(x, (-1, 8))",
    "R.take(x, i, axis=2, mode='wrap')",
    "R.concat((x, x), axis=0)",
    "R.round(x)",
    "R.sum(x)",
    "R.nn.avg_pool2d(x, pool_size=3, padding=1)",
]
MORE_CALLS = [
    *(f"R.{op}(x)" for op in ("nn.gelu", "nn.gelu_tanh", "nn.silu", "nn.log_softmax", "sign")),
    *(f"R.{op}(x)" for op in ("asin", "isfinite", "permute_dims", "flatten", "std", "argmin")),
    *(f"R.{op}(i, i)" for op in ("divide", "floor_divide", "mod", "left_shift", "equal")),
    "R.floor_mod(x, x)",
    "R.clip(x, 0, 6)",
    "R.tril(x, 1)",
    "R.take(x, i, axis=2, mode='nan')",
    "R.strided_slice(x, [0, 3], [1, 7], [7, 1], [2, -2])",
    "R.split(x, 2, axis=2)",
    "R.tile(x, [2, 1])",
    "R.einsum((w, w), 'abcd,abcd->ab')",
    "R.quantize(x, R.const(0.5), R.const(1, 'int8'))",
    "R.nn.conv2d_transpose(x, w, strides=2)",
    "R.nn.max_pool2d(x, pool_size=3, padding=1, strides=2, ceil_mode=True)",
    "R.nn.group_norm(x, g, g, 3, 1, [2, 3])",
    "R.nn.batch_norm(x, g, g, g, g, 1)",
    "R.nn.rms_norm(x, h)",
]


def legalized(call, batch):
    text = f"""
@R.function
def main(x: R.Tensor(({batch!r}, 3, 8, 8), "float32"), i: R.Tensor((4,), "int64"),
         g: R.Tensor((3,), "float32"), h: R.Tensor((8,), "float32"),
         w: R.Tensor((3, 3, 3, 3), "float32")):
    with R.dataflow():
        y = {call}
        R.output(y)
    return y
"""
    return relax.transform.LegalizeOps()(tvm_parse(text))


def kernels_of(module):
    return [f.script() for _, f in module.functions_items() if isinstance(f, tvm.tirx.PrimFunc)]


@pytest.mark.parametrize("batch", [2, "n"])
@pytest.mark.parametrize(
    "call", [*CALLS, *(pytest.param(call, marks=pytest.mark.full) for call in MORE_CALLS)]
)
def test_kernels_that_tvm_generates(call, batch):
    for text in kernels_of(legalized(call, batch)):
        module = assert_agrees_with_tvm(text)
        # We infer the regions that TVM printed, so leaving them out changes nothing.
        bare = re.sub(r" *T\.(reads|writes)\(.*\n", "", text)
        assert ex.parse(bare).script() == module.script()


@pytest.mark.parametrize(
    "call", ["R.nn.pad(x, [0, 0, 0, 0, 1, 1, 1, 1], 'reflect')", "R.image.resize2d(x, (16, 16))"]
)
def test_regions_that_we_cannot_infer_are_left_to_tvm(call):
    (text,) = kernels_of(legalized(call, "n"))
    assert "T.reads" in assert_agrees_with_tvm(text).script()
    bare = re.sub(r" *T\.(reads|writes)\(.*\n", "", text)
    assert "T.reads" not in assert_agrees_with_tvm(bare).script()


@pytest.mark.parametrize("batch", [2, "n"])
def test_modules_that_tvm_fuses(batch):
    module = legalized("R.nn.relu(R.add(R.matmul(x, x), R.multiply(h, R.const(2.0))))", batch)
    for name in ("AnnotateTIROpPattern", "FuseOps", "FuseTIR"):
        module = getattr(relax.transform, name)()(module)
        assert_agrees_with_tvm(module.script())


MATMUL = """
@T.prim_func(s_tir=True)
def main(A: T.Buffer((60, 64)), B: T.Buffer((64, 64)), C: T.Buffer((60, 64))):
    Y = T.sblock_alloc_buffer((60, 64))
    for i, j, k in T.grid(60, 64, 64):
        with T.sblock("Y"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                Y[vi, vj] = 0
            Y[vi, vj] += A[vi, vk] * B[vk, vj]
    for i, j in T.grid(60, 64):
        with T.sblock("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = T.max(Y[vi, vj], 0)
"""


def cpu_steps(sch, block, i, j, k):
    i0, i1 = sch.split(i, [None, 8])
    j0, j1 = sch.split(j, [None, 16])
    yield sch.reorder(i0, j0, k, i1, j1)
    yield sch.reverse_compute_at(sch.get_sblock("C"), j0)
    yield sch.vectorize(j1)
    yield sch.unroll(i1)
    yield sch.parallel(sch.fuse(i0, j0))
    yield sch.decompose_reduction(block, k)


def gpu_steps(sch, block, i, j, k):
    local = sch.cache_write(block, 0, "local")
    i0, i1 = sch.split(i, [None, 4])
    k0, _ = sch.split(k, [None, 8])
    yield sch.reverse_compute_at(local, j)
    shared = sch.cache_read(block, 0, "shared")
    yield sch.compute_at(shared, k0)
    yield sch.storage_align(shared, 0, 0, 32, 8)
    yield sch.bind(i0, "blockIdx.x")
    yield sch.bind(i1, "threadIdx.x")
    yield sch.annotate(j, "pragma_auto_unroll_max_step", 16)


def block_steps(sch, block, i, j, k):
    i0, i1 = sch.split(i, [None, 4])
    j0, j1 = sch.split(j, [None, 16])
    k0, k1 = sch.split(k, [None, 16])
    sch.reorder(i0, j0, k0, i1, j1, k1)
    yield sch.blockize(i1)


def factoring_steps(sch, block, i, j, k):
    yield sch.rfactor(sch.split(k, [None, 4])[1], 0)
    yield sch.transform_layout(sch.get_sblock("C"), ("read", 0), lambda a, b: (b // 8, a, b % 8))


@pytest.mark.parametrize("steps", [cpu_steps, gpu_steps, block_steps, factoring_steps])
def test_kernels_that_tvm_schedules(steps):
    sch = tvm.s_tir.Schedule(tvm_parse(MATMUL))
    block = sch.get_sblock("Y")
    for _ in steps(sch, block, *sch.get_loops(block)):
        assert_agrees_with_tvm(sch.mod.script())


def test_regions_are_kept_only_when_they_say_more_than_the_body():
    def block(*regions):
        lines = ["v = T.axis.spatial(8, k)", *regions, "D[v] = H[v + 1] + H[v - 1]"]
        module = ex.parse(kernel('with T.sblock("b"):', *(f"    {line}" for line in lines)))
        return next(s for s in all_statements(module["main"].body) if isinstance(s, Block))

    exact = block("T.reads(H[v - 1 : v + 2])", "T.writes(D[v])")
    assert (exact.reads, exact.writes) == (None, None)
    wider = block("T.reads(H[0:8])", "T.writes(D[v])")
    assert len(wider.reads) == 1 and wider.writes is None


def test_variables_in_blocks_are_printed_so_that_tvm_reads_them():
    lines = ["v = T.axis.spatial(8, k)", "x = D[v]", "y = x", "y += outer", "D[v] = y"]
    block = ['with T.sblock("b"):', *(f"    {line}" for line in lines)]
    module = ex.parse(kernel("outer = D[0]", "outer = outer * 2", *block))
    assert_reads_back(module)
    theirs = tvm_parse(module.script())
    assert_same_as_tvm(ex.parse(theirs.script()), theirs)
