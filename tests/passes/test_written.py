"""Each pass on each program of written.txt, beside TVM's."""

import pytest
import tvm_ffi
from tvm import relax

import explorer as ex
from tests.passes.test_random import SHARED
from tests.support.oracle import tvm_parse
from tests.support.passes import assert_agrees_with_tvm, tvm_pass
from tests.support.sweeps import sampled
from tests.support.written_programs import WRITTEN

TVM_RAISES = {("casts that define sizes, each used in a shape", "FoldConstant")}
TVM_IS_ILL_FORMED = {
    ("a parameter that only defines sizes", "InlinePrivateFunctions"),
    ("functions as values", "InlinePrivateFunctions"),
    ("closures made by hand", "InlinePrivateFunctions"),
    ("a shape held in a variable", "ConvertToDataflow"),
}
TVM_DROPS_A_CAST = {("widening and narrowing", "ConvertToDataflow")}
QUICK = (
    "branches of different types",
    "functions as values",
    "tuples taken apart and put together",
)


def assert_agrees(ours, theirs):
    """TVM cannot read back all that it prints, so its text is used only if its module differs."""
    if not tvm_ffi.structural_equal(tvm_parse(ours.script()), theirs):
        assert_agrees_with_tvm(ours, theirs)


@pytest.mark.parametrize("title", sampled(WRITTEN, QUICK))
def test_passes_agree_with_tvm(title):
    source, reference = ex.parse(WRITTEN[title]), tvm_parse(WRITTEN[title])
    assert_agrees(source, reference)
    for transform in SHARED:
        case, ours = (title, transform.name), transform(source)
        if case in TVM_RAISES:
            with pytest.raises(Exception, match="emit_te"):
                tvm_pass(transform)(reference)
            continue
        theirs = tvm_pass(transform)(reference)
        if case in TVM_IS_ILL_FORMED:
            assert not relax.analysis.check_well_formed(theirs)
        elif case in TVM_DROPS_A_CAST:
            assert ours.script().count("match_cast") == theirs.script().count("match_cast") + 1
        elif ours is not source or not tvm_ffi.structural_equal(theirs, reference):
            assert_agrees(ours, theirs)
