"""The spellings of every era, and the Python that stands around a program."""

import re
import sys
import textwrap

import numpy as np
import pytest
from tvm import relax

import explorer as ex
from tests.language.corpus import expand, underlined
from tests.support.oracle import assert_same_as_tvm, tvm_parse

MODERN = """
@I.ir_module
class Net:
    @T.prim_func(s_tir=True)
    def relu(X: T.Buffer((1, 4), "float32"), Y: T.Buffer((1, 4), "float32")):
        for i, j in T.grid(1, 4):
            with T.sblock("Y"):
                vi, vj = T.axis.remap("SS", [i, j])
                Y[vi, vj] = T.max(X[vi, vj], T.float32(0))

    @R.function(pure=False)
    def main(x: R.Tensor((1, 4), "float32"), o: R.Any):
        cls = Net
        with R.dataflow():
            a = R.call_tir(cls.relu, (x,), out_ty=R.Tensor((1, 4), "float32"))
            b = R.call_dps_packed("env.relu", (a,), R.Tensor((1, 4), "float32"))
            c = R.add(a, b)
            R.output(c)
        d = R.call_packed("log", c, o, ty_args=R.Tuple(R.Tensor))
        return d
"""
KERNEL_CALL = 'R.call_tir(cls.relu, (x,), out_ty=R.Tensor((1, 4), "float32"))'
PACKED_CALL = 'R.call_dps_packed("env.relu", (a,), R.Tensor((1, 4), "float32"))'
OLDER = [
    (KERNEL_CALL, 'R.call_tir(relu, (x,), (1, 4), dtype="float32")'),
    (KERNEL_CALL, 'R.call_tir(relu, x, (1, 4), "float32")'),
    (KERNEL_CALL, 'R.call_tir(Net.relu, [x], R.Tensor((1, 4), dtype="float32"))'),
    (PACKED_CALL, 'R.call_tir("env.relu", (a,), (1, 4), dtype="float32")'),
    ("out_ty=", "out_sinfo="),
    ("ty_args=", "sinfo_args="),
    ("R.Any", "R.Object"),
    ("x: R.Tensor(", "x: Tensor("),
    ("R.dataflow", "relax.dataflow"),
    ("R.output", "relax.output"),
    ("R.add", "relax.add"),
    ("@I.ir_module", "@tvm.script.ir_module"),
    ("(s_tir=True)", ""),
    ("T.sblock", "T.block"),
    ('T.Buffer((1, 4), "float32")', 'T.Buffer[(1, 4), "float32"]'),
]
LONE = expand("@R.function\ndef f(x: F):\n    y = R.exp(x)\n    return y\n")


@pytest.mark.parametrize(("modern", "older"), OLDER)
def test_an_older_spelling_means_the_same(modern, older):
    assert modern in MODERN
    assert_same_as_tvm(ex.parse(MODERN.replace(modern, older)), tvm_parse(MODERN))


def test_allocations_as_tvms_passes_print_them():
    lowered = relax.transform.CallTIRRewrite()(relax.transform.ToNonDataflow()(tvm_parse(MODERN)))
    assert re.search(r"alloc_tensor\(.*ty_args=", lowered.script())
    module = ex.parse(lowered.script())
    allocations = [b.var for b in module["main"].bindings if b.var.name.startswith("alloc")]
    assert [str(var.type) for var in allocations] == ["float32(1, 4)"] * 2


def test_eras_mix():
    text = MODERN
    for modern, older in OLDER:
        text = text.replace(modern, older)
    assert_same_as_tvm(ex.parse(text), tvm_parse(MODERN))


@pytest.mark.parametrize("sizes", ["tir_vars=R.shape([n])", "R.shape([n])", "tir_vars=[n]"])
def test_sizes_passed_after_the_outputs(sizes):
    module = ex.parse(f"""
@I.ir_module
class M:
    @R.function
    def main(x: R.Tensor(("n", 2), "float32")):
        n = T.int64()
        flat = R.reshape(x, (n * 2,))
        return R.call_tir(M.add_size, (flat,), R.Tensor((n * 2,), "float32"), {sizes})

    @T.prim_func
    def add_size(a: T.handle, b: T.handle, n: T.int64):
        A, B = T.match_buffer(a, (n * 2,)), T.match_buffer(b, (n * 2,))
        for i in range(n * 2):
            B[i] = A[i] + T.Cast("float32", n)
""")
    x = np.arange(6, dtype="float32").reshape(3, 2)
    np.testing.assert_array_equal(ex.interpret(module, x), x.ravel() + 3)
    assert_same_as_tvm(module, tvm_parse(module.script()))


@pytest.mark.parametrize(
    "text",
    [
        textwrap.indent(LONE, "    "),
        "\n# a comment\n" + textwrap.indent(LONE, "\t") + "# another\n",
        LONE.replace("    ", "\t"),
        LONE.replace("\n", "\r\n"),
        "\ufeff" + LONE,
        LONE.replace("):\n", '):\n    """A docstring."""\n'),
        "def test_it():\n" + textwrap.indent(LONE, "    ") + "    check(f)\n",
        'if __name__ == "__main__":\n' + textwrap.indent(LONE, "    "),
        "import tvm.script.relax as rx\n" + LONE.replace("R.", "rx."),
        "from tvm.script import relax\n" + LONE.replace("R.", "relax."),
        "from explorer.script import relax as Rx\n" + LONE.replace("R.", "Rx."),
        "from tvm.script.parser import relax as R\n" + LONE,
        "import tvm\nexp = tvm.script.relax.exp\n" + LONE.replace("R.exp", "exp"),
        "N, M = 2, 1\nN *= 2\nSHAPE = (N * M,)\n" + LONE.replace("(4,)", "SHAPE") + "SHAPE = 1\n",
        "import math\nn: int = int(math.sqrt(16))\n" + LONE.replace("(4,)", "(n,)"),
        "@pytest.fixture\ndef helper():\n    pass\n" + LONE,
    ],
)
def test_what_stands_around_a_program(text):
    assert ex.structural_equal(ex.parse(text), ex.parse(LONE))


