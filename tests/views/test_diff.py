import json
import random
from dataclasses import replace

import pytest

import explorer as ex
from explorer.ir.module import Module
from explorer.script.printer import Line, Token
from explorer.views import opening
from explorer.views.align import align
from explorer.views.diff import PAGE, diff_view, rows_view
from explorer.views.graph import graph_view
from explorer.views.remarks import remarks_view
from explorer.views.scope import scope_view
from explorer.views.text import diff_text
from tests.support.widget_programs import CONTROL, chain

CSE = [ex.passes.EliminateCommonSubexpr()]


@pytest.fixture(scope="module")
def step():
    return ex.explore(CONTROL, CSE)[0]


def text(tokens):
    return "".join(token.text for token in tokens)


def marked(cell):
    return text(token for token in cell["tokens"] if token.changed)


def changed_rows(view):
    return [row for row in view["sections"][0]["rows"] if row["status"] != "same"]


def test_only_the_tokens_that_changed_are_marked(step):
    rows = changed_rows(diff_view(step))
    assert [(row["after"]["key"], marked(row["before"]), marked(row["after"])) for row in rows] == [
        ("main.b", "R.matmul(x, w)", "a"),
        ("main.t", "b", "a"),
        ("main.q", "b", "a"),
    ]


def test_types_fold_and_unfold(step):
    def lines(types):
        return [
            text(row["after"]["tokens"]) for row in diff_view(step, types)["sections"][0]["rows"]
        ]

    assert "def main(x: ···, w: ···, c: ···) -> ···:" in lines(False)
    assert 'p = R.call_packed("noise", a, ···)' in lines(False)
    assert (
        lines(True)
        == [line.strip() for line in step.after["main"].script().splitlines() if line.strip()][
            -len(lines(True)) :
        ]
    )


def test_a_change_in_a_folded_type_is_unfolded():
    program = (
        '@R.function\ndef main(x: R.Tensor(("n",), "float32")):\n    y = R.exp(x)\n    return y'
    )
    step = ex.explore(program, [ex.passes.BindSymbolicVars({"n": 3})])[0]
    row = changed_rows(diff_view(step))[-1]
    assert (marked(row["before"]), marked(row["after"])) == ("n", "3")


def test_a_pass_that_keeps_no_ids_is_matched_by_name():
    def reparse(module):
        return ex.parse(module.script().replace("R.exp", "R.nn.relu"))

    step = ex.explore(CONTROL, [reparse])[0]
    assert [marked(row["after"]) for row in changed_rows(diff_view(step))] == ["R.nn.relu"]
    assert remarks_view(step)["recorded"] is False


def test_changed_functions_come_first_and_unchanged_ones_stay_closed():
    module = ex.parse(CONTROL)
    other = ex.parse(chain(3))["main"]
    module = Module({"idle": replace(other, name="idle", attrs={}), "main": module["main"]})
    step = ex.explore(module, CSE)[0]
    sections = diff_view(step)["sections"]
    assert [(s["name"], s["status"], "rows" in s) for s in sections] == [
        ("main", "changed", True),
        ("idle", "same", False),
    ]
    assert text(rows_view(step, "idle", False)["rows"][-1]["after"]["tokens"]) == "return v3"


@pytest.mark.parametrize("seed", range(200))
def test_alignment_keeps_every_line_in_order_and_pairs_surviving_ids(seed):
    rng = random.Random(seed)

    def line(node):
        words = [Token("for"), *(Token(rng.choice("abc")) for _ in range(2))]
        return Line(0, tuple(words), node, (node, ""))

    before = [line(node) for node in range(rng.randrange(12))]
    after = [rng.choice([old, line(old.node)]) for old in before if rng.random() < 0.7]
    survivors = [new.node for new in after]
    for node in range(100, 100 + rng.randrange(5)):
        after.insert(rng.randint(0, len(after)), line(node))
    if shuffled := rng.random() < 0.3:
        rng.shuffle(after)

    pairs = align(before, after)
    assert [old for old, _ in pairs if old] == before
    assert [new for _, new in pairs if new] == after
    if not shuffled:
        assert [a.node for a, b in pairs if a and b and a.node == b.node] == survivors


