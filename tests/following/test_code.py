"""The Codegen columns, other processors, and LLVM's own passes."""

import re

import pytest

import explorer as ex
from explorer.codegen import toolchain
from explorer.codegen.apart import emit_apart
from explorer.codegen.host import host
from explorer.codegen.machines import FOREIGN
from explorer.pipeline.native import native_code
from explorer.schedule.rules import Target
from explorer.widgets.requests import answer
from tests.support.following import GATE, LAYERS, ask, stop_of
from tests.support.widget_programs import chain

MULTIPLY_ADD = r"fmuladd|fmadd|fmla|fmacc"
DIVIDE = """
@T.prim_func
def divide(a: T.Buffer((4,), "float32"), b: T.Buffer((4,), "float32")):
    for i in range(4):
        b[i] = a[i] / b[i]
"""


@pytest.fixture(scope="module")
def gate():
    return ex.explore(GATE)


@pytest.fixture(scope="module")
def code(gate):
    return ask(gate, "code")


def lines_behind(code, kind, pattern, call=0):
    """The source lines of the instructions that match."""
    found = (s for text, s, _, fold in code[kind] if not fold and re.search(pattern, text))
    return {tuple(code["calls"][call]["lines"][s]) for s in found if s is not None}


def test_the_source_is_the_users_own_text_and_says_which_lines_have_no_code(gate):
    rows = {row["number"]: row for row in ask(gate, "source")["rows"]}
    assert [row["text"] for row in rows.values()] == GATE.strip().splitlines()
    assert (rows[5]["key"], rows[5]["gone"]) == ("main.lv0", None)
    assert rows[7]["gone"] == {"stop": stop_of(gate, "CSE"), "kind": "replaced"}
    assert rows[9]["gone"] == {"stop": stop_of(gate, "DCE"), "kind": "removed"}


def test_a_long_source_comes_in_pages():
    rows = ask(ex.explore(chain(400), []), "source", page=1)["rows"]
    assert (rows[0]["number"], rows[0]["key"]) == (301, "main.v299")


def test_a_program_with_no_text_is_printed_and_linked():
    builder, x = ex.BlockBuilder(), ex.Var("x", ex.parse(GATE)["main"].params[2].type)
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(x * x))
    trace = ex.explore(builder.get())
    source = ask(trace, "source")
    ((line,),) = lines_behind(ask(trace, "code"), "llvm", "fmul")
    assert source["printed"] and "R.multiply(x, x)" in source["rows"][line - 1]["text"]


def test_each_instruction_of_a_fused_kernel_reaches_its_own_operator(gate, code):
    assert code["kernel"] == "fused_matmul_add" and code["fused"] == stop_of(gate, "FuseOps")
    assert lines_behind(code, "llvm", MULTIPLY_ADD) == {(5,)}
    assert lines_behind(code, "llvm", "= fadd") == {(6,)}
    assert lines_behind(code, "assembly", r"^  (vaddps|addps|fadd) ") >= {(6,)}
    assert lines_behind(code, "assembly", MULTIPLY_ADD + "|mulps") == {(5,)}


def test_a_machine_instruction_leads_to_one_instruction_of_the_ir(gate):
    code = ask(gate, "code", machine="avx2")
    ir = {number: text for text, _, number, _ in code["llvm"]}
    origins = [ir[number] for text, _, number, _ in code["assembly"] if "vfmadd" in text]
    assert origins and all("@llvm.fmuladd" in text for text in origins)


def test_the_assembly_is_that_of_the_back_end(gate, code):
    text = gate.last.executable.library.assembly_of(code["kernel"])
    wanted = [" ".join(line.split()) for line in text.splitlines() if re.match(r"\s+[a-z]", line)]
    assert [x.strip() for x, *_ in code["assembly"] if re.match(" +[a-z]", x)] == wanted


def test_boilerplate_is_folded_and_the_work_is_not(code):
    for kind in ("llvm", "assembly"):
        folds = [(text, fold) for text, _, _, fold in code[kind]]
        assert {fold for text, fold in folds if "explorer." in text} == {"boilerplate"}
        assert not [x for x, fold in folds if fold and re.search(MULTIPLY_ADD, x) and x[0] == " "]
    assert not [x for x, _, _, fold in code["llvm"] if fold and "x float>" in x and x[0] == " "]
    assert not [x for x, _, _, fold in code["llvm"] if not fold and re.search("%slot|%fuel", x)]


def test_calls_that_share_a_kernel_have_their_own_lines():
    code = ask(ex.explore(LAYERS), "code")
    assert [call["key"] for call in code["calls"]] == ["main.c1", "main.c2"]
    assert lines_behind(code, "llvm", MULTIPLY_ADD, call=1) == {(8,)}
    assert lines_behind(code, "llvm", "= fadd", call=0) == {(7, 6)}
    assert lines_behind(code, "llvm", "= fadd", call=1) == {(10, 9)}


