"""Provoking errors, in compiled code and in the interpreter alike."""

from functools import partial

import numpy as np
import pytest

import explorer as ex
from tests.support.native import kernel_text

ENGINES = pytest.mark.parametrize("engine", ["compiled", "interpreted"])


def function_of(engine, program):
    """The entry function of a module, or of its text."""
    module = ex.parse(program) if isinstance(program, str) else program
    return ex.compile(module, threads=2) if engine == "compiled" else partial(ex.interpret, module)


def kernel_of(engine, params, body):
    """A kernel as it is written, with no schedule."""
    module = ex.parse(kernel_text(params, body))
    return (
        ex.compile(module, threads=2, passes=[])
        if engine == "compiled"
        else partial(ex.interpret, module)
    )


def failure(function, *args):
    """The message, and the source text that it underlines."""
    with pytest.raises(ex.RunError) as caught:
        function(*args)
    span = caught.value.span
    line = span.source.lines[span.line - 1]
    return caught.value.message, line[
        span.column : span.end_column if span.end_line == span.line else None
    ]


def check_all_works(k):
    """Compile a kernel that is new for each `k`, and run it on the pool."""
    body = f"for i in T.parallel(n): A[i] += {k}"
    kernel_of("compiled", "A:int32[n]", body)(a := np.zeros(400_000, "int32"))
    assert (a == k).all()