def test_tiling_pairs_the_statements_that_survive_it():
    program = chain(1).replace('("n",)', "(64, 64)").replace("R.add", "R.matmul")
    view = diff_view(ex.explore(program)["Tile"])
    assert [(s["kind"], s["status"]) for s in view["sections"]] == [
        ("kernel", "changed"),
        ("function", "same"),
    ]
    edits = [row for row in changed_rows(view) if row["status"] == "changed"]
    update = next(row for row in edits if " * " in text(row["before"]["tokens"]))
    assert update["before"]["key"] == update["after"]["key"]


def test_a_long_function_is_sent_in_pages():
    step = ex.explore(chain(5000), CSE)[0]
    view = diff_view(step)
    assert len(view["sections"][0]["rows"]) == PAGE
    assert len(json.dumps([view, remarks_view(step)])) < 300_000
    found = rows_view(step, "main", False, key="main.v4900")["found"]
    rows = rows_view(step, "main", False, start=found)["rows"]
    assert text(rows[0]["after"]["tokens"]) == "v4900 = v4899"
    shown = {index for run in view["sections"][0]["ranges"] for index in range(*run)}
    assert {found - 3, found, found + 3} <= shown and found - 10 not in shown


def test_remarks_link_variables_and_compare_look_alikes(step):
    view = remarks_view(step)
    assert view["summary"] == "3 kept · 1 replaced"
    assert [(r["key"], r["related"], r["table"]["agrees"]) for r in view["items"]] == [
        ("main.b", "main.a", [True, True, True, True]),
        ("main.again", "main.a", [True, True, True, True]),
        ("main.q", "main.p", [True, True, True, False]),
        ("main.v", "main.u", [True, True, False, True]),
    ]
    for item, remark in zip(view["items"], step.remarks, strict=True):
        assert text(item["reason"]) == remark.reason.replace("`", "")
        assert item["related"] in [token.key for token in item["reason"]]
    assert view["items"][2]["table"]["written"] == "b"


@pytest.mark.parametrize(
    ("key", "kind", "free", "impure"),
    [
        ("main", "function", [], "p"),
        ("main.a", "binding", ["x", "w"], None),
        ("main.q", "binding", ["a"], "q"),
        ("main.inner", "local function", ["x", "w"], None),
        ("main.y", "if", ["c", "a", "inner"], "p"),
        ("main.y/then", "branch of", ["a", "inner"], None),
        ("main.y/else", "branch of", ["a"], "p"),
    ],
)
def test_the_analyses_of_a_selection(step, key, kind, free, impure):
    view = scope_view(step, key)
    assert view["kind"] == kind
    assert [token.text for token in view["free"]["names"]] == free
    assert (view["impure"] and view["impure"].text) == impure


def test_what_is_not_an_expression_has_no_analyses(step):
    assert [scope_view(step, key) for key in ("main.x", "nothing", "main.return")] == [None] * 3


def test_diff_text(step):
    lines = diff_text(step).splitlines()
    assert lines[0] == "@@ main (changed)"
    assert [line for line in lines if line[0] in "+-"][:2] == [
        "-     b = R.matmul(x, w)",
        "+     b = a",
    ]
    assert diff_text(ex.explore(chain(3), CSE)[0]) == ""


@pytest.mark.parametrize("dataflow", [False, True])
def test_the_opening_of_a_very_long_function_is_the_start_of_the_whole(dataflow, monkeypatch):
    monkeypatch.setattr(opening, "LONG", 250)
    module = ex.parse(chain(300))
    step = ex.explore(ex.passes.ConvertToDataflow()(module) if dataflow else module, []).source
    first = diff_view(step)["sections"][0]
    assert first["provisional"] and first["rows"] == rows_view(step, "main", False)["rows"]
    assert graph_view(step) == graph_view(step, "main")


def test_a_kernel_that_several_lines_share_is_numbered_for_none_of_them():
    text = """
@I.ir_module
class Shared:
    @T.prim_func
    def own(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
        for i in range(4):
            B[i] = A[i]

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        a = R.exp(x)
        b = R.exp(a)
        c = R.tanh(b)
        d = R.call_tir(Shared.own, (c,), R.Tensor((4,), "float32"))
        e = R.call_tir(Shared.own, (d,), R.Tensor((4,), "float32"))
        return e
"""
    step = ex.explore(text, [ex.passes.LegalizeOps()])[0]

    def numbers(name):
        return {row["after"]["line"] for row in rows_view(step, name, False)["rows"]} - {None}

    assert [*map(numbers, ("exp", "tanh", "own"))] == [set(), {13}, {5, 6, 7}]
