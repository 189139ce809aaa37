"""Passes that are wrong in different ways. Each must be named, with the binding that it breaks."""

import numpy as np
import pytest

import explorer as ex
from explorer import passes as p
from explorer.ir import Call
from explorer.script import relax as R
from tests.support.programs import ROOT, graph, tensor
from tests.verify.editing import editing

X = f"x: {tensor('n', 4)}"
INTEGERS = f"x: {tensor('n', dtype='int64')}"


def verified(program, wrong, *arrays, before=(), **options):
    trace = ex.explore(program, [*before, wrong, p.LegalizeOps()])
    report = trace.verify(*arrays, **options)
    assert not report.ok and not report and report.first_wrong is trace[len(before)]
    assert all(verdict.ok for verdict in report.verdicts[: len(before)])
    assert report.headline == f"{report.first_wrong.name} (step {len(before) + 1}) is wrong."
    return report.finding


def shows(finding, program, wrong):
    """Whether the reported input makes the two programs differ, by the interpreter alone."""
    right, bad = (ex.interpret(m, *finding.inputs.values()) for m in (program, wrong(program)))
    return repr(right) != repr(bad) or np.asarray(right).tobytes() != np.asarray(bad).tobytes()


VALUES = {
    "an epsilon is changed": (
        f"{X}, g: {tensor(4)}",
        "R.nn.layer_norm(x, g, g, axes=[-1], epsilon=1e-12)",
        ("1e-12", "1e-08"),
    ),
    "x * 0 becomes 0": (
        X,
        'R.multiply(x, R.const(0.0, "float32"))',
        ('R.multiply(x, R.const(0.0, "float32"))', "R.zeros_like(x)"),
    ),
    "x - x becomes 0": (X, "R.subtract(x, x)", ("R.subtract(x, x)", "R.zeros_like(x)")),
    "-0.0 is taken for 0.0": (X, 'R.multiply(x, R.const(-0.0, "float32"))', ("-0.0", "0.0")),
    "x + 0 becomes x": (
        X,
        'R.add(x, R.const(0.0, "float32"))',
        ('R.add(x, R.const(0.0, "float32"))', "x"),
    ),
    "an int64 goes through a float": (
        INTEGERS,
        "R.abs(x)",
        ("R.abs(x)", 'R.astype(R.abs(R.astype(x, "float64")), "int64")'),
    ),
    "a float64 goes through a float32": (
        f"x: {tensor('n', dtype='float64')}",
        "R.exp(x)",
        ("R.exp(x)", 'R.astype(R.exp(R.astype(x, "float32")), "float64")'),
    ),
    "division rounds the other way": (
        INTEGERS,
        'R.divide(x, R.const(2, "int64"))',
        ("R.divide", "R.floor_divide"),
    ),
    "a tie goes the other way": (
        f"{X}, z: {tensor('n', 4)}",
        "R.less(R.add(x, z), z)",
        ("R.less", "R.less_equal"),
    ),
    "softmax overflows": (
        X,
        "R.nn.softmax(x, axis=-1)",
        ("R.nn.softmax(x, axis=-1)", "R.divide(R.exp(x), R.sum(R.exp(x), [1], True))"),
    ),
    "an approximation stands in": (X, "R.nn.gelu(x)", ("R.nn.gelu", "R.nn.gelu_tanh")),
    "a constant loses digits": (
        f"{X}, w: {tensor(4, 3)}",
        'R.multiply(R.matmul(x, w), R.const(0.70710677, "float32"))',
        ("0.70710677", "0.7071"),
    ),
    "a small element beside large ones": (
        f"x: {tensor(3)}",
        'R.multiply(x, R.const([1e9, 1e9, 1e-9], "float32"))',
        ("1e-09", "1.01e-09"),
    ),
    "operands are swapped": (
        f"x: {tensor('n', 'n')}, w: {tensor('n', 'n')}",
        "R.matmul(x, w)",
        ("R.matmul(x, w", "R.matmul(w, x"),
    ),
}


@pytest.mark.parametrize("fault", VALUES)
def test_a_wrong_value(fault):
    params, call, edit = VALUES[fault]
    program = graph(
        params, "a = R.negative(x)", f"y = {call}", "out = R.concat([y, y])", "return out"
    )
    wrong = editing(*edit)
    finding = verified(program, wrong)
    assert finding.kind == "value" and finding.line == 8
    assert finding.binding == "y"
    assert all(size <= 2 for size in finding.sizes.values())
    assert shows(finding, program, wrong)


