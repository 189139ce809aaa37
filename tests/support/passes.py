"""Running a pass in both compilers, and checking one against its expected result."""

import contextlib
import io
import re
import textwrap

import explorer as ex
from tests.support.oracle import tvm_parse


def module(body):
    """A module of these functions: one text or a list of them, which may be indented."""
    parts = body if isinstance(body, list) else [body]
    members = textwrap.indent("\n".join(map(textwrap.dedent, parts)), "    ")
    members = re.sub(r"\bV\b", 'R.Tensor((3,), "float32")', members)
    return f"@I.ir_module\nclass Module:\n{members}"


BUMP = """
@T.prim_func(private=True, s_tir=True)
def bump(a: T.Buffer((3,), "float32")):
    for i in range(3):
        a[i] = a[i] + T.float32(1)
"""
COPY = """
@T.prim_func(private=True, s_tir=True)
def copy(a: T.Buffer((3,), "float32"), b: T.Buffer((3,), "float32")):
    for i in range(3):
        b[i] = a[i]
"""


def check(transform, before, expected=None, remarks=(), *, like_tvm=True):
    """The pass turns `before` into `expected` (None: itself), and says exactly these things.

    A remark is written "kind subject: cause". Unless told otherwise, TVM must get the same result.
    """
    source = ex.parse(module(before))
    text = source.script()
    outcome = transform.run(source)
    assert source.script() == text
    ex.assert_structural_equal(reread(outcome.after), reread(ex.parse(module(expected or before))))
    assert causes(outcome) == list(remarks)
    assert all(remark.reason.endswith(".") for remark in outcome.remarks)
    if like_tvm:
        assert_agrees_with_tvm(outcome.after, tvm_pass(transform)(tvm_parse(module(before))))
    return outcome


def reread(program):
    """Through text, which gives each branch a closing alias."""
    return ex.parse(program.script())


def main(body, params="x: V, y: V", options=""):
    """A function `main` with this body. `V` in any text is a vector of three floats."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"@R.function({options})\ndef main({params}):\n{lines}\n"


def causes(outcome):
    return [f"{remark.kind} {remark.subject}: {remark.cause}" for remark in outcome.remarks]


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

    # TVM prints a type on its own allocations that it cannot read back.
    mine, reference = ours.script(), re.sub(r'("global"\)), ty_args=.*', r"\1)", theirs.script())
    assert tvm_ffi.structural_equal(tvm_parse(mine), tvm_parse(reference)), (
        f"ours:\n{mine}\n\nTVM's:\n{reference}"
    )
