"""The default pipeline's kernels as PTX: what `ptxas` makes of them, and what they compute."""

import re

import pytest

import explorer as ex
from explorer.pipeline.build import build
from tests.support.compare import assert_close
from tests.support.cuda.assembler import assemble
from tests.support.cuda.programs import normal
from tests.support.gpu_programs import EXAMPLES, TUNED, lowered_example, tuned, tuned_source
from tests.support.operator_cases import ordinary
from tests.support.sweeps import sampled

FIRST = {case.name: position for position, case in reversed([*enumerate(EXAMPLES)])}.values()
MAIN = ["gelu", "softmax", "layer norm", "matmul", "conv"]


def on_gpu(module):
    return build(module, [], target="cuda")


@pytest.mark.parametrize(
    "position", sampled(range(len(EXAMPLES)), FIRST), ids=lambda n: EXAMPLES[n].name
)
def test_operators_assemble_and_agree_with_the_reference(gpu, position, request):
    case, module = lowered_example(position)
    run, reference = on_gpu(module), ex.parse(case.function())
    for size in (4, 5)[: 1 + request.config.getoption("--full")]:
        args = case.arguments(dict.fromkeys(case.symbols, size), ordinary(size))
        assert_close(run(*args), ex.interpret(reference, *args))
    for compiled in run.compile_kernels().on_device._compiled.values():
        assert assemble(compiled.ptx)


@pytest.mark.parametrize("name", sampled(TUNED, MAIN))
def test_tuned_kernels_are_lean_and_right(gpu, name, request):
    run = on_gpu(tuned(name)).compile_kernels()
    for compiled in run.on_device._compiled.values():
        (usage,) = assemble(compiled.ptx).values()
        assert usage.spilled_bytes == usage.stack_bytes == 0
        assert name not in MAIN[:-1] or not compiled.code.faults
        accesses = re.findall(r"\b(?:ld|st)\.(\w+)", compiled.ptx)
        assert set(accesses) <= {"param", "global", "shared"}
        if name in MAIN[:-1]:
            assert set(re.findall(r"ld\.global\S*", compiled.ptx)) == {"ld.global.nc.v4.b32"}

    sizes = [(9, 12, 36)]
    if request.config.getoption("--full"):
        sizes += [(131, 13, 133), (3, 2, 1030), (0, 4, 4), (2, 0, 4)][: 2 if name == "conv" else 4]
    for m, k, n in sizes:
        lengths = {"m": m, "k": k, "n": n}
        args = [normal(*(lengths.get(x, x) for x in dims)) for dims in TUNED[name][1].values()]
        assert_close(run(*args), ex.interpret(tuned_source(name), *args))


def test_two_blocks_of_a_large_product_fit_on_one_multiprocessor():
    ptx = on_gpu(tuned("matmul", m=4096, k=4096, n=4096)).assembly
    assert ptx.count("fma.rn.f32") == 8 * 64 and ptx.count("ld.shared.v4") == 8 * 4
    (older,), (usage,) = (assemble(ptx, arch).values() for arch in ("sm_80", "sm_90"))
    assert max(older.registers, usage.registers) <= 128 and not usage.spilled_bytes


@pytest.mark.full
def test_minilm(gpu):
    from tests.support import models

    path, inputs = models.minilm(), models.sentences(1, 3)
    result = ex.compile(path, target="cuda")(*inputs)
    assert models.error_of(result, models.runtime_of(path)(*inputs)) < 1e-4
