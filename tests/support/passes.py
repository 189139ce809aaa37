"""Running a pass in both compilers, and checking one against its expected result."""

import contextlib
import io
import textwrap

import explorer as ex
from tests.support.oracle import tvm_parse


def module(body):
    """A module of the given functions, which may be indented."""
    members = textwrap.indent(textwrap.dedent(body), "    ")
    return f"@I.ir_module\nclass Module:\n{members}"


def causes(outcome):
    return [(remark.kind, remark.subject, remark.cause) for remark in outcome.remarks]


def observe(program, *inputs):
    """What a run returns, and what it prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return ex.interpret(program, *inputs), printed.getvalue()


def tvm_pass(transform):
    """TVM's pass of the same name, with the same options."""
    from tvm import relax

    return getattr(relax.transform, transform.name)(**transform.options)


def assert_agrees_with_tvm(ours, theirs):
    """Both go through text, which gives each branch the closing alias that the printers write."""
    import tvm_ffi

    mine, reference = ours.script(), theirs.script()
    assert tvm_ffi.structural_equal(tvm_parse(mine), tvm_parse(reference)), (
        f"ours:\n{mine}\n\nTVM's:\n{reference}"
    )
