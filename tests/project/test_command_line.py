import shutil
import subprocess
import sys

import pytest

from explorer.cli import main
from tests.support.programs import ROOT

NETWORK = str(ROOT / "assets" / "two_layer_network.py")


def test_show_prints_each_step_with_its_remarks(capsys):
    assert main(["show", NETWORK]) == 0
    out = capsys.readouterr().out
    assert "== 1. EliminateCommonSubexpr: 4 replaced ==" in out
    assert "line 17: matmul1 replaced by matmul." in out and "T.vectorized" in out


def test_show_takes_a_list_of_passes(capsys):
    assert main(["show", NETWORK, "--passes", "DeadCodeElimination, LegalizeOps"]) == 0
    headings = [line for line in capsys.readouterr().out.splitlines() if line.startswith("==")]
    assert headings[0] == "== 1. DeadCodeElimination: no change ==" and len(headings) == 2


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "required"),
        (["show", "absent.py"], "absent.py"),
        (["show", str(ROOT)], str(ROOT)),
        (["show", NETWORK, "--passes", "LegaliseOps"], "`LegalizeOps`"),
        (["show", NETWORK, "--passes", "BindParams"], "func_name"),
        (["show", NETWORK, "--colour"], "unrecognized"),
        (["show", str(ROOT / "Makefile")], "Makefile"),
        (["export", "--dir", str(ROOT / "docs")], "no notebooks"),
        (["lab", "--copy-only", "--dir", str(ROOT / "Makefile")], "Makefile"),
    ],
)
def test_bad_input_is_a_message_and_status_1(args, message, capsys):
    assert main(args) == 1
    out, err = capsys.readouterr()
    assert out == "" and message in err


def test_exploring_loads_neither_jupyter_nor_tvm():
    code = (
        "import sys, explorer as ex\n"
        "assert not {'llvmlite', 'numpy'} & set(sys.modules)\n"
        f"ex.explore({NETWORK!r})\n"
        "print(sorted({'tvm', 'anywidget', 'IPython'} & set(sys.modules)))"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert result.stdout == "[]\n"


@pytest.mark.skipif(not shutil.which("make"), reason="there is no make on PATH")
def test_make_refuses_an_old_python_before_it_sets_anything_up(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "old.py").write_text("import sys\nsys.version_info = (3, 9)\nexec(sys.argv[2])")
    command = ["make", "lab", f"PYTHON={sys.executable} old.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode != 0 and "Python 3.11 or later is needed" in result.stderr
