"""What students may well answer. A key is a lesson's number and the check that its cell makes."""

from typing import NamedTuple


class Wrong(NamedTuple):
    """`idle` is code for an answer that does not do the job, such as the identity pass.

    The plausible mistake is the solution with `right` changed to `wrong`. Its verdict `says` why.
    """

    idle: str
    right: str
    wrong: str
    says: str


IDENTITY = "lambda module: module"
POINTLESS_SPLIT = "lambda sch: sch.split(sch.get_loops(sch.get_blocks()[-1])[0], [None, 2])"
RETURNS_X = r"program.partition('):\n')[0] + '):\n    return x'"
UNMENDED = "blank"  # the text that was handed out, with only a comment added

PREDICTIONS = {
    "01 operators(layer)": ["multiply", "nn.relu", "add", "matmul", "sigmoid"],
    "01 binding_count(twice)": 4,
    "02 free_in_if(choose)": {"h", "w"},
    "02 impure(effects)": {"a", "b", "d", "e"},
    "03 merged(repeats)": {"b"},
    "03 merged(Traps)": {"outer2", "scratch2"},
    "04 removed(leftovers)": {"a", "b", "d", "e", "f"},
    "04 calls_left(constants)": {"c", "e"},
    "05 captures(main)": {"square": set(), "affine": {"w", "bias"}, "twice": {"w", "bias"}},
    "05 result(later, 1.0)": 41,
    "06 result_shape(stack, {'n': 3, 'm': 5})": (8, 32),
    "06 equal_sizes(mix, 'n == m', 'p == r')": {"n == m": True, "p == r": True},
    "07 extents(matmul)": [4, 6, 5],
    "07 nest_count(classify)": 4,
    "08 launches(network)": 2,
    "08 allocations(chain)": 2,
    "09 independent(main)": {"i", "j", "k"},
    "10 instructions(axpy)": {"load": 1, "store": 1, "phi": 1},
    "10 checks(lookup)": 2,
    "11 traffic(plain)": {"A": 32, "B": 1},
    "12 first_wrong(main, passes)": "two_negations",
    "13 matmuls_left(model)": 36,
}

EXERCISES = {
    "01 centre_rows": Wrong(RETURNS_X, "axis=1", "axis=0", "should be"),
    "01 longest_chain": Wrong(
        "lambda function: len(function.bindings)",
        "max(depth.values(), default=0)",
        "depth.get(function.body.result, 0)",
        "should return",
    ),
    "01 use_subtract": Wrong(IDENTITY, "R.subtract(a, b)", "R.subtract(b, a)", "changes what"),
    "02 mend_the_program": Wrong(UNMENDED, "    R.print(squares)\n", "", "R.print"),
    "02 break_skip_if": Wrong(RETURNS_X, "R.print(x)", "z = R.exp(x)", "still does the same"),
    "02 find_free": Wrong(
        "lambda function: set(function.params)", "free_in_value(condition) | ", "", "flag"
    ),
    "03 break_the_key": Wrong(RETURNS_X, "axis=1", "axis=0", "still does the same"),
    "03 mend_the_table": Wrong(IDENTITY, "seen.visible(", "seen.ever(", "ill-formed"),
    "03 commutative": Wrong(IDENTITY, "if commutes else call", "", "changes what"),
    "04 break_plus_zero": Wrong("[1.0]", "[-0.0]", "[0.0, np.inf, np.nan]", "does the same"),
    "04 fold": Wrong(IDENTITY, "rw.forward(", "rw.replace(", "are constants"),
    "04 sweep": Wrong(
        IDENTITY, " or ex.analysis.contains_impure_call(binding.value)", "", "assertion failed"
    ),
    "05 lift_by_hand": Wrong(
        UNMENDED, "(x, scale, shift), scale", "(x, shift, scale), scale", "something else"
    ),
    "05 mend_hoisting": Wrong(IDENTITY, "free_vars(", "bound_vars(", "captures nothing"),
    "05 call_directly": Wrong(
        f"[ex.passes.LambdaLift(), {IDENTITY}]",
        "*arguments.fields, *captured.fields",
        "*captured.fields, *arguments.fields",
        "below",
    ),
    "06 split_heads": Wrong(
        RETURNS_X,
        "R.permute_dims(R.reshape(x, (batch, length, 2, 4)), [0, 2, 1, 3])",
        "R.reshape(x, (batch, 2, length, 4))",
        "should be",
    ),
    "06 break_cancelling": Wrong(
        "{'a': [1], 'b': [1]}", '"a": [1], "b": [1, 2]', '"a": [1, 2], "b": [1]', "does the same"
    ),
    "06 drop_reshapes": Wrong(
        IDENTITY,
        "analysis.is_shape_equal(source, binding.var)",
        "source.type == binding.var.type",
        "`idle`",
    ),
    "07 convolve": Wrong(
        "[X, W, te.compute((8,), lambda i: X[i])]", "W[k]", "W[2 - k]", "should be"
    ),
    "07 mend_the_maximum": Wrong(UNMENDED, '-T.infinity("float32")', "-1000.0", "every element"),
    "07 log_sum_exp": Wrong(
        "[X, te.compute((n,), lambda i: X[i, 0])]",
        "te.max(X[i, k], axis=k)",
        "te.const(0.0)",
        "For the row `[1000.0, 1000.0",
    ),
    "08 fuse_by_hand": Wrong(
        POINTLESS_SPLIT,
        'sch.get_loops("Y")[0]',
        'sch.get_loops("Y")[1]',
        "exponentials",
    ),
    "08 reorder": Wrong(
        UNMENDED,
        "    ab = R.matmul(a, b)\n    c = R.abs(x)\n",
        "    c = R.abs(x)\n    ab = R.matmul(a, b)\n",
        "4 are alive",
    ),
    "08 plan_memory": Wrong(
        "lambda spans: [*range(len(spans))]", "end < first", "end <= first", "both are alive"
    ),
    "09 along_rows": Wrong(POINTLESS_SPLIT, "sch.vectorize(j)", "", "not vectorized"),
    "09 register_tile": Wrong(POINTLESS_SPLIT, ', tail="pad"', "", "Pad instead"),
    "09 parallel_sum": Wrong(POINTLESS_SPLIT, "[4, None]", "[None, 4]", "parallel loop of 4"),
    "10 four_vectors": Wrong(POINTLESS_SPLIT, "sch.unroll(copies)", "", "should have 4"),
    "10 drop_the_check": Wrong(
        UNMENDED, "T.max(T.min(index[i], 255), 0)", "T.min(index[i], 255)", "still has"
    ),
    "10 one_rounding": Wrong("(1.0, 1.0, -1.0)", "0.1, 10.0", "0.5, 2.0", "rounded once"),
    "11 coalesce": Wrong(
        POINTLESS_SPLIT,
        "block, thread = sch.split(j, [None, 32])",
        "thread, block = sch.split(j, [32, None])\nsch.reorder(block, thread)",
        "the traffic",
    ),
    "11 mend_the_race": Wrong(
        UNMENDED, 'T.tvm_storage_sync("shared")  # all have written', "", "A race"
    ),
    "11 transpose": Wrong(POINTLESS_SPLIT, "32, 1)", "32, 0)", "bank conflict"),
    "12 silu": Wrong(IDENTITY, '"sigmoid")(x)', '"sigmoid")(wildcard())', "changes what"),
    "12 mend_transposes": Wrong(
        IDENTITY,
        "inner.axes[axis] for axis in outer.axes",
        "outer.axes[axis] for axis in inner.axes",
        "changes what",
    ),
    "12 factor": Wrong(
        IDENTITY, " and readers[left] == readers[right] == 1", "", "multiplications"
    ),
    "13 pool": Wrong(
        RETURNS_X.replace("return x", "return R.mean(tokens, axis=1)"),
        "R.sum(tokens * weights, axis=1) / count",
        "R.mean(tokens * weights, axis=1)",
        "should be",
    ),
    "13 fold_scale": Wrong(IDENTITY, "ndim <= 1", "ndim <= 2", "changes what"),
    "13 recognize_gelu": Wrong(IDENTITY, "number(2**0.5)", "is_const()", "changes what"),
}

