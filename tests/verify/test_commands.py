"""`explorer run` and `explorer check`."""

import numpy as np
import pytest

from explorer import passes
from explorer.cli import main
from tests.safety.test_hazards import ROWS
from tests.support.programs import floats
from tests.support.widget_programs import SIZES
from tests.verify.editing import editing


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.py").write_text(SIZES)
    (tmp_path / "rows.py").write_text(ROWS.replace("SIZE", "3"))
    np.save("x.npy", floats(3, 5))
    np.save("w.npy", floats(5, 16))
    return tmp_path


def test_run_uses_given_arrays_and_chooses_the_other_sizes_to_fit(capsys):
    assert (
        main(
            [
                "run",
                "p.py",
                "--input",
                "x=x.npy",
                "--input",
                "w=w.npy",
                "--dim",
                "m=1",
                "-o",
                "out.npz",
            ]
        )
        == 0
    )
    assert "result: float32(2, 32)" in capsys.readouterr().out
    expected = np.maximum(floats(3, 5) @ floats(5, 16), 0)
    np.testing.assert_allclose(np.load("out.npz")["result"].reshape(4, 16)[1:], expected, atol=1e-5)
    assert main(["run", "p.py", "--passes", "DCE", "--input", "x=x.npy"]) == 0


def test_run_prints_what_a_kernel_writes(capsys):
    np.save("a.npy", np.ones((3, 4), "float32"))
    assert main(["run", "rows.py", "--input", "A=a.npy"]) == 0
    assert capsys.readouterr().out == "B: float32(3,)\n[4. 4. 4.]\n"


def test_check_passes_or_fails_with_its_report(capsys, monkeypatch):
    assert main(["check", "p.py", "--passes", "InferShapes,LegalizeOps", "--input", "x=x.npy"]) == 0
    assert "Every step agrees with the reference, on 1 input" in capsys.readouterr().out
    wrong = editing("R.nn.relu", "R.abs")
    monkeypatch.setattr(passes.by_name, "passes_named", lambda names: [wrong])
    assert main(["check", "p.py", "--passes", "edit"]) == 1
    assert "differs is `lv2`, from line 6" in capsys.readouterr().out


def test_show_writes_a_page(folder):
    assert main(["show", "rows.py", "--passes", "DCE", "-o", "page.html"]) == 0
    assert (folder / "page.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--dim n", "name=value"),
        ("--dim n=-1", "from 0 up"),
        ("--dim q=1", "no size `q`"),
        ("--dim n=4 --input x=x.npy", "is set to 4, but is 3"),
        ("--input y=x.npy", "no parameter `y`"),
        ("--input w=x.npy", "must be 16"),
        ("--input x=p.py", ".npy format"),
        ("--input x=absent.npy", "No such file"),
        ("--entry other", "no function `other`"),
        ("--fast", "unrecognized"),
    ],
)
@pytest.mark.parametrize("command", ["run", "check"])
def test_bad_input_is_a_message(command, options, words, capsys):
    assert main([command, "p.py", "--passes", "DCE", *options.split()]) == 1
    assert words in capsys.readouterr().err