def test_a_pass_on_the_rewriter_among_right_ones():
    @ex.graph_pass
    def drop_relu(rw):
        for binding in rw.bindings():
            if isinstance(binding.value, Call) and binding.value.callee.name == "nn.relu":
                rw.replace(binding, R.abs(*binding.value.args), "Surely it is positive.")

    lines = "a = R.sin(x)", "b = R.sin(x)", "r = R.nn.relu(b)", "s = R.add(a, r)", "return s"
    before = [p.EliminateCommonSubexpr(), p.CanonicalizeBindings()]
    finding = verified(graph(X, *lines), drop_relu, before=before)
    assert (finding.binding, finding.line, finding.sizes) == ("r", 9, {"n": 1})
    assert np.count_nonzero(finding.inputs["x"] != 1) == 1


def test_one_element_in_the_tail_of_a_large_tensor():
    program = graph(f"x: {tensor('n')}", "a = R.exp(x)", "y = R.negative(a)", "return y")
    condition = "T.Select(v_i0 >= T.int64(32) and v_i0 == n - T.int64(1), T.float32(0), T.exp("
    lowered = p.LegalizeOps()(program).script()
    (line,) = (line for line in lowered.split("\n") if "T.exp(" in line)
    index = line.split("[")[1].split("]")[0]
    wrong = editing(line, line.replace("T.exp(", condition.replace("v_i0", index)) + ")")
    finding = verified(program, wrong, before=[p.LegalizeOps()])
    assert (finding.binding, finding.line, finding.sizes) == ("a", 7, {"n": 33})


def test_an_empty_tensor():
    program = graph(f"x: {tensor('n')}", "y = R.sum(x)", "return y")
    count = "R.sum(R.ones_like(x))"
    finding = verified(
        program, editing("R.sum(x, axis=None, keepdims=False)", f"R.sum(x) * ({count} / {count})")
    )
    assert (finding.binding, finding.sizes) == ("y", {"n": 0})


def test_two_sizes_are_taken_for_one():
    program = graph(
        f"x: {tensor('n', 'm')}",
        "n, m = T.int64(), T.int64()",
        "y = R.reshape(x, (m, n))",
        "z = R.sum(y, [0])",
        "return R.max(z)",
    )
    wrong = editing("R.shape([m, n])", "R.shape([n, m])", annotations=False)
    assert verified(program, wrong).binding in ("y", "z", "gv")


def test_a_value_that_is_overwritten_later():
    program = ex.load(ROOT / "tests/programs/traps/cse-merges-overwritten-value.py")
    text = program.script()
    (line,) = (line for line in text.split("\n") if line.strip().startswith("keep"))
    finding = verified(program, editing(line, line.replace("R.add(x, x)", "scratch")))
    assert finding.binding == "keep" and "overwritten later" in str(finding)
    assert "keep = R.add(x, x)" in finding.span.excerpt()


def test_a_fault_in_a_branch_that_needs_a_flag():
    lines = (
        "if flag:",
        "    y = R.exp(x)",
        "else:",
        "    t = R.sin(x)",
        "    y = R.abs(t)",
        "return y",
    )
    program = graph(f"{X}, flag: {tensor(dtype='bool')}", *lines)
    finding = verified(program, editing("R.sin", "R.cos"))
    assert finding.binding == "t" and not finding.inputs["flag"]


def test_a_fault_behind_indices_that_must_be_valid():
    params = f"table: {tensor(2, 3)}, i: {tensor('n', dtype='int64')}"
    program = graph(params, "rows = R.take(table, i, axis=0)", "y = R.sin(rows)", "return y")
    finding = verified(program, editing("R.sin", "R.cos"), before=[editing("rows", "picked")])
    assert (finding.binding, finding.line) == ("y", 8)


def test_a_fault_in_a_second_public_function():
    function = "    @R.function\n    def {}(" + X + "):\n        y = R.{}(x)\n        return y\n"
    text = (
        "@I.ir_module\nclass M:\n"
        + function.format("main", "exp")
        + function.format("other", "sin")
    )
    assert verified(ex.parse(text), editing("R.sin", "R.cos")).entry == "other"


def test_given_inputs_are_used_shrunk_and_left_alone():
    program, wrong = graph(X, "y = R.abs(x)", "return y"), editing("R.abs", "R.nn.relu")
    x = np.ones((50, 4), "float32")
    assert ex.explore(program, [wrong]).verify(x).ok
    x[-1, 2] = -3
    finding = verified(program, wrong, x)
    assert finding.inputs["x"].tolist() == [[1, 1, -3, 1]] and x.sum() == 196


PRINTS = 'first = R.print(x, format="x: {}")', 'second = R.print(y, format="y: {}")'


@pytest.mark.parametrize(
    ("lines", "kind", "binding"),
    [
        (PRINTS[:1], "effect", "second"),
        (PRINTS[::-1], "effect", "first"),
        ((*PRINTS, PRINTS[1].replace("second", "third")), "effect", "third"),
        ((PRINTS[0], PRINTS[1].replace("(y", "(x")), "value", "second"),
    ],
)
def test_prints_are_dropped_swapped_repeated_or_changed(lines, kind, binding):
    def program(lines):
        return graph(X, "y = R.exp(x)", *lines, "return x", pure=False)

    def edit(module):
        return program(lines)

    finding = verified(program(PRINTS), edit)
    assert (finding.kind, finding.binding) == (kind, binding)


