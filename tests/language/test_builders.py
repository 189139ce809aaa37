"""Building from Python: the frames that the parser uses, dialects, and `BlockBuilder`."""

from contextlib import contextmanager

import numpy as np
import pytest

import explorer as ex
from explorer import te
from explorer.script import Dialect, register_dialect
from explorer.script.dialects import DIALECTS
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import ir as I
from explorer.script.ir_builder import relax as R
from tests.language.corpus import expand, underlined
from tests.support.oracle import assert_same_as_tvm, tvm_parse, tvm_run

F = R.Tensor((4,), "float32")
DOUBLE = ex.parse(expand("@R.function\ndef double(x: F) -> F:\n    return x + x"))["double"]


@contextmanager
def module():
    with IRBuilder() as builder, I.ir_module():
        yield builder


def test_frames_build_what_the_parser_reads():
    with module() as builder:
        f = I.decl_function("f", DOUBLE)
        with R.function():
            R.func_name("main")
            c, x = R.arg("c", R.Tensor((), "bool")), R.arg("x", R.Tensor(("n",), "float32"))
            with R.dataflow():
                y = R.emit_match_cast(R.exp(x), F)
                R.output(y)
            with R.If(c) as branch:
                with R.Then():
                    R.emit(f(y))
                with R.Else():
                    R.emit(y)
            R.func_ret_value((branch.var, x))
        I.def_function("f", DOUBLE)
    expected = """
@I.ir_module
class M:
    @R.function
    def f(x: F):
        return x + x
    @R.function
    def main(c: B, x: R.Tensor(("n",), "float32")):
        with R.dataflow():
            e = R.exp(x)
            y = R.match_cast(e, F)
            R.output(y)
        if c:
            z = M.f(y)
        else:
            z = y
        return (z, x)
"""
    assert_same_as_tvm(builder.get(), tvm_parse(expand(expected)))


def test_a_function_frame_defines_what_was_declared():
    with module() as builder:
        double = I.decl_function("double", DOUBLE)
        with R.function():
            R.func_name("double")
            R.func_ret_value(double(R.arg("x", F)))
    assert builder.get()["double"].bindings[0].value.callee == double


def test_a_lone_function_needs_no_name():
    with IRBuilder() as builder, R.function():
        R.func_ret_value(R.negative(R.arg("x", F)))
    np.testing.assert_array_equal(ex.interpret(builder.get(), np.ones(4, "float32")), [-1] * 4)


def nameless():
    with R.function():
        R.func_ret_value(R.arg("x", F))


def inside_a_function(call):
    with R.function():
        call("f", DOUBLE)


@pytest.mark.parametrize(
    ("message", "build"),
    [
        ("`f` is declared twice", lambda: [I.decl_function("f", DOUBLE) for _ in range(2)]),
        ("`f` is defined, but not declared", lambda: I.def_function("f", DOUBLE)),
        (
            "`f` is defined twice",
            lambda: [do("f", DOUBLE) for do in (I.decl_function, I.def_function, I.def_function)],
        ),
        ("`f` is declared, but never defined", lambda: I.decl_function("f", DOUBLE)),
        ("needs a name", nameless),
        ("must be a function", lambda: I.decl_function("f", 3)),
        ("I.decl_function must be called directly", lambda: inside_a_function(I.decl_function)),
        ("I.def_function must be called directly", lambda: inside_a_function(I.def_function)),
        ("must be inside a graph function", lambda: R.emit(R.const(1))),
        ("cannot be inside a module", lambda: I.ir_module().__enter__()),
        ("has not finished anything", lambda: IRBuilder.current().get()),
    ],
)
def test_misuse_has_its_own_message(message, build):
    with pytest.raises(ex.ParseError, match=message), module():
        build()
    assert not IRBuilder.is_in_scope()


def test_both_builders_refuse_a_module_that_lacks_a_callee():
    stranger = ex.Module({"double": DOUBLE}).global_var("double")
    with pytest.raises(ex.ParseError, match="no function `double`"), module(), R.function():
        R.func_name("main")
        R.func_ret_value(stranger(R.arg("x", F)))

    builder, x = ex.BlockBuilder(), ex.Var("x", F)
    with builder.function("main", [x]):
        builder.emit_func_output(stranger(x))
    with pytest.raises(ex.ExplorerError, match="no function `double`"):
        builder.get()


def test_a_frame_needs_a_builder():
    with pytest.raises(ex.ParseError, match="No builder is open"):
        I.decl_function("f", DOUBLE)


def test_the_users_error_is_the_one_seen():
    with pytest.raises(ZeroDivisionError), module() as builder:
        I.decl_function("never_defined", DOUBLE)
        with R.function(), R.dataflow():
            raise ZeroDivisionError
    assert builder.frames == []


