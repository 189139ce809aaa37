"""The package works away from its checkout."""

import os
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support.programs import ROOT

USE_IT = """
import pathlib, sys
import numpy as np
import explorer as ex
from explorer.teaching.handout import hand_out

assert not pathlib.Path(ex.__file__).is_relative_to(sys.argv[1])
trace = ex.explore('''
@R.function
def main(x: R.Tensor(("n",), "float32")):
    return R.add(R.exp(x), R.exp(x))
''')
trace.widget()
hand_out(pathlib.Path("copy"))
assert "<svg" in trace[0].graph.svg()
for pattern in ("*.ipynb", "reference/docs/*.md", "reference/explorer/passes/*/*.py"):
    assert [*pathlib.Path("copy").glob(pattern)], pattern
print(trace[-1].run(np.zeros(2, "float32")))
"""


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_all_that_is_needed(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        assert [name for name in archive.namelist() if "solution" in name] == []
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert call(sys.executable, "-c", USE_IT, ROOT, cwd=tmp_path, env=environment) == "[2. 2.]\n"


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_installation_runs_the_tour_in_jupyterlab(source, wheel, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / "bin" / "python"
    call(python, "-m", "pip", "install", wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    assert call(python, "-c", USE_IT, ROOT, cwd=tmp_path) == "[2. 2.]\n"

    network = ROOT / "assets" / "two_layer_network.py"
    assert "4 replaced" in call(python.with_name("explorer"), "show", network, cwd=tmp_path)
    tour = ["tests/browser/test_tour.py", "-k", "replacement or native"]
    environment = os.environ | {"EXPLORER_TEST_PYTHON": str(python)}
    call(sys.executable, "-m", "pytest", *tour, cwd=ROOT, env=environment)