def test_two_calls_of_a_registered_function_are_merged():
    rng = np.random.default_rng(0)
    ex.register_func("verify.draw", lambda: rng.random(3))
    call = f'R.call_packed("verify.draw", ty_args={tensor(3, dtype="float64")})'

    def edit(module):
        return graph("", f"a = {call}", "b = a", "return (a, b)", pure=False)

    finding = verified(graph("", f"a = {call}", f"b = {call}", "return (a, b)", pure=False), edit)
    assert (finding.kind, finding.binding, finding.line) == ("effect", "b", 8)


def test_an_assertion_is_dropped():
    test = 'ok = R.greater(R.min(x), R.const(-50.0, "float32"))'

    def edit(module):
        return graph(X, test, "return x", pure=False)

    program = graph(X, test, 'check = R.assert_op(ok, format="low")', "return x", pure=False)
    finding = verified(program, edit)
    assert (finding.kind, finding.binding) == ("error", "check") and "low" in finding.message


def test_a_check_of_sizes_is_dropped():
    params = f"x: {tensor('n')}, z: {tensor('m')}"

    def edit(module):
        return graph(params, "y = x", "return y")

    cast = f"y = R.match_cast(x, {tensor('m')})"
    finding = verified(graph(params, cast, "return y"), edit)
    assert (finding.kind, finding.binding) == ("error", "y")


def test_a_division_is_hoisted_out_of_its_guard():
    params, zero = f"x: {tensor(dtype='int32')}", 'R.const(0, "int32")'
    test, divide = f"ok = R.not_equal(x, {zero})", 'R.divide(R.const(6, "int32"), x)'

    def edit(module):
        return graph(params, test, f"q = {divide}", "y = R.where(ok, q, x)", "return y")

    lines = test, "if ok:", f"    y = {divide}", "else:", "    y = x", "return y"
    finding = verified(graph(params, *lines), edit)
    assert (finding.kind, finding.binding, finding.inputs["x"]) == ("error", "q", 0)


def test_an_input_is_overwritten():
    kernel = """
    @T.prim_func(private=True, s_tir=True)
    def bump(a: T.Buffer((3,), "float32")):
        for i in range(3):
            a[i] = a[i] + T.float32(1)
"""

    def edit(module):
        call = f"y = R.call_tir_inplace(cls.bump, (x,), [0], {tensor(3)})"
        return graph(f"x: {tensor(3)}", call, "return y", kernels=kernel)

    program = graph(f"x: {tensor(3)}", 'y = R.add(x, R.const(1.0, "float32"))', "return y")
    assert "`x` after the call" in verified(program, edit).message


def test_two_results_come_to_share_memory():
    kernel = """
    @T.prim_func(private=True, s_tir=True)
    def fill(a: T.Buffer((3,), "float32")):
        for i in range(3):
            a[i] = T.float32(1)
"""

    def program(second):
        storage = 'R.memory.alloc_storage(R.shape([12]), 0, "global", "uint8")'
        view = 'R.memory.alloc_tensor({}, 0, R.shape([3]), "float32")'
        lines = f"s = {storage}", f"t = {storage}", f"a = {view.format('s')}"
        lines += f"b = {view.format(second)}", "cls.fill(a)", "cls.fill(b)"
        return graph("", *lines, "return (a, b)", pure=False, kernels=kernel)

    def edit(module):
        return program("s")

    finding = verified(program("t"), edit)
    assert (finding.kind, finding.binding) == ("aliasing", "b")


@pytest.mark.parametrize(
    "params",
    [f"x: {tensor(5, 4)}", f"{X}, z: {tensor(4)}", f"x: {tensor('n', 4, dtype='float64')}"],
)
def test_the_signature_changes(params):
    def edit(module):
        return graph(params, "return R.exp(x)")

    trace = ex.explore(graph(X, "return R.exp(x)"), [edit, p.LegalizeOps()])
    report = trace.verify()
    assert report.first_wrong is trace[0] and report.finding.kind == "signature"
    assert report[1].status == "not checked" and "signature" in report[1].reason


def test_a_wrong_pass_after_a_parameter_and_a_size_are_fixed():
    program = graph(f"{X}, w: {tensor(4, 'k')}", "a = R.matmul(x, w)", "y = R.sin(a)", "return y")
    w = np.arange(8, dtype="float32").reshape(4, 2)
    before = [p.BindParams("main", {"w": w}), p.BindSymbolicVars({"n": 3})]
    finding = verified(program, editing("R.sin", "R.cos"), before=before)
    assert finding.binding == "y" and finding.inputs["x"].shape == (3, 4)
    np.testing.assert_array_equal(finding.inputs["w"], w)