class Formula(Dialect):
    """A function whose body is one expression, on tensors of four floats."""

    def __init__(self):
        self.events = []

    def define(self, parser, node, options):
        with R.function() as frame:
            R.func_name(node.name)
            for arg in node.args.args:
                parser.bind(arg.arg, R.arg(arg.arg, F))
            *inner, result = node.body
            for function in inner:
                parser.define(function)
            R.func_ret_value(R.multiply(parser.evaluate(result.value), R.const(options["scale"])))
        return frame.function

    def binary(self, op, a, b):
        return R.add(a, b) if op == "+" else super().binary(op, a, b)

    def before_switch(self, parser, node):
        self.events.append(f"before {node.name}")

    def after_switch(self, parser, node):
        self.events.append(f"after {node.name}")


@pytest.fixture
def formula():
    yield register_dialect("formula", Formula(), {"scale": 1.0})
    DIALECTS.pop("formula", None)


MIXED = """
@I.ir_module
class M:
    @R.function
    def main(x: F):
        @formula
        def local(a):
            a + x
        return M.twice(local(x))

    @ignored
    @formula(scale=3.0)
    def twice(a):
        @R.function
        def unused(b: F):
            return b
        a + a
"""


def test_a_dialect_of_the_users_own(formula):
    module = ex.parse(expand(MIXED), names={"formula": formula})
    np.testing.assert_array_equal(ex.interpret(module, np.ones(4, "float32")), [12] * 4)
    assert DIALECTS["formula"].events[-2:] == ["before unused", "after unused"]

    with pytest.raises(ex.ParseError, match="`-` does not apply") as caught:
        ex.parse(expand(MIXED).replace("a + a", "a + (a - a)"), names={"formula": formula})
    assert underlined(caught.value) == "a - a"


def test_a_token_with_no_dialect(formula):
    del DIALECTS["formula"]
    with pytest.raises(ex.ParseError, match="dispatch token `formula`") as caught:
        ex.parse(expand(MIXED), names={"formula": formula})
    assert underlined(caught.value) == "formula(scale=3.0)"


def test_block_builder():
    builder = ex.BlockBuilder()
    x = ex.Var("x", R.Tensor(("n", 4), "float32"))
    double = builder.add_func(DOUBLE, "double")
    with builder.function("main", [x], attrs={"num_input": 1}):
        with builder.dataflow():
            a = builder.emit(R.sum(R.exp(x), axis=0), "a")
            b = builder.emit_output(double(a))
        builder.emit_func_output(R.add(x, b))
    expected = """
@I.ir_module
class M:
    @R.function
    def double(x: F):
        return x + x
    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        R.func_attr({"num_input": 1})
        with R.dataflow():
            a = R.sum(R.exp(x), axis=0)
            b = M.double(a)
            R.output(b)
        return x + b
"""
    assert_same_as_tvm(builder.get(), tvm_parse(expand(expected)))
    assert [b.var.name for b in builder.get()["main"].bindings] == ["lv", "a", "gv", "gv1"]


def test_emit_te():
    def repeat(x, times):
        return te.compute((x.shape[0] * times,), lambda i: x[i // times])

    builder = ex.BlockBuilder()
    x = ex.Var("x", R.Tensor(("n",), "float32"))
    with builder.function("main"):
        once, again = builder.emit_te(repeat, x, 2), builder.emit_te(repeat, R.exp(x), times=2)
        builder.emit_func_output((builder.emit_te(repeat, once, 3), again), params=[x])
    module = builder.get()
    assert list(module) == ["repeat", "repeat1", "main"]

    data = np.arange(3, dtype="float32")
    for result in (ex.interpret(module, data), tvm_run(tvm_parse(module.script()), data)):
        np.testing.assert_array_equal(result[0], data.repeat(6))
        np.testing.assert_allclose(result[1], np.exp(data).repeat(2), rtol=1e-6)


def leak(builder, x):
    with builder.dataflow():
        y = builder.emit(R.exp(x))
    builder.emit_func_output(y)


@pytest.mark.parametrize(
    ("message", "build"),
    [
        ("has no result", lambda builder, x: None),
        ("must be inside `with builder.dataflow", lambda builder, x: builder.emit_output(x)),
        ("is local to its dataflow block", leak),
        ("not defined", lambda builder, x: builder.emit_func_output(ex.Var("y", F))),
        ("cannot come after", lambda builder, x: [builder.emit_func_output(x), builder.emit(x)]),
        ("cannot be an operand", lambda builder, x: builder.emit(object())),
        ("must return tensors", lambda builder, x: builder.emit_te(lambda t: 1, x)),
    ],
)
def test_block_builder_misuse(message, build):
    builder, x = ex.BlockBuilder(), ex.Var("x", F)
    with pytest.raises(ex.ExplorerError, match=message), builder.function("main", [x]):
        build(builder, x)
    with builder.function("main", [x]):
        builder.emit_func_output(x)
    assert list(builder.get()) == ["main"]