_BY_NAME = "(call.callee.name, call.args)"
_NOT_PRINT = 'binding.value.callee.name != "print"'
_PEAK = "te.max(X[i, k], axis=k)"

# A solution with one piece changed, which leaves it right for all but some rarer programs.
NEARLY_RIGHT = [
    ("03 mend_the_table", "not rw.effects.of(binding)", _NOT_PRINT),
    ("03 commutative", " and not rw.effects.of(binding)", ""),
    ("03 commutative", "seen.visible(", "seen.ever("),
    ("03 commutative", "else call", f"else {_BY_NAME}"),
    ("03 commutative", 'in ("add", "multiply")', 'not in ("subtract", "nn.softmax")'),
    ("04 sweep", "ex.analysis.contains_impure_call(binding.value)", f"not {_NOT_PRINT}"),
    (
        "05 call_directly",
        "rw.definition(closure):",
        "(made := rw.definition(closure), made.args)[0]:",
    ),
    (
        "06 drop_reshapes",
        "is_shape_equal(source, binding.var)",
        "is_equal(analysis.shape(source)[0], analysis.shape(binding.var)[0])",
    ),
    ("07 log_sum_exp", _PEAK, "X[i, 0]"),
    ("07 log_sum_exp", _PEAK, "te.sum(X[i, k] / 5, axis=k)"),
    ("07 log_sum_exp", _PEAK, "te.max(X[0, k], axis=k)"),
    ("09 along_rows", "sch.vectorize(j)", "sch.vectorize(sch.split(j, [None, 1])[1])"),
    (
        "09 along_rows",
        "sch.vectorize(j)",
        "a, b = sch.split(j, [8, 8])\nsch.reorder(b, a)\nsch.vectorize(a)",
    ),
    (
        "09 parallel_sum",
        "quarter, _ = sch.split(k, [4, None])",
        "rest, quarter = sch.split(k, [None, 4])\nsch.reorder(quarter, rest)",
    ),
    ("12 mend_transposes", "axis in outer.axes", "axis in [outer.axes[i] for i in range(3)]"),
    ("13 fold_scale", ' if inner.name == "matmul"', ""),
    ("13 fold_scale", "Constant() as w", "w"),
    ("13 recognize_gelu", "number(1)", "is_const()"),
    ("13 recognize_gelu", "number(0.5)", "is_const()"),
]

# The same, where the change leaves it right.
ALSO_RIGHT = [
    ("03 commutative", '"multiply")', '"multiply", "maximum")'),
    ("07 mend_the_maximum", '-T.infinity("float32")', "A[vi, 0]"),
    ("09 along_rows", "(k, j)\n", "(k, j)\nsch.unroll(sch.split(k, [None, 4])[1])\n"),
    ("09 register_tile", '"C", k)\n', '"C", k)\nsch.unroll(sch.split(k, [None, 2])[1])\n'),
    ("09 parallel_sum", "[0])\n", "[0])\nsch.unroll(sch.split(_, [None, 4])[1])\n"),
    ("12 factor", "readers[left] == readers[right] == 1", "1 in (readers[left], readers[right])"),
    ("13 pool", "R.const(1.0)", "R.const(1e-9)"),
]