def test_nothing_is_run(tmp_path):
    witness = tmp_path / "witness"
    driver = (
        f"import pathlib\npathlib.Path({str(witness)!r}).touch()\nopen({str(witness)!r}, 'w')\n"
    )
    assert list(ex.parse(driver + LONE + driver)) == ["f"]
    assert not witness.exists()


@pytest.mark.parametrize(
    "setting",
    [
        "shape = read()",
        "from config import shape",
        "shape = [4]\nshape.append(2)",
        "shape = [4]\nshape[0] = 2",
        "shape = [4]\nshape += [2]",
        "shape = [4]\nalias = shape\nalias.append(2)",
        "shape = [4]\ngrow(shape)",
        "shape = [4]\nif big:\n    shape = [8]",
        "shape = [4]\nfor shape in shapes:\n    pass",
        "shape = [4]\ndef grow():\n    global shape\n    shape = [8]\ngrow()",
    ],
)
def test_a_constant_that_only_running_could_tell(setting):
    with pytest.raises(ex.ParseError, match="It is set here") as caught:
        ex.parse(f"{setting}\n{LONE.replace('(4,)', 'shape')}")
    assert underlined(caught.value) == "shape"


def test_a_parameter_of_a_driver_hides_a_constant():
    text = "n = 4\ndef build(n):\n" + textwrap.indent(LONE.replace("(4,)", "(n,)"), "    ")
    with pytest.raises(ex.ParseError, match="`n`"):
        ex.parse(text)


def test_a_quoted_size_is_a_symbol_though_a_constant_has_its_name():
    module = ex.parse("n = 4\nk = 2\n" + LONE.replace("(4,)", '("n", "n * k")'))
    assert str(module["f"].return_type) == "float32(n, n * 2)"


def test_each_function_has_its_own_symbols():
    text = LONE.replace("(4,)", "(n,)")
    module = ex.parse("n = T.int64()\n" + text + text.replace("def f", "def g"))
    assert module["f"].return_type.shape[0] is not module["g"].return_type.shape[0]


def test_an_indented_paste_keeps_its_places():
    with pytest.raises(ex.ParseError) as caught:
        ex.parse(textwrap.indent(LONE.replace("R.exp(x)", "R.exp(z)"), "  "))
    assert (caught.value.line, underlined(caught.value)) == (3, "z")


def test_a_name_picks_one_of_several_modules():
    text = MODERN.replace("Net", "Before") + MODERN.replace("Net", "After")
    with pytest.raises(ex.ParseError, match="`Before`, `After`"):
        ex.parse(text)
    assert ex.parse(text, "After").name == "After"


def test_a_lone_function_goes_by_the_name_it_exports():
    text = LONE.replace("    y =", '    R.func_attr({"global_symbol": "main"})\n    y =')
    assert_same_as_tvm(ex.parse(text), tvm_parse(text))


@pytest.mark.parametrize(
    "text", ["", "# nothing", "x = 1", "\0", b"bytes", None, "class M:\n pass"]
)
def test_a_text_with_no_program(text):
    with pytest.raises(ex.ParseError):
        ex.parse(text)


def test_type_parameters():
    text = LONE.replace("def f", "def f[n]").replace("(4,)", "(n, n * 2)")
    if sys.version_info < (3, 12):
        with pytest.raises(ex.ParseError, match=r"needs Python 3\.12"):
            ex.parse(text)
    else:
        assert str(ex.parse(text)["f"].return_type) == "float32(n, n * 2)"


def test_checking_can_be_turned_off():
    impure = LONE.replace("y = R.exp(x)", "y = R.print(x)")
    module = "@I.ir_module(check_well_formed=False)\nclass M:\n" + textwrap.indent(impure, "  ")
    for text in (module, impure.replace("@R.function", "@R.function(check_well_formed=False)")):
        assert not ex.analysis.well_formed(ex.parse(text))


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("return x == x", "bool(4,)"),
        ("a, b = R.split(x, 2)\n    return b", "float32(2,)"),
        ("return R.print(x)", "Tuple()"),
        (
            "k = T.int64()\n    R.match_cast(x, R.Tensor((k,)))\n    return R.shape([k])",
            "Shape(?,)",
        ),
        ('return R.match_cast(R.exp(x), R.Tensor(("k",), "float32"))', "float32(?,)"),
        ("return R.ones(x.struct_info.shape, 'int8')", "int8(4,)"),
        ('return R.const([], "int8", shape=(0, 3))', "int8(0, 3)"),
        ('return R.const(b64="AAEC", dtype="uint8", shape=(3, 1))', "uint8(3, 1)"),
    ],
)
def test_what_tvm_lacks(body, result):
    module = ex.parse(expand(f"@R.function(pure=False)\ndef f(x: F):\n    {body}"))
    assert str(module["f"].return_type) == result
    assert ex.structural_equal(ex.parse(module.script()), module)


def test_contradictory_shapes_are_both_kinds_of_error():
    with pytest.raises(ex.ShapeError) as caught:
        ex.parse(LONE.replace("R.exp(x)", "R.matmul(x, R.const([1.0]))"))
    assert isinstance(caught.value, ex.ParseError)