def test_a_call_beyond_the_listed_ones_can_be_asked_for():
    code = ask(ex.explore(chain(60), []), "code", call="main.v55")
    assert code["calls"][-1]["key"] == "main.v55"
    assert lines_behind(code, "llvm", "fadd", call=-1) == {(57,)}


def test_a_written_kernel_has_its_own_lines():
    code = ask(ex.explore(DIVIDE, []), "code")
    assert code["schedule"] == "with the loops as they stand"
    assert (
        lines_behind(code, "llvm", "fdiv") == lines_behind(code, "assembly", "div[sp ]") == {(5,)}
    )
    assert not any("!dbg" in text or ".loc" in text for text, *_ in code["llvm"] + code["assembly"])


@pytest.mark.parametrize(
    ("machine", "instruction", "bits"),
    [
        ("avx2", r"vfmadd\w+ ymm", 256),
        ("avx512", r"vfmadd\w+ zmm", 512),
        ("aarch64", r"fmla v\d+\.4s", 128),
        ("riscv", r"vfma(cc|dd)\.v", 128),
    ],
)
def test_other_processors_get_loops_of_their_own(gate, machine, instruction, bits):
    text = gate.assembly(machine, kernel="fused_matmul_add")
    assert re.search(f"scheduled for {FOREIGN[machine].name}.* of {bits} bits", text.split("\n")[0])
    assert re.search(instruction, text) and "line 5: store to lv0" in text
    code = ask(gate, "code", machine=machine)
    assert lines_behind(code, "assembly", instruction) == {(5,)}
    known = ask(gate, "lineage")["threads"]
    stores = [s["key"] for s in code["statements"] if s["name"].startswith("store")]
    assert all(key.partition("~")[0] in known for key in stores)


def test_a_target_that_the_user_chose_is_kept_and_named():
    narrow = Target("my own", 128, 16)
    trace = ex.explore(GATE, [ex.passes.LegalizeOps(), ex.passes.Vectorize(target=narrow)])
    assert native_code(trace, "avx512").schedule.startswith("scheduled for my own")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"machine": "avx-512"}, "avx512"),
        ({"machine": []}, "riscv"),
        ({"kernel": "sofmax"}, "softmax"),
    ],
)
def test_unknown_names_are_refused(gate, arguments, words):
    with pytest.raises(ex.ExplorerError, match=words):
        gate.assembly(**arguments)


def test_a_fatal_error_in_llvm_is_an_error_here():
    text = "define void @f() {\n  call void @llvm.x86.sse2.pause()\n  ret void\n}"
    with pytest.raises(ex.RunError, match="could not compile this kernel for RISC-V"):
        emit_apart(f"{text}\ndeclare void @llvm.x86.sse2.pause()", FOREIGN["riscv"])


def test_llvms_passes_are_those_that_run(gate):
    runs = gate.llvm_passes()
    assert [run.before for run in runs[1:]] == [run.after for run in runs[:-1]]
    levels = [run.level for run in runs]
    assert levels == sorted(levels) and set(levels) == {"IR", "machine"}

    # Up to the back end, which is where LLVM's own flags begin, they leave what we compile.
    text = native_code(gate).kernel(None).ir.text
    results = re.compile(r"^  (%\S+ = \w+)", re.MULTILINE).findall
    ours = [run for run in runs if not run.flag and run.level == "IR"]
    assert results(ours[-1].after) == results(str(toolchain.optimised(text, host())))
    assert "alloca" in next(run for run in runs if run.name == "SROA").diff


def test_llvms_diffs_and_remarks_are_linked(gate, code):
    listed = ask(gate, "llvm_passes")
    index = next(i for i, run in enumerate(listed) if "Prologue" in run["name"])
    view = ask(gate, "llvm_pass", index=index)
    assert any("stack bytes" in text for text, _ in view["remarks"]) and view["purpose"]

    index = next(i for i, run in enumerate(listed) if run["level"] == "machine")
    rows = [row for hunk in ask(gate, "llvm_pass", index=index)["hunks"] for row in hunk]
    added = {"new": [row[1:] for row in rows if row[0] == "+"]}
    assert lines_behind(code | added, "new", "FMADD|FMLA|MULPS") == {(5,)}
    assert "There is no pass" in answer(gate, "llvm_pass", 0, {"index": 999})["error"]


def test_watching_llvm_leaves_this_process_quiet(gate, capfd):
    gate.llvm_passes()
    ex.compile(ex.parse(DIVIDE)).assembly  # noqa: B018
    assert capfd.readouterr().err == ""
